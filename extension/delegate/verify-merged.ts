// Running the tasks' verification commands on the tree that applying their proposals would give.

import { join, relative } from "node:path";
import {
  createScratchWorkspace,
  type IsolatedWorkspace,
  mergeProposals,
  offerProposal,
  type VerifyRun,
} from "../../lib/internal.js";
import { messageOf } from "../text.ts";
import { verify } from "./acceptance.ts";
import type { Dispatch } from "./dispatch.ts";
import { TaskRecording } from "./recording.ts";
import { Task } from "./task.ts";
import { onAbort } from "./waiting.ts";

/** The commands run again if the user's files changed while they ran, up to this many times in all. */
const MAX_ROUNDS = 3;

/** A task whose proposal is to be applied. */
export interface Candidate {
  task: Task;
  workspace: IsolatedWorkspace;
}

/** With neither field, there was no command to run. */
export interface Verdict {
  verified?: true;
  verificationFailure?: string;
}

/** One task's command. */
interface Check extends Candidate {
  command: string;
}

export const commandsOf = ({ launch }: Task): string[] => launch.acceptance?.verify ?? [];

/**
 * Verifies the proposals of one project, merged with its files as they are when this returns. It never rejects.
 * @param candidates Gives those that are still to be applied, since a task can be cancelled meanwhile.
 */
export async function verifyMerged(dispatch: Dispatch, candidates: () => Candidate[]): Promise<Verdict> {
  if (candidates().every(({ task }) => commandsOf(task).length === 0)) return {};
  try {
    return await verifyUntilSettled(dispatch, candidates);
  } catch (error) {
    return { verificationFailure: `The merged result could not be verified: ${messageOf(error)}` };
  }
}

async function verifyUntilSettled(dispatch: Dispatch, candidates: () => Candidate[]): Promise<Verdict> {
  /** Each run so far, by its tree, folder and command. */
  const runs = new Map<string, VerifyRun>();
  const key = (digest: string, { task, command }: Check) => JSON.stringify([digest, task.launch.cwd, command]);
  const withWork = new Set<Task>();
  for (const candidate of candidates()) {
    const digest = await offerProposal(candidate.workspace);
    if (!digest) continue;
    withWork.add(candidate.task);
    for (const run of candidate.task.result.acceptance?.verifyRuns ?? [])
      runs.set(key(digest, { ...candidate, command: run.command }), run);
  }

  for (let round = 0; ; round++) {
    const offered = candidates().filter(({ task }) => withWork.has(task));
    if (offered.length === 0) return {};
    const { digest, merged } = await mergeProposals(dispatch.delegation.agentDir, idsOf(offered));
    const included = offered.filter(({ workspace }) => merged.includes(workspace.id));
    const checks = included.flatMap((each) => commandsOf(each.task).map((command) => ({ ...each, command })));
    const failed = checks.map((check) => runs.get(key(digest, check))).find((run) => run && run.exitCode !== 0);
    if (failed) return { verificationFailure: describeFailure(failed) };
    const due = new Map(checks.map((check) => [key(digest, check), check]));
    for (const done of runs.keys()) due.delete(done);
    if (due.size === 0) return checks.length > 0 ? { verified: true } : {};
    if (round === MAX_ROUNDS)
      return { verificationFailure: `The project's files changed during each of ${MAX_ROUNDS} verifications.` };
    for (const [name, run] of await runOnMerged(dispatch, included, due)) runs.set(name, run);
  }
}

const idsOf = (candidates: Candidate[]) => candidates.map(({ workspace }) => workspace.id);

/** Runs `checks` in a fresh copy with the proposals in it, until one fails. A run that a cancel cut off is left out. */
async function runOnMerged(
  dispatch: Dispatch,
  included: Candidate[],
  checks: Map<string, Check>,
): Promise<Map<string, VerifyRun>> {
  const { delegation, parent } = dispatch;
  // A task's deadline can pass just after its child has succeeded, and that cancels nothing.
  const signals = included.flatMap(({ task }) =>
    task.stopped && task.stopped.kind !== "cancelled" ? [] : task.signal,
  );
  const signal = AbortSignal.any([dispatch.batch.signal, ...signals]);
  const show = (phase: string) => {
    for (const { task } of included) task.activity.phase = phase;
    dispatch.batch.changed();
  };
  const runs = new Map<string, VerifyRun>();
  show("merging its changes to verify them");
  const { source } = (included[0] as Candidate).workspace;
  const options = { signal, settings: parent.host.config.workspaces };
  const copy = await createScratchWorkspace(delegation.agentDir, source, options).catch((error) => {
    if (!signal.aborted) throw error;
  });
  if (!copy) return runs;
  try {
    await mergeProposals(delegation.agentDir, idsOf(included), copy);
    for (const [name, { task, workspace, command }] of checks) {
      show(`verifying the merged result: ${command}`);
      // The command runs under its task's rules, but what it writes is thrown away and belongs on no receipt.
      const standIn = new Task(task.index, task.request, { ...task.launch, canWrite: false });
      const callOff = onAbort(signal, () => standIn.stop("cancelled", "Cancelled."));
      const cwd = join(copy.root, relative(workspace.root, workspace.cwd));
      const recording = new TaskRecording(dispatch, standIn);
      const run = await verify({ ...dispatch, task: standIn, cwd, workspace: copy, recording }, command);
      callOff();
      if (signal.aborted) break;
      runs.set(name, run);
      if (run.exitCode !== 0) break;
    }
    return runs;
  } finally {
    await copy.remove();
  }
}

function describeFailure({ command, exitCode, output }: VerifyRun): string {
  const ending = exitCode === undefined ? "did not finish" : `failed with exit code ${exitCode}`;
  return `On the merged result, \`${command}\` ${ending}.\n${output?.trim() ?? ""}`.trimEnd();
}
