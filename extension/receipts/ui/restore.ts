// Undo and redo for people: a preview, a question, and then the change.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { HistoryEntry, RestoreDirection, RestorePlan, RestoreRequest } from "../../../lib/internal.js";
import { count } from "../../text.ts";
import type { ReceiptService } from "../service.ts";
import { inline, partsOf } from "./entries.ts";
import {
  AMBIGUOUS_HINT,
  changes,
  confirmAmbiguous,
  declined,
  describe,
  isEmpty,
  NOTHING_CHANGED,
  refuseConflicts,
  refuseIfBusy,
  tellModel,
  unconfirmed,
} from "./plans.ts";

/** Gives the report. With `yes` nothing is asked, and ambiguous files are left unless the request includes them. */
export async function restore(
  service: ReceiptService,
  ctx: ExtensionContext,
  entry: HistoryEntry,
  { yes, ...choices }: Omit<RestoreRequest, "id"> & { yes?: boolean },
): Promise<string> {
  const { id, root, label } = entry.receipt;
  const { direction } = choices;
  refuseIfRunning(entry);
  refuseIfBusy(service, root);
  let plan = await service.receipts.preview({ id, ...choices });
  refuseConflicts(plan, `the ${direction} of ${id}`);
  if (!yes && !isEmpty(plan)) {
    const title = `${direction === "undo" ? "Undo" : "Redo"} ${id}, ${inline(label)}?`;
    const reply = await declined(ctx, title, describeRestore(plan));
    if (reply) return reply;
  }
  const ambiguous = choices.ambiguous || (!yes && (await confirmAmbiguous(ctx, plan, direction)));
  if (ambiguous === undefined) return NOTHING_CHANGED;

  refuseIfBusy(service, root);
  plan = await service.receipts.restore({ id, ...choices, ambiguous });
  const report = `${heading(plan, direction)}\n${describeRestore(plan)}`.trim();
  if (changes(plan).length > 0) tellModel(service, `The user ran /receipts ${direction}. ${report}`);
  return unconfirmed(plan).length > 0 ? `${report}\n${AMBIGUOUS_HINT}` : report;
}

/** Undo, redo and rewind take one receipt, whose task has ended. */
export function refuseIfRunning({ state, receipt }: HistoryEntry): void {
  if (partsOf(receipt) > 1) throw new Error("Undo, redo and rewind take one receipt at a time.");
  if (state === "running")
    throw new Error(`${receipt.label} is still running. Wait for it or cancel it, then try again.`);
}

/** The history and the diff show only this line, so it says if files were left. */
function heading(plan: RestorePlan, direction: RestoreDirection): string {
  const { id } = plan.receipt;
  const left = unconfirmed(plan).length;
  if (isEmpty(plan) && left === 0) return `Nothing to ${direction} for ${id}.`;
  const done = isEmpty(plan)
    ? NOTHING_CHANGED
    : `${direction === "undo" ? "Undid" : "Redid"} ${id}: ${count(changes(plan).length, "file")}.`;
  return left > 0 ? `${done} Skipped ${count(left, "ambiguous file")}.` : done;
}

function describeRestore(plan: RestorePlan): string {
  const committed = "\nThe task committed. Its commits and the index are left alone; only files change.";
  return describe(plan) + (plan.receipt.committed ? committed : "");
}
