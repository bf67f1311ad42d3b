// The ending of a ticket that is read from its record, as the user and the model are told it.

import type { OutputLimits } from "../../../lib/internal.js";
import { oneLine, someOf } from "../../text.ts";
import type { TaskResult } from "../result.ts";
import type { CutOffCause, TicketState } from "../ticket-recorder.ts";
import { finalText, lines, resumeLine } from "./batch-text.ts";

const LISTED = 10;
const CAUSES: Record<CutOffCause, string> = {
  reload: "by /reload",
  quit: "when Pi quit",
  new: "when a new session began",
  resume: "by a switch to another session",
  fork: "when the session was forked",
  kill: "when its Pi was killed",
};

export function endingForModel(state: TicketState, limits: OutputLimits): string {
  const advice =
    "Do not repeat a task that had finished. If the user still wants the rest, continue a task where its result says how, and start the others again.";
  const preface =
    state.cutOffBy && lines([heading(state), ...overview(state), state.details.status !== "done" && advice]);
  return [preface, finalText(state.details, limits)].filter(Boolean).join("\n\n");
}

export function endingForUser(state: TicketState): string {
  const { results, ticketId } = state.details;
  const leftBehind = results.flatMap((result) => {
    const { integration, receiptSummary, receipt, lostWork } = result;
    const id = integration?.proposalId;
    const hasChanges = !id && receipt?.applied !== false && Boolean(receipt?.files.length || lostWork);
    const isCutOff = fateOf(result, state) === "Cut off";
    return [
      // After a kill, the summary is recovery's whole account of the run.
      (hasChanges || (isCutOff && state.cutOffBy === "kill")) &&
        receiptSummary &&
        `${labelOf(result)}: ${receiptSummary}`,
      id && `The work of ${labelOf(result)} is held as proposal ${id}. To review it: /delegate proposals ${id}`,
      ...(integration?.heldAside ?? []).map(
        ({ place, proposalId }) =>
          proposalId !== id && `What ${labelOf(result)} left ${place} is held too: /delegate proposals ${proposalId}`,
      ),
      isCutOff && resumeLine(result) && `${labelOf(result)} can be continued where it stopped.`,
    ];
  });
  const next = state.cutOffBy && `For its results, or to go on with it, ask the model to poll ticket ${ticketId}.`;
  return lines([heading(state), ...overview(state), ...leftBehind, next]);
}

function heading({ cutOffBy, details }: TicketState): string {
  return `Ticket ${details.ticketId} ${cutOffBy ? `was cut off ${CAUSES[cutOffBy]}` : "has ended"}.`;
}

/** A line for each fate, with the tasks that met it. */
function overview(state: TicketState): string[] {
  const { results, progress } = state.details;
  const named = (result: TaskResult) => `${labelOf(result)} "${oneLine(progress[result.index]?.task ?? "", 40)}"`;
  const byFate = Map.groupBy(results, (result) => fateOf(result, state));
  return [...byFate].map(([fate, tasks]) => `${fate}: ${someOf(tasks.map(named), LISTED)}`);
}

function fateOf({ ok, index }: TaskResult, { stages }: TicketState) {
  const fates = { finished: "Failed", running: "Cut off", queued: "Not started" } as const;
  return ok ? "Finished" : fates[stages[index] ?? "queued"];
}

function labelOf({ id, index, agent }: TaskResult): string {
  return `task ${id ?? index + 1} (${agent})`;
}
