// The screen that lists a project's receipts, with the selected one's details below.

import type { Theme } from "@earendil-works/pi-coding-agent";
import { Input, type KeyId, matchesKey, truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { HistoryEntry, HistoryPage, ReceiptHistory } from "../../../lib/internal.js";
import { hintLine, type View, windowAround } from "../../overlay.ts";
import { plain } from "../../terminal.ts";
import { count, messageOf } from "../../text.ts";
import { blameLines, FACT_INDENT } from "./blame.ts";
import { endOf } from "./diff-lines.ts";
import {
  authorOf,
  costOf,
  dateTime,
  fileMarks,
  inline,
  joinFacts,
  lineCounts,
  promptOf,
  STATES,
  sessionOf,
  shortTime,
  shownFiles,
  totals,
  unnamedSession,
} from "./entries.ts";
import { REFRESH_MS } from "./live-diff.ts";
import { noneFound } from "./text.ts";

/** How many more receipts are loaded when the selection nears the end. */
const PAGE = 100;
const KEY_HINTS = [
  "↑↓ select · Enter diff · / filter · u undo · r redo · w rewind · t transcript · Esc close",
  "Enter diff  / filter  u undo  r redo  w rewind  t transcript  Esc close",
  "↑↓ Enter / u r w t Esc",
];
const HELD_HINTS = ["↑↓ select · Enter diff · / filter · A apply · D discard · Esc close", "↑↓ Enter / A D Esc"];
const FILTER_HINTS = ["Type words or a path · Enter keeps the filter · Esc clears it", "Enter keep  Esc clear"];
const EMPTY_HINT = "When Pi or a subagent changes a file, its receipt appears here, to review or to undo.";
const NO_MATCH_HINT = "Press / to change the filter. /receipts help lists the commands.";
const ACTIONS = { enter: "diff", d: "diff", u: "undo", r: "redo", w: "rewind", t: "transcript" } as const;

const HELD_ACTIONS = { enter: "diff", d: "diff", "shift+a": "apply", "shift+d": "discard", t: "transcript" } as const;

export interface HistoryRequest {
  action: (typeof ACTIONS)[keyof typeof ACTIONS] | "apply" | "discard";
  entry: HistoryEntry;
}

export class HistoryView implements View<HistoryRequest> {
  readonly #history: ReceiptHistory;
  readonly #cwd: string;
  /** The id of the user's session. */
  readonly #here: string;
  #hasLoaded = false;
  readonly #filter = new Input({ prompt: "/" });
  #isTyping = false;
  #page: HistoryPage = { entries: [], total: 0 };
  #most = PAGE;
  #loads = 0;
  #nextLoad = Number.POSITIVE_INFINITY;
  #selected?: string;
  #listHeight = 1;
  #message = "";

  constructor(history: ReceiptHistory, cwd: string, filter: string, here: string) {
    this.#here = here;
    this.#history = history;
    this.#cwd = cwd;
    this.#filter.setValue(inline(filter));
  }

  /** Shows `message` in place of the keys, until the next key. */
  tell(message: string): void {
    this.#message = message;
  }

  async load(): Promise<void> {
    const [turn, started] = [++this.#loads, Date.now()];
    this.#nextLoad = Number.POSITIVE_INFINITY;
    const query = { cwd: this.#cwd, filter: this.#filter.getValue(), most: this.#most };
    const page = await this.#history.list(query).catch((error) => this.tell(plain(messageOf(error))));
    if (turn !== this.#loads) return;
    [this.#page, this.#hasLoaded] = [page ?? this.#page, true];
    // A long history is read less often.
    this.#nextLoad = Date.now() + Math.max(REFRESH_MS, 10 * (Date.now() - started));
  }

  keepsEscape(): boolean {
    return this.#isTyping;
  }

  press(key: string): HistoryRequest | undefined {
    const is = (name: KeyId) => matchesKey(key, name);
    const { entries } = this.#page;
    const [page, all] = [this.#listHeight, entries.length];
    const steps = { up: -1, down: 1, pageUp: -page, pageDown: page, ...(!this.#isTyping && { home: -all, end: all }) };
    const step = Object.entries(steps).find(([name]) => is(name as KeyId))?.[1];
    this.#message = "";
    if (step !== undefined) this.#move(step);
    else if (this.#isTyping) this.#type(key);
    else if (is("/")) this.#isTyping = true;
    else {
      const entry = entries[this.#position()];
      const actions = entry?.state === "held" ? HELD_ACTIONS : ACTIONS;
      const action = Object.entries(actions).find(([name]) => is(name as KeyId))?.[1];
      if (entry?.state === "running" && action && action !== "diff") this.#message = "This task is still running.";
      else if (entry && action) return { action, entry };
    }
    return undefined;
  }

  draw(width: number, height: number, theme: Theme): string[] {
    if (Date.now() >= this.#nextLoad) void this.load();
    const { entries, total } = this.#page;
    const [position, filter] = [this.#position(), this.#filter.getValue()];
    const entry = entries[position];
    const heading = `Receipts ${entry ? position + 1 : 0}/${total}  `;
    const typed = this.#isTyping
      ? this.#filter.render(width - heading.length)[0]
      : filter && theme.fg("accent", `${entry?.matchedFiles ? "that changed" : "with"} ${inline(filter)}`);
    const lines = [theme.bold(heading) + typed];
    if (this.#page.blame) lines.push(...blameLines(this.#page).flatMap((line) => wrapped(line, width, height)));
    else if (entry) {
      this.#listHeight = Math.max(2, Math.floor((height - 3) / 2));
      const here = unnamedSession(entries, this.#here);
      const longest = entries.reduce((most, { receipt }) => Math.max(most, visibleWidth(authorOf(receipt, here))), 0);
      const labelWidth = Math.min(longest, Math.max(10, Math.floor(width / 3)));
      const rows = windowAround(entries, position, this.#listHeight).map(
        (each) => `${each === entry ? theme.fg("accent", "›") : " "} ${row(each, here, labelWidth, width, theme)}`,
      );
      lines.push(...rows, theme.fg("border", "─".repeat(width)));
      lines.push(...details(entry, width, height - lines.length - 1, theme));
    } else if (!this.#hasLoaded) {
      lines[0] = "Opening receipts… Esc cancels.";
    } else {
      lines.push(
        noneFound(filter),
        "",
        ...wrapTextWithAnsi(theme.fg("dim", filter ? NO_MATCH_HINT : EMPTY_HINT), width),
      );
    }
    const foot = hintLine(
      this.#message,
      this.#isTyping ? FILTER_HINTS : entry?.state === "held" ? HELD_HINTS : KEY_HINTS,
      width,
      theme,
    );
    return [...Array.from({ length: height - 1 }, (_, index) => lines[index] ?? ""), foot];
  }

  /** The selection stays on its receipt as newer ones come in above it. */
  #position(): number {
    const { entries } = this.#page;
    const position = Math.max(
      0,
      entries.findIndex(({ receipt }) => receipt.id === this.#selected),
    );
    this.#selected = entries[position]?.receipt.id;
    return position;
  }

  #move(step: number): void {
    const { entries, total } = this.#page;
    const position = Math.max(0, Math.min(entries.length - 1, this.#position() + step));
    this.#selected = entries[position]?.receipt.id;
    if (position + this.#listHeight >= this.#most && total > this.#most) {
      this.#most += PAGE;
      void this.load();
    }
  }

  #type(key: string): void {
    const before = this.#filter.getValue();
    if (matchesKey(key, "escape")) this.#filter.setValue("");
    if (matchesKey(key, "escape") || matchesKey(key, "enter")) this.#isTyping = false;
    else this.#filter.handleInput(key);
    if (this.#filter.getValue() !== before) void this.load();
  }
}

/** Wraps a line of a blame so that all of them fit. What follows its first row is indented. */
function wrapped(line: string, width: number, height: number): string[] {
  const indent = line.startsWith(" ") ? FACT_INDENT : 0;
  const rows = wrapTextWithAnsi(line.slice(indent), width - indent).slice(0, Math.max(1, Math.floor(height / 6)));
  return rows.map((text, index) => (index === 0 ? line.slice(0, indent) : " ".repeat(indent)) + text);
}

function row({ receipt, state }: HistoryEntry, here: string, labelWidth: number, width: number, theme: Theme): string {
  const session = sessionOf(receipt, here).replace("@", " @");
  const label = truncateToWidth(inline(receipt.label), labelWidth - visibleWidth(session), "…");
  const who = truncateToWidth(label + session, labelWidth, "…", true);
  const mark = STATES[state] && `${theme.fg(state === "running" ? "accent" : "warning", STATES[state])} · `;
  const size = theme.fg("muted", totals(receipt).padEnd(15));
  return `${theme.fg("muted", shortTime(receipt.createdAt))} ${theme.bold(who)} ${size} ${mark}${promptOf(receipt, width)}`;
}

function details(entry: HistoryEntry, width: number, height: number, theme: Theme): string[] {
  const { receipt, state } = entry;
  const marks = fileMarks(entry);
  const facts = joinFacts(
    receipt.id,
    dateTime(receipt.createdAt),
    costOf(receipt),
    STATES[state],
    inline(receipt.label),
  );
  const prompt = promptOf(receipt, 2000);
  const transcript = receipt.about?.transcript;
  const lines = [
    theme.fg("muted", facts),
    ...(transcript ? [theme.fg("muted", `Transcript ${endOf(inline(transcript), width - 11)}`)] : []),
    ...(prompt ? wrapTextWithAnsi(prompt, width).slice(0, Math.max(1, Math.floor(height / 3))) : []),
  ];
  const [files, room] = [shownFiles(entry), Math.max(1, height - lines.length)];
  const listed = files.slice(0, files.length > room ? room - 1 : room).map((file) => {
    const mark = marks(file.path) && ` ${marks(file.path)}`;
    const path = endOf(inline(file.path), Math.max(12, width - 21 - mark.length));
    return `${theme.fg("accent", file.change.padEnd(8))} ${path} ${theme.fg("muted", lineCounts([file]))}${theme.fg("warning", mark)}`;
  });
  const more = files.length - listed.length;
  return [...lines, ...listed, ...(more > 0 ? [theme.fg("dim", `… ${count(more, "more file")}`)] : [])];
}
