// The entries that receipts add to the main session. Pi sends none of them to the model.

import type { EntryRenderer, SessionManager } from "@earendil-works/pi-coding-agent";
import type { Receipt } from "../../../lib/internal.js";
import { plain } from "../../terminal.ts";

/** Receipts that were shown to the user, and if they are children's, to the model. */
export const RECEIPTS_ENTRY = "receipts";
/** The text that goes with a background child's notice, or with a prompt. */
export const NOTE_ENTRY = "receipts-note";
const VERSION = 1;

export type Entries = Pick<SessionManager, "getEntries">;
interface Totals {
  id: string;
  /** The label of the child that it is of. */
  child?: string;
  files: number;
  /** How many of the files are. */
  ambiguous?: number;
  /** Set if the changes stayed in a worktree. */
  unapplied?: true;
  linesAdded: number;
  linesRemoved: number;
}
interface ReceiptsEntry {
  version: number;
  receipts: Totals[];
}
interface NoteEntry {
  version: number;
  key: string;
  text: string;
}

export function receiptsEntry(receipts: Receipt[]): ReceiptsEntry {
  const totals = receipts.map(({ id, label, about, applied, files }) => {
    const own = files.filter(({ attribution }) => attribution !== "external");
    return {
      id,
      child: about?.source === "prompt" ? undefined : label,
      files: own.length,
      ambiguous: own.filter(({ attribution }) => attribution === "ambiguous").length || undefined,
      unapplied: applied ? undefined : (true as const),
      linesAdded: own.reduce((sum, file) => sum + file.linesAdded, 0),
      linesRemoved: own.reduce((sum, file) => sum + file.linesRemoved, 0),
    };
  });
  return { version: VERSION, receipts: totals };
}

export const noteEntry = (key: string, text: string): NoteEntry => ({ version: VERSION, key, text });

export function toldReceipts(session: Entries) {
  const entries = dataOf(session, RECEIPTS_ENTRY) as ReceiptsEntry[];
  return new Set(entries.flatMap(({ receipts }) => receipts.map(({ id }) => id)));
}

export function storedNotes(session: Entries) {
  const entries = dataOf(session, NOTE_ENTRY) as NoteEntry[];
  return new Map(entries.map(({ key, text }) => [key, text]));
}

function dataOf(session: Entries, type: string): unknown[] {
  return session
    .getEntries()
    .flatMap((entry) => (entry.type === "custom" && entry.customType === type ? [entry.data] : []))
    .filter((data) => Object(data).version === VERSION);
}

/** Draws a quiet line for each receipt that changed a file. */
export function quietLines(Text: typeof import("@earendil-works/pi-tui").Text): EntryRenderer<ReceiptsEntry> {
  return ({ data }, _options, theme) => {
    const changed = data?.version === VERSION ? data.receipts.filter(({ files }) => files > 0) : [];
    if (changed.length === 0) return undefined;
    const lines = changed.map(({ id, child, files, ambiguous, unapplied, linesAdded, linesRemoved }) => {
      const totals = `${files} file${files === 1 ? "" : "s"} (+${linesAdded} -${linesRemoved})`;
      const marks = [ambiguous && `${ambiguous} ambiguous`, unapplied && "not applied"].filter(Boolean);
      return plain([`Receipt ${id}: ${totals}${child ? ` by ${child}` : ""}`, ...marks].join(" · "));
    });
    return new Text(theme.fg("dim", `${lines.join("\n")} · /receipts, ctrl+alt+r`), 1, 0);
  };
}
