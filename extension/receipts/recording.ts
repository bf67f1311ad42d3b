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

  constructor(receipts: Receipts, options: RecordOptions) {
    this.#recorder = receipts.record(options).catch((error) => this.#giveUp(error));
  }

  async before(call: WritingCall, signal?: AbortSignal) {
    this.#openCalls.add(call.id);
    await this.#use(async (recorder) => {
      if (signal?.aborted) return;
      const cancel = () => recorder.cancelScan();
      signal?.addEventListener("abort", cancel);
      await recorder.before(call).finally(() => signal?.removeEventListener("abort", cancel));
    });
    // Without its scan, what the call replaces would not have been kept.
    return signal?.aborted ? "The agent was stopped." : undefined;
  }

  /** A call that `before` was not told of is ignored. */
  async after(id: string, succeeded?: boolean) {
    if (this.#openCalls.delete(id)) await this.#use((recorder) => recorder.after(id, succeeded));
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
