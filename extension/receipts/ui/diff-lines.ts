// One file of a diff as coloured rows.

import type { Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import { truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { DiffLine, FileDiff, Hunk } from "../../../lib/internal.js";
import { plain } from "../../terminal.ts";
import { joinFacts, lineCounts } from "./entries.ts";
import { fileName, hunkTitle, SIGNS } from "./text.ts";

const COLOURS: Record<DiffLine["kind"], ThemeColor> = {
  context: "toolDiffContext",
  added: "toolDiffAdded",
  removed: "toolDiffRemoved",
};
const LETTERS: Record<FileDiff["change"], string> = { added: "A", modified: "M", deleted: "D", mode: "M" };
const graphemes = new Intl.Segmenter();

export interface FileLayout {
  rows: string[];
  /** The row of each hunk's header. */
  hunkRows: number[];
  /** For each row of a changed line, the one of its hunk's single lines that holds it. */
  singleRows: Map<number, Hunk>;
}

/** A file's row in a list, with its `state` from `fileMarks`. A long path loses its start, since its end tells more. */
export function fileRow(file: FileDiff, state: string, width: number, theme: Theme): string {
  const marks = joinFacts(state, file.isGenerated && "generated", !file.isOwn && "not by this task");
  const facts = ` ${theme.fg("muted", lineCounts([file]))}${marks && ` ${theme.fg("warning", marks)}`}`;
  const name = endOf(fileName(file), Math.max(12, width - visibleWidth(facts) - 2));
  return `${theme.fg("accent", file.renamedFrom ? "R" : LETTERS[file.change])} ${name}${facts}`;
}

/** The end of `text` that fits in `width` columns. */
export function endOf(text: string, width: number): string {
  if (visibleWidth(text) <= width) return text;
  const reverse = (forwards: string) =>
    Array.from(graphemes.segment(forwards), ({ segment }) => segment)
      .reverse()
      .join("");
  return reverse(plain(truncateToWidth(reverse(text), width, "…")));
}

/** Long lines wrap, so that nothing of a change is out of sight. */
export function layOutFile({ notes, hunks = [] }: FileDiff, width: number, theme: Theme): FileLayout {
  const rows = notes.flatMap((note) => wrapTextWithAnsi(theme.fg("warning", plain(note)), width));
  const hunkRows: number[] = [];
  const singleRows = new Map<number, Hunk>();
  const digits = String(Math.max(0, ...(hunks.at(-1)?.lines ?? []).map(({ number }) => number))).length;
  for (const hunk of hunks) {
    hunkRows.push(rows.length);
    rows.push(...wrapTextWithAnsi(theme.fg("accent", hunkTitle(hunk)), width));
    const singles = {
      context: undefined,
      added: new Map(hunk.singleLines.filter(({ newLines }) => newLines > 0).map((line) => [line.newStart + 1, line])),
      removed: new Map(
        hunk.singleLines.filter(({ oldLines }) => oldLines > 0).map((line) => [line.oldStart + 1, line]),
      ),
    };
    for (const { kind, number, parts } of hunk.lines) {
      const single = singles[kind]?.get(number);
      const pieces = breakLine(parts.map(plain), Math.max(2, width - digits - 2));
      for (const [row, piece] of pieces.entries()) {
        const text = piece.map((part, index) => (index % 2 === 1 && part ? theme.inverse(part) : part)).join("");
        const gutter = theme.fg("dim", (row === 0 ? String(number) : "").padStart(digits));
        if (single) singleRows.set(rows.length, single);
        rows.push(`${gutter} ${theme.fg(COLOURS[kind], (row === 0 ? SIGNS[kind] : " ") + text)}`);
      }
    }
  }
  return { rows, hunkRows, singleRows };
}

/** Breaks a line's parts into rows at exact columns. Pi's own wrapping drops blanks, which may be the change. */
function breakLine(parts: string[], width: number): string[][] {
  if (visibleWidth(parts.join("")) <= width) return [parts];
  const blankRow = () => parts.map(() => "");
  let [row, used] = [blankRow(), 0];
  const rows = [row];
  for (const [index, part] of parts.entries()) {
    for (const { segment } of graphemes.segment(part)) {
      const columns = visibleWidth(segment);
      if (used + columns > width) {
        [row, used] = [blankRow(), 0];
        rows.push(row);
      }
      row[index] += segment;
      used += columns;
    }
  }
  return rows;
}
