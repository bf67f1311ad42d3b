// One agent's side of a receipt: it tells the recorder of the agent's tool calls, in order.

import type { Receipts, RecordOptions, TaskRecorder } from "../../lib/internal.js";
import type { CallRecorder, WritingCall } from "./tool-calls.ts";

/** None of its methods rejects. */
export class Recording implements CallRecorder {
  /** Why there is no record, once `finish` has given none. */
  failure = "";
  #openCalls = new Set<string>();
  /** Each use of the recorder waits for the one before. After any failure there is no recorder. */
  #recorder: Promise<TaskRecorder | undefined>;

  readonly #isGuardOff: boolean;
  /** A call that is opened again after it has stood aside is not guarded again. */
  #guarded = new WeakSet<WritingCall>();

  /** @param options Its `limits` may be all of the user's `receipts` settings. */
  constructor(receipts: Receipts, options: RecordOptions & { limits?: { guard?: boolean } }) {
    this.#isGuardOff = options.limits?.guard === false;
    this.#recorder = receipts.record(options).catch((error) => this.#giveUp(error));
  }

  async before(call: WritingCall, signal?: AbortSignal) {
    const { content, awareness, ...recorded } = call;
    let stop: string | undefined;
    this.#openCalls.add(call.id);
    await this.#use(async (recorder) => {
      if (signal?.aborted) return;
      const cancel = () => recorder.cancelScan();
      signal?.addEventListener("abort", cancel);
      try {
        await recorder.before(recorded);
        // If the guard fails, the call runs.
        if (!signal?.aborted) stop = await this.#guard(recorder, call).catch(() => undefined);
      } finally {
        signal?.removeEventListener("abort", cancel);
      }
    });
    // Without its scan, what the call replaces would not have been kept.
    return signal?.aborted ? "The agent was stopped." : stop;
  }

  /** Gives the reason why the call is stopped, if it is. */
  async #guard(recorder: TaskRecorder, call: WritingCall) {
    const { id, command, content, paths: [path] = [], awareness } = call;
    const write = path !== undefined && content !== undefined ? { path, content: content.toWellFormed() } : undefined;
    if (!awareness || (command === undefined && !write) || this.#guarded.has(call)) return undefined;
    this.#guarded.add(call);
    const action = { command, write };
    const question = { id, ...action, isRepeated: awareness.takeStop(action), isOff: this.#isGuardOff };
    let verdict = await recorder.guard(question);
    if (verdict.needsSeen) verdict = await recorder.guard({ ...question, seen: awareness.seen(id) });
    if (verdict.stop !== undefined) awareness.noteStop(action);
    return verdict.stop;
  }

  /** A call that `before` was not told of is ignored. */
  async after(id: string, succeeded?: boolean) {
    if (!this.#openCalls.delete(id)) return undefined;
    let note: string | undefined;
    await this.#use(async (recorder) => {
      if (succeeded === false) note = (await recorder.afterFailing(id)) ?? undefined;
      else await recorder.after(id, succeeded);
    });
    return note;
  }

  /**
   * Ends the recording and gives what it found.
   * @param late What is known of the task only at its end.
   */
  async finish(late?: Parameters<TaskRecorder["finish"]>[0]) {
    const last = this.#recorder;
    this.#recorder = Promise.resolve(undefined);
    return (await last)?.finish(late).catch((error) => this.#giveUp(error));
  }

  #use(work: (recorder: TaskRecorder) => Promise<unknown>) {
    this.#recorder = this.#recorder.then(async (recorder) => {
      try {
        if (recorder) await work(recorder);
        return recorder;
      } catch (error) {
        // An unfinished recorder would keep undo refused in its tree.
        await recorder?.finish().catch(() => {});
        return this.#giveUp(error);
      }
    });
    return this.#recorder;
  }

  /** A failure costs the receipt, never the agent's work. */
  #giveUp(error: unknown): undefined {
    this.failure = error instanceof Error ? error.message : String(error);
    return undefined;
  }
}
