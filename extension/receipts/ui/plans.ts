// What undo, redo and rewind share: describing a plan, asking about it, and telling the model.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Receipt, RestorePlan, RestoreStep } from "../../../lib/internal.js";
import { showOverlay } from "../../overlay.ts";
import { someOf } from "../../text.ts";
import { warningsOf } from "../notices.ts";
import type { ReceiptService } from "../service.ts";
import { Checklist, confirm } from "./dialogs.ts";
import { inline } from "./entries.ts";

export type Plan = Pick<RestorePlan, "steps" | "folders" | "staged" | "notices">;

export const LISTED_FILES = 10;
export const NOTHING_CHANGED = "Nothing was changed.";
export const AMBIGUOUS_HINT = "Add --ambiguous to include the ambiguous files.";
/** A preview lists everything, since the user is asked to agree to it. */
export const ALL = Number.POSITIVE_INFINITY;

export const changes = ({ steps }: Plan) => steps.filter(({ action }) => action !== "skip" && action !== "unchanged");
export const isEmpty = (plan: Plan) => changes(plan).length + plan.folders.length === 0;
export const unconfirmed = ({ steps }: Plan) => steps.filter(({ action, ambiguous }) => action === "skip" && ambiguous);

export const conflicts = ({ steps }: Plan) => steps.filter(({ action }) => action === "conflict");

/** `subject` is what conflicts, as in "the undo of …". */
export function refuseConflicts(plan: Plan, subject: string, waysOut: string[] = []): void {
  if (conflicts(plan).length === 0) return;
  const hints = [...waysOut, ...(unconfirmed(plan).length > 0 ? [AMBIGUOUS_HINT] : [])];
  throw new Error([`Nothing was changed: ${subject} conflicts.`, listSteps(conflicts(plan)), ...hints].join("\n"));
}

/** Asks whether to go ahead. Gives the reply to end with if not. */
export async function declined(ctx: ExtensionContext, title: string, preview: string): Promise<string | undefined> {
  if (!ctx.hasUI) return `${title}\n${preview}\n${NOTHING_CHANGED} Add --yes to go ahead.`;
  return (await confirm(ctx, title, preview)) ? undefined : NOTHING_CHANGED;
}

/**
 * Ambiguous files need a yes of their own. Gives the part of a request that includes those which got one, or
 * `undefined` if the user has called the whole `action` off.
 */
export async function chooseAmbiguous(
  ctx: ExtensionContext,
  plan: Plan,
  action: string,
): Promise<{ ambiguous?: boolean; confirmed?: string[] } | undefined> {
  const files = [...Map.groupBy(unconfirmed(plan), ({ path }) => path)];
  if (!ctx.hasUI || files.length === 0) return {};
  const title = `Include the ambiguous files in the ${action}?`;
  const explanation = "These changes may be another agent's, or your own:";
  const items = files.map(([path, steps]) => ({ name: inline(path), details: [...new Set(steps.flatMap(during))] }));
  if (ctx.mode !== "tui") {
    const lines = items.map(({ name, details }) => [name, ...details].join(" · "));
    return (await confirm(ctx, title, `${explanation}\n${indented(lines, ALL)}`)) ? { ambiguous: true } : {};
  }
  const chosen = await showOverlay(ctx, new Checklist(title, explanation, items));
  if (!chosen) return undefined;
  if (chosen.length === files.length) return { ambiguous: true };
  return { confirmed: files.filter((_, index) => chosen.includes(index)).map(([path]) => path) };
}

const during = ({ command }: RestoreStep) => (command ? [`changed during: ${inline(command)}`] : []);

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

export function listSteps(steps: RestoreStep[], most = LISTED_FILES): string {
  const line = (step: RestoreStep) => {
    const why = [step.reason, ...during(step)].filter(Boolean).join("; ");
    return `${step.action} ${inline(step.path)}${why && ` (${why})`}`;
  };
  return indented(steps.map(line), most);
}

export function indented(lines: string[], most: number): string {
  const more = lines.length > most ? [`and ${lines.length - most} more`] : [];
  return [...lines.slice(0, most), ...more].map((line) => `  ${line}`).join("\n");
}

/** Tells the model of this conversation, with the user's next message. */
export function tellModel({ pi }: ReceiptService, content: string): void {
  pi.sendMessage({ customType: "delegate_restore", content, display: false }, { deliverAs: "nextTurn" });
}

/** Tells the models whose work the `receipts` are, which would otherwise go on believing in the files as they were. */
export async function tellOwners(
  { history }: ReceiptService,
  { sessionManager }: ExtensionContext,
  receipts: Receipt[],
  content: string,
): Promise<void> {
  const here = sessionManager.getSessionId();
  const owners = receipts.flatMap(({ about }) => [
    about?.conversation ?? here,
    // A fork remembers the work that it inherited.
    ...(about?.entry && sessionManager.getEntry(about.entry) ? [here] : []),
  ]);
  for (const conversation of new Set(owners)) {
    // The files have changed by now, so a message that cannot be stored must not read as a failed undo.
    await history.leaveMessage(conversation, content).catch(() => {});
  }
}
