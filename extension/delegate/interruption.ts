// The wording of what recovery found of a Pi that was killed.

import type { InterruptedRun } from "../../lib/internal.js";
import { bringsItBack } from "../receipts/notices.ts";

/** The finding, with the commands that deal with it. */
export function describeInterruption(run: InterruptedRun): string {
  const lines = [
    run.message,
    run.lostWorkUndo && bringsItBack(run.lostWorkUndo),
    run.canUndo && `To take its changes back: /receipts undo ${run.receipt?.id}`,
    run.proposalId && `To review it: /delegate proposals ${run.proposalId}`,
  ];
  return lines.filter(Boolean).join("\n");
}
