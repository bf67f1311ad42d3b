// A batch as the model reads it.

import type { OutputLimits } from "../../../lib/internal.js";
import { count, dollars, duration, oneLine, tail } from "../../text.ts";
import type { DelegateDetails, TaskProgress, TaskResult } from "../result.ts";
import { proposalText } from "./proposal-text.ts";
import { excerpt } from "./spill.ts";

export function finalText(details: DelegateDetails, limits: OutputLimits): string {
  const { results, progress, workflow, ticketId } = details;
  const succeeded = `${results.filter(({ ok }) => ok).length}/${results.length} tasks completed successfully · ${duration(details.elapsedMs ?? 0)} wall time`;
  const heading = [
    ticketId && `Ticket ${ticketId}: ${details.status?.toUpperCase()}.`,
    workflow && (workflow.error ? `Workflow failed: ${workflow.error}` : "Workflow complete."),
    succeeded,
  ];
  const notices = [
    details.dispatchWarning,
    details.serializedNotice,
    details.overlapWarning,
    ...results.flatMap(({ warnings }) => warnings),
  ];
  // A script that completed has said what matters of its runs' output.
  const showOutput = (result: TaskResult) => !workflow?.text || !result.ok || workflow.error !== undefined;
  const sections = results.map((result) =>
    section(
      result,
      progress[result.index],
      showOutput(result) ? excerpt(result.output, result.outputFile, limits) : "",
    ),
  );
  return [lines(heading), lines(notices), workflow?.text, ...sections].filter(Boolean).join("\n\n");
}

function section(result: TaskResult, progress: TaskProgress | undefined, output: string): string {
  const { integration } = result;
  const state = result.incomplete ? "INCOMPLETE" : result.ok ? "OK" : "FAILED";
  const facts = [
    result.ok
      ? state
      : `${state}${result.failureKind ? ` (${result.failureKind})` : ""}: ${oneLine(result.error ?? "", 2000)}`,
    result.id && `id: ${result.id}`,
    duration(result.durationMs),
    count(result.tokens, "token"),
    result.usage.cost.total > 0 && dollars(result.usage.cost.total),
    result.model,
    integration && `integration: ${integration.verified ? "applied and verified" : integration.status}`,
    result.acceptance && `acceptance: ${result.acceptance.status}`,
  ];
  return lines([
    `=== ${result.agent}: ${progress?.task} ===`,
    `[${facts.filter(Boolean).join(" | ")}]`,
    output,
    result.incomplete && "The child did not stop, and may still be writing. Its files stay reserved until it does.",
    result.receiptSummary,
    proposalText(integration),
    resumeLine(result),
  ]);
}

/** The call that continues a task that failed, if it can be continued. */
export function resumeLine({ ok, sessionFile, workspace, incomplete, failureKind }: TaskResult): string | undefined {
  if (ok || !sessionFile || workspace !== "shared" || incomplete) return undefined;
  const model = failureKind === "model_error" ? ', model: "<another model>"' : "";
  return `To continue it: delegate({ tasks: [{ resumeFrom: ${JSON.stringify(sessionFile)}${model} }] })`;
}

/** A batch that is still running. Output shows only as short tails. */
export function liveText(details: DelegateDetails): string {
  const { progress, results, ticketId } = details;
  const rows = progress.map((task) => {
    const result = results.find(({ index }) => index === task.index);
    const said = oneLine(result?.error ?? tail(result?.output ?? task.preview, 200), 200);
    return `- ${task.id ?? task.index + 1} (${task.agent}): ${task.phase}, ${count(task.toolUses, "tool call")}${said && `\n    ${said}`}`;
  });
  const heading = `${ticketId ? `Ticket ${ticketId}: ` : ""}${stateOf(details)}. ${results.length}/${progress.length} finished · ${duration(details.elapsedMs ?? 0)}`;
  return lines([heading, details.dispatchWarning, details.serializedNotice, ...rows, ...questions(details)]);
}

function questions({ progress, ticketId }: DelegateDetails): string[] {
  return progress.flatMap(({ id, index, agent, question }) => {
    if (!question || !ticketId) return [];
    const name = id ?? String(index + 1);
    return [
      `Task ${name} (${agent}) asks, and waits for your answer:`,
      ...question.split("\n").map((line) => `> ${line}`),
      `To answer: delegate({ ticketAction: "steer", ticket: "${ticketId}", taskId: ${JSON.stringify(name)}, message: "<answer>" })`,
    ];
  });
}

/** A batch's status, or its pause state while it is running. */
export function stateOf({ status, pauseState }: Pick<DelegateDetails, "status" | "pauseState">): string {
  return String(status === "running" ? pauseState : status).toUpperCase();
}

export function lines(parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join("\n");
}
