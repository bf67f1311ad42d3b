// Proposals as plain text.

import type { ApplyOutcome, HoldReason, IntegrationConflict, Proposal } from "../../lib/internal.js";
import { warningsOf } from "../receipts/notices.ts";
import { dateTime, inline, joinFacts, lineCounts } from "../receipts/ui/entries.ts";
import { count, oneLine, someOf } from "../text.ts";

const LISTED = 10;
export const NONE_HELD = "No proposal is held for this project.";
const REASONS: Record<HoldReason, string> = {
  review: "for review",
  failed: "task failed",
  cancelled: "cancelled",
  interrupted: "Pi was killed",
  conflict: "conflict",
  "apply-failed": "apply failed",
  "earlier-release": "from an earlier release",
  undone: "apply undone",
  "left-aside": "left aside",
  "verification-failed": "verification failed",
};

export const names = (paths: string[]) => someOf(paths.map(inline), LISTED);

export function summary({ label, reason, files }: Proposal): string {
  return joinFacts(REASONS[reason], inline(label), `${count(files.length, "file")} ${lineCounts(files)}`);
}

/** The lines below a proposal's summary: when it was made, what was asked, and its files. */
export function detailLines(proposal: Proposal): string[] {
  const { createdAt, about, files } = proposal;
  const asked = joinFacts(dateTime(createdAt), inline(oneLine(about?.prompt ?? "", 200)));
  return [asked, names(files.map(({ path }) => path)), verificationWarning(proposal)].filter(Boolean);
}

/** What to know before applying a proposal that a verification held, with the output if `inFull`. Empty for any other. */
export function verificationWarning({ verificationFailure }: Proposal, inFull = false): string {
  if (!verificationFailure) return "";
  const [verdict = "", ...output] = verificationFailure.split("\n").map(inline);
  return [`${verdict} An apply does not verify it again.`, ...(inFull ? output : [])].join("\n");
}

export function listText(proposals: Proposal[]): string {
  const entry = (proposal: Proposal) => [`${proposal.id}  ${summary(proposal)}`, ...detailLines(proposal)].join("\n  ");
  const hint = "/delegate proposals <id> shows one; /delegate apply <id> and /delegate discard <id> settle it.";
  return proposals.length > 0 ? [...proposals.map(entry), hint].join("\n") : NONE_HELD;
}

export function conflictLines(conflicts: IntegrationConflict[]): string {
  const lines = conflicts.slice(0, LISTED).map(({ path, reason }) => `  ${inline(path)}: ${inline(reason)}`);
  return [...lines, ...(conflicts.length > LISTED ? [`  and ${conflicts.length - LISTED} more`] : [])].join("\n");
}

export function appliedText(id: string, outcome: ApplyOutcome): string {
  const { appliedFiles, markedFiles, conflicts, remainingFiles, record } = outcome;
  const lines = [
    appliedFiles.length > 0
      ? `Applied ${count(appliedFiles.length, "file")} of proposal ${id}: ${names(appliedFiles)}`
      : `Nothing of proposal ${id} was applied.`,
    markedFiles.length > 0 && `Conflict markers are in: ${names(markedFiles)}`,
    conflicts.length > 0 && conflictLines(conflicts),
    remainingFiles.length > 0 && `Still held: ${names(remainingFiles)}`,
    ...warningsOf(outcome),
    ...(record ? warningsOf(record) : []),
    record?.receipt && `To take it back: /receipts undo ${record.receipt.id}`,
  ];
  return lines.filter(Boolean).join("\n");
}
