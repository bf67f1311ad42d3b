// The history and diffs as plain text, for the modes that have no screen of their own.

import type { DiffHunk, DiffLine, FileDiff, HistoryEntry, HistoryPage, ReceiptDiff } from "../../../lib/internal.js";
import { someOf } from "../../text.ts";
import { blameLines } from "./blame.ts";
import {
  authorOf,
  costOf,
  dateTime,
  inline,
  joinFacts,
  lineCounts,
  partsOf,
  promptOf,
  STATES,
  settleHint,
  shownFiles,
  totals,
  unnamedSession,
} from "./entries.ts";
import { hunkState, undoneIn } from "./marks.ts";

const LISTED_FILES = 5;
export const SIGNS: Record<DiffLine["kind"], string> = { context: " ", added: "+", removed: "-" };

export function historyText(page: HistoryPage, filter: string, here: string): string {
  if (page.blame) return blameLines(page).join("\n");
  const { entries, total } = page;
  const more = total - entries.length;
  const rest = more > 0 ? [`And ${more} older. /receipts <text or path> narrows the list.`] : [];
  return (
    [...entries.flatMap((entry) => entryLines(entry, unnamedSession(entries, here))), ...rest].join("\n") ||
    noneFound(filter)
  );
}

export const noneFound = (filter: string) =>
  filter ? `No receipt changed or mentions '${inline(filter)}'.` : "This project has no receipts.";

function entryLines(entry: HistoryEntry, here: string): string[] {
  const { receipt, state } = entry;
  const files = shownFiles(entry).map(
    (file) => `${inline(file.path)} (${lineCounts([file])}${file.attribution === "ambiguous" ? ", ambiguous" : ""})`,
  );
  const details = [
    promptOf(receipt, 200),
    someOf(files, LISTED_FILES),
    state === "held" && settleHint(receipt),
    receipt.about?.transcript && `Transcript: ${inline(receipt.about.transcript)}`,
  ];
  const facts = [dateTime(receipt.createdAt), authorOf(receipt, here), totals(receipt), costOf(receipt), STATES[state]];
  return [`${receipt.id}  ${joinFacts(...facts)}`, ...details.filter(Boolean).map((line) => `  ${line}`)];
}

export function diffTitle({ receipt, state }: HistoryEntry): string {
  const name = partsOf(receipt) > 1 ? `${partsOf(receipt)} receipts` : `Receipt ${receipt.id}`;
  return joinFacts(name, state === "running" ? "so far" : STATES[state], inline(receipt.label));
}

/** A hunk's range and, in a diff of several receipts, who wrote it. */
export function hunkTitle({ header, authors = {} }: DiffHunk): string {
  const names = Object.entries(authors).map(([id, label]) => `${inline(label)} ${id}`);
  return `${header} ${names.join(", ")}`.trimEnd();
}

export const fileName = ({ path, renamedFrom }: FileDiff) => inline(renamedFrom ? `${renamedFrom} → ${path}` : path);

/** Generated files are folded, unless they were asked for by name. */
export function diffText({ entry, files }: ReceiptDiff): string {
  const undone = new Set(entry.undoneFiles);
  const fileLines = (file: FileDiff) => {
    const isFolded = file.isGenerated && !entry.matchedFiles;
    const hunks = isFolded ? undefined : file.hunks;
    const heading = `${file.renamedFrom ? "renamed" : file.change} ${fileName(file)} (${lineCounts([file])})`;
    const hidden = !hunks && `${isFolded ? "generated" : "past the diff's limit"}; name the file to see its lines`;
    return [
      `\n${joinFacts(heading, undone.has(file.path) && "undone", ...file.notes, hidden)}`,
      ...(hunks ?? []).flatMap((hunk) => [
        joinFacts(hunkTitle(hunk), !undone.has(file.path) && hunkState(hunk, undoneIn(entry, file.path))),
        ...hunk.lines.map(({ kind, parts }) => SIGNS[kind] + parts.join("")),
      ]),
    ];
  };
  return [diffTitle(entry), ...(files.length > 0 ? files.flatMap(fileLines) : ["No files changed."])].join("\n");
}
