// What a task in a workspace is told, and what keeps it from the user's files.

import { sep } from "node:path";
import {
  type IsolatedWorkspace,
  type LeftOutReason,
  placeInWorkspace,
  type Receipt,
  type Receipts,
  type RecordOptions,
} from "../../lib/internal.js";
import { Recording } from "../receipts/recording.ts";
import type { WritingCall } from "../receipts/tool-calls.ts";
import { someOf } from "../text.ts";
import type { Task } from "./task.ts";

export type Workspace = Pick<IsolatedWorkspace, "cwd" | "root" | "source" | "leftOut"> & {
  /** Unset for a scratch workspace, which has no proposal. */
  id?: string;
};

const LISTED = 10;
const WHY_LEFT_OUT: Record<LeftOutReason, string> = {
  "over-budget": "over workspaces.maxIgnoredBytes",
  excluded: "in workspaces.exclude",
  unreadable: "unreadable",
};

/** The paths that a workspace lacks, with the reasons. Empty if it lacks none. */
export function describeLeftOut({ leftOut }: Workspace): string {
  const groups = Object.entries(WHY_LEFT_OUT).flatMap(([reason, why]) => {
    const paths = leftOut.filter((found) => found.reason === reason).map(({ path }) => path);
    return paths.length > 0 ? `${someOf(paths, LISTED)} (${why})` : [];
  });
  return groups.join("; ");
}

/** The part of a child's system prompt about its workspace. */
export function workspaceBriefing(workspace: Workspace): string {
  const { root, source } = workspace;
  const leftOut = describeLeftOut(workspace);
  const environment = process.env.VIRTUAL_ENV;
  const lines = [
    `You work in ${root}, a copy of the project ${source}. Where a path names the project, use the same path in the copy, and do not write to the project itself.`,
    "Changes to files that git ignores stay in the copy, and so do commits, branches and stashes. Leave your work in the files on disk.",
    leftOut && `The copy lacks: ${leftOut}.`,
    environment?.startsWith(source + sep) &&
      `The Python environment on your PATH runs the project's code. Activate the copy's instead: ${root}${environment.slice(source.length)}.`,
  ];
  return lines.filter(Boolean).join("\n");
}

/** Why a file tool may not write `file`, if that is one of the user's files. */
export async function refuseEscape({ source, root }: Workspace, file: string): Promise<string | undefined> {
  const place = await placeInWorkspace(source, root, file);
  return place
    ? `${file} is in the user's project, and this task works in a copy of it. Use ${place} instead.`
    : undefined;
}

/**
 * Records the user's tree while the shell of a task in a workspace runs.
 *
 * People go on working while such a task does. The recording has an empty write scope, so a change is certain only if a
 * command names its file, and nobody's if the command is known to stay in the workspace.
 */
export class StrayWrites {
  readonly #receipts: Receipts;
  readonly #options: RecordOptions;
  readonly #cwd: string;
  #recording?: Recording;

  constructor(receipts: Receipts, options: RecordOptions, { cwd }: Workspace) {
    this.#receipts = receipts;
    this.#cwd = cwd;
    // Without the run's id, so that recovery after a crash does not take it for the task's own receipt.
    const about = options.about && { ...options.about, runId: undefined };
    this.#options = { ...options, label: `${options.label}, outside its workspace`, writes: [], about };
  }

  async before(call: WritingCall, signal: AbortSignal): Promise<string | undefined> {
    this.#recording ??= new Recording(this.#receipts, this.#options);
    return this.#recording.before({ ...call, cwd: this.#cwd }, signal);
  }

  async after(id: string, succeeded?: boolean): Promise<void> {
    await this.#recording?.after(id, succeeded);
  }

  /** Ends the recording, and names in the task's result what changed. */
  async finish(task: Task): Promise<void> {
    const receipt = (await this.#recording?.finishFully())?.receipt;
    if (!receipt) return;
    const warning = describeStrays(task, receipt);
    if (!warning) return void (await this.#receipts.remove(receipt.id).catch(() => {}));
    task.result.strayReceipts = [receipt];
    task.result.warnings.push(warning);
  }
}

function describeStrays({ label }: Task, { id, files }: Receipt): string | undefined {
  const own = files.filter(({ attribution }) => attribution !== "external");
  if (own.length === 0) return undefined;
  const paths = someOf(
    own.map(({ path }) => path),
    LISTED,
  );
  return own.every(({ attribution }) => attribution === "certain")
    ? `WARNING: ${label} left its workspace and wrote to your files: ${paths}. To take that back: /receipts undo ${id}`
    : `WARNING: while the shell of ${label} ran in its workspace, your files changed: ${paths}. If that was the task's doing, this takes it back: /receipts undo ${id} --ambiguous`;
}
