// Moving between the history, a diff and their dialogs in the TUI. An overlay closes for a dialog, and then comes back.
// After a refusal it stays closed, because it would cover the lines that say which files conflict.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { HistoryEntry } from "../../../lib/internal.js";
import { showOverlay } from "../../overlay.ts";
import { say } from "../../terminal.ts";
import type { ReceiptService } from "../service.ts";
import { commit } from "./commit.ts";
import { type DiffRequest, DiffView } from "./diff-view.ts";
import { disown } from "./disown.ts";
import { inline, lookupIn, partsOf } from "./entries.ts";
import { actOnHeld } from "./held.ts";
import { HistoryView } from "./history-view.ts";
import { LiveDiff } from "./live-diff.ts";
import { NOTHING_CHANGED } from "./plans.ts";
import { restore } from "./restore.ts";
import { rewind } from "./rewind.ts";

export async function browse(service: ReceiptService, ctx: ExtensionContext, filter: string): Promise<void> {
  const view = new HistoryView(service.history, ctx.cwd, filter, ctx.sessionManager.getSessionId());
  for (;;) {
    // The overlay opens before the list is read, so that Esc can cancel that.
    void view.load();
    const request = await showOverlay(ctx, view);
    if (!request) return;
    const { action, entry } = request;
    if (action === "apply" || action === "discard" || (action === "diff" && entry.state === "held"))
      view.tell(await actOnHeld(service, ctx, action, entry));
    else if (action === "diff") await review(service, ctx, entry);
    else if (action === "transcript") {
      // The overlay has room only for the path's end. In the conversation it can be copied whole.
      if (entry.receipt.about?.transcript) return say(ctx, entry.receipt.about.transcript);
      view.tell("This receipt has no transcript.");
    } else if (action === "rewind") view.tell(outcome(ctx, await rewind(service, ctx, entry)));
    else view.tell(outcome(ctx, await restore(service, ctx, entry, { direction: action, paths: entry.matchedFiles })));
  }
}

/** Shows the files that the entry was found by, or else all. */
export async function review(service: ReceiptService, ctx: ExtensionContext, entry: HistoryEntry): Promise<void> {
  if (entry.state === "held" && !entry.matchedFiles) return void (await actOnHeld(service, ctx, "diff", entry));
  const diff = new LiveDiff(service.history, lookupIn(ctx, entry.receipt.id, entry.matchedFiles));
  const view = new DiffView(diff);
  for (;;) {
    await diff.load();
    const request = await showOverlay(ctx, view);
    if (!request) return;
    const paths = request.paths ?? (request.hunks ? undefined : entry.matchedFiles);
    const report = await act(service, ctx, diff.current?.entry ?? entry, { ...request, paths });
    if (report !== NOTHING_CHANGED) view.clearMarks();
    view.tell(outcome(ctx, report));
  }
}

async function act(
  service: ReceiptService,
  ctx: ExtensionContext,
  entry: HistoryEntry,
  { action, paths, hunks }: DiffRequest,
): Promise<string> {
  if (action === "stage" || action === "commit") return commit(service, ctx, entry, { action, paths, hunks });
  // In a diff of several receipts, each one's share is taken in turn: the newest first, or for a redo the oldest.
  const chosen = { entry, paths, hunks };
  const shares = partsOf(entry.receipt) > 1 ? await service.history.shares(chosen) : [chosen];
  const reports: string[] = [];
  for (const { entry, paths, hunks } of action === "redo" ? shares.toReversed() : shares) {
    const report = await (action === "disown"
      ? disown(service, ctx, entry, { paths: paths ?? [] })
      : restore(service, ctx, entry, { direction: action, paths, hunks }));
    if (report === NOTHING_CHANGED) break;
    reports.push(report);
  }
  return reports.join("\n") || NOTHING_CHANGED;
}

/** Puts the whole report in the conversation, and gives its start for the overlay that will cover it. */
function outcome(ctx: ExtensionContext, report: string): string {
  say(ctx, report);
  return inline(report.split("\n")[0] ?? "");
}
