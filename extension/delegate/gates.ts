// Putting a child's tool calls, and their results, before the parent's extensions.

import { relative, resolve } from "node:path";
import type {
  ExtensionRunner,
  ToolCallEvent,
  ToolCallEventResult,
  ToolResultEvent,
} from "@earendil-works/pi-coding-agent";
import * as sdk from "@earendil-works/pi-coding-agent";
import { parentAllowsTool, toolTraits } from "../../lib/internal.js";
import { type Input, toolPath } from "../receipts/tool-paths.ts";
import { shellWord } from "../text.ts";
import type { Execution } from "./execution.ts";
import { isWithin } from "./folders.ts";
import { describeTools, withContext } from "./parent-extensions.ts";
import { uiOnBehalfOf } from "./questions.ts";

/** Judges a call as the parent's own would be judged. A gate may rewrite its input. It throws if a gate does. */
export async function judgeCall(execution: Execution, call: ToolCallEvent): Promise<ToolCallEventResult | undefined> {
  const { delegation, parent, task } = execution;
  // The user may have switched to a narrower mode since the launch.
  const tools = describeTools(delegation.pi, parent.runner);
  if (!parentAllowsTool(call.toolName, task.launch.agent.name, tools, parent.host.config))
    return { block: true, reason: `The parent no longer has the ${call.toolName} tool, so its children have not.` };
  return askGates(execution, call);
}

/** Judges a command that runs for a task outside any tool. Gives it as the gates leave it, or throws if one blocks it. */
export async function judgeCommand(execution: Execution, command: string): Promise<string> {
  const input = { command };
  const toolCallId = `${execution.batch.id}/${execution.task.name}`;
  const verdict = await askGates(execution, { type: "tool_call", toolName: "bash", toolCallId, input });
  if (verdict?.block) throw new Error(`The parent's extensions blocked \`${command}\`. ${verdict.reason ?? ""}`.trim());
  return input.command;
}

/** Lets the parent's extensions rewrite a result, as one that hides secrets does. */
export function filterResult(execution: Execution, result: ToolResultEvent) {
  if (!execution.parent.runner.hasHandlers("tool_result")) return undefined;
  return runnerFor(execution, execution.cwd).emitToolResult(result);
}

async function askGates(execution: Execution, call: ToolCallEvent): Promise<ToolCallEventResult | undefined> {
  if (!execution.parent.runner.hasHandlers("tool_call")) return undefined;
  const { cwd, restore } = await restate(execution, call.toolName, call.input as Input);
  const verdict = await runnerFor(execution, cwd).emitToolCall(call).finally(restore);
  return execution.task.stopped ? { block: true, reason: "The task was stopped." } : verdict;
}

/** The parent's runner, whose handlers get the task's signal and UI, and `cwd` as their folder. */
function runnerFor(execution: Execution, cwd: string): ExtensionRunner {
  const { parent, task } = execution;
  const abort = () => task.stop("cancelled", "Cancelled by one of the parent's extensions.");
  return withContext(parent.runner, { cwd, ui: uiOnBehalfOf(execution), signal: task.signal, abort });
}

/** The folder to judge a call from, and the function that gives the call its own words back afterwards. */
interface Restatement {
  cwd: string;
  restore(): unknown;
}

/**
 * Rewrites `input` to the call that the parent would have to make for the same effect. Otherwise a
 * task could pass a gate on `.git/` by working in `.git`, or a gate on the project's `.env` by
 * writing a workspace's copy, which is applied later.
 */
async function restate(execution: Execution, tool: string, input: Input): Promise<Restatement> {
  const { parent, task, cwd } = execution;
  const { kind, takesPath } = toolTraits(tool);
  if (cwd !== parent.cwd && takesPath) return restatePath(execution, input, await toolPath(sdk, kind, input, cwd));
  if (isWithin(parent.cwd, task.launch.cwd)) return { cwd, restore() {} };
  if (tool !== "bash") return { cwd: parent.cwd, restore() {} };
  const [given, shown] = [input.command, `cd ${shellWord(cwd)} && ${input.command}`];
  input.command = shown;
  const restore = () => {
    if (input.command === shown) input.command = given;
  };
  return { cwd: parent.cwd, restore };
}

/** @param file What the call's `path` means in the child's folder. */
function restatePath({ parent, task, cwd, workspace }: Execution, input: Input, file: string): Restatement {
  const given = input.path;
  const [copy, original] = workspace ? [workspace.root, workspace.source] : [cwd, task.launch.cwd];
  const target = moved(file, copy, original);
  const shown = isWithin(parent.cwd, target) ? relative(parent.cwd, target) || "." : target;
  input.path = shown;
  const restore = async () => {
    if (input.path === shown) input.path = given;
    else input.path = moved(await toolPath(sdk, "write", input, parent.cwd), original, copy);
  };
  return { cwd: parent.cwd, restore };
}

/** The place in `to` that matches a path in `from`. Any other path stays as it is. */
const moved = (path: string, from: string, to: string) =>
  isWithin(from, path) ? resolve(to, relative(from, path)) : path;
