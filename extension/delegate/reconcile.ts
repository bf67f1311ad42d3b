// Settling the workspaces of isolated tasks.

import type { IsolatedWorkspace, Settlement } from "../../lib/internal.js";
import { messageOf } from "../text.ts";
import type { Dispatch } from "./dispatch.ts";
import { isRecorded, recordOptions, report } from "./recording.ts";
import type { Task } from "./task.ts";
import { type Candidate, commandsOf, type Verdict, verifyMerged } from "./verify-merged.ts";
import { Slots } from "./waiting.ts";

/** Calls that verify take turns, or each one's apply would outdate the others' verification. */
const verifying = new Slots(1);

/** Applies or holds each task's work in order, once it has been verified together, and then calls `finish`. */
export async function reconcile(
  dispatch: Dispatch,
  workspaces: Map<Task, IsolatedWorkspace>,
  finish: (task: Task) => Promise<void>,
): Promise<void> {
  const all = [...workspaces].map(([task, workspace]) => ({ task, workspace }));
  const isToApply = ({ task }: Candidate) => settlementOf(dispatch, task) === "apply";
  const needsTurn = all.some((each) => isToApply(each) && commandsOf(each.task).length > 0);
  // A call that is cancelled while it waits applies nothing, and so needs no turn.
  const release = needsTurn ? await verifying.take(dispatch.batch.signal).catch(() => {}) : undefined;
  try {
    for (const project of Map.groupBy(all, ({ workspace }) => workspace.source).values()) {
      const verdict = await verifyMerged(dispatch, () => project.filter(isToApply));
      for (const { task, workspace } of project) {
        await settle(dispatch, task, workspace, verdict).catch((error) => task.fail(messageOf(error)));
        await finish(task);
      }
    }
  } finally {
    release?.();
  }
}

async function settle(dispatch: Dispatch, task: Task, workspace: IsolatedWorkspace, verdict: Verdict): Promise<void> {
  const { result } = task;
  task.activity.phase = "applying its changes";
  const settlement = settlementOf(dispatch, task);
  const { record, ...integration } = await workspace.settle({
    settlement,
    ...(settlement === "apply" && verdict),
    task: recordOptions(dispatch, task),
    receipt: isRecorded(dispatch, task),
    replaces: result.receipt?.id,
  });
  result.integration = integration;
  // A cancel that comes after the child has finished holds its work, and does not make the task a failure.
  const isHeldByCancel = settlement === "retain" && integration.proposalId !== undefined;
  if (integration.error && !isHeldByCancel) task.fail(integration.error);
  if (record) report(task, record);
}

function settlementOf({ batch }: Dispatch, task: Task): Settlement {
  // A child that would not stop may still be writing there.
  if (task.result.incomplete || task.stopped?.kind === "cancelled") return "retain";
  if (task.result.error !== undefined) return "failed";
  if (task.launch.review) return "review";
  return batch.signal.aborted ? "retain" : "apply";
}
