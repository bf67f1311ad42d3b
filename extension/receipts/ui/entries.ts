// The words in which the history's views describe a receipt.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { HistoryEntry, Receipt, ReceiptFile, ReceiptLookup, ReceiptState } from "../../../lib/internal.js";
import { plain } from "../../terminal.ts";
import { count, dollars, oneLine } from "../../text.ts";

export const STATES: Record<ReceiptState, string> = {
  running: "running",
  applied: "",
  "partly-undone": "partly undone",
  undone: "undone",
  unapplied: "not applied",
  held: "held for review",
};

export function lookupIn(ctx: ExtensionContext, name?: string, files: string[] = []): ReceiptLookup {
  const conversation = ctx.sessionManager.getSessionId();
  return { cwd: ctx.cwd, conversation, name, files: files.length > 0 ? files : undefined };
}

/** All the receipts of the conversation, with those that a fork has inherited. */
export function lookupAll(ctx: ExtensionContext, files: string[]): ReceiptLookup {
  const entries = ctx.sessionManager.getEntries().map(({ id }) => id);
  return { ...lookupIn(ctx, undefined, files), all: true, entries };
}

/** How many receipts an entry stands for. Several go by their ids with commas between them. */
export const partsOf = ({ id }: Receipt) => id.split(",").length;

/** The session that a list leaves unnamed: its only one, or else the user's, which is `here`. */
export function unnamedSession(entries: HistoryEntry[], here: string): string {
  const [only = here, other] = new Set(entries.flatMap(({ receipt }) => receipt.about?.conversation ?? []));
  return other === undefined ? only : here;
}

/** Names the session of a receipt that is not of this one. Session ids begin with their time, so their ends differ most. */
export const sessionOf = ({ about }: Receipt, here: string) =>
  about?.conversation && about.conversation !== here ? `@${inline(about.conversation).slice(-4)}` : "";

/** Who did it, and in which other session. */
export const authorOf = (receipt: Receipt, here: string) =>
  `${inline(receipt.label)} ${sessionOf(receipt, here)}`.trimEnd();

export const ownFiles = ({ files }: Receipt) => files.filter(({ attribution }) => attribution !== "external");

export const ambiguousFiles = ({ files }: Receipt) => files.filter(({ attribution }) => attribution === "ambiguous");

/** The files that the query asked about, or else all of the task's own. */
export function shownFiles({ receipt, matchedFiles }: HistoryEntry): ReceiptFile[] {
  const matched = matchedFiles && new Set(matchedFiles);
  return ownFiles(receipt).filter(({ path }) => matched?.has(path) ?? true);
}

/** Gives the words that set one of the entry's files apart in a list, if any do. */
export function fileMarks({ receipt, undoneFiles, undoneHunks = {} }: HistoryEntry): (path: string) => string {
  const [undone, ambiguous] = [new Set(undoneFiles), new Set(ambiguousFiles(receipt).map(({ path }) => path))];
  return (path) =>
    joinFacts(
      undone.has(path) && "undone",
      Object.hasOwn(undoneHunks, path) && "partly undone",
      ambiguous.has(path) && "ambiguous",
    );
}

export function lineCounts(files: Pick<ReceiptFile, "linesAdded" | "linesRemoved">[]): string {
  const sum = (side: "linesAdded" | "linesRemoved") => files.reduce((total, file) => total + file[side], 0);
  return `+${sum("linesAdded")} -${sum("linesRemoved")}`;
}

export function totals(receipt: Receipt): string {
  const files = ownFiles(receipt);
  return files.length > 0 ? `${count(files.length, "file")} ${lineCounts(files)}` : "no files";
}

/** A task that was killed has no cost on record, which must not read as free. */
export const costOf = ({ about }: Receipt) => (about?.cost ? dollars(about.cost) : "");

export const promptOf = ({ about }: Receipt, length: number) => oneLine(plain(about?.prompt ?? ""), length);

export const settleHint = ({ id }: Receipt) =>
  `/delegate apply ${id} applies it, and /delegate discard ${id} discards it.`;

/** A path or a label on one line. */
export const inline = (text: string) => plain(text.replaceAll("\n", "␊"));

export const joinFacts = (...facts: (string | false | undefined)[]) => facts.filter(Boolean).join(" · ");

export const briefly = ({ receipt, state }: HistoryEntry) =>
  joinFacts(STATES[state], inline(receipt.label), totals(receipt), promptOf(receipt, 60));

/** In local time, as `2026-03-09 14:05`. */
export function dateTime(ms: number): string {
  const local = new Date(ms - new Date(ms).getTimezoneOffset() * 60_000);
  return local.toISOString().slice(0, 16).replace("T", " ");
}

/** The time for today, and the month and day for any other. */
export function shortTime(ms: number): string {
  const [day = "", time = ""] = dateTime(ms).split(" ");
  return dateTime(Date.now()).startsWith(day) ? time : day.slice(5);
}
