// One agent's side of a receipt: it tells the recorder of the agent's tool calls, in order.

import type { LateFacts, Receipts, RecordOptions, TaskRecorder } from "../../lib/internal.js";
import { checkLater } from "./last-scan.ts";
import type { CallRecorder, WritingCall } from "./tool-calls.ts";

/** None of its methods rejects. */
export class Recording implements CallRecorder {
  /** Why there is no record, once `finish` has given none. */
  failure = "";
  /** Whether each open call only reads. */
  #openCalls = new Map<string, boolean>();
  /** The recorder as it starts, for the question that need not wait its turn. */
  readonly #started: Promise<TaskRecorder | undefined>;
  /** Each use of the recorder waits for the one before. After any failure there is no recorder. */
  #recorder: Promise<TaskRecorder | undefined>;

  readonly #isGuardOff: boolean;
  /** A call that is opened again after it has stood aside is not guarded again. */
  #guarded = new WeakSet<WritingCall>();

  /** @param options Its `limits` may be all of the user's `receipts` settings. */
  constructor(receipts: Receipts, options: RecordOptions & { limits?: { guard?: boolean } }) {
    this.#isGuardOff = options.limits?.guard === false;
    this.#started = receipts.record(options).catch((error) => this.#giveUp(error));
    this.#recorder = this.#started;
  }

  async before(call: WritingCall, signal?: AbortSignal) {
    const { content, awareness, ...recorded } = call;
    let stop: string | undefined;
    this.#openCalls.set(call.id, false);
    const started = await this.#started;
    const onlyReads = call.command !== undefined && (await started?.onlyReads(recorded).catch(() => false));
    // The call may have been given up meanwhile.
    if (this.#openCalls.has(call.id) && onlyReads) {
      this.#openCalls.set(call.id, true);
      this.#use((recorder) => recorder.beforeReading(recorded));
    } else if (this.#openCalls.has(call.id)) {
      // The scan that is running may still be that of the call before.
      const cancel = () => started?.cancelScan();
      signal?.addEventListener("abort", cancel);
      await this.#use(async (recorder) => {
        if (!signal?.aborted) await recorder.before(recorded);
        // If the guard fails, the call runs.
        if (!signal?.aborted) stop = await this.#guard(recorder, call).catch(() => undefined);
      });
      signal?.removeEventListener("abort", cancel);
    }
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

  /** A call that `before` was not told of is ignored. A slow scan goes on while the model reads the call's result. */
  async after(id: string, succeeded?: boolean) {
    const onlyReads = this.#openCalls.get(id);
    if (!this.#openCalls.delete(id)) return undefined;
    let note: string | undefined;
    const ended = this.#use(async (recorder) => {
      note = (await recorder.end(id, succeeded)) ?? undefined;
    });
    const scanned = this.#use((recorder) => recorder.catchUp());
    // Only a failure can bring a note.
    if (!onlyReads || succeeded === false) await ended;
    // Without a result, it is not the model that acts next, but the user or a child.
    if (!onlyReads && succeeded === undefined) await scanned;
    return note;
  }

  /**
   * Ends the recording and gives what it found. The full scan comes after that, and adds to the stored receipt.
   * @param late What is known of the task only at its end.
   */
  async finish(late?: LateFacts) {
    const recorder = await this.#takeRecorder();
    const record = await recorder?.finishEarly(late).catch((error) => this.#giveUp(error));
    if (recorder && record) checkLater(recorder);
    return record;
  }

  /** Does as `finish`, but after the full scan, for a caller that acts on a receipt being empty. */
  async finishFully() {
    return (await this.#takeRecorder())?.finish().catch((error) => this.#giveUp(error));
  }

  #takeRecorder() {
    const last = this.#recorder;
    this.#recorder = Promise.resolve(undefined);
    return last;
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
