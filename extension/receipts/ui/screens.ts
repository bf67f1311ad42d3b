// Moving between the history, a diff and their dialogs in the TUI. An overlay closes for a dialog, and then comes back.
// After a refusal it stays closed, because it would cover the lines that say which files conflict.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { HistoryEntry } from "../../../lib/internal.js";
import { showOverlay } from "../../overlay.ts";
import { say } from "../../terminal.ts";
import type { ReceiptService } from "../service.ts";
import { DiffView } from "./diff-view.ts";
import { inline, lookupIn } from "./entries.ts";
import { HistoryView } from "./history-view.ts";
import { LiveDiff } from "./live-diff.ts";
import { restore } from "./restore.ts";
import { rewind } from "./rewind.ts";

export async function browse(service: ReceiptService, ctx: ExtensionContext, filter: string): Promise<void> {
  const view = new HistoryView(service.history, ctx.cwd, filter);
  for (;;) {
    await view.load();
    const request = await showOverlay(ctx, view);
    if (!request) return;
    const { action, entry } = request;
    if (action === "diff") await review(service, ctx, entry);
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
  const diff = new LiveDiff(service.history, lookupIn(ctx, entry.receipt.id, entry.matchedFiles));
  const view = new DiffView(diff);
  for (;;) {
    await diff.load();
    const request = await showOverlay(ctx, view);
    if (!request) return;
    const { direction, paths = entry.matchedFiles } = request;
    view.tell(outcome(ctx, await restore(service, ctx, diff.current?.entry ?? entry, { direction, paths })));
  }
}

/** Puts the whole report in the conversation, and gives its start for the overlay that will cover it. */
function outcome(ctx: ExtensionContext, report: string): string {
  say(ctx, report);
  return inline(report.split("\n")[0] ?? "");
}
