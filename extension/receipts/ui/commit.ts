// Staging and committing for people: a preview, the questions that it raises, and then the change.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { CommitPlan, CommitRequest, HistoryEntry, Receipt, RestoreAction } from "../../../lib/internal.js";
import { plain } from "../../terminal.ts";
import { count, oneLine } from "../../text.ts";
import type { ReceiptService } from "../service.ts";
import { inline, joinFacts, lineCounts, promptOf } from "./entries.ts";
import {
  AMBIGUOUS_HINT,
  chooseAmbiguous,
  declined,
  indented,
  LISTED_FILES,
  NOTHING_CHANGED,
  type Plan,
  tellModel,
  unconfirmed,
} from "./plans.ts";

export type CommitAction = "stage" | "commit";
export type CommitChoices = Omit<CommitRequest, "cwd" | "id" | "preview"> & { action: CommitAction; yes?: boolean };

const LEAVE = "Change nothing";
const INCLUDE = "Include it";

/** Gives the report. With `yes` nothing is asked, and ambiguous files are left unless the choices include them. */
export async function commit(
  service: ReceiptService,
  ctx: ExtensionContext,
  entry: HistoryEntry,
  { action, yes, ...choices }: CommitChoices,
): Promise<string> {
  const request: CommitRequest = { cwd: ctx.cwd, id: entry.receipt.id, ...choices };
  const preview = () => service.history[action]({ ...request, preview: true });
  let plan = await preview();
  if (!yes && !request.ambiguous) {
    const included = await chooseAmbiguous(ctx, leftOut(plan), action === "stage" ? "index" : "commit");
    if (!included) return NOTHING_CHANGED;
    Object.assign(request, included);
    if (included.ambiguous || included.confirmed) plan = await preview();
  }
  // Hunks are named by their lines in one diff, which a further receipt would change.
  while (plan.needs.length > 0 && ctx.hasUI && !yes && !request.hunks) {
    if (!(await confirmNeeded(ctx, plan))) return NOTHING_CHANGED;
    request.id = idsWithNeeded(plan);
    plan = await preview();
  }
  refuseConflicts(plan, action);
  if (plan.files.length === 0) return report(`Nothing to ${action}: ${whyEmpty(plan, action)}.`, plan);

  if (!yes) {
    const title = `${action === "stage" ? "Stage" : "Commit"} the lines of ${count(plan.receipts.length, "receipt")}?`;
    const receipts = indented(plan.receipts.map(receiptLine), LISTED_FILES);
    const reply = await declined(ctx, title, `${receipts}\n${describe(plan)}`);
    if (reply) return reply;
    if (action === "commit" && request.message === undefined) {
      request.message = await ctx.ui.editor("Commit message", plain(plan.message));
      if (request.message === undefined) return NOTHING_CHANGED;
    }
  }
  plan = await service.history[action](request);
  const totals = `${count(plan.files.length, "file")} ${lineCounts(plan.files)}`;
  const subject = oneLine(plain(plan.message.trim().split("\n")[0] ?? ""), 50);
  const done = report(
    plan.commit ? `Committed ${plan.commit.slice(0, 7)}: ${joinFacts(totals, subject)}` : `Staged ${totals}.`,
    plan,
  );
  tellModel(service, `The user ran /receipts ${action}. ${done}`);
  return done;
}

/** The part of the plan that the questions of an undo can read. */
const leftOut = ({ steps }: CommitPlan): Plan => ({ steps, folders: [], staged: [], notices: [] });

const receiptLine = (receipt: Receipt) => `${receipt.id} ${joinFacts(inline(receipt.label), promptOf(receipt, 40))}`;

const idsWithNeeded = ({ needs, receipts }: CommitPlan) => [...needs, ...receipts].map(({ id }) => id).join(",");

const neededText = ({ needs }: CommitPlan) =>
  `These lines build on other work that git does not have yet:\n${indented(needs.map(receiptLine), LISTED_FILES)}`;

async function confirmNeeded(ctx: ExtensionContext, plan: CommitPlan): Promise<boolean> {
  if (ctx.mode !== "tui") return ctx.ui.confirm("Include the work that it builds on?", neededText(plan));
  return (await ctx.ui.select(neededText(plan), [INCLUDE, LEAVE])) === INCLUDE;
}

function refuseConflicts(plan: CommitPlan, action: CommitAction): void {
  const conflicts = stepLines(plan, "conflict");
  if (conflicts.length === 0) return;
  const remedy =
    plan.needs.length > 0
      ? `${neededText(plan)}\nTo include it: /receipts ${action} ${idsWithNeeded(plan)}`
      : `${action === "stage" ? "Stage" : "Commit"} what they build on first, or name only the other files.`;
  throw new Error(`Nothing was changed: the lines do not merge.\n${indented(conflicts, LISTED_FILES)}\n${remedy}`);
}

function whyEmpty({ steps }: CommitPlan, action: CommitAction): string {
  if (steps.length > 0) return "what git does not have yet is left out";
  return `${action === "stage" ? "the index" : "HEAD"} has these lines already`;
}

function stepLines({ steps }: CommitPlan, wanted: RestoreAction): string[] {
  const chosen = steps.filter(({ action }) => action === wanted);
  return chosen.map(({ action, path, reason }) => `${action} ${inline(path)} (${reason})`);
}

function describe(plan: CommitPlan): string {
  const files = plan.files.map((file) => `${file.change} ${inline(file.path)} (${lineCounts([file])})`);
  const lists = [files, stepLines(plan, "skip")].map((lines) => indented(lines, LISTED_FILES));
  return lists.filter(Boolean).join("\n");
}

function report(heading: string, plan: CommitPlan): string {
  const hint = unconfirmed(leftOut(plan)).length > 0 && AMBIGUOUS_HINT;
  return [heading, describe(plan), plan.warning, hint].filter(Boolean).join("\n");
}
