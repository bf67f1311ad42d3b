// Which conversation and prompt a child's work belongs to, and how that reaches a background runner.
//
// It goes through a file in the runners' folder, named after the launching session. The environment would not do:
// it would reach the child's shell, and a runner may be started ahead of its launch.

import { appendFileSync, existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Identity } from "./launcher.ts";
import { runnersRunId } from "./pi-subagents.ts";
import { state } from "./process-state.ts";
import type { Subject } from "./work.ts";
import { workflowKey } from "./workflow-keys.ts";

export interface Origin {
  /** The id of the main session. */
  conversation?: string;
  /** The session entry of the user's prompt. */
  entry?: string;
  /** The main session's folder. */
  cwd?: string;
  /** In a runner, the run that the main session launched, which its notice will name. */
  runId?: string;
}

let runnersOrigin: Origin | undefined;

/** Leaves `origin` for any runner that the session is about to start. */
export function leaveOrigin(sessionId: string, origin: Origin) {
  try {
    const file = originFile(sessionId);
    if (!file) return;
    // A runner of an earlier launch may be reading it.
    writeFileSync(`${file}.new`, JSON.stringify(origin));
    renameSync(`${file}.new`, file);
  } catch {
    // The folder is gone. The runner still learns the conversation from pi-subagents.
  }
}

/**
 * The origin of a child that is starting now.
 * @param runId The child's own run.
 */
export function currentOrigin(runId?: string): Origin {
  if (!state.isRunner) return state.conversation?.origin() ?? {};
  runnersOrigin ??= { runId: runnersRunId() ?? runId, ...readOrigin(process.env.PI_SUBAGENT_PARENT_SESSION) };
  return runnersOrigin;
}

function readOrigin(sessionId: string | undefined): Origin {
  try {
    return JSON.parse(readFileSync(originFile(sessionId ?? "") ?? "", "utf8"));
  } catch {
    // A schedule launched the child, or its Pi has quit.
    return { conversation: sessionId };
  }
}

function originFile(sessionId: string) {
  return state.runnersFolder && join(state.runnersFolder(), `origin-${encodeURIComponent(sessionId)}.json`);
}

/** The file in which runners name the folders that their children work in, one JSON string on each line. */
const foldersFile = () => join(state.runnersFolder?.() ?? "", "receipt-folders");

/** Tells the Pi of this runner where else to look for receipts, which are listed by project. */
function reportFolder(cwd: string) {
  try {
    appendFileSync(foldersFile(), `${JSON.stringify(cwd)}\n`);
  } catch {
    // The Pi that started this runner has quit, and removed the folder.
  }
}

/** The folders, other than their Pi's, in which children in runners have worked. */
export function otherProjects(): string[] {
  if (!state.runnersFolder || !existsSync(foldersFile())) return [];
  const wholeLines = readFileSync(foldersFile(), "utf8").split("\n").slice(0, -1);
  return wholeLines.map((line) => JSON.parse(line)).filter((folder) => existsSync(folder));
}

/** What a child's receipt says of it. */
export function childSubject({
  identity: { label, agent, runId },
  origin,
  cwd,
  prompt,
  transcript,
  worktree,
}: {
  identity: Identity;
  origin: Origin;
  cwd: string;
  prompt: string;
  transcript?: string;
  /** Matches the worktrees that its launcher makes. */
  worktree?: RegExp;
}): Subject {
  const { conversation, entry } = origin;
  // The user may have opened Pi in such a worktree, and its files are then theirs.
  const isIsolated = worktree?.test(cwd) && worktree.exec(cwd)?.[0] !== worktree.exec(origin.cwd ?? "")?.[0];
  if (state.isRunner && state.runnersFolder && !isIsolated && cwd !== origin.cwd) reportFolder(cwd);
  const key = workflowKey(runId);
  return {
    cwd,
    label: key ? `task ${key} (${label})` : label,
    sourceCwd: isIsolated ? origin.cwd : undefined,
    about: {
      source: "subagent",
      name: label,
      agent,
      prompt,
      runId: origin.runId ?? runId,
      conversation,
      entry,
      transcript,
    },
  };
}
