// Keeps a call's state on disk while it runs, so that another Pi can give its ending.

import type { SessionShutdownEvent } from "@earendil-works/pi-coding-agent";
import type { JsonValue, TicketLock, Tickets } from "../../lib/internal.js";
import { messageOf } from "../text.ts";
import type { Batch } from "./batch.ts";
import type { DelegateDetails, TaskResult } from "./result.ts";
import type { TaskStage } from "./task.ts";

export type CutOffCause = SessionShutdownEvent["reason"] | "kill";

/** The `state` of a ticket's record. A change to it needs a new version of the record. */
export interface TicketState {
  details: DelegateDetails;
  isWorkflow: boolean;
  /** How far each task had come: when the ticket was cut off, if it was. */
  stages: TaskStage[];
  /** What is known so far of each task that has not ended. */
  unended: { result: TaskResult; workspaceId?: string }[];
  cutOffBy?: CutOffCause;
}

export class TicketRecorder {
  readonly #tickets: Tickets;
  readonly #batch: Batch;
  readonly #cwd: string;
  #lock?: TicketLock;
  #cutOff?: Pick<TicketState, "cutOffBy" | "stages">;
  /** What the latest save was for. Progress within a stage is not worth a write. */
  #milestones?: string;
  #isSaveQueued = false;
  #hasWarned = false;
  #writes: Promise<void> = Promise.resolve();

  constructor(tickets: Tickets, batch: Batch, cwd: string) {
    this.#tickets = tickets;
    this.#batch = batch;
    this.#cwd = cwd;
    this.#queue(async () => {
      this.#lock = await tickets.lock(batch.id);
    });
    batch.watch(() => this.#saveMilestone());
    this.#saveMilestone();
  }

  /** Resolves once all that has happened so far is on disk, or has failed to get there. */
  get saved(): Promise<void> {
    return this.#writes;
  }

  /** Call it before the batch is cancelled because its session ends. */
  cutOff(cause: CutOffCause): void {
    this.#cutOff = { cutOffBy: cause, stages: this.#batch.tasks.map(({ stage }) => stage) };
  }

  /** Call it once the batch has settled. A blocking call's result is in the conversation, so its record goes. */
  end(): Promise<void> {
    const { id, isTicket } = this.#batch;
    this.#queue(async () => {
      if (this.#lock && !isTicket && !this.#cutOff) await this.#tickets.remove(id);
    });
    this.#queue(async () => this.#lock?.release(!this.#cutOff));
    return this.saved;
  }

  #saveMilestone(): void {
    const { tasks, isLive, isTicket, isAbandoned } = this.#batch;
    if (!isLive && !isTicket && !isAbandoned) return;
    const perTask = tasks.map(({ stage, hasEnded, result }) => [stage, hasEnded, result.runId]);
    const milestones = [isLive, isTicket, isAbandoned, perTask].join();
    const isNew = milestones !== this.#milestones;
    this.#milestones = milestones;
    if (!isNew || this.#isSaveQueued) return;
    this.#isSaveQueued = true;
    this.#queue(async () => {
      this.#isSaveQueued = false;
      // Without the lock, another Pi would take the record for that of a killed ticket.
      if (!this.#lock) return;
      await this.#tickets.save({ id: this.#batch.id, cwd: this.#cwd, state: this.#state() as unknown as JsonValue });
    });
  }

  #state(): TicketState {
    const { tasks, id, isWorkflow } = this.#batch;
    return {
      details: { ...this.#batch.details(), ticketId: id },
      isWorkflow,
      stages: tasks.map(({ stage }) => stage),
      unended: tasks.filter(({ hasEnded }) => !hasEnded).map(({ result, workspaceId }) => ({ result, workspaceId })),
      ...this.#cutOff,
    };
  }

  /** Does `write` after the earlier ones. The call goes on if it fails. */
  #queue(write: () => Promise<void>): void {
    this.#writes = this.#writes.then(write).catch((error) => {
      if (this.#hasWarned) return;
      this.#hasWarned = true;
      this.#batch.dispatchWarnings.push(
        `WARNING: the results of ${this.#batch.label} will not outlast this Pi: ${messageOf(error)}`,
      );
    });
  }
}
