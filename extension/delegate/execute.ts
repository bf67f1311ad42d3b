// One task, from leaving the queue to its verdict.

import { writeFile } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import {
  beginRun,
  buildTimeoutRecoverySummary,
  createScratchWorkspace,
  judgeCompletion,
  type LiveRun,
  type TaskRecord,
  type TimeoutRecoveryInput,
} from "../../lib/internal.js";
import { messageOf, someOf } from "../text.ts";
import { startAcceptance } from "./acceptance.ts";
import { runAttempts } from "./attempts.ts";
import type { Dispatch } from "./dispatch.ts";
import type { Execution } from "./execution.ts";
import { runExternal } from "./external.ts";
import { TaskRecording } from "./recording.ts";
import type { Stop, Task } from "./task.ts";
import { describeLeftOut, type Workspace } from "./workspace.ts";

export async function execute(dispatch: Dispatch, task: Task, isolated?: Workspace): Promise<void> {
  const { delegation, batch } = dispatch;
  const { launch, result, signal } = task;
  const scratch =
    launch.workspace === "scratch"
      ? await createScratchWorkspace(delegation.agentDir, launch.cwd, { signal, settings: batch.config.workspaces })
      : undefined;
  const workspace = scratch ?? isolated;
  const cwd = workspace?.cwd ?? launch.cwd;
  if (workspace?.leftOut.length) {
    result.leftOut = workspace.leftOut;
    task.notify(`Its workspace lacks ${describeLeftOut(workspace)}.`);
  }
  const run = await begin(dispatch, task, cwd);
  task.workspaceId = isolated?.id;
  batch.changed();
  const snapshot = launch.canWrite ? run?.takeSnapshot().catch((error) => warnOfDescriptor(task, error)) : undefined;
  const execution: Execution = {
    ...dispatch,
    task,
    cwd,
    workspace,
    run,
    ready: Promise.all([snapshot, delegation.saved(batch)]),
    recording: new TaskRecording(dispatch, task, workspace, launch.runner ? undefined : run?.sessionFile),
  };

  try {
    const accept = await startAcceptance(execution);
    await (launch.runner ? runExternal(execution, launch.runner) : runAttempts(execution));
    if (result.error === undefined && !task.stopped) await accept();
  } catch (error) {
    task.fail(messageOf(error));
  }
  // The child has ended, so a stop from here on no longer undoes its success.
  const stopped = task.failIfStopped();
  task.activity.phase = "writing its receipt";
  await snapshot;
  const evidence = await judge(execution, await execution.recording.finish());
  if (launch.readOnly && launch.workspace === "shared") reportChanges(task);
  if (stopped) await describeStop(execution, stopped, evidence);
  task.stage = "finished";
  batch.changed();

  const cleanUp = () => Promise.allSettled([run?.end(), scratch?.remove()]);
  if (!execution.straggler) return void (await cleanUp());
  result.incomplete = "quiescence_abandoned";
  delegation.ledger.quarantine(batch.label, task.index);
  void execution.straggler.then(cleanUp).then(() => delegation.ledger.release(batch.label, task.index));
}

/** Writes the recovery descriptor. Without one the task still runs, but leaves no transcript. */
async function begin(
  { delegation, batch, parent }: Dispatch,
  task: Task,
  workCwd: string,
): Promise<LiveRun | undefined> {
  const { launch, result } = task;
  const origin = {
    parentCwd: parent.host.cwd,
    workCwd,
    ticketId: batch.isTicket ? batch.id : undefined,
    workflow: batch.isWorkflow,
  };
  const pooled = launch.sessionId === undefined ? undefined : delegation.pool.sessions.get(launch.sessionId);
  try {
    const run = await beginRun(
      delegation.agentDir,
      launch,
      origin,
      pooled?.child.session.sessionFile ?? launch.resumeFrom,
    );
    result.runId = run.id;
    result.artifactPaths = { descriptorPath: join(run.folder, "recovery-descriptor.json") };
    return run;
  } catch (error) {
    if ((error as { code?: string }).code === "ERR_REFUSED") throw error;
    return warnOfDescriptor(task, error);
  }
}

function warnOfDescriptor({ result, label }: Task, error: unknown): undefined {
  result.warnings.push(`WARNING: ${label} cannot be recovered after a crash: ${messageOf(error)}`);
  return undefined;
}

type Evidence = TimeoutRecoveryInput["evidence"];

/** Applies the completion guard, and gives what the task changed. */
async function judge({ task, run, cwd }: Execution, record: TaskRecord | undefined): Promise<Evidence> {
  const { launch, result } = task;
  const root = record?.root ?? cwd;
  // Where there is no record, the descriptor's snapshot still knows the tracked files.
  const isBlind = launch.canWrite && (!record || (!record.receipt && record.unavailable !== undefined));
  const evidence = isBlind ? await run?.evidence().catch(() => undefined) : undefined;
  const changedFiles = evidence?.changedFiles ?? (record?.changedFiles ?? []).map((file) => relative(root, file));
  if (evidence && record)
    result.touchedFiles = [...new Set([...result.touchedFiles, ...changedFiles.map((file) => resolve(root, file))])];
  const unavailable = isBlind ? (record?.unavailable ?? "there is no receipt") : record?.unavailable;

  if (launch.canWrite) {
    const fileMutation = judgeCompletion({
      expected: launch.completionGuard,
      changedFiles,
      committed: record?.committed ?? false,
      unavailable,
    });
    result.effects = { fileMutation };
    if (fileMutation.error) task.fail(fileMutation.error);
  }
  return { changedFiles, unavailable: changedFiles.length === 0 ? unavailable : undefined };
}

/** A read-only agent runs beside the writers on the promise that it changes nothing, so a change is news. */
function reportChanges({ result, label }: Task): void {
  const files = result.receipt?.files ?? [];
  for (const [verb, isCertain] of [
    ["changed", true],
    ["may have changed", false],
  ] as const) {
    const paths = files.filter(({ attribution }) => (attribution === "certain") === isCertain).map(({ path }) => path);
    if (paths.length > 0) result.warnings.push(`WARNING: ${label} is read-only, but ${verb} ${someOf(paths, 10)}.`);
  }
}

/** Adds the recovery summary of a task that was cut off. */
async function describeStop({ task, run }: Execution, stopped: Stop, evidence: Evidence): Promise<void> {
  const { result, interruptedCall } = task;
  if (run && result.output) {
    const outputPath = join(run.folder, "output.md");
    await writeFile(outputPath, result.output, { mode: 0o600 }).then(
      () => Object.assign(result.artifactPaths ?? {}, { outputPath }),
      () => {},
    );
  }
  result.timeoutRecovery = buildTimeoutRecoverySummary({
    termination: stopped.kind === "cancelled" ? "stopped" : "timed-out",
    evidence,
    currentTool: interruptedCall?.name,
    currentToolArgs: interruptedCall?.args,
    currentPath: interruptedCall?.path,
    sessionFile: result.sessionFile,
    transcriptPath: result.sessionFile,
    artifactPaths: result.artifactPaths,
  });
  result.output = `${result.output}\n\n${result.timeoutRecovery.message}`.trimStart();
}
