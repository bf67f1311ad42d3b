// The screen on which a receipt is reviewed: its files above, and the selected one's changes below.

import type { Theme } from "@earendil-works/pi-coding-agent";
import { type KeyId, matchesKey } from "@earendil-works/pi-tui";
import type { FileDiff, Hunk } from "../../../lib/internal.js";
import { hintLine, Scroller, type View, windowAround } from "../../overlay.ts";
import { count } from "../../text.ts";
import { type FileLayout, fileRow, layOutFile } from "./diff-lines.ts";
import { fileMarks, joinFacts } from "./entries.ts";
import type { LiveDiff } from "./live-diff.ts";
import { Marks, undoneIn } from "./marks.ts";
import { diffTitle } from "./text.ts";

const MOVE_HINTS = [
  "←→ file · n p hunk · l split into lines · Space mark · ↑↓ PgUp PgDn scroll · Enter fold · Esc close",
  "←→ file  n p hunk  l lines  Space mark  Enter fold  Esc close",
  "←→ n p l Space Enter Esc",
];
const ACTION_HINTS = [
  "x reject hunk · u undo, r redo, s stage, c commit the marks or the file · U R S C all · o not this agent",
  "x reject hunk  u undo  r redo  s stage  c commit  U R S C all  o disown",
  "x u r s c U R S C o",
];
/** Each of these keys acts on the marked lines, or else on the file. With Shift it acts on everything. */
const ACTIONS = { u: "undo", r: "redo", s: "stage", c: "commit" } as const;
/** How many rows are shown above the selected line. */
const ROWS_ABOVE = 3;

/** Some files or lines of a diff. With neither, all of it. */
export interface Choice {
  paths?: string[];
  hunks?: Record<string, Hunk[]>;
}

export interface DiffRequest extends Choice {
  action: (typeof ACTIONS)[keyof typeof ACTIONS] | "disown";
}

const pathsOf = ({ path, renamedFrom }: FileDiff) => [path, ...(renamedFrom ? [renamedFrom] : [])];

export class DiffView implements View<DiffRequest> {
  readonly #diff: LiveDiff;
  /** The selected file's path, which outlasts a reload of the diff. */
  #path?: string;
  #scroller = new Scroller("top");
  /** The hunk to scroll to at the next draw. -1 is the last. */
  #wantedHunk?: number;
  /** The position of the selected line among the file's single lines. Unset while whole hunks are selected. */
  #line?: number;
  readonly #marks = new Marks();
  readonly #actionHints: string[];
  /** The files that the user folded or unfolded. */
  readonly #toggled = new Set<string>();
  #laidOut?: FileLayout & { file: FileDiff; hunks: FileDiff["hunks"]; key: string };
  #screen?: { width: number; theme: Theme };
  #message = "";

  /** @param actionHints For a screen that has keys of its own, and passes the others to {@link navigate}. */
  constructor(diff: LiveDiff, actionHints = ACTION_HINTS) {
    this.#diff = diff;
    this.#actionHints = actionHints;
  }

  /** The marked lines, or else the selected file. */
  get choice(): Choice | undefined {
    const { file } = this.#selection();
    return this.#marks.size > 0 ? { hunks: this.#marks.hunks } : file && { paths: pathsOf(file) };
  }

  /** The selected hunk or line. */
  get selectedLines(): Choice | undefined {
    const { file } = this.#selection();
    const lines = file ? this.#selectedIn(file) : [];
    return file && lines.length > 0 ? { hunks: { [file.path]: lines } } : undefined;
  }

  clearMarks(): void {
    this.#marks.clear();
  }

  /** Shows `message` in place of the keys, until the next key. */
  tell(message: string): void {
    this.#message = message;
  }

  press(key: string): DiffRequest | undefined {
    const { file } = this.#selection();
    const entry = this.#diff.current?.entry;
    this.navigate(key);
    if (!file || !entry) return undefined;
    for (const [letter, action] of Object.entries(ACTIONS)) {
      if (matchesKey(key, letter as KeyId)) return this.#request({ action, ...this.choice }, file);
      if (matchesKey(key, `shift+${letter}` as KeyId)) return this.#request({ action }, file);
    }
    if (matchesKey(key, "o")) return this.#request({ action: "disown", paths: pathsOf(file) }, file);
    if (!matchesKey(key, "x")) return undefined;
    const action = this.#selectedIn(file).every(undoneIn(entry, file.path)) ? "redo" : "undo";
    if (this.selectedLines) return this.#request({ action, ...this.selectedLines }, file);
    this.#message = "No hunk is shown here. u undoes the file.";
    return undefined;
  }

  /** Handles the keys that move, fold and mark. */
  navigate(key: string): void {
    const is = (...names: KeyId[]) => names.some((name) => matchesKey(key, name));
    const { file } = this.#selection();
    this.#message = "";
    if (!file) return;
    if (is("right", "tab")) this.#moveFile(1);
    else if (is("left", "shift+tab")) this.#moveFile(-1);
    else if (is("l")) this.#toggleLines(file);
    else if (is("space")) this.#marks.toggle(file.path, this.#selectedIn(file));
    else if (is("enter")) this.#toggled.delete(file.path) || this.#toggled.add(file.path);
    else if (this.#line !== undefined && is("n", "down", "j")) this.#selectLine(file, this.#line + 1);
    else if (this.#line !== undefined && is("p", "up", "k")) this.#selectLine(file, this.#line - 1);
    else if (is("n", "p")) this.#moveHunk(file, is("n") ? 1 : -1);
    else if (is("down", "j")) this.#scroller.move(1);
    else if (is("up", "k")) this.#scroller.move(-1);
    else this.#scroller.press(key);
  }

  draw(width: number, height: number, theme: Theme): string[] {
    this.#screen = { width, theme };
    const diff = this.#diff.current;
    const { files, position, file } = this.#selection();
    const foot = [hintLine("", MOVE_HINTS, width, theme), hintLine(this.#message, this.#actionHints, width, theme)];
    if (!diff) return [...this.#scroller.window([this.#diff.message], height - 2), ...foot];
    const title = theme.bold(diffTitle(diff.entry));
    if (!file) {
      const none = diff.entry.state === "running" ? "No files changed so far." : "No files changed.";
      return [...this.#scroller.window([title, none], height - 2), ...foot];
    }

    const marks = fileMarks(diff.entry);
    const list = windowAround(files, position, Math.max(1, Math.floor(height / 4))).map(
      (each) => `${each === file ? theme.fg("accent", "›") : " "} ${fileRow(each, marks(each.path), width - 2, theme)}`,
    );
    const { rows, hunkRows, singleRows } = this.#layOut(file);
    if (this.#wantedHunk !== undefined) this.#scroller.jump(hunkRows.at(this.#wantedHunk) ?? 0);
    this.#wantedHunk = undefined;
    const room = height - list.length - 4;
    const shown = this.#scroller.window(rows, room);
    const [selected, isUndone] = [new Set(this.#selectedIn(file)), undoneIn(diff.entry, file.path)];
    const body = shown.map((row, index) => {
      const line = singleRows.get(this.#scroller.top + index);
      if (!line) return `  ${row}`;
      const state = this.#marks.has(file.path, line) ? "●" : isUndone(line) ? "✗" : " ";
      return `${theme.fg("accent", selected.has(line) ? "▌" : " ")}${theme.fg("warning", state)}${row}`;
    });
    const below = rows.length - this.#scroller.top - room;
    const facts = joinFacts(
      `file ${position + 1}/${files.length}`,
      this.#line === undefined
        ? hunkRows.length > 1 && `hunk ${this.#currentHunk(hunkRows) + 1}/${hunkRows.length}`
        : `line ${this.#line + 1}/${this.#singlesOf(file).length}`,
      selected.size > 0 && [...selected].every(isUndone) && "undone",
      this.#marks.size > 0 && `${count(this.#marks.size, "line")} marked`,
      below > 0 && `${below} more below`,
    );
    const place = `─ ${facts} `;
    return [
      title,
      ...list,
      theme.fg("muted", place) + theme.fg("border", "─".repeat(Math.max(0, width - place.length))),
      ...body,
      ...foot,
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
    if (next) [this.#path, this.#scroller] = [next.path, new Scroller("top")];
    if (next) this.#wantedHunk = this.#line = undefined;
    return next !== undefined;
  }

  #currentHunk(hunkRows: number[]): number {
    // Several keys can come between two draws.
    if (this.#wantedHunk !== undefined) return this.#wantedHunk === -1 ? hunkRows.length - 1 : this.#wantedHunk;
    return Math.max(
      0,
      hunkRows.findLastIndex((row) => row <= this.#scroller.top),
    );
  }

  /** A folded file has none, so that no key acts on lines that are not shown. */
  #singlesOf(file: FileDiff): Hunk[] {
    return this.#layOut(file).hunkRows.flatMap((_, index) => file.hunks?.[index]?.singleLines ?? []);
  }

  #selectedIn(file: FileDiff): Hunk[] {
    if (this.#line !== undefined) return this.#singlesOf(file).slice(this.#line, this.#line + 1);
    const { hunkRows } = this.#layOut(file);
    return (hunkRows.length > 0 && file.hunks?.[this.#currentHunk(hunkRows)]?.singleLines) || [];
  }

  /** Splits the selected hunk into lines, or goes back to the hunk of the selected line. */
  #toggleLines(file: FileDiff): void {
    const [first] = this.#selectedIn(file);
    if (this.#line === undefined) {
      if (first) this.#selectLine(file, this.#singlesOf(file).indexOf(first));
      return;
    }
    this.#wantedHunk = first && file.hunks?.findIndex(({ singleLines }) => singleLines.includes(first));
    this.#line = undefined;
  }

  #selectLine(file: FileDiff, wanted: number): void {
    const line = this.#singlesOf(file)[wanted];
    if (!line) return;
    const row = [...this.#layOut(file).singleRows].find(([, single]) => single === line)?.[0] ?? 0;
    [this.#line, this.#wantedHunk] = [wanted, undefined];
    this.#scroller.jump(Math.max(0, row - ROWS_ABOVE));
  }

  /** Goes on into the next or the previous file. */
  #moveHunk(file: FileDiff, step: 1 | -1): void {
    const { hunkRows } = this.#layOut(file);
    const wanted = this.#currentHunk(hunkRows) + step;
    if (wanted >= 0 && wanted < hunkRows.length) this.#wantedHunk = wanted;
    else if (this.#moveFile(step)) this.#wantedHunk = step === 1 ? undefined : -1;
    else this.#message = `This is the ${step === 1 ? "last" : "first"} hunk.`;
  }

  #request(request: DiffRequest, file: FileDiff): DiffRequest | undefined {
    if (this.#diff.current?.entry.state === "running") this.#message = "This task is still running.";
    else if (request.paths && !file.isOwn) this.#message = "This task did not change that file.";
    else return request;
    return undefined;
  }

  #layOut(file: FileDiff): FileLayout {
    if (!this.#screen) return { rows: [], hunkRows: [], singleRows: new Map() };
    // Two columns are for the selection and the marks.
    const [width, { theme }] = [this.#screen.width - 2, this.#screen];
    const note = (text: string) => ({ rows: [theme.fg("dim", text)], hunkRows: [], singleRows: new Map() });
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
