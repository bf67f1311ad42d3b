// What undo, redo and rewind share: describing a plan, asking about it, and telling the model.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { RestorePlan, RestoreStep } from "../../../lib/internal.js";
import { plain } from "../../terminal.ts";
import { someOf } from "../../text.ts";
import { warningsOf } from "../notices.ts";
import type { ReceiptService } from "../service.ts";
import { inline } from "./entries.ts";

export type Plan = Pick<RestorePlan, "steps" | "folders" | "staged" | "notices">;

export const LISTED_FILES = 10;
export const NOTHING_CHANGED = "Nothing was changed.";
export const AMBIGUOUS_HINT = "Add --ambiguous to include the ambiguous files.";
const LEAVE = "Leave them as they are";
const INCLUDE = "Include them";

export const changes = ({ steps }: Plan) => steps.filter(({ action }) => action !== "skip" && action !== "unchanged");
export const isEmpty = (plan: Plan) => changes(plan).length + plan.folders.length === 0;
export const unconfirmed = ({ steps }: Plan) => steps.filter(({ action, ambiguous }) => action === "skip" && ambiguous);

export function refuseIfBusy({ delegation }: ReceiptService, root: string): void {
  const writer = delegation?.queuedWriterIn(root);
  if (writer) throw new Error(`A task is writing in ${root}: ${writer}. Wait for it or cancel it, then try again.`);
}

/** `subject` is what conflicts, as in "the undo of …". */
export function refuseConflicts(plan: Plan, subject: string): void {
  const conflicts = plan.steps.filter(({ action }) => action === "conflict");
  const hint = unconfirmed(plan).length > 0 ? `\n${AMBIGUOUS_HINT}` : "";
  if (conflicts.length > 0)
    throw new Error(`Nothing was changed: ${subject} conflicts.\n${listSteps(conflicts)}${hint}`);
}

/** Asks whether to go ahead. Gives the reply to end with if not. */
export async function declined(ctx: ExtensionContext, title: string, preview: string): Promise<string | undefined> {
  if (!ctx.hasUI) return `${title}\n${preview}\n${NOTHING_CHANGED} Add --yes to go ahead.`;
  return (await ctx.ui.confirm(plain(title), plain(preview))) ? undefined : NOTHING_CHANGED;
}

/** Ambiguous files need a yes of their own. Gives `undefined` if the user has called the whole `action` off. */
export async function confirmAmbiguous(
  ctx: ExtensionContext,
  plan: Plan,
  action: string,
): Promise<boolean | undefined> {
  const files = [...new Set(unconfirmed(plan).map(({ path }) => inline(path)))];
  if (!ctx.hasUI || files.length === 0) return false;
  const title = `Include the ambiguous files in the ${action}?`;
  const question = `These changes may be another agent's, or your own:\n${indented(files, LISTED_FILES)}`;
  if (ctx.mode !== "tui") return ctx.ui.confirm(title, question);
  // Pi's confirmation starts on Yes, so a second press of Enter would take someone else's work back.
  const answer = await ctx.ui.select(`${title}\n${question}`, [LEAVE, INCLUDE]);
  return answer === undefined ? undefined : answer === INCLUDE;
}

export function describe(plan: Plan, most = LISTED_FILES): string {
  const { steps, folders, staged } = plan;
  const lines = [
    ...warningsOf(plan),
    listSteps(changes(plan), most),
    listSteps(
      steps.filter(({ action }) => action === "skip"),
      most,
    ),
    folders.length > 0 && `  folders: ${someOf(folders, most)}`,
    staged.length > 0 && `Undo leaves git's index alone, so these changes are still staged: ${someOf(staged, most)}`,
  ];
  return lines.filter(Boolean).join("\n");
}

function listSteps(steps: RestoreStep[], most = LISTED_FILES): string {
  return indented(
    steps.map(({ action, path, reason }) => `${action} ${inline(path)}${reason ? ` (${reason})` : ""}`),
    most,
  );
}

export function indented(lines: string[], most: number): string {
  const more = lines.length > most ? [`and ${lines.length - most} more`] : [];
  return [...lines.slice(0, most), ...more].map((line) => `  ${line}`).join("\n");
}

/** The model would otherwise go on believing in the files as they were. A report names files, and holds no content. */
export function tellModel({ pi }: ReceiptService, content: string): void {
  pi.sendMessage({ customType: "delegate_restore", content, display: false }, { deliverAs: "nextTurn" });
}
