// Applying and discarding a proposal for people: a preview, a question, and then the change.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import {
  type DelegateConfig,
  loadDelegateConfig,
  type OnConflict,
  type Proposal,
  type Proposals,
} from "../../lib/internal.js";
import type { Choice } from "../receipts/ui/diff-view.ts";
import { inline } from "../receipts/ui/entries.ts";
import { count } from "../text.ts";
import { appliedText, conflictLines, names, verificationWarning } from "./text.ts";

const UNCHANGED = "Nothing was changed.";
const WAYS_OUT = {
  markers: "Apply with conflict markers",
  skip: "Apply the clean files only",
  discard: "Discard the proposal",
  stop: "Keep it for later",
};

/** What applying and discarding need from the Pi session, whether `/delegate` or `/receipts` asks. */
export interface ProposalHost {
  pi: ExtensionAPI;
  ctx: ExtensionContext;
  agentDir: string;
  proposals: Proposals;
  lastGoodConfig?: DelegateConfig;
}

export interface ApplyChoices {
  files?: string[];
  hunks?: Choice["hunks"];
  onConflict?: OnConflict;
  /** Do not ask first. */
  yes?: boolean;
}

/** Gives what came of it. */
export async function apply(
  host: ProposalHost,
  ctx: ExtensionContext,
  proposal: Proposal,
  { files, hunks, onConflict, yes }: ApplyChoices,
): Promise<string> {
  const { id, label } = proposal;
  const { proposals, agentDir, lastGoodConfig } = host;
  const plan = await proposals.preview({ id, files, hunks, onConflict: onConflict ?? "skip" });
  const warning = verificationWarning(proposal);
  const clashes = `Proposal ${id} conflicts with what has changed since:\n${conflictLines(plan.conflicts)}`;

  if (plan.conflicts.length > 0 && !onConflict) {
    if (yes || !ctx.hasUI)
      throw new Error(
        `${UNCHANGED} ${clashes}\nAdd --markers to apply it with conflict markers, or --clean for the clean files only. /delegate discard ${id} throws it away.`,
      );
    const offered = [
      ...(plan.conflicts.some(({ canMark }) => canMark) ? ["markers" as const] : []),
      ...(plan.appliedFiles.length > 0 ? ["skip" as const] : []),
      "discard" as const,
      "stop" as const,
    ];
    const answer = await ctx.ui.select(
      clashes,
      offered.map((way) => WAYS_OUT[way]),
    );
    const chosen = offered.find((way) => WAYS_OUT[way] === answer) ?? "stop";
    if (chosen === "stop") return UNCHANGED;
    if (chosen === "discard") return discard(host, ctx, proposal);
    onConflict = chosen;
  } else if (!yes && plan.appliedFiles.length > 0) {
    const question = `Apply ${hunks ? "the chosen lines in " : ""}${count(plan.appliedFiles.length, "file")} of proposal ${id}, ${inline(label)}?`;
    const refusal = await confirm(ctx, question, `${names(plan.appliedFiles)}\n${warning}`.trimEnd());
    if (refusal) return refusal;
  }

  const { config } = await loadDelegateConfig(agentDir, lastGoodConfig);
  const outcome = await proposals.apply({ id, files, hunks, onConflict, limits: config.receipts });
  const report = `${appliedText(id, outcome)}\n${warning}`.trimEnd();
  if (outcome.appliedFiles.length > 0) tellModel(host, `The user ran /delegate apply. ${report}`);
  return report;
}

export async function discard(
  host: ProposalHost,
  ctx: ExtensionContext,
  { id, label, files }: Proposal,
  yes = false,
): Promise<string> {
  const lost = `Its changes to these files are lost for good: ${names(files.map(({ path }) => path))}`;
  const refusal = yes ? undefined : await confirm(ctx, `Discard proposal ${id}, ${inline(label)}?`, lost);
  if (refusal) return refusal;
  await host.proposals.discard(id);
  tellModel(host, `The user discarded proposal ${id}, of ${label}.`);
  return `Discarded proposal ${id}.`;
}

/** Gives what to say if the user does not agree, or cannot be asked. */
async function confirm(
  { hasUI, ui }: ExtensionContext,
  question: string,
  details: string,
): Promise<string | undefined> {
  if (!hasUI) return `${question}\n${details}\n${UNCHANGED} Add --yes to go ahead.`;
  return (await ui.confirm(question, details)) ? undefined : UNCHANGED;
}

/** The model would otherwise go on believing that the proposal is held. */
function tellModel({ pi }: ProposalHost, content: string): void {
  pi.sendMessage({ customType: "delegate_proposal", content, display: false }, { deliverAs: "nextTurn" });
}
