// The worktrees that pi-subagents has made and not yet ended, with the rehearsal of each one's end.

import { sep } from "node:path";
import type { GitRehearsal } from "../../lib/internal.js";
import type { Addon } from "./contract.ts";
import { onePerProcess } from "./one-per-process.ts";
import { variables } from "./sync-git.ts";

/** What we read of the result of pi-subagents' `createWorktrees`. */
export interface Setup {
  baseCommit: string;
  worktrees: { path: string; syntheticPaths: string[] }[];
}

interface LiveWorktree {
  setup: Setup;
  syntheticPaths: string[];
  unconvertedAtMs?: number;
  hasEnded: boolean;
  /** Null if it could not be rehearsed. */
  rehearsal?: GitRehearsal | null;
}

/** By path. */
const live = onePerProcess("live-worktrees", () => new Map<string, LiveWorktree>());

/** Starts following new worktrees. It must end before a child works in them. */
export async function follow(setup: Setup, addon: Addon) {
  const now = Date.now();
  for (const { path, syntheticPaths } of setup.worktrees) {
    const unconvertedAtMs = (await addon.convertsFiles(path)) ? undefined : now;
    live.set(path, { setup, syntheticPaths, unconvertedAtMs, hasEnded: false });
  }
}

export function forget(setup: Setup) {
  for (const { path } of setup.worktrees) live.delete(path);
}

/** Notes that the child which worked in `cwd` has ended. */
export function noteEnd(cwd: string) {
  for (const [path, worktree] of live) {
    if (`${cwd}${sep}`.startsWith(path + sep)) Object.assign(worktree, { hasEnded: true, rehearsal: undefined });
  }
}

/**
 * Rehearses the worktrees that a transaction may be about to end. It does not say which, so they are those whose
 * children have ended, or else those of the only launch, whose child may have been stopped. A wrong guess costs only time.
 */
export async function rehearseEnds(addon: Addon, mayReadEverything: boolean) {
  const isOnlyLaunch = new Set([...live.values()].map(({ setup }) => setup)).size === 1;
  const due = [...live].filter(([, { hasEnded, rehearsal }]) => (hasEnded || isOnlyLaunch) && rehearsal === undefined);
  await Promise.all(
    due.map(async ([path, worktree]) => {
      const { setup, syntheticPaths, unconvertedAtMs } = worktree;
      const ended = { path, baseCommit: setup.baseCommit, syntheticPaths, unconvertedAtMs, mayReadEverything };
      worktree.rehearsal = await addon.rehearseWorktreeEnd(ended, variables());
    }),
  );
}

export const rehearsalsOf = (setup: Setup) => setup.worktrees.flatMap(({ path }) => live.get(path)?.rehearsal ?? []);
