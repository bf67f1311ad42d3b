// Lending a child the tools that the parent's extensions provide: its MCP tools, say, or a sandboxed `bash`.

import type { AgentSession, ToolDefinition } from "@earendil-works/pi-coding-agent";
import * as sdk from "@earendil-works/pi-coding-agent";
import { toolTraits } from "../../../lib/internal.js";
import { type Input, toolPath } from "../../receipts/tool-paths.ts";
import { messageOf, oneLine, shellWord, textOf } from "../../text.ts";
import type { Execution } from "../execution.ts";
import { isWithin } from "../folders.ts";
import { overlay } from "../parent-extensions.ts";
import { withoutGitLocation } from "../workspace.ts";
import { askTool, isAskTool } from "./ask-tools.ts";
import type { ChildLink } from "./child.ts";

const PROBE_TIMEOUT_SECONDS = 60;

/** The launch's tools that the parent's extensions have, or that ask it. `own` names those of the child's extensions. */
export function lentTools(execution: Execution, own: Set<string>, link: ChildLink): ToolDefinition[] {
  return (
    execution.task.launch.tools
      // Where the parent's extension stands in for one of Pi's tools, the child's own may not undo that.
      .filter((name) => toolTraits(name).isNative || !own.has(name))
      .flatMap((name) => (isAskTool(name) ? askTool(name, link) : (lentTool(execution, name, link) ?? [])))
  );
}

/** The parent's tool of that name, set to work in the task's folder, if an extension provides it. */
export function lentTool(execution: Execution, name: string, link: ChildLink = {}): ToolDefinition | undefined {
  const { host, runner } = execution.parent;
  const extension = host.parentToolDetails?.find((tool) => tool.name === name)?.extension;
  if (!extension) return undefined;
  const definition = runner.getToolDefinition(name);
  if (!definition) throw new Error(`The parent's ${name} tool comes from ${extension}, and cannot be lent to a child.`);
  return lend(execution, definition, link);
}

function lend(
  { parent, task, cwd, workspace, delegation }: Execution,
  tool: ToolDefinition,
  link: ChildLink,
): ToolDefinition {
  const { isNative: replacesPis, takesPath, isRecorded } = toolTraits(tool.name);
  // A replacement may read a relative path in its own way, so under a write scope it is given the file that was checked.
  const isScoped = takesPath && isRecorded && task.launch.writes !== undefined;
  const relocate = isScoped || (replacesPis && cwd !== parent.cwd) ? relocation(tool, cwd) : (input: unknown) => input;
  // A sandbox may take its bounds from the context's folder, which a task must not be able to move.
  const contextCwd = replacesPis && !isWithin(parent.cwd, task.launch.cwd) ? parent.cwd : cwd;
  const { hasUI, mode, isProjectTrusted } = delegation.ctx;
  return {
    ...tool,
    exposure: "direct",
    defaultActive: true,
    prepareLoadout: undefined,
    async execute(id, input, signal, onUpdate, ctx) {
      const asking = link.hooks && { ui: link.hooks.ui, hasUI, mode };
      const context = overlay(ctx, { cwd: contextCwd, isProjectTrusted, ...asking });
      const local = workspace && tool.name === "bash" ? withoutGitLocation(input) : input;
      return tool.execute(id, (await relocate(local)) as never, signal, onUpdate, context);
    },
  };
}

/** Most replacements are tied to the folder that Pi started in, so the child's folder goes into each call. */
function relocation({ name, parameters }: ToolDefinition, cwd: string): (input: unknown) => unknown {
  const { properties = {} } = parameters as { properties?: object };
  if (name === "bash" && "command" in properties)
    return (input) => {
      const { command } = input as { command: string };
      return { ...(input as object), command: `cd ${shellWord(cwd)} || exit\n${command}` };
    };
  const { kind, takesPath } = toolTraits(name);
  if (takesPath && "path" in properties)
    return async (input) => ({ ...(input as Input), path: await toolPath(sdk, kind, input as Input, cwd) });
  throw new Error(`An extension replaces the parent's ${name} tool with one that cannot be told to work in ${cwd}.`);
}

/** Throws unless a replaced shell can enter the child's folder. One on another machine or in a container may not. */
export async function checkShellReach(
  { parent, task, cwd }: Execution,
  session: AgentSession,
  lent: ToolDefinition[],
): Promise<void> {
  const shell = lent.find(({ name }) => name === "bash");
  if (!shell || cwd === parent.cwd) return;
  const input = { command: "pwd", timeout: PROBE_TIMEOUT_SECONDS };
  const ctx = session.extensionRunner.createToolContext("probe", task.signal);
  const failure = await shell.execute("probe", input as never, task.signal, undefined, ctx).then(
    (result) => (result.isError ? textOf(result.content) : undefined),
    (error) => messageOf(error),
  );
  if (failure !== undefined)
    throw new Error(
      `An extension replaces the parent's bash tool with one that cannot work in ${cwd}: ${oneLine(failure, 300)}`,
    );
}
