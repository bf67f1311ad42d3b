// Telling a receipt that some of its files were not its agent's work.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { HistoryEntry } from "../../../lib/internal.js";
import { count } from "../../text.ts";
import type { ReceiptService } from "../service.ts";
import { inline } from "./entries.ts";
import { ALL, declined, indented, LISTED_FILES } from "./plans.ts";
import { refuseIfRunning } from "./restore.ts";

const EFFECT = "The files stay as they are. This receipt can then never undo, rewind or commit them.";

/** Gives the report. */
export async function disown(
  { history }: ReceiptService,
  ctx: ExtensionContext,
  entry: HistoryEntry,
  { paths, yes }: { paths: string[]; yes?: boolean },
): Promise<string> {
  refuseIfRunning(entry);
  const { id, label } = entry.receipt;
  const title = `Take ${count(paths.length, "file")} off ${id}, as not by ${inline(label)}?`;
  const reply = !yes && (await declined(ctx, title, `${indented(paths.map(inline), ALL)}\n${EFFECT}`));
  if (reply) return reply;
  const taken = await history.disown({ id, paths });
  return `Took ${count(taken.length, "file")} off ${id}.\n${indented(taken.map(inline), LISTED_FILES)}`;
}
