// What the browser of subagents shows of their receipts. Answers come in the background, for a later redraw.

import type { Theme } from "@earendil-works/pi-coding-agent";
import type { ReceiptDiff, ReceiptHistory } from "../../lib/internal.js";
import type { Task } from "../delegate/task.ts";
import { fileRow, layOutFile } from "../receipts/ui/diff-lines.ts";
import { fileMarks, STATES } from "../receipts/ui/entries.ts";
import { LiveDiff } from "../receipts/ui/live-diff.ts";

export class TaskReceipts {
  readonly #history: ReceiptHistory;
  readonly #cwd: string;
  /** By receipt. An undo closes the browser, so each is looked up once. */
  readonly #marks = new Map<string, string | undefined>();
  #diff?: { key: string; live: LiveDiff };
  #laidOut?: { diff: ReceiptDiff; width: number; rows: string[] };

  constructor(history: ReceiptHistory, cwd: string) {
    this.#history = history;
    this.#cwd = cwd;
  }

  /** Says whether the task is undone. */
  mark({ result: { receipt }, hasEnded }: Task): string | undefined {
    if (!hasEnded || !receipt?.applied) return undefined;
    const { id } = receipt;
    if (!this.#marks.has(id)) {
      this.#marks.set(id, undefined);
      this.#history.find({ cwd: this.#cwd, name: id }).then(
        ({ state }) => this.#marks.set(id, STATES[state]),
        // A receipt that has expired says so when its diff or its undo is asked for.
        () => {},
      );
    }
    return this.#marks.get(id);
  }

  /** The task's diff, or its diff so far, with one file after another. */
  diffRows({ result, hasEnded, launch }: Task, width: number, theme: Theme): string[] {
    // Until it ends, a task's receipt is known only by its run.
    const name = hasEnded ? result.receipt?.id : launch.canWrite && result.runId;
    if (!name) return [launch.canWrite && !hasEnded ? "No files changed so far." : "This task has no receipt."];
    if (this.#diff?.key !== name)
      this.#diff = { key: name, live: new LiveDiff(this.#history, { cwd: hasEnded ? this.#cwd : launch.cwd, name }) };
    const diff = this.#diff.live.current;
    if (!diff || diff.files.length === 0)
      return [hasEnded ? (diff ? "No files changed." : this.#diff.live.message) : "No files changed so far."];
    if (this.#laidOut?.diff !== diff || this.#laidOut.width !== width) {
      const marks = fileMarks(diff.entry);
      const hint = theme.fg("dim", `Folded. /receipts diff ${diff.entry.receipt.id} shows it.`);
      const rows = diff.files.flatMap((file) => [
        fileRow(file, marks(file.path), width, theme),
        ...(file.isGenerated || !file.hunks ? [hint] : layOutFile(file, width, theme).rows),
      ]);
      this.#laidOut = { diff, width, rows };
    }
    return this.#laidOut.rows;
  }
}
