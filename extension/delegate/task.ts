// One task's state, from its place in the queue to its result.

import { type DelegateTask, type Launch, type LaunchSchedule, launchSchedule } from "../../lib/internal.js";
import { duration, oneLine, tail } from "../text.ts";
import { Activity, type ToolActivity } from "./activity.ts";
import { Allowance } from "./allowance.ts";
import type { FailureKind, TaskProgress, TaskResult, TaskStatus } from "./result.ts";
import { sumUsage } from "./usage.ts";
import { Countdown } from "./waiting.ts";
import { Watchdog } from "./watchdog.ts";

/** Why a task was cut off. It is the reason of the task's abort signal. */
export class Stop extends Error {
  readonly kind: Exclude<FailureKind, "model_error" | "limit_reached">;

  constructor(kind: Stop["kind"], message: string) {
    super(message);
    this.kind = kind;
  }
}

/** A task is `finished` once its child has stopped and been judged. Its changes may still wait to be applied. */
export type TaskStage = "queued" | "running" | "finished";

export interface Reply {
  from: "parent" | "user";
  text: string;
}

/** What a child has asked its parent, and is waiting for. */
export interface Question {
  text: string;
  /** Whether it has been put to someone who can answer. */
  isAnnounced: boolean;
  /** Ends the wait. Without a reply, the child is told that nobody answered. */
  close(reply?: Reply): void;
}

export class Task {
  readonly index: number;
  readonly request: DelegateTask;
  readonly launch: Launch;
  readonly schedule: LaunchSchedule;
  readonly activity = new Activity();
  readonly allowance: Allowance;
  readonly watchdog = new Watchdog();
  /** Filled in as the task runs. It is final once `ended` resolves. */
  readonly result: TaskResult;
  /** Whether admission has ordered it against the other writers. */
  admitted = false;
  /** Whether a recording of it has begun. */
  recorded = false;
  /** The writers that it waits for. */
  predecessors: Task[] = [];
  waitingFor?: number;
  /** Why it is queued. */
  queuedFor = "a free slot";
  /** The call that was running when it was stopped. */
  interruptedCall?: ToolActivity;
  /** Hands a message to its child, while there is one. */
  deliver?: (text: string) => void;
  /** Every message that it was steered with. A child that starts, or starts over, gets them in its prompt. */
  readonly messages: string[] = [];
  /** Whether there is a message that no child has been given yet. */
  hasUnreadMessage = false;
  /** How many dialogs about it the user has yet to answer. */
  openQuestions = 0;
  question?: Question;
  deadline?: Countdown;
  stage: TaskStage = "queued";
  /** The id of its isolated workspace, which is also that of its proposal. */
  workspaceId?: string;
  #status: TaskStatus = "pending";
  #startedAt?: number;
  #cleared?: Promise<unknown>;
  readonly #stopper = new AbortController();
  readonly #ended = Promise.withResolvers<void>();

  constructor(index: number, request: DelegateTask, launch: Launch) {
    this.index = index;
    this.request = request;
    this.launch = launch;
    this.schedule = launchSchedule(launch);
    this.allowance = new Allowance(launch);
    this.result = {
      index,
      id: launch.id,
      agent: launch.agent.name,
      ok: false,
      output: "",
      durationMs: 0,
      tokens: 0,
      usage: sumUsage([]),
      launchContractDigest: launch.launchContractDigest,
      workspace: launch.workspace,
      attributedFiles: [],
      touchedFiles: [],
      warnings: [],
    };
    for (const notice of launch.notices ?? []) this.notify(notice);
  }

  get status(): TaskStatus {
    return this.#status;
  }

  get hasEnded(): boolean {
    return this.#status === "done" || this.#status === "failed";
  }

  /** What people and the model call it: its id, else its number from 1. */
  get name(): string {
    return this.launch.id ?? String(this.index + 1);
  }

  get label(): string {
    return `task ${this.name} (${this.launch.agent.name})`;
  }

  get signal(): AbortSignal {
    return this.#stopper.signal;
  }

  get stopped(): Stop | undefined {
    return this.signal.reason;
  }

  get ended(): Promise<void> {
    return this.#ended.promise;
  }

  /** Resolves once it and all before it have ended. A cancelled task can end before its predecessors do. */
  get cleared(): Promise<unknown> {
    this.#cleared ??= this.ended.then(() => Promise.all(this.predecessors.map((task) => task.cleared)));
    return this.#cleared;
  }

  get #elapsedMs(): number {
    return this.#startedAt === undefined ? 0 : Date.now() - this.#startedAt;
  }

  start(): void {
    this.#status = "running";
    this.stage = "running";
    this.#startedAt = Date.now();
  }

  /** Stops the task at its deadline, if it has one. Gives the function that calls that off. */
  watchDeadline(): () => void {
    const { deadlineMs = 0 } = this.launch;
    this.deadline = new Countdown(deadlineMs, () =>
      this.stop("deadline_exceeded", `Deadline exceeded: the task ran past its ${deadlineMs} ms.`),
    );
    return () => this.deadline?.cancel();
  }

  stop(kind: Stop["kind"], message: string): void {
    if (this.hasEnded || this.stopped) return;
    this.interruptedCall = this.activity.unfinishedCall;
    this.#stopper.abort(new Stop(kind, message));
  }

  steer(text: string): void {
    if (this.launch.runner) throw new Error(`${this.label} is an external runner, which cannot be steered.`);
    if (this.hasEnded || this.stopped) throw new Error(`${this.label} has ended.`);
    if (this.allowance.reached) throw new Error(`${this.label} has reached its limit, and is wrapping up.`);
    this.messages.push(text);
    if (this.deliver) this.deliver(text);
    else this.hasUnreadMessage = true;
  }

  /** Stops the task if its child is silent for `limitMs`, until the watchdog is stopped. */
  watchForStall(limitMs: number): void {
    this.watchdog.start(limitMs, () =>
      this.stop("stalled", `Stalled: the child did nothing for ${duration(limitMs)}.`),
    );
  }

  /** Puts a remark about the task in its result, once however many attempts repeat it. */
  notify(remark: string): void {
    const text = `Note on ${this.label}: ${remark}`;
    if (!this.result.warnings.includes(text)) this.result.warnings.push(text);
  }

  /** Records why it failed. The first reason stands. */
  fail(error: string, failureKind?: FailureKind): void {
    if (this.result.error === undefined) Object.assign(this.result, { error, failureKind });
  }

  /** Makes a stop, if there has been one, the reason that it failed: a stopped child is never a success. */
  failIfStopped(): Stop | undefined {
    if (this.stopped) Object.assign(this.result, { error: this.stopped.message, failureKind: this.stopped.kind });
    return this.stopped;
  }

  end(): void {
    const ok = this.result.error === undefined;
    if (this.hasUnreadMessage) this.notify("It ended before it read the last message that was sent to it.");
    Object.assign(this.result, {
      ok,
      durationMs: this.result.durationMs || this.#elapsedMs,
      tokens: this.result.usage.totalTokens,
    });
    this.stage = "finished";
    this.#status = ok ? "done" : "failed";
    this.#ended.resolve();
  }

  progress(paused: boolean): TaskProgress {
    const queued = `queued: waiting for ${paused ? "resume" : this.queuedFor}`;
    const working = this.openQuestions > 0 || this.question ? "waiting for your answer" : this.activity.phase;
    const live = this.stopped
      ? "cancelling"
      : this.#status === "pending"
        ? queued
        : paused
          ? "paused between turns"
          : working;
    return {
      index: this.index,
      id: this.launch.id,
      agent: this.launch.agent.name,
      task: oneLine(this.launch.prompt, 80),
      status: this.#status,
      paused,
      waitingFor: this.waitingFor,
      question: this.question?.text,
      phase: this.result.incomplete ? "incomplete" : this.hasEnded ? this.#status : live,
      model: this.result.model,
      durationMs: this.hasEnded ? this.result.durationMs : this.#elapsedMs,
      tokens: this.hasEnded ? this.result.tokens : this.activity.tokens,
      cost: this.hasEnded ? this.result.usage.cost.total : this.activity.cost,
      toolUses: this.activity.toolUses,
      preview: tail(this.activity.responses, 200),
    };
  }
}
