// Undo and redo for people: a preview, a question, and then the change.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { RestorePlan, RestoreRequest, RestoreStep } from "../../../index.js";
import { plain, say } from "../../terminal.js";
import { count, someOf } from "../../text.ts";
import type { ReceiptService } from "../service.ts";

const LISTED_FILES = 10;

/** With `yes` the preview is not confirmed. Ambiguous files need their own yes either way. */
export async function restore(
  service: ReceiptService,
  ctx: ExtensionContext,
  request: RestoreRequest,
  yes: boolean,
): Promise<void> {
  const { receipts, pi } = service;
  const { id, direction } = request;
  const refuseIfBusy = (root: string) => {
    const writer = service.queuedWriterIn(root);
    if (writer) throw new Error(`A task is writing in ${root}: ${writer}. Wait for it or cancel it, then try again.`);
  };
  refuseIfBusy((await receipts.get(id)).root);

  let plan = await receipts.preview(request);
  const conflicts = plan.steps.filter(({ action }) => action === "conflict");
  if (conflicts.length > 0)
    throw new Error(`Nothing was changed: the ${direction} of ${id} conflicts.\n${list(conflicts)}`);
  const title = `${direction === "undo" ? "Undo" : "Redo"} ${id}, ${plain(plan.receipt.label)}?`;
  if (!yes && changes(plan).length + plan.folders.length > 0) {
    if (!ctx.hasUI) return say(ctx, `${title}\n${describe(plan)}\nNothing was changed. Add --yes to go ahead.`);
    if (!(await ctx.ui.confirm(title, plain(describe(plan))))) return say(ctx, "Nothing was changed.");
  }
  const unconfirmed = plan.steps.filter(({ action, ambiguous }) => action === "skip" && ambiguous);
  const question = plain(
    `Someone else may have made these changes:\n${list(
      unconfirmed.map((step) => ({ ...step, reason: undefined })),
      "",
    )}`,
  );
  const ambiguous =
    request.ambiguous ||
    (unconfirmed.length > 0 &&
      ctx.hasUI &&
      !yes &&
      (await ctx.ui.confirm(`Also ${direction} the ambiguous files?`, question)));

  refuseIfBusy(plan.receipt.root);
  plan = await receipts.restore({ ...request, ambiguous });
  const changed = changes(plan).length;
  const heading =
    changed + plan.folders.length === 0
      ? `Nothing to ${direction} for ${id}.`
      : `${direction === "undo" ? "Undid" : "Redid"} ${id}: ${count(changed, "file")}.`;
  const hint = !ambiguous && unconfirmed.length > 0 ? "\nAdd --ambiguous to include the ambiguous files." : "";
  const report = `${heading}\n${describe(plan)}`.trim();
  say(ctx, report + hint);
  // The model would otherwise go on believing in the files as the task left them.
  if (changed > 0)
    pi.sendMessage(
      { customType: "delegate_restore", content: `The user ran /delegate ${direction}. ${report}`, display: false },
      { deliverAs: "nextTurn" },
    );
}

function changes({ steps }: RestorePlan): RestoreStep[] {
  return steps.filter(({ action }) => action !== "skip" && action !== "unchanged");
}

function describe({ steps, receipt, folders, staged }: RestorePlan): string {
  const committed = receipt.committed
    ? "\nThe task committed. Its commits and the index are left alone; only files change."
    : "";
  const isSkipped = ({ action }: RestoreStep) => action === "skip";
  const lists = [steps.filter((step) => !isSkipped(step) && step.action !== "unchanged"), steps.filter(isSkipped)];
  const lines = [
    ...lists.map((part) => list(part)),
    folders.length > 0 && `  folders: ${someOf(folders, LISTED_FILES)}`,
    staged.length > 0 &&
      `Undo leaves git's index alone, so these changes are still staged: ${someOf(staged, LISTED_FILES)}`,
  ];
  return lines.filter(Boolean).join("\n") + committed;
}

function list(steps: RestoreStep[], verb?: string): string {
  const lines = steps
    .slice(0, LISTED_FILES)
    .map(({ action, path, reason }) => `  ${verb ?? `${action} `}${path}${reason ? ` (${reason})` : ""}`);
  return [...lines, ...(steps.length > LISTED_FILES ? [`  and ${steps.length - LISTED_FILES} more`] : [])].join("\n");
}
