// The answer to `/receipts <file>:<line>` in words.

import type { HistoryPage, LineOrigin } from "../../../lib/internal.js";
import { plain } from "../../terminal.ts";
import { oneLine } from "../../text.ts";
import { dateTime, inline, joinFacts, STATES } from "./entries.ts";

/** The column in which the text of each fact begins. */
export const FACT_INDENT = 10;
const SHOWN_CHARACTERS = 400;
const WITHOUT_RECEIPT: Record<Exclude<LineOrigin, "task">, string> = {
  user: "is yours: it was written while no agent was changing the file.",
  older: "is older than the history: no receipt that is kept wrote it.",
  unknown: "cannot be traced: a version of the file that would tell was not kept.",
};

/** Empty unless the page answers a `file:line`. */
export function blameLines({ blame, entries: [entry] }: HistoryPage): string[] {
  if (!blame) return [];
  const place = `${inline(blame.path)}:${blame.line}`;
  if (blame.origin !== "task") return [`${place} ${WITHOUT_RECEIPT[blame.origin]}`];
  if (!entry) return [];
  const { id, label, createdAt, about } = entry.receipt;
  const facts = {
    Line: blame.text,
    Receipt: joinFacts(
      id,
      dateTime(createdAt),
      STATES[entry.state],
      blame.renamedFrom && `then in ${blame.renamedFrom}`,
    ),
    Model: about?.model,
    Call: blame.command,
    Prompt: about?.prompt,
    Answer: about?.answer,
  };
  const heading = blame.ambiguous
    ? `${place} may be by ${inline(label)}, or by someone who was writing at the same time`
    : `${place} was written by ${inline(label)}`;
  const lines = Object.entries(facts).flatMap(([name, text]) =>
    text ? `  ${name}`.padEnd(FACT_INDENT) + oneLine(plain(text), SHOWN_CHARACTERS) : [],
  );
  return [heading, ...lines];
}
