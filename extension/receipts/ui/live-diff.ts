// A diff for a view that is redrawn on a beat. It follows a running task.

import type { FileDiff, ReceiptDiff, ReceiptHistory, ReceiptLookup } from "../../../lib/internal.js";
import { plain } from "../../terminal.ts";
import { messageOf } from "../../text.ts";

export const REFRESH_MS = 1000;

export class LiveDiff {
  /** What to show while there is no diff. */
  message = "Loading…";
  readonly #history: Pick<ReceiptHistory, "diff">;
  readonly #lookup: ReceiptLookup;
  #diff?: ReceiptDiff;
  #nextLoad = 0;
  readonly #asked = new WeakSet<FileDiff>();

  constructor(history: Pick<ReceiptHistory, "diff">, lookup: ReceiptLookup) {
    this.#history = history;
    this.#lookup = lookup;
  }

  /** The latest diff. Asking for it starts the next load, when that is due. */
  get current(): ReceiptDiff | undefined {
    if (Date.now() >= this.#nextLoad) void this.load();
    return this.#diff;
  }

  async load(): Promise<void> {
    this.#nextLoad = Number.POSITIVE_INFINITY;
    try {
      this.#diff = await this.#history.diff(this.#lookup);
      if (this.#diff.entry.state === "running") this.#nextLoad = Date.now() + REFRESH_MS;
    } catch (error) {
      [this.#diff, this.message] = [undefined, plain(messageOf(error))];
      // A task that has only just started is not on record yet.
      this.#nextLoad = Date.now() + REFRESH_MS;
    }
  }

  /** Fetches the hunks of a file that the diff was too long to hold. */
  fetchHunks(file: FileDiff): void {
    if (file.hunks || this.#asked.has(file)) return;
    this.#asked.add(file);
    this.#history.diff({ ...this.#lookup, files: [file.path] }).then(
      ({ files }) =>
        Object.assign(
          file,
          files.find(({ path }) => path === file.path),
        ),
      (error) => Object.assign(file, { hunks: [], notes: [messageOf(error)] }),
    );
  }
}
