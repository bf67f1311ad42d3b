// One prompt to a child, until it is idle again or is given up on.

import { type AssistantMessage, isContextOverflow, isRetryableAssistantError } from "@earendil-works/pi-ai";
import { acceptanceInstructions } from "../../../lib/internal.js";
import { textOf } from "../../text.ts";
import { askParent } from "../ask-parent.ts";
import type { Execution } from "../execution.ts";
import { STRUCTURED_OUTPUT } from "../recording.ts";
import { sumUsage, usageOf } from "../usage.ts";
import { onAbort, waitFor } from "../waiting.ts";
import type { Child } from "./child.ts";
import { toolHooks } from "./hooks.ts";

export interface Ending {
  /** Set if the last response was a provider's error. */
  providerError?: string;
  /** Whether Pi would retry that error. */
  retryable?: boolean;
  /** The model that the provider says gave the final text. */
  answeredBy?: string;
}

/** Puts the child's output and usage in the task's result. `deferRetries` turns Pi's own retries off until a tool runs. */
export async function converse(
  execution: Execution,
  child: Child,
  { deferRetries }: { deferRetries: boolean },
): Promise<Ending> {
  const { batch, parent, task } = execution;
  const { launch, result, watchdog, allowance } = task;
  const { session } = child;
  await execution.ready;
  if (task.stopped) return {};

  const firstEntry = session.sessionManager.getEntries().length;
  const allowRetries = (allowed: boolean) =>
    session.setAutoRetryEnabled(allowed && parent.settings.retry?.enabled !== false);
  const responses: AssistantMessage[] = [];
  let [submitted, hasWrappedUp] = [false, false];
  // `abort` does nothing to a run that has not begun, so each checkpoint repeats it.
  const abort = () => void session.abort().catch(() => {});
  const checkpoint = async () => {
    await batch.pause.checkpoint(task.index, task.signal).finally(watchdog.hold());
    if (task.stopped) abort();
  };
  const steer = (text: string) => session.agent.steer({ role: "user", content: text, timestamp: Date.now() });

  // A limit is checked where the child would go on. It then gets one more request, to wrap up.
  const { finishTurn } = session.agent;
  session.agent.finishTurn = async (turn, signal) => {
    const decision = (await finishTurn?.(turn, signal)) ?? undefined;
    hasWrappedUp = allowance.reached !== undefined;
    if (hasWrappedUp) return { action: "end" };
    if (turn.message.stopReason === "error" || turn.message.stopReason === "aborted") return decision;
    allowance.addTurn(sumUsage([turn.message, ...turn.toolResults].map(({ usage }) => usage)));
    const goesOn =
      (turn.toolResults.length > 0 && !submitted) ||
      decision?.action === "continue" ||
      session.agent.hasQueuedMessages();
    const request = goesOn ? allowance.wrapUpRequest() : undefined;
    if (request) {
      steer(request);
      allowRetries(false);
    }
    return decision;
  };

  allowRetries(!deferRetries);
  task.watchForStall(parent.host.config.stallTimeoutMs);
  const { close: closeHooks, ...aroundTools } = toolHooks(execution);
  child.hooks = {
    ...aroundTools,
    isFinished: () => hasWrappedUp,
    fast: launch.fast === true,
    checkpoint,
    ask: (question) => askParent(execution, question),
    showProgress: (text) => task.activity.addText(`\n\n${text}`),
    submit({ value, acceptanceReport }) {
      [submitted, result.structuredOutput, execution.report] = [true, value, acceptanceReport];
    },
  };
  task.deliver = steer;
  const undo = [
    session.subscribe((event) => {
      watchdog.feed();
      task.activity.note(event);
      if (event.type === "tool_execution_start" && !session.autoRetryEnabled && !allowance.reached) allowRetries(true);
      if (event.type === "message_end" && event.message.role === "assistant") responses.push(event.message);
    }),
    // Only the agent's listeners are awaited. Parking at the end of a turn as well lets what is typed
    // during the pause into the very next request.
    session.agent.subscribe(async (event) => {
      if (event.type === "turn_start" || (event.type === "turn_end" && event.toolResults.length > 0 && !submitted))
        await checkpoint();
    }),
    onAbort(task.signal, abort),
    closeHooks,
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
    watchdog.stop();
    session.agent.finishTurn = finishTurn;
    task.hasUnreadMessage = session.agent.hasQueuedMessages() && !allowance.reached;
    session.agent.clearAllQueues();
    for (const unsubscribe of undo) unsubscribe();
    [child.hooks, task.deliver] = [undefined, undefined];
    result.usage = sumUsage([result.usage, usageOf(session.sessionManager.getEntries().slice(firstEntry))]);
  }

  const text = responses.map(({ content }) => textOf(content).trim()).findLast(Boolean) ?? "";
  result.output = submitted ? `${text}\n\n${JSON.stringify(result.structuredOutput)}`.trimStart() : text;
  return task.stopped ? {} : judgeEnding(execution, child, responses.at(-1), submitted);
}

/** Fails the task unless `last` is an answer. A provider's error is left to the caller, who may try again. */
function judgeEnding(
  { task }: Execution,
  { session }: Child,
  last: AssistantMessage | undefined,
  submitted: boolean,
): Ending {
  const { launch, result, allowance } = task;
  if (allowance.reached) {
    task.fail(`The task reached its limit of ${allowance.reached}, so its answer is partial.`, "limit_reached");
    return {};
  }
  if (last?.stopReason === "error") {
    const retryable = isRetryableAssistantError(last) && !isContextOverflow(last, session.model?.contextWindow);
    return { providerError: last.errorMessage ?? "The provider failed without a message.", retryable };
  }
  if (!last || last.stopReason === "aborted") task.fail("The child was interrupted before it answered.", "cancelled");
  else if (launch.outputSchema && !submitted) task.fail(`The child ended without calling ${STRUCTURED_OUTPUT}.`);
  else if (!submitted && textOf(last.content).trim() === "") task.fail("The child ended with an empty answer.");
  else if (last.stopReason === "length")
    result.warnings.push(`WARNING: the answer of ${task.label} was cut off at the model's output limit.`);
  const endedInCall = last?.content.some(({ type }) => type === "toolCall");
  return { answeredBy: endedInCall ? undefined : (last?.responseModel ?? last?.model) };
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
  return context + [launch.prompt, ...task.messages].join("\n\n") + scope + ending;
}
