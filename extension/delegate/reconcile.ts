// Settling an isolated task's workspace.

import type { IsolatedWorkspace, Settlement } from "../../index.js";
import type { Dispatch } from "./dispatch.ts";
import { TaskRecording } from "./recording.ts";
import type { Task } from "./task.ts";

export async function reconcile(dispatch: Dispatch, task: Task, workspace: IsolatedWorkspace): Promise<void> {
  const { result, launch } = task;
  task.activity.phase = "applying its changes";
  const settlement = settlementOf(dispatch, task);
  // If there is no proposal, settling says why.
  const paths = settlement === "apply" ? await workspace.propose().catch(() => []) : [];

  // The apply is recorded as a tool call is, so that the receipt holds the user's own bytes and can be undone.
  const recording = paths.length > 0 ? new TaskRecording(dispatch, task, launch.cwd) : undefined;
  await recording?.before({ id: "apply", paths });
  const integration = await workspace.settle(settlement);
  const isApplied = integration.status === "applied_unverified";
  const inWorkspace = result.receipt;
  // The receipt of the apply says this again.
  const repeated = task.notices.find(({ kind }) => kind === "out-of-scope")?.message;
  if (isApplied) result.warnings = result.warnings.filter((warning) => warning !== repeated);
  const ofApply = await recording?.finish({ report: isApplied });
  // The task keeps one receipt: of the apply if there was one, else of its workspace.
  const superseded = isApplied ? inWorkspace : ofApply?.receipt;
  if (superseded) await dispatch.delegation.receipts.remove(superseded.id).catch(() => {});

  result.integration = integration;
  if (integration.error) task.fail(integration.error, task.stopped?.kind);
}

function settlementOf({ batch }: Dispatch, task: Task): Settlement {
  // A child that would not stop may still be writing there.
  if (task.result.incomplete || task.stopped?.kind === "cancelled") return "retain";
  if (task.result.error !== undefined) return "discard";
  return batch.signal.aborted ? "retain" : "apply";
}
