// When each admitted task runs: its turn, its slots, its checkpoints, and its workspace's.

import { createIsolatedWorkspaces, type IsolatedWorkspace } from "../../lib/internal.js";
import { messageOf } from "../text.ts";
import type { Dispatch } from "./dispatch.ts";
import { execute } from "./execute.ts";
import { reconcile } from "./reconcile.ts";
import { recordOptions, TaskRecording } from "./recording.ts";
import { spill } from "./report/spill.ts";
import type { Task } from "./task.ts";
import { waitFor } from "./waiting.ts";

/** Runs tasks that were admitted together, until each has ended. It never rejects. */
export async function runTasks(dispatch: Dispatch, tasks: Task[]): Promise<void> {
  const isolated = tasks.filter(({ launch }) => launch.workspace === "isolated");
  const helper = dispatch.batch.newHelper();
  const workspaces =
    isolated.length > 0
      ? await asHelper(dispatch, helper, () => prepare(dispatch, isolated))
      : new Map<Task, IsolatedWorkspace>();

  await Promise.all(
    tasks.map(async (task) => {
      const workspace = workspaces.get(task);
      if (task.result.error === undefined) await runInTurn(dispatch, task, workspace);
      if (workspace) task.activity.phase = "waiting to be applied";
      else await finish(dispatch, task);
    }),
  );

  if (workspaces.size === 0) return;
  await asHelper(dispatch, helper, () => reconcile(dispatch, workspaces, (task) => finish(dispatch, task)));
}

/** Does work that is no task's as a participant in the pause: it parks before the work, never within it. */
async function asHelper<T>({ batch }: Dispatch, helper: number, work: () => Promise<T>): Promise<T> {
  batch.pause.enter(helper);
  try {
    await batch.pause.checkpoint(helper, batch.signal);
    return await work();
  } finally {
    batch.pause.leave(helper);
  }
}

async function prepare(dispatch: Dispatch, tasks: Task[]): Promise<Map<Task, IsolatedWorkspace>> {
  const { delegation, batch } = dispatch;
  for (const task of tasks) task.queuedFor = "its workspace";
  try {
    const cwds = tasks.map(({ launch }) => launch.cwd);
    const made = await createIsolatedWorkspaces(delegation.agentDir, cwds, {
      signal: batch.signal,
      settings: batch.config.workspaces,
      tasks: tasks.map((task) => recordOptions(dispatch, task)),
    });
    return new Map(made.map((workspace, position) => [tasks[position] as Task, workspace]));
  } catch (error) {
    for (const task of tasks) {
      task.fail(messageOf(error));
      task.failIfStopped();
    }
    return new Map();
  }
}

async function runInTurn(dispatch: Dispatch, task: Task, workspace?: IsolatedWorkspace): Promise<void> {
  const { delegation, batch } = dispatch;
  const { launch, signal, index } = task;
  const releases: (() => void)[] = [];
  const checkpoint = () => batch.pause.checkpoint(index, signal).then(() => signal.throwIfAborted());
  try {
    for (const predecessor of task.predecessors) {
      [task.waitingFor, task.queuedFor] = [predecessor.index, predecessor.label];
      await waitFor(predecessor.cleared, signal);
    }
    task.waitingFor = undefined;
    if (launch.sessionId !== undefined) {
      task.queuedFor = `session ${launch.sessionId}`;
      releases.push(await delegation.pool.takeTurn(launch.sessionId, signal));
    }
    task.queuedFor = "a free slot";
    await checkpoint();
    const [model] = task.schedule.models;
    if (model) releases.push(await batch.slotsFor(`${model.provider}/${model.id}`, model.concurrency).take(signal));
    releases.push(await delegation.slots.take(signal));
    releases.push(() => batch.pause.leave(index));
    batch.pause.enter(index);
    await checkpoint();

    task.start();
    batch.changed();
    releases.push(task.watchDeadline());
    await execute(dispatch, task, workspace);
  } catch (error) {
    task.fail(messageOf(error));
    task.failIfStopped();
  } finally {
    task.waitingFor = undefined;
    for (const release of releases.reverse()) release();
  }
}

async function finish(dispatch: Dispatch, task: Task): Promise<void> {
  const { delegation, batch, parent } = dispatch;
  const { result } = task;
  // A writer that never started has a receipt too: an empty one.
  if (!task.recorded) await new TaskRecording(dispatch, task).finish();
  result.outputFile = await spill(result.output, parent.host.config.output);
  if (!result.incomplete) delegation.ledger.release(batch.label, task.index);
  task.end();
  batch.changed();
}
