// Undo and redo for people: a preview, a question, the ways out of a conflict, and then the change.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { HistoryEntry, Receipt, RestoreDirection, RestorePlan, RestoreRequest } from "../../../lib/internal.js";
import { count, shellWord } from "../../text.ts";
import { undoCommand } from "../notices.ts";
import type { ReceiptService } from "../service.ts";
import { select } from "./dialogs.ts";
import { inline, lookupIn, partsOf, settleHint } from "./entries.ts";
import {
  ALL,
  AMBIGUOUS_HINT,
  changes,
  chooseAmbiguous,
  conflicts,
  declined,
  describe,
  indented,
  isEmpty,
  LISTED_FILES,
  listSteps,
  NOTHING_CHANGED,
  refuseConflicts,
  tellOwners,
  unconfirmed,
} from "./plans.ts";

const GIVE_UP = "Change nothing";
const MARKERS = "Write conflict markers";
const CLEAN = "Take the clean files only";

/** Gives the report. With `yes` nothing is asked, and ambiguous files are left unless the request includes them. */
export async function restore(
  service: ReceiptService,
  ctx: ExtensionContext,
  entry: HistoryEntry,
  { yes, ...choices }: Omit<RestoreRequest, "id"> & { yes?: boolean },
): Promise<string> {
  refuseIfRunning(entry);
  const { id, label } = entry.receipt;
  const { direction } = choices;
  const request: RestoreRequest = { id, ...choices };
  const earlier: string[] = [];
  const withEarlier = (report: string) => [report, ...earlier].join("\n");
  const giveUp = () => (earlier.length > 0 ? withEarlier(`${id} stays as it is.`) : NOTHING_CHANGED);
  const preview = () => previewPastConflicts(service, ctx, request, !yes && ctx.hasUI, earlier);

  let plan = await preview();
  if (!plan) return giveUp();
  if (!yes && !isEmpty(plan)) {
    const title = `${direction === "undo" ? "Undo" : "Redo"} ${request.hunks ? "lines of " : ""}${id}, ${inline(label)}?`;
    const reply = await declined(ctx, title, describeRestore(plan, ALL));
    if (reply) return ctx.hasUI ? giveUp() : reply;
  }
  if (!yes && unconfirmed(plan).length > 0) {
    const included = await chooseAmbiguous(ctx, plan, direction);
    Object.assign(request, included);
    if (!included || !(await preview())) return giveUp();
  }

  plan = await service.receipts.restore(request);
  const report = `${heading(plan, direction)}\n${describeRestore(plan, LISTED_FILES)}`.trim();
  const isRejection = direction === "undo" && request.hunks;
  const advice = isRejection ? "\nThe user rejected those changes. Do not make them again unless asked to." : "";
  if (changes(plan).length > 0)
    await tellOwners(service, ctx, [plan.receipt], `The user ran /receipts ${direction}. ${report}${advice}`);
  return withEarlier(unconfirmed(plan).length > 0 ? `${report}\n${AMBIGUOUS_HINT}` : report);
}

/**
 * Gives a plan without conflicts, or `undefined` if the user takes none of the ways out. One of those changes
 * `request`, and another undoes a later receipt, whose report is added to `reports`.
 */
async function previewPastConflicts(
  service: ReceiptService,
  ctx: ExtensionContext,
  request: RestoreRequest,
  mayAsk: boolean,
  reports: string[],
): Promise<RestorePlan | undefined> {
  for (;;) {
    const plan = await service.receipts.preview(request);
    if (conflicts(plan).length === 0) return plan;
    const subject = `${request.direction} of ${request.id}`;
    if (!mayAsk) refuseConflicts(plan, `the ${subject}`, waysOutAsText(plan));

    const [later] = plan.later;
    const undoLater = later && `Undo ${later.id} first, the work of ${inline(later.label)}`;
    // Giving up comes first, because Enter may just have been pressed to get here.
    const ways = [GIVE_UP, undoLater, plan.canMark && MARKERS, !isEmpty(plan) && CLEAN].filter(
      (way) => typeof way === "string",
    );
    const answer = await select(ctx, `The ${subject} conflicts.`, listSteps(conflicts(plan), ALL), ways);
    if (answer === MARKERS || answer === CLEAN) request.onConflict = answer === MARKERS ? "markers" : "skip";
    else if (!later || answer !== undoLater) return undefined;
    else {
      const report = await undoWhole(service, ctx, later);
      if (report === NOTHING_CHANGED) return undefined;
      reports.push(report);
    }
  }
}

async function undoWhole(service: ReceiptService, ctx: ExtensionContext, { id }: Receipt): Promise<string> {
  return restore(service, ctx, await service.history.find(lookupIn(ctx, id)), { direction: "undo" });
}

function waysOutAsText(plan: RestorePlan): string[] {
  return [
    ...plan.later.map(
      ({ id, label }) => `To undo the later work of ${inline(label)} first: ${undoCommand({ id, ambiguous: false })}`,
    ),
    plan.canMark && "Add --markers to write both sides between conflict markers.",
    !isEmpty(plan) && "Add --clean to take only the files that do not conflict.",
  ].filter((line) => line !== false);
}

/** Undo, redo and rewind take one receipt, whose task has ended. */
export function refuseIfRunning({ state, receipt }: HistoryEntry): void {
  if (partsOf(receipt) > 1) throw new Error("Undo, redo and rewind take one receipt at a time.");
  if (state === "running")
    throw new Error(`${receipt.label} is still running. Wait for it or cancel it, then try again.`);
  if (state === "held") throw new Error(`${receipt.id} is held, and is not in your files. ${settleHint(receipt)}`);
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

function describeRestore(plan: RestorePlan, most: number): string {
  const committed = "The task committed. Its commits and the index are left alone; only files change.";
  const lines = Object.entries(plan.lines).map(
    ([path, quoted]) => `The task's lines in ${inline(path)}:\n${indented(quoted, ALL)}`,
  );
  const moves = (plan.receipt.moves ?? []).toReversed().map(({ repository, from, to, back }) => {
    const command = ["git", ...(repository ? ["-C", repository] : []), ...back].map(shellWord).join(" ");
    return inline(`Git moved HEAD from ${from} to ${to}, and that is left alone. To go back: ${command}`);
  });
  return [describe(plan, most), ...lines, plan.receipt.committed && committed, ...moves].filter(Boolean).join("\n");
}
