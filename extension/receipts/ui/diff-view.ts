// The screen on which a receipt is reviewed: its files above, and the selected one's changes below.

import type { Theme } from "@earendil-works/pi-coding-agent";
import { type KeyId, matchesKey } from "@earendil-works/pi-tui";
import type { FileDiff, RestoreDirection } from "../../../lib/internal.js";
import { hintLine, Scroller, type View, windowAround } from "../../overlay.ts";
import { type FileLayout, fileRow, layOutFile } from "./diff-lines.ts";
import { fileMarks } from "./entries.ts";
import type { LiveDiff } from "./live-diff.ts";
import { diffTitle } from "./text.ts";

const KEY_HINTS = [
  "←→ file · n p hunk · ↑↓ PgUp PgDn scroll · Enter fold · u r undo, redo file · U R all · Esc close",
  "←→ file  n p hunk  Enter fold  u r undo, redo file  U R all  Esc close",
  "←→ n p Enter u r U R Esc",
];

export interface DiffRequest {
  direction: RestoreDirection;
  /** Unset for the whole receipt. */
  paths?: string[];
}

export class DiffView implements View<DiffRequest> {
  readonly #diff: LiveDiff;
  /** The selected file's path, which outlasts a reload of the diff. */
  #path?: string;
  #scroller = new Scroller("top");
  /** The hunk to scroll to at the next draw. -1 is the last. */
  #wantedHunk?: number;
  /** The files that the user folded or unfolded. */
  readonly #toggled = new Set<string>();
  #laidOut?: FileLayout & { file: FileDiff; hunks: FileDiff["hunks"]; key: string };
  #screen?: { width: number; theme: Theme };
  #message = "";

  constructor(diff: LiveDiff) {
    this.#diff = diff;
  }

  get selectedFile(): FileDiff | undefined {
    return this.#selection().file;
  }

  /** Shows `message` in place of the keys, until the next key. */
  tell(message: string): void {
    this.#message = message;
  }

  press(key: string): DiffRequest | undefined {
    const is = (...names: KeyId[]) => names.some((name) => matchesKey(key, name));
    const { file } = this.#selection();
    this.#message = "";
    if (!file) return undefined;
    if (is("right", "tab")) this.#moveFile(1);
    else if (is("left", "shift+tab")) this.#moveFile(-1);
    else if (is("n", "p")) this.#moveHunk(file, is("n") ? 1 : -1);
    else if (is("down", "j")) this.#scroller.move(1);
    else if (is("up", "k")) this.#scroller.move(-1);
    else if (is("enter", "space")) this.#toggled.delete(file.path) || this.#toggled.add(file.path);
    else if (is("u", "shift+u")) return this.#request("undo", is("u") ? file : undefined);
    else if (is("r", "shift+r")) return this.#request("redo", is("r") ? file : undefined);
    else this.#scroller.press(key);
    return undefined;
  }

  draw(width: number, height: number, theme: Theme): string[] {
    this.#screen = { width, theme };
    const diff = this.#diff.current;
    const { files, position, file } = this.#selection();
    const foot = hintLine(this.#message, KEY_HINTS, width, theme);
    if (!diff) return [...this.#scroller.window([this.#diff.message], height - 1), foot];
    const title = theme.bold(diffTitle(diff.entry));
    if (!file) {
      const none = diff.entry.state === "running" ? "No files changed so far." : "No files changed.";
      return [...this.#scroller.window([title, none], height - 1), foot];
    }

    const marks = fileMarks(diff.entry);
    const list = windowAround(files, position, Math.max(1, Math.floor(height / 4))).map(
      (each) => `${each === file ? theme.fg("accent", "›") : " "} ${fileRow(each, marks(each.path), width - 2, theme)}`,
    );
    const { rows, hunkRows } = this.#layOut(file, width, theme);
    if (this.#wantedHunk !== undefined) this.#scroller.jump(hunkRows.at(this.#wantedHunk) ?? 0);
    this.#wantedHunk = undefined;
    const room = height - list.length - 3;
    const body = this.#scroller.window(rows, room);
    const hunk = Math.max(0, this.#currentHunk(hunkRows)) + 1;
    const below = rows.length - this.#scroller.top - room;
    const place = `─ file ${position + 1}/${files.length} ${hunkRows.length > 1 ? `· hunk ${hunk}/${hunkRows.length} ` : ""}${below > 0 ? `· ${below} more below ` : ""}`;
    return [
      title,
      ...list,
      theme.fg("muted", place) + theme.fg("border", "─".repeat(Math.max(0, width - place.length))),
      ...body,
      foot,
    ];
  }

  #selection(): { files: FileDiff[]; position: number; file?: FileDiff } {
    const files = this.#diff.current?.files ?? [];
    const position = Math.max(
      0,
      files.findIndex(({ path }) => path === this.#path),
    );
    this.#path = files[position]?.path;
    return { files, position, file: files[position] };
  }

  #moveFile(step: number): boolean {
    const { files, position } = this.#selection();
    const next = files[position + step];
    if (next) [this.#path, this.#scroller, this.#wantedHunk] = [next.path, new Scroller("top"), undefined];
    return next !== undefined;
  }

  #currentHunk(hunkRows: number[]): number {
    return hunkRows.findLastIndex((row) => row <= this.#scroller.top);
  }

  /** Goes on into the next or the previous file. */
  #moveHunk(file: FileDiff, step: 1 | -1): void {
    if (!this.#screen) return;
    const { hunkRows } = this.#layOut(file, this.#screen.width, this.#screen.theme);
    // Several keys can come between two draws.
    const current = this.#wantedHunk === -1 ? hunkRows.length - 1 : (this.#wantedHunk ?? this.#currentHunk(hunkRows));
    const wanted = Math.max(0, current) + step;
    if (wanted >= 0 && wanted < hunkRows.length) this.#wantedHunk = wanted;
    else if (this.#moveFile(step)) this.#wantedHunk = step === 1 ? undefined : -1;
    else this.#message = `This is the ${step === 1 ? "last" : "first"} hunk.`;
  }

  #request(direction: RestoreDirection, file?: FileDiff): DiffRequest | undefined {
    if (this.#diff.current?.entry.state === "running") this.#message = "This task is still running.";
    else if (file && !file.isOwn) this.#message = "This task did not change that file.";
    else return { direction, paths: file && [file.path, ...(file.renamedFrom ? [file.renamedFrom] : [])] };
    return undefined;
  }

  #layOut(file: FileDiff, width: number, theme: Theme): FileLayout {
    const note = (text: string) => ({ rows: [theme.fg("dim", text)], hunkRows: [] });
    if (file.isGenerated !== this.#toggled.has(file.path))
      return note(`${file.isGenerated ? "A generated file, folded" : "Folded"}. Enter shows it.`);
    this.#diff.fetchHunks(file);
    if (!file.hunks) return note("Loading…");
    if (file.hunks.length + file.notes.length === 0) return note(file.renamedFrom ? "Only renamed." : "An empty file.");
    const key = `${width} ${theme.fg("toolDiffAdded", "")}`;
    if (this.#laidOut?.file !== file || this.#laidOut.hunks !== file.hunks || this.#laidOut.key !== key)
      this.#laidOut = { file, hunks: file.hunks, key, ...layOutFile(file, width, theme) };
    return this.#laidOut;
  }
}
