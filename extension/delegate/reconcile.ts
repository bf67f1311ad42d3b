// Settling an isolated task's workspace.

import type { IsolatedWorkspace, Settlement } from "../../lib/internal.js";
import type { Dispatch } from "./dispatch.ts";
import { isRecorded, recordOptions, report } from "./recording.ts";
import type { Task } from "./task.ts";

export async function reconcile(dispatch: Dispatch, task: Task, workspace: IsolatedWorkspace): Promise<void> {
  const { result } = task;
  task.activity.phase = "applying its changes";
  const settlement = settlementOf(dispatch, task);
  const { record, ...integration } = await workspace.settle({
    settlement,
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
