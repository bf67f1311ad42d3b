// Held proposals in the history, which are reviewed, applied and discarded as under `/delegate`.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { defaultAgentDir, type HistoryEntry, Proposals } from "../../../lib/internal.js";
import { ProposalCommands } from "../../proposals/commands.ts";
import type { ProposalRequest } from "../../proposals/views.ts";
import type { ReceiptService } from "../service.ts";

/** Reviews, applies or discards a held entry. Gives a line for the history to show. */
export function actOnHeld(
  { pi }: ReceiptService,
  ctx: ExtensionContext,
  action: ProposalRequest["action"],
  { receipt }: HistoryEntry,
): Promise<string> {
  const agentDir = defaultAgentDir();
  const commands = new ProposalCommands({ pi, ctx, agentDir, proposals: new Proposals(agentDir) });
  return commands.carryOut(ctx, action, receipt.id);
}
