// Rewind for people: the command, taking it back, and the offer when the conversation moves back.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { HistoryEntry, Receipt, RewindPlan, RewindRequest } from "../../../lib/internal.js";
import { plain } from "../../terminal.ts";
import { count, oneLine, someOf } from "../../text.ts";
import type { ReceiptService } from "../service.ts";
import { inline, joinFacts, promptOf } from "./entries.ts";
import {
  AMBIGUOUS_HINT,
  changes,
  confirmAmbiguous,
  declined,
  describe,
  indented,
  isEmpty,
  LISTED_FILES,
  NOTHING_CHANGED,
  refuseConflicts,
  refuseIfBusy,
  tellModel,
  unconfirmed,
} from "./plans.ts";
import { refuseIfRunning } from "./restore.ts";

/** How many receipts and files a dialog lists in the TUI, so that it fits in 24 rows. */
const LISTED_IN_DIALOG = 4;
const KEEP = "Keep the files as they are";
const REWIND = "Rewind the files too";

export async function rewind(
  service: ReceiptService,
  ctx: ExtensionContext,
  entry: HistoryEntry,
  { yes, ambiguous, skipDamaged }: { yes?: boolean; ambiguous?: boolean; skipDamaged?: boolean } = {},
): Promise<string> {
  refuseIfRunning(entry);
  const { sessionManager, cwd } = ctx;
  const { id } = entry.receipt;
  const entries = sessionManager.getEntries().map((each) => each.id);
  const request: RewindRequest = { cwd, id, entries, conversation: sessionManager.getSessionId(), ambiguous };
  let plan = await preview(service, request);
  const includesAmbiguous = !yes && (await confirmAmbiguous(ctx, plan, "rewind"));
  if (includesAmbiguous === undefined) return NOTHING_CHANGED;
  if (includesAmbiguous) {
    request.ambiguous = true;
    plan = await preview(service, request);
  }
  refuseConflicts(plan, `the rewind to before ${id}`);
  if (isEmpty(plan))
    return [`Nothing to rewind for ${id}.`, describe(plan), ...remarks(plan)].filter(Boolean).join("\n");
  if (yes && !skipDamaged && plan.damaged.length > 0)
    throw new Error(`${NOTHING_CHANGED} ${damage(plan)}\nAdd --skip-damaged to rewind the rest.`);
  const reply = !yes && (await declined(ctx, `Rewind ${size(plan)}?`, describeRewind(plan, listedIn(ctx))));
  if (reply) return reply;
  plan = await carryOut(service, request, plan);
  tellModel(service, `The user ran /receipts rewind, which undid ${size(plan)}.\n${describe(plan)}`);
  return report(plan);
}

export async function unrewind(
  service: ReceiptService,
  ctx: ExtensionContext,
  { name, yes }: { name?: string; yes: boolean },
): Promise<string> {
  const { history } = service;
  let plan = await history.unrewind({ cwd: ctx.cwd, id: name, preview: true });
  refuseConflicts(plan, `taking back rewind ${plan.id}`);
  const title = `Take back rewind ${plan.id}, and put back ${size(plan)}?`;
  const reply = !yes && (await declined(ctx, title, describeRewind(plan, listedIn(ctx))));
  if (reply) return reply;
  refuseIfBusy(service, plan.root);
  plan = await history.unrewind({ cwd: ctx.cwd, id: plan.id });
  const text = `Took back rewind ${plan.id}: ${size(plan)}.\n${describe(plan)}`.trim();
  tellModel(service, `The user ran /receipts unrewind. ${text}`);
  return text;
}

/**
 * Offers to undo the receipts of the prompts among `entries`, which the conversation has left behind. The model is not
 * told, since the files then agree with what it remembers.
 */
export async function offerRewind(
  service: ReceiptService,
  ctx: ExtensionContext,
  entries: string[],
): Promise<string | undefined> {
  const request: RewindRequest = { cwd: ctx.cwd, entries };
  const plan = await preview(service, request);
  if (isEmpty(plan)) return undefined;
  refuseConflicts(plan, "a rewind of the files to this point");
  const title = `The prompts that you left behind have ${size(plan)}.\n${describeRewind(plan, listedIn(ctx))}`;
  // Keeping comes first, because Enter has just been pressed to get here.
  if ((await ctx.ui.select(plain(title), [KEEP, REWIND])) !== REWIND) return undefined;
  request.ambiguous = await confirmAmbiguous(ctx, plan, "rewind");
  if (request.ambiguous === undefined) return undefined;
  return report(await carryOut(service, request, plan));
}

async function preview(service: ReceiptService, request: RewindRequest): Promise<RewindPlan> {
  const plan = await service.history.rewind({ ...request, preview: true });
  refuseIfBusy(service, plan.root);
  return plan;
}

function carryOut(service: ReceiptService, request: RewindRequest, shown: RewindPlan): Promise<RewindPlan> {
  refuseIfBusy(service, shown.root);
  return service.history.rewind({
    ...request,
    expected: shown.receipts.map(({ id }) => id),
    skipDamaged: shown.damaged.length > 0,
  });
}

const listedIn = ({ mode }: ExtensionContext) => (mode === "tui" ? LISTED_IN_DIALOG : LISTED_FILES);

const size = (plan: RewindPlan) =>
  `${count(plan.receipts.length, "receipt")} in ${count(changes(plan).length, "file")}`;

function report(plan: RewindPlan): string {
  if (!plan.id) return "Nothing was left to rewind.";
  const lines = [`Rewound ${size(plan)}. /receipts unrewind ${plan.id} takes that back.`, describe(plan)];
  return [...lines, ...remarks(plan)].filter(Boolean).join("\n");
}

function describeRewind(plan: RewindPlan, most: number): string {
  const line = (receipt: Receipt) =>
    oneLine(joinFacts(`${receipt.id} ${inline(receipt.label)}`, promptOf(receipt, 70)), 72);
  return [indented(plan.receipts.map(line), most), describe(plan, most), ...remarks(plan)].filter(Boolean).join("\n");
}

const damage = ({ damaged }: RewindPlan) =>
  `These records are damaged, so whatever their tasks changed stays: ${someOf(damaged, LISTED_FILES)}.`;

function remarks(plan: RewindPlan): string[] {
  const elsewhere = plan.elsewhere.map(({ id }) => id);
  return [
    plan.receipts.some(({ committed }) => committed) && "Commits and git's index are left alone; only files change.",
    plan.damaged.length > 0 && damage(plan),
    elsewhere.length > 0 &&
      `Left out, being of another project: ${someOf(elsewhere, LISTED_FILES)}. Undo each by its id.`,
    unconfirmed(plan).length > 0 && AMBIGUOUS_HINT,
  ].filter((line) => line !== false);
}
