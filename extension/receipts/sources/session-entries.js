// The entries that receipts add to the main session. Pi sends none of them to the model.

import { plain } from "../../terminal.js";

/** Receipts that were shown to the user, and if they are children's, to the model. */
export const RECEIPTS_ENTRY = "receipts";
/** The text that goes with a background child's notice, or with a prompt. */
export const NOTE_ENTRY = "receipts-note";
const VERSION = 1;

/** @typedef {Pick<import("@earendil-works/pi-coding-agent").SessionManager, "getEntries">} Entries */
/**
 * @typedef {object} Totals
 * @property {string} id
 * @property {string} [child] The label of the child that it is of.
 * @property {number} files
 * @property {number} [ambiguous] How many of the files are.
 * @property {true} [unapplied] Set if the changes stayed in a worktree.
 * @property {number} linesAdded
 * @property {number} linesRemoved
 */
/** @typedef {{ version: number, receipts: Totals[] }} ReceiptsEntry */
/** @typedef {{ version: number, key: string, text: string }} NoteEntry */

/**
 * @param {import("../../../index.js").Receipt[]} receipts
 * @returns {ReceiptsEntry}
 */
export function receiptsEntry(receipts) {
  const totals = receipts.map(({ id, label, about, applied, files }) => {
    const own = files.filter(({ attribution }) => attribution !== "external");
    return {
      id,
      child: about?.source === "prompt" ? undefined : label,
      files: own.length,
      ambiguous: own.filter(({ attribution }) => attribution === "ambiguous").length || undefined,
      unapplied: applied ? undefined : /** @type {const} */ (true),
      linesAdded: own.reduce((sum, file) => sum + file.linesAdded, 0),
      linesRemoved: own.reduce((sum, file) => sum + file.linesRemoved, 0),
    };
  });
  return { version: VERSION, receipts: totals };
}

/** @type {(key: string, text: string) => NoteEntry} */
export const noteEntry = (key, text) => ({ version: VERSION, key, text });

/** @param {Entries} session */
export function toldReceipts(session) {
  const entries = /** @type {ReceiptsEntry[]} */ (dataOf(session, RECEIPTS_ENTRY));
  return new Set(entries.flatMap(({ receipts }) => receipts.map(({ id }) => id)));
}

/** @param {Entries} session */
export function storedNotes(session) {
  const entries = /** @type {NoteEntry[]} */ (dataOf(session, NOTE_ENTRY));
  return new Map(entries.map(({ key, text }) => [key, text]));
}

/** @type {(session: Entries, type: string) => unknown[]} */
function dataOf(session, type) {
  return session
    .getEntries()
    .flatMap((entry) => (entry.type === "custom" && entry.customType === type ? [entry.data] : []))
    .filter((data) => Object(data).version === VERSION);
}

/**
 * Draws a quiet line for each receipt that changed a file.
 * @param {typeof import("@earendil-works/pi-tui").Text} Text
 * @returns {import("@earendil-works/pi-coding-agent").EntryRenderer<ReceiptsEntry>}
 */
export function quietLines(Text) {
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
