// What a task in a workspace is told, and what keeps it from the user's files.

import { sep } from "node:path";
import {
  type Confinement,
  confinementOf,
  gitLocationVariables,
  type IsolatedWorkspace,
  type LeftOutReason,
  placeInWorkspace,
  type Receipt,
  type Receipts,
  type RecordOptions,
  type ScratchWorkspace,
} from "../../lib/internal.js";
import { Recording } from "../receipts/recording.ts";
import type { WritingCall } from "../receipts/tool-calls.ts";
import { someOf } from "../text.ts";
import type { Task } from "./task.ts";

export type Workspace = (IsolatedWorkspace | ScratchWorkspace) & {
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
    "Leave your work in the files on disk, committed or not. What you only check out, pull or merge does not count as your work. Work that you leave on another branch, in a stash or in a worktree is not applied. A file that git ignores counts only if you write it with edit or write.",
    leftOut && `The copy lacks: ${leftOut}.`,
    environment?.startsWith(source + sep) &&
      `The Python environment on your PATH runs the project's code. Activate the copy's instead: ${root}${environment.slice(source.length)}.`,
  ];
  return lines.filter(Boolean).join("\n");
}

const ABOUT_LINKS =
  "What a link in the copy leads to outside it is the user's too. To change that, replace the link with a copy of it.";

/** Why a file tool may not write `file`, if that is one of the user's files. */
export async function refuseEscape(workspace: Workspace, file: string): Promise<string | undefined> {
  if (!(await confinementOf(workspace).isReadOnly(file))) return undefined;
  const place = await placeInWorkspace(workspace.source, workspace.root, file);
  return place
    ? `${file} is in the user's project, and this task works in a copy of it. Use ${place} instead.`
    : `${file} is read-only for this task, which works in ${workspace.root}. ${ABOUT_LINKS}`;
}

/** What starts programs behind the workspace's boundary, if it has one. */
export function boundaryOf(workspace: Workspace): Confinement | undefined {
  const confinement = confinementOf(workspace);
  return confinement.boundary ? confinement : undefined;
}

/** How programs report a write that each kind of boundary has refused. */
const REFUSALS = {
  mount: /read-only file ?system|\bEROFS\b/i,
  landlock: /permission denied|\bEACCES\b/i,
};

/** What to tell a child whose command seems to have run into the boundary. The kernel does not say that one has. */
export function explainBlockedWrite(
  workspace: Workspace,
  { command, output, exitCode }: { command: string; output: string; exitCode: number },
): string | undefined {
  const { boundary } = confinementOf(workspace);
  if (!boundary) return undefined;
  const { source, root } = workspace;
  const named = pathInProject(workspace, output) ?? pathInProject(workspace, command);
  // The error may be in another language, or have been silenced.
  if (!REFUSALS[boundary].test(output) && (exitCode === 0 || named === undefined)) return undefined;
  const advice = `The user's project ${source} is read-only for this task. To write, use ${root}${named ?? ""} instead.`;
  if (named !== undefined) return advice;
  const aboutAncestors =
    " Nor can a file be made directly in a folder above the project. Put temporary files in $TMPDIR.";
  return `${advice} ${ABOUT_LINKS}${boundary === "landlock" ? aboutAncestors : ""}`;
}

/** The first path in `text` that is in the user's project, without the project's root. */
function pathInProject({ source, root }: Workspace, text: string): string | undefined {
  // The copy may lie inside the project.
  const rests = text.replaceAll(root, "").split(source).slice(1);
  return rests
    .map((rest) => rest.match(/^(?:\/[^\s:;&|<>()'"`’]*|(?![\w.-]))/)?.[0])
    .find((path) => path !== undefined);
}

/** The environment for a program that starts in the folder `cwd` of a workspace, with nothing that leads git out of it. */
export function environmentIn(cwd: string, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const cleared = gitLocationVariables();
  const kept = Object.entries(env).filter(([name]) => !cleared.includes(name));
  // Some programs go by `PWD` rather than ask where they are.
  return { ...Object.fromEntries(kept), ...(env.PWD && { PWD: cwd }) };
}

/** The input for a `bash` tool whose environment is not ours to set, with a first line that clears git's location. */
export function withoutGitLocation<Input>(input: Input): Input {
  const names = gitLocationVariables().filter((name) => name in process.env);
  const { command } = input as { command?: unknown };
  if (names.length === 0 || typeof command !== "string") return input;
  return { ...input, command: `unset ${names.join(" ")}\n${command}` };
}

/**
 * Records the user's tree while a task in a workspace runs something that no boundary holds.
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
