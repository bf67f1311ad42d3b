// Rewind for people: the command, taking it back, and the offer when the conversation moves back.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { HistoryEntry, Receipt, RewindPlan, RewindRequest } from "../../../lib/internal.js";
import { count, oneLine, someOf } from "../../text.ts";
import type { ReceiptService } from "../service.ts";
import { select } from "./dialogs.ts";
import { inline, joinFacts, promptOf } from "./entries.ts";
import {
  ALL,
  AMBIGUOUS_HINT,
  changes,
  chooseAmbiguous,
  declined,
  describe,
  indented,
  isEmpty,
  LISTED_FILES,
  NOTHING_CHANGED,
  refuseConflicts,
  tellOwners,
  unconfirmed,
} from "./plans.ts";
import { refuseIfRunning } from "./restore.ts";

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
  if (!yes && unconfirmed(plan).length > 0) {
    const included = await chooseAmbiguous(ctx, plan, "rewind");
    if (!included) return NOTHING_CHANGED;
    plan = await preview(service, Object.assign(request, included));
  }
  refuseConflicts(plan, `the rewind to before ${id}`);
  if (isEmpty(plan))
    return [`Nothing to rewind for ${id}.`, describe(plan), ...remarks(plan)].filter(Boolean).join("\n");
  if (yes && !skipDamaged && plan.damaged.length > 0)
    throw new Error(`${NOTHING_CHANGED} ${damage(plan)}\nAdd --skip-damaged to rewind the rest.`);
  const reply = !yes && (await declined(ctx, `Rewind ${size(plan)}?`, describeRewind(plan)));
  if (reply) return reply;
  plan = await carryOut(service, request, plan);
  await tellOwners(
    service,
    ctx,
    plan.receipts,
    `The user ran /receipts rewind, which undid ${size(plan)}.\n${describe(plan)}`,
  );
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
  const reply = !yes && (await declined(ctx, title, describeRewind(plan)));
  if (reply) return reply;
  plan = await history.unrewind({ cwd: ctx.cwd, id: plan.id });
  const text = `Took back rewind ${plan.id}: ${size(plan)}.\n${describe(plan)}`.trim();
  await tellOwners(service, ctx, plan.receipts, `The user ran /receipts unrewind. ${text}`);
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
  const title = `The prompts that you left behind have ${size(plan)}.`;
  // Keeping comes first, because Enter has just been pressed to get here.
  if ((await select(ctx, title, describeRewind(plan), [KEEP, REWIND])) !== REWIND) return undefined;
  const included = await chooseAmbiguous(ctx, plan, "rewind");
  if (!included) return undefined;
  Object.assign(request, included);
  return report(await carryOut(service, request, plan));
}

const preview = ({ history }: ReceiptService, request: RewindRequest) => history.rewind({ ...request, preview: true });

function carryOut(service: ReceiptService, request: RewindRequest, shown: RewindPlan): Promise<RewindPlan> {
  return service.history.rewind({
    ...request,
    expected: shown.receipts.map(({ id }) => id),
    skipDamaged: shown.damaged.length > 0,
  });
}

const size = (plan: RewindPlan) =>
  `${count(plan.receipts.length, "receipt")} in ${count(changes(plan).length, "file")}`;

function report(plan: RewindPlan): string {
  if (!plan.id) return "Nothing was left to rewind.";
  const lines = [`Rewound ${size(plan)}. /receipts unrewind ${plan.id} takes that back.`, describe(plan)];
  return [...lines, ...remarks(plan)].filter(Boolean).join("\n");
}

function describeRewind(plan: RewindPlan): string {
  const line = (receipt: Receipt) =>
    oneLine(joinFacts(`${receipt.id} ${inline(receipt.label)}`, promptOf(receipt, 70)), 72);
  return [indented(plan.receipts.map(line), ALL), describe(plan, ALL), ...remarks(plan)].filter(Boolean).join("\n");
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
