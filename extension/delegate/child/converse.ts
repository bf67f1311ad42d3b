// One prompt to a child, until it is idle again or is given up on.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import { acceptanceInstructions } from "../../../index.js";
import { textOf } from "../../text.ts";
import type { Execution } from "../execution.ts";
import { STRUCTURED_OUTPUT } from "../recording.ts";
import { sumUsage, usageOf } from "../usage.ts";
import { onAbort, waitFor } from "../waiting.ts";
import { Watchdog } from "../watchdog.ts";
import type { Child } from "./child.ts";

export interface Ending {
  /** Set if the last response was a provider's error. */
  providerError?: string;
  /** The model that the provider says gave the final text. */
  answeredBy?: string;
}

/** Puts the child's output and usage in the task's result. `deferRetries` turns Pi's own retries off until a tool runs. */
export async function converse(
  execution: Execution,
  child: Child,
  { deferRetries }: { deferRetries: boolean },
): Promise<Ending> {
  const { batch, parent, task, recording } = execution;
  const { launch, result } = task;
  const { session } = child;
  await execution.ready;
  if (task.stopped) return {};

  const firstEntry = session.sessionManager.getEntries().length;
  const allowRetries = (allowed: boolean) =>
    session.setAutoRetryEnabled(allowed && parent.settings.retry?.enabled !== false);
  const watchdog = new Watchdog(execution);
  const responses: AssistantMessage[] = [];
  let submitted = false;
  // `abort` does nothing to a run that has not begun, so each checkpoint repeats it.
  const abort = () => void session.abort().catch(() => {});
  const checkpoint = async () => {
    watchdog.sleep();
    await batch.pause.checkpoint(task.index, task.signal);
    if (task.stopped) abort();
    else watchdog.wake();
  };

  allowRetries(!deferRetries);
  child.hooks = {
    fast: launch.fast === true,
    checkpoint,
    beforeTool: (call) => recording.beforeTool(call.toolCallId, call.toolName, call.input as Record<string, unknown>),
    afterTool: (id) => recording.after(id),
    submit({ value, acceptanceReport }) {
      [submitted, result.structuredOutput, execution.report] = [true, value, acceptanceReport];
    },
  };
  task.deliver = (text) => session.agent.steer({ role: "user", content: text, timestamp: Date.now() });
  const undo = [
    session.subscribe((event) => {
      watchdog.feed();
      task.activity.note(event);
      if (event.type === "tool_execution_start" && !session.autoRetryEnabled) allowRetries(true);
      if (event.type === "message_end" && event.message.role === "assistant") responses.push(event.message);
    }),
    // Only the agent's listeners are awaited. Parking at the end of a turn as well lets what is typed
    // during the pause into the very next request.
    session.agent.subscribe(async (event) => {
      if (event.type === "turn_start" || (event.type === "turn_end" && event.toolResults.length > 0 && !submitted))
        await checkpoint();
    }),
    onAbort(task.signal, abort),
  ];

  try {
    let isIdle = false;
    const running = session.prompt(promptFor(execution), { expandPromptTemplates: false }).finally(() => {
      isIdle = true;
    });
    await waitFor(running, task.signal);
    if (!isIdle) await waitFor(running, undefined, parent.host.config.abortGraceMs);
    if (!isIdle) execution.straggler = running.catch(() => {});
  } finally {
    watchdog.sleep();
    for (const unsubscribe of undo) unsubscribe();
    [child.hooks, task.deliver] = [undefined, undefined];
    result.usage = sumUsage([result.usage, usageOf(session.sessionManager.getEntries().slice(firstEntry))]);
  }

  const last = responses.at(-1);
  const text = responses.map(({ content }) => textOf(content).trim()).findLast(Boolean) ?? "";
  result.output = submitted ? `${text}\n\n${JSON.stringify(result.structuredOutput)}`.trimStart() : text;
  if (task.stopped) return {};
  if (last?.stopReason === "error")
    return { providerError: last.errorMessage ?? "The provider failed without a message." };
  if (!last || last.stopReason === "aborted") task.fail("The child was interrupted before it answered.", "cancelled");
  else if (launch.outputSchema && !submitted) task.fail(`The child ended without calling ${STRUCTURED_OUTPUT}.`);
  else if (last.stopReason === "length")
    result.warnings.push(`WARNING: the answer of ${task.label} was cut off at the model's output limit.`);
  return {
    answeredBy: last?.content.some(({ type }) => type === "toolCall")
      ? undefined
      : (last?.responseModel ?? last?.model),
  };
}

function promptFor({ task, parent }: Execution): string {
  const { launch } = task;
  const context =
    launch.context === "with-parent-transcript"
      ? `<parent-conversation>\n${parent.transcript()}\n</parent-conversation>\n\n`
      : "";
  const scope =
    launch.writes && launch.canWrite ? `\n\nWrite only to paths that match: ${launch.writes.join(", ")}` : "";
  const ending = acceptanceInstructions(launch.acceptance, launch.outputSchema !== undefined);
  return context + [launch.prompt, ...task.undelivered].join("\n\n") + scope + ending;
}
