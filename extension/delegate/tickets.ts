// Controlling the batches that run in the background.

import { type DelegateCall, loadDelegateConfig } from "../../lib/internal.js";
import { count, duration, oneLine } from "../text.ts";
import { type Answer, answer, answerWith, type Invocation, withProgress } from "./answer.ts";
import type { Batch } from "./batch.ts";
import type { Delegation } from "./delegation.ts";
import type { Delivery } from "./delivery.ts";
import type { Endings } from "./endings.ts";
import { liveText, stateOf } from "./report/batch-text.ts";
import { endingForModel } from "./report/ending-text.ts";
import type { DelegateDetails } from "./result.ts";
import type { Reply, Task } from "./task.ts";
import { callsOf, noteTold } from "./ticket-entries.ts";
import { waitFor, waitUntil } from "./waiting.ts";

export const GOES_ON = "The ticket goes on in the background, and its result will arrive by itself.";
/** How often a `wait` reads the record of a ticket that another process runs. */
const REREAD_MS = 250;
/** How many of the session's latest calls the list of tickets looks for among the stored ones. */
const LISTED_CALLS = 50;

/** All that acting on a ticket takes. */
export interface TicketDesk {
  delegation: Delegation;
  delivery: Delivery;
  endings: Endings;
}

export async function ticketAction(desk: TicketDesk, call: DelegateCall, invocation: Invocation): Promise<Answer> {
  if (call.ticket === undefined) return answer((await roster(desk)).join("\n") || "There are no tickets.");
  const ticket = desk.delegation.batches.find(({ id, isTicket }) => isTicket && id === call.ticket);
  if (!ticket) return storedTicketAction(desk, call.ticket, call, invocation);

  switch (call.ticketAction) {
    case "wait":
      return wait(desk, ticket, call.timeoutMs, invocation);
    case "pause":
    case "resume":
      return answer(setPaused(ticket, call.ticketAction === "pause"), ticket.details());
    case "steer":
      return answer(steer(ticket, call.taskId, { from: "parent", text: call.message ?? "" }), ticket.details());
    case "cancel": {
      const target = cancelTarget(ticket, call.taskId);
      if (call.force) return answer(target.cancel(), ticket.details());
      return answerWith(
        ticket,
        `This is a preview. Repeat it with force: true to cancel ${target.label}. Changes already made are not rolled back.`,
      );
    }
    default:
      return ticket.isLive ? desk.delivery.handOver(ticket) : answerWith(ticket);
  }
}

/** Answers from the record of a ticket that this session does not run, or has forgotten. */
async function storedTicketAction(
  { delegation, endings }: TicketDesk,
  id: string,
  { ticketAction, timeoutMs = Number.POSITIVE_INFINITY }: DelegateCall,
  { signal }: Invocation,
): Promise<Answer> {
  const giveUpAt = Date.now() + (ticketAction === "wait" ? timeoutMs : 0);
  let found = await endings.find(id);
  while (found?.isRunning && Date.now() < giveUpAt && !signal?.aborted) {
    await waitFor(undefined, signal, Math.min(REREAD_MS, giveUpAt - Date.now()));
    found = await endings.find(id);
  }
  if (!found) throw new Error(`Ticket '${id}' not found.`);
  const { state, isRunning } = found;
  const whereabouts = state.cutOffBy
    ? `Ticket ${id} was cut off, and its children are still stopping.`
    : `Ticket ${id} runs in another Pi, and only that one can steer, pause or cancel it.`;
  if (ticketAction !== "poll" && ticketAction !== "wait")
    throw new Error(isRunning ? whereabouts : `Ticket ${id} has ended. Poll it for its results.`);
  if (isRunning) {
    // Questions are not kept up to date in a record, and could not be answered from here.
    const details = { ...state.details, progress: state.details.progress.map(({ question, ...task }) => task) };
    return answer(`${liveText(details)}\n${whereabouts}`, details);
  }
  const { config } = await loadDelegateConfig(delegation.agentDir);
  noteTold(delegation.pi, id);
  return answer(endingForModel(state, config.output), state.details);
}

/** A line for each ticket of this session, those from before a reload or a restart included. */
async function roster({ delegation, endings }: TicketDesk): Promise<string[]> {
  const { batches, ctx } = delegation;
  const lines: string[] = [];
  for (const id of [...callsOf(ctx).keys()].slice(-LISTED_CALLS)) {
    const found = batches.some((batch) => batch.id === id) ? undefined : await endings.find(id).catch(() => {});
    if (found) lines.push(summary(id, found.state.details));
  }
  return [...lines, ...batches.filter(({ isTicket }) => isTicket).map(rosterLine)];
}

export function rosterLine(batch: Batch): string {
  return summary(batch.id, batch.details());
}

function summary(id: string, details: DelegateDetails): string {
  const { results, progress, elapsedMs = 0 } = details;
  const questions = progress.filter(({ question }) => question).length;
  const asking = questions > 0 ? ` · ${count(questions, "open question")}` : "";
  return `${id}: ${stateOf(details)} · ${results.length}/${count(progress.length, "task")} finished · ${duration(elapsedMs)}${asking}`;
}

/** Pauses or resumes, and says where the batch now stands. */
export function setPaused(batch: Batch, paused: boolean): string {
  if (batch.status !== "running")
    throw new Error(`Ticket ${batch.id} is ${batch.status}, so it cannot be ${paused ? "paused" : "resumed"}.`);
  if (paused) batch.pause.pause();
  else batch.pause.resume();
  return `Ticket ${batch.id}: ${batch.pause.state.toUpperCase()}.`;
}

/**
 * Sends a message to the task of that name, else to the only one that asks, else to the only one that has not ended.
 * If that task has asked a question, the message is its answer.
 */
export function steer(batch: Batch, taskName: string | undefined, message: Reply): string {
  if (!batch.isLive) throw new Error(`Ticket ${batch.id} is already ${batch.status}.`);
  const asking = batch.tasks.filter(({ question }) => question);
  const candidates = asking.length > 0 ? asking : batch.tasks.filter(({ hasEnded }) => !hasEnded);
  const [task, another] = taskName === undefined ? candidates : [taskOf(batch, taskName)];
  if (!task || another)
    throw new Error(`Say with taskId which task to steer. Ticket ${batch.id} has: ${taskNames(batch)}.`);
  const { question } = task;
  if (!question) {
    task.steer(message.text);
    return `Sent to ${task.label}. It reads it before its next request.`;
  }
  question.close(message);
  const when = batch.pause.state === "running" ? "" : " It goes on once the ticket is resumed.";
  return `Answered ${task.label}, which asked "${oneLine(question.text, 80)}".${when}`;
}

function taskOf(batch: Batch, name: string): Task {
  const task = batch.find(name);
  if (!task) throw new Error(`Ticket ${batch.id} has no task '${name}'. It has: ${taskNames(batch)}.`);
  return task;
}

function taskNames(batch: Batch): string {
  return batch.tasks.map(({ name }) => name).join(", ");
}

/** A live batch, or one live task of it. */
export function cancelTarget(batch: Batch, taskName?: string): { label: string; cancel(): string } {
  if (!batch.isLive) throw new Error(`Ticket ${batch.id} is already ${batch.status}.`);
  const task = taskName === undefined ? undefined : taskOf(batch, taskName);
  if (task?.hasEnded) throw new Error(`${task.label} has already ended.`);
  return {
    label: task?.label ?? batch.label,
    cancel() {
      if (task) task.stop("cancelled", "Cancelled on request.");
      else batch.cancel("Cancelled on request.");
      batch.changed();
      return task
        ? `Ticket ${batch.id}: cancelling ${task.label}; the others go on.`
        : `Ticket ${batch.id}: CANCELLING.`;
    },
  };
}

/** Whether a child of the batch waits for an answer. */
export function isAsking({ tasks }: Batch): boolean {
  return tasks.some(({ question }) => question);
}

/** Waits until the ticket ends or the model is needed: a child of any ticket could be waiting for it in turn. */
export async function wait(
  { delegation, delivery }: TicketDesk,
  ticket: Batch,
  timeoutMs: number | undefined,
  invocation: Invocation,
): Promise<Answer> {
  const hasNews = () => !ticket.isLive || isAsking(ticket) || delivery.hasNewQuestion;
  await withProgress(ticket, invocation, waitUntil(delegation, hasNews, invocation.signal, timeoutMs));
  return delivery.handOver(ticket, ticket.isLive ? GOES_ON : undefined);
}
