// From requested tasks to admitted ones: all of them, or none.

import { checkPoolReuse, type DelegateTask, resolveLaunches } from "../../lib/internal.js";
import type { Dispatch } from "./dispatch.ts";
import { Task } from "./task.ts";
import { distrust } from "./trust.ts";

/** A large collection can have many broken files. The model hears of this many, and the doctor has the rest. */
export const MAX_FILE_WARNINGS = 10;
const UNSAFE =
  "WARNING: allowUnsafeSharedWrites is on, so writers are not ordered and may overwrite each other's work.";

/** Adds tasks to the batch, or throws with the reason that one of them may not run. Calls for one batch must not overlap. */
export async function admit(dispatch: Dispatch, requests: DelegateTask[]): Promise<Task[]> {
  const { delegation, batch, parent } = dispatch;
  const rejection = (position: number, reason: string) =>
    new Error(
      `Rejected before dispatch; no tasks were started. Task ${requests[position]?.id ?? batch.tasks.length + position + 1}: ${reason}`,
    );
  const tasks = (await resolveLaunches(requests, parent.host)).map(({ launch, refusal }, position) => {
    if (launch) return new Task(batch.tasks.length + position, requests[position] ?? {}, launch);
    const hints = refusal?.code === "missing_agent" ? parent.host.catalog.warnings.slice(0, MAX_FILE_WARNINGS) : [];
    throw rejection(
      position,
      [`${refusal?.message} [${refusal?.code}]`, ...hints, ...parent.configWarnings].join("\n"),
    );
  });
  for (const [position, { launch }] of tasks.entries()) {
    const reason = await distrust(delegation, parent.project, launch);
    if (reason) throw rejection(position, reason);
  }
  for (const [position, task] of tasks.entries()) {
    const hasModel = task.launch.modelCandidates.length > 0 || task.launch.runner;
    const obstacle = hasModel ? sessionObstacle(dispatch, task) : "there is no model to run it on.";
    if (obstacle) throw rejection(position, obstacle);
  }

  const first = batch.tasks.length;
  // Listed before the wait below, so that a call made meanwhile sees their sessions as taken.
  batch.tasks.push(...tasks);
  try {
    await reserveWrites(dispatch, tasks);
  } catch (error) {
    batch.tasks.length = first;
    throw error;
  }
  if (batch.signal.aborted) for (const task of tasks) task.stop("cancelled", batch.signal.reason.message);
  return tasks;
}

function sessionObstacle({ delegation, batch }: Dispatch, { launch }: Task): string | undefined {
  const id = launch.sessionId;
  if (id === undefined) return undefined;
  const holder = delegation.liveTickets.find((ticket) => ticket !== batch && ticket.holdsSession(id));
  if (holder) return `session '${id}' is in use by ${holder.label}. Wait for it or cancel it.`;
  const pooled = delegation.pool.sessions.get(id);
  return (pooled && checkPoolReuse(pooled.launch, launch)?.message) ?? undefined;
}

async function reserveWrites({ delegation, batch, parent }: Dispatch, tasks: Task[]): Promise<void> {
  const writers = tasks.filter(({ schedule }) => schedule.isWriter);
  if (writers.length === 0) return;
  if (parent.host.config.allowUnsafeSharedWrites) {
    if (!batch.dispatchWarnings.includes(UNSAFE)) batch.dispatchWarnings.push(UNSAFE);
    return;
  }
  const claims = writers.map(({ index, label, launch }) => ({
    index,
    label,
    cwd: launch.cwd,
    isolated: launch.workspace === "isolated",
    writes: launch.writes,
  }));
  const { placements, notice } = await delegation.ledger.admit(batch.label, claims);
  for (const writer of writers) writer.admitted = true;
  for (const { index, after, serializedGroup } of placements) {
    const task = batch.tasks[index];
    if (!task) continue;
    task.result.serializedGroup = serializedGroup;
    task.predecessors.push(...after.flatMap((earlier) => batch.tasks[earlier] ?? []));
    if (after.length > 0) task.waitingFor = after[0];
  }
  batch.serializedNotice = notice ?? batch.serializedNotice;
}
