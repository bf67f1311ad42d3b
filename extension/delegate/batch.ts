// One call's tasks, and what they share: a pause, a cancel, and limits on models.

import { batchOverlapWarning, type DelegateConfig, newId, PauseController } from "../../lib/internal.js";
import type { BatchStatus, DelegateDetails, WorkflowOutcome } from "./result.ts";
import type { Task } from "./task.ts";
import { Slots } from "./waiting.ts";

export class Batch {
  readonly id = newId();
  /** What to call it in a message. It never changes, because its writers are reserved under it. */
  readonly label: string;
  /** Whether it runs in the background. A blocking call moves there when a child asks a question. */
  isTicket: boolean;
  readonly isWorkflow: boolean;
  readonly config: DelegateConfig;
  readonly tasks: Task[] = [];
  readonly pause = new PauseController(() => this.changed());
  readonly startedAt = Date.now();
  endedAt?: number;
  dispatchWarnings: string[] = [];
  serializedNotice?: string;
  workflow?: WorkflowOutcome;
  /** Whether the user has moved to another branch of the conversation since it began. */
  leftBehind = false;
  isAbandoned = false;
  /** Whether the user started it, so that its result must not start a turn of the model. */
  isUsers = false;
  #status: BatchStatus = "running";
  #lastHelper = 0;
  readonly #canceller = new AbortController();
  readonly #settled = Promise.withResolvers<void>();
  readonly #listeners = new Set<() => void>();
  readonly #modelSlots = new Map<string, Slots>();

  constructor(kind: { isTicket: boolean; isWorkflow: boolean; config: DelegateConfig }) {
    this.config = kind.config;
    this.isTicket = kind.isTicket;
    this.isWorkflow = kind.isWorkflow;
    this.label = `${kind.isTicket ? "ticket" : "call"} ${this.id}`;
  }

  get status(): BatchStatus {
    return this.#status;
  }

  get isLive(): boolean {
    return this.endedAt === undefined;
  }

  /** Aborts on cancel. */
  get signal(): AbortSignal {
    return this.#canceller.signal;
  }

  get settled(): Promise<void> {
    return this.#settled.promise;
  }

  /** A number under which work that is no task's takes part in the pause: -1, then -2 and so on. */
  newHelper(): number {
    return --this.#lastHelper;
  }

  slotsFor(model: string, limit: number): Slots {
    const slots = this.#modelSlots.get(model) ?? new Slots(limit);
    this.#modelSlots.set(model, slots);
    return slots;
  }

  holdsSession(id: string): boolean {
    return this.tasks.some((task) => !task.hasEnded && task.launch.sessionId === id);
  }

  /** The task with this id, else with this number. */
  find(name: string): Task | undefined {
    return (
      this.tasks.find((task) => task.launch.id === name) ?? this.tasks.find((task) => String(task.index + 1) === name)
    );
  }

  /** Calls `listener` whenever a task or the batch changes state. Gives the function that ends that. */
  watch(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  changed(): void {
    for (const listener of this.#listeners) {
      try {
        listener();
      } catch (error) {
        console.error("pi-native-subagents: an observer failed:", error);
      }
    }
  }

  cancel(message: string): void {
    if (this.#status !== "running") return;
    this.#status = "cancelling";
    for (const task of this.tasks) task.stop("cancelled", message);
    this.#canceller.abort(new Error(message));
    this.changed();
  }

  /** Cancels it as its session ends. Its ending is then told from its record. */
  abandon(message: string): void {
    this.isAbandoned = true;
    this.cancel(message);
  }

  settle(): void {
    const succeeded = this.isWorkflow
      ? this.workflow?.status === "complete"
      : this.tasks.every((task) => task.result.ok);
    this.#status = this.#status === "cancelling" ? "cancelled" : succeeded ? "done" : "failed";
    this.endedAt = Date.now();
    this.pause.resume();
    this.changed();
    this.#listeners.clear();
    this.#settled.resolve();
  }

  details(): DelegateDetails {
    return {
      tasks: this.tasks.map((task) => task.request),
      results: this.tasks.filter((task) => task.hasEnded).map((task) => task.result),
      progress: this.tasks.map((task) => task.progress(this.pause.isParked(task.index))),
      ticketId: this.isTicket ? this.id : undefined,
      status: this.#status,
      pauseState: this.pause.state,
      elapsedMs: (this.endedAt ?? Date.now()) - this.startedAt,
      overlapWarning: this.isLive ? undefined : this.#overlapWarning(),
      dispatchWarning: this.dispatchWarnings.join("\n") || undefined,
      serializedNotice: this.serializedNotice,
      workflow: this.workflow,
    };
  }

  #overlapWarning(): string | undefined {
    const shared = this.tasks.filter((task) => task.launch.workspace === "shared");
    const writes = shared.map(({ result, launch, admitted }) => ({
      files: result.attributedFiles,
      serializedGroup: result.serializedGroup,
      admitted,
      incomplete: result.incomplete !== undefined,
      scoped: launch.writes !== undefined,
      root: result.receipt?.root ?? launch.cwd,
      outOfScope: result.receipt?.outOfScope ?? [],
      ambiguous: (result.receipt?.files ?? []).flatMap((file) => (file.attribution === "ambiguous" ? file.path : [])),
    }));
    return batchOverlapWarning(writes, this.isWorkflow) ?? undefined;
  }
}
