// One agent's side of a receipt: it tells the recorder of the agent's tool calls, in order. Plain
// JavaScript, so that a process without Pi's loader can record too.

/** @typedef {import("../../index.js").TaskRecorder} TaskRecorder */

export class Recording {
  /** Why there is no record, once `finish` has given none. */
  failure = "";
  /** @type {Set<string>} */
  #openCalls = new Set();
  /**
   * Each use of the recorder waits for the one before. After any failure there is no recorder.
   * @type {Promise<TaskRecorder | undefined>}
   */
  #recorder;

  /**
   * @param {import("../../index.js").Receipts} receipts
   * @param {import("../../index.js").RecordOptions} options
   */
  constructor(receipts, options) {
    this.#recorder = receipts.record(options).catch((error) => this.#giveUp(error));
  }

  /**
   * Await this before a tool that can write runs. It never rejects.
   * @param {import("../../index.js").RecordedCall} call
   * @param {AbortSignal} [signal] Stops the scan. The tool must then not run.
   */
  async before(call, signal) {
    this.#openCalls.add(call.id);
    await this.#use(async (recorder) => {
      if (signal?.aborted) return;
      const cancel = () => recorder.cancelScan();
      signal?.addEventListener("abort", cancel);
      await recorder.before(call).finally(() => signal?.removeEventListener("abort", cancel));
    });
  }

  /**
   * Await this once a tool has ended. A call that `before` was not told of is ignored.
   * @param {string} id
   */
  async after(id) {
    if (this.#openCalls.delete(id)) await this.#use((recorder) => recorder.after(id));
  }

  /**
   * Ends the recording and gives what it found. It never rejects.
   * @param {Parameters<TaskRecorder["finish"]>[0]} [late] What is known of the task only at its end.
   */
  async finish(late) {
    const last = this.#recorder;
    this.#recorder = Promise.resolve(undefined);
    return (await last)?.finish(late).catch((error) => this.#giveUp(error));
  }

  /** @param {(recorder: TaskRecorder) => Promise<unknown>} work */
  #use(work) {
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

  /**
   * A failure costs the receipt, never the agent's work.
   * @param {unknown} error
   * @returns {undefined}
   */
  #giveUp(error) {
    this.failure = error instanceof Error ? error.message : String(error);
    return undefined;
  }
}
