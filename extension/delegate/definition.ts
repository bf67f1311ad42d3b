// What the model is told of the tool, and whether it is told at all.

import type { ExtensionAPI, ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { ToolOffer } from "../../lib/internal.js";
import { loadedUpstream } from "../drop-in/upstream.ts";

/** The custom message that carries a ticket's result. */
export const RESULT_MESSAGE = "async_delegate_result";
/** The custom message that carries the result of `/delegate run`. */
export const RUN_MESSAGE = "delegate_run_result";
/** The custom message that carries children's questions. */
export const QUESTION_MESSAGE = "delegate_question";
/** The custom message that says what an earlier Pi, or this one before a reload, left unfinished or untold. */
export const ENDING_MESSAGE = "delegate_recovery";

type Field = (description?: string) => object;

const text: Field = (description) => ({ type: "string", description });
const flag: Field = (description) => ({ type: "boolean", description });
const list: Field = (description) => ({ type: "array", items: { type: "string" }, description });
const oneOf = (values: string[], description?: string): object => ({ type: "string", enum: values, description });

const TASK = {
  id: text("Your name for the task"),
  prompt: text("Self-contained: the child sees nothing else"),
  agent: text("default, scout (read-only), coder, reviewer, or a custom one"),
  cwd: text(),
  systemPrompt: text(),
  context: oneOf(["fresh", "with-parent-transcript"]),
  model: text("provider/id[:level]; default: yours"),
  fallbackModels: list(),
  thinking: oneOf(["off", "minimal", "low", "medium", "high", "xhigh", "max"]),
  tools: list("Names, * (read write edit bash; default) or ro. At most your own"),
  writes: list("Globs it may write. Writers with disjoint globs run in parallel"),
  workspace: oneOf(["shared", "scratch", "isolated"], "scratch: changes discarded; isolated: applied on success"),
  review: flag("isolated: hold for the user"),
  sessionId: text("Keeps the child for later tasks with this id"),
  resumeFrom: text("Absolute .jsonl transcript to continue"),
  deadlineMs: { type: "number" },
  fast: flag(),
  completionGuard: flag("Fail if nothing changed"),
  outputSchema: { type: "object", description: "JSON Schema of its result" },
  acceptance: { description: "none, auto, attested, checked or verified", anyOf: [text(), flag(), { type: "object" }] },
  extensionBindings: { type: "object" },
};

/** Every model request carries this, so as JSON it stays within 3,300 characters. Detail goes on the help page. */
export const DEFINITION = {
  name: "delegate",
  label: "Delegate",
  description:
    "Run subagents. Pass tasks (parallel; writers in one repository take turns) or a workflowScript; or control a ticket or session. " +
    "Each writer's result has a receipt of the files it really changed: trust it over the child's claim. " +
    "Omit fields you do not need. Call with {} for the manual and the list of agents.",
  parameters: JSON.parse(
    JSON.stringify({
      type: "object",
      properties: {
        tasks: { type: "array", items: { type: "object", properties: TASK } },
        workflowScript: text("JS body with await runs.run(key, task), runs.all([{key, ...task}]) and return"),
        async: flag("Return a ticket at once. The result comes by itself: do not poll for it"),
        fast: flag("Priority tier; costs more"),
        ticketAction: oneOf(["poll", "wait", "pause", "resume", "cancel", "steer"]),
        ticket: text(),
        taskId: text("cancel, steer: only this task"),
        message: text("steer: what to tell or answer the child"),
        force: flag("cancel: do it rather than preview"),
        timeoutMs: { type: "number", description: "wait only" },
        sessionAction: oneOf(["list", "close"]),
        sessionId: text("The session to close"),
      },
    }),
  ) as ToolDefinition["parameters"],
};

/** Why this Pi cannot run children, if it cannot. The newest part of its API that they need came in 1.8. */
export function unsupportedPi(pi: ExtensionAPI) {
  return typeof pi.appendUsage === "function" ? undefined : "the delegate tool needs Pi 1.8 or newer";
}

/**
 * Whether to offer the tool, and why. Two tools of one name would keep Pi from starting, and two ways
 * to launch subagents confuse a model.
 */
export function decideOffer(pi: ExtensionAPI, setting: ToolOffer): { offered: boolean; status: string } {
  const no = (why: string) => ({ offered: false, status: `not offered to the model, because ${why}` });
  const rival = pi.getAllTools().find(({ name }) => name === DEFINITION.name);
  if (setting === "never") return no('delegate.json has "tool": "never"');
  if (rival) return no(`${rival.sourceInfo.path} has a delegate tool`);
  if (setting === "auto" && loadedUpstream(pi))
    return no('pi-subagents is installed ("tool": "always" in delegate.json offers both)');
  const unsupported = unsupportedPi(pi);
  if (unsupported) return no(unsupported);
  return { offered: true, status: "offered to the model" };
}
