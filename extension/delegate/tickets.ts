// Batches that run in the background: controlling them, and delivering each result exactly once.

import type { DelegateCall, InterruptedRun } from "../../lib/internal.js";
import { say } from "../terminal.ts";
import { count, duration, messageOf, textOf } from "../text.ts";
import { type Answer, answer, answerWith, type Invocation, withProgress } from "./answer.ts";
import type { Batch } from "./batch.ts";
import { RESULT_MESSAGE, RUN_MESSAGE } from "./definition.ts";
import type { Delegation } from "./delegation.ts";
import { stateOf } from "./report/batch-text.ts";
import type { Task } from "./task.ts";
import { waitFor } from "./waiting.ts";

export async function ticketAction(
  delegation: Delegation,
  call: DelegateCall,
  invocation: Invocation,
  interrupted: InterruptedRun[],
): Promise<Answer> {
  const tickets = delegation.batches.filter(({ isTicket }) => isTicket);
  if (call.ticket === undefined) return answer(tickets.map(rosterLine).join("\n") || "There are no tickets.");
  const ticket = tickets.find(({ id }) => id === call.ticket);
  if (!ticket) {
    const lost = interrupted.filter(({ origin }) => origin?.ticketId === call.ticket).map(({ message }) => message);
    if (lost.length === 0) throw new Error(`Ticket '${call.ticket}' not found.`);
    return answer(`Ticket ${call.ticket}: FAILED.\n${lost.join("\n\n")}`, { ticketId: call.ticket, status: "failed" });
  }

  switch (call.ticketAction) {
    case "wait":
      return wait(ticket, call.timeoutMs, invocation);
    case "pause":
    case "resume":
      return answer(setPaused(ticket, call.ticketAction === "pause"), ticket.details());
    case "steer":
      return answer(steer(ticket, call.taskId, call.message ?? ""), ticket.details());
    case "cancel": {
      const target = cancelTarget(ticket, call.taskId);
      if (call.force) return answer(target.cancel(), ticket.details());
      return answerWith(
        ticket,
        `This is a preview. Repeat it with force: true to cancel ${target.label}. Changes already made are not rolled back.`,
      );
    }
    default:
      return answerWith(ticket);
  }
}

export function rosterLine(batch: Batch): string {
  const finished = batch.tasks.filter(({ hasEnded }) => hasEnded).length;
  const state = stateOf({ status: batch.status, pauseState: batch.pause.state });
  return `${batch.id}: ${state} · ${finished}/${count(batch.tasks.length, "task")} finished · ${duration((batch.endedAt ?? Date.now()) - batch.startedAt)}`;
}

/** Pauses or resumes, and says where the batch now stands. */
export function setPaused(batch: Batch, paused: boolean): string {
  if (batch.status !== "running")
    throw new Error(`Ticket ${batch.id} is ${batch.status}, so it cannot be ${paused ? "paused" : "resumed"}.`);
  if (paused) batch.pause.pause();
  else batch.pause.resume();
  return `Ticket ${batch.id}: ${batch.pause.state.toUpperCase()}.`;
}

/** Sends a message to the task of that name, or to the only one that has not ended. */
export function steer(batch: Batch, taskName: string | undefined, message: string): string {
  if (!batch.isLive) throw new Error(`Ticket ${batch.id} is already ${batch.status}.`);
  const [task, another] =
    taskName === undefined ? batch.tasks.filter(({ hasEnded }) => !hasEnded) : [taskOf(batch, taskName)];
  if (!task || another)
    throw new Error(`Say with taskId which task to steer. Ticket ${batch.id} has: ${taskNames(batch)}.`);
  task.steer(message);
  return `Sent to ${task.label}. It reads it before its next request.`;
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

export async function wait(ticket: Batch, timeoutMs: number | undefined, invocation: Invocation): Promise<Answer> {
  ticket.waiters++;
  await withProgress(ticket, invocation, waitFor(ticket.settled, invocation.signal, timeoutMs));
  // In one step with the answer: if the ticket is still live now, someone else delivers its result.
  ticket.waiters--;
  return answerWith(
    ticket,
    ticket.isLive ? "The ticket goes on in the background, and its result will arrive by itself." : undefined,
  );
}

/** Sends a ticket's result to the conversation, unless a `wait` is about to return it. Call it as the ticket settles. */
export function deliver({ pi, ctx, isClosed }: Delegation, ticket: Batch): void {
  if (ticket.waiters > 0 || ticket.isAbandoned || isClosed) return;
  const { content, details } = answerWith(ticket);
  const message = { customType: RESULT_MESSAGE, content: textOf(content), details, display: true };
  try {
    if (ticket.isUsers && !ticket.leftBehind) {
      pi.sendMessage({ ...message, customType: RUN_MESSAGE }, { triggerTurn: false });
      return;
    }
    if (!ticket.leftBehind) {
      pi.sendMessage(message, { deliverAs: "steer", triggerTurn: true });
      return;
    }
    const note = "This ticket was started on another branch of the conversation.";
    pi.sendMessage(
      { ...message, content: `${note}\n\n${message.content}`, details: { ...details, crossLeafDelivery: true } },
      { deliverAs: "nextTurn" },
    );
    say(ctx, `Ticket ${ticket.id}, from another branch, has ended. Its result goes with your next message.`);
  } catch (error) {
    console.error(
      `pi-native-subagents: ticket ${ticket.id} could not be delivered, and can still be polled: ${messageOf(error)}`,
    );
  }
}

/**
 * Without a UI, Pi exits as soon as the model stops. So the run is held open until a ticket ends,
 * whose delivery gives the model another turn.
 */
export function awaitTicketsBeforeExit(delegation: Delegation): void {
  if (delegation.ctx.hasUI) return;
  delegation.pi.on("agent_before_settle", async (_event, ctx) => {
    const tickets = delegation.liveTickets;
    if (tickets.length === 0) return;
    // Nobody is left who could resume a paused ticket.
    for (const ticket of tickets) ticket.pause.resume();
    await waitFor(Promise.race(tickets.map(({ settled }) => settled)), ctx.signal);
  });
}
