// What the model reads of a proposal that is held.

import type { Integration } from "../../../lib/internal.js";
import { someOf } from "../../text.ts";

const LISTED = 10;

export function proposalText(integration: Integration | undefined): string | undefined {
  if (!integration?.proposalId) return undefined;
  const { status, proposalId, proposedFiles, conflicts, patchPath, rejectedPatch } = integration;
  const lines = [
    `Not applied. Held ${status === "held" ? "for review " : ""}as proposal ${proposalId}: ${someOf(proposedFiles, LISTED)}`,
    `Its patch: ${patchPath}`,
    ...conflicts.slice(0, LISTED).map(({ path, reason }) => `Conflict in ${JSON.stringify(path)}: ${reason}`),
    rejectedPatch && `What the task did to those files:\n${rejectedPatch.trimEnd()}`,
    `The user can review it with /delegate proposals ${proposalId}, and apply it with /delegate apply ${proposalId}`,
    status === "held" && "Leave that to the user: do not apply the patch or redo the work.",
    status === "conflict" &&
      "To redo it instead, start a task on the files as they are now, and give it the patch's path. None of the patch has been applied.",
  ];
  return lines.filter(Boolean).join("\n");
}
