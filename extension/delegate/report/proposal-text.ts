// What the model reads of the work that was not applied.

import type { HeldAside, Integration } from "../../../lib/internal.js";
import { count, someOf } from "../../text.ts";

const LISTED = 10;

export function proposalText(integration: Integration | undefined): string | undefined {
  if (!integration) return undefined;
  const { proposalId, heldAside = [], checkedOutFiles } = integration;
  const lines = [
    ...(proposalId && proposalId !== heldAside[0]?.proposalId ? heldLines(integration) : []),
    ...heldAside.map(asideLine),
    checkedOutFiles &&
      `Not proposed: ${count(checkedOutFiles, "file")} that only git changed, as a checkout, a pull, a merge or a stash does.`,
  ];
  return lines.filter(Boolean).join("\n") || undefined;
}

function heldLines(integration: Integration): (string | false | undefined)[] {
  const { status, proposalId, proposedFiles, conflicts, patchPath, rejectedPatch, verificationFailure } = integration;
  return [
    `Not applied. Held ${status === "held" ? "for review " : ""}as proposal ${proposalId}: ${someOf(proposedFiles, LISTED)}`,
    `Its patch: ${patchPath}`,
    ...conflicts.slice(0, LISTED).map(({ path, reason }) => `Conflict in ${JSON.stringify(path)}: ${reason}`),
    rejectedPatch && `What the task did to those files:\n${rejectedPatch.trimEnd()}`,
    verificationFailure,
    `The user can review it with /delegate proposals ${proposalId}, and apply it with /delegate apply ${proposalId}`,
    status === "held" && "Leave that to the user: do not apply the patch or redo the work.",
    (status === "conflict" || status === "verification_failed") &&
      "To redo it instead, start a task on the files as they are now, and give it the patch's path. None of the patch has been applied.",
  ];
}

function asideLine({ place, proposalId, files }: HeldAside): string {
  return `Not applied: the work that it left ${place} (${someOf(files, LISTED)}). It is held as proposal ${proposalId}, which the user can apply with /delegate apply ${proposalId}`;
}
