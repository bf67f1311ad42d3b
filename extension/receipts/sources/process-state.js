// What all the sessions of one process share while they are recorded.

import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { onePerProcess } from "../../drop-in/one-per-process.js";

/**
 * @typedef {object} ProcessState
 * @property {boolean} isRunner Whether this is one of pi-subagents' background runners.
 * @property {boolean} hasHost Whether Pi itself has started a session here, which makes every other one a child.
 * @property {boolean} isUnloaded Set while Pi has no session with our extension, as after its removal and a /reload.
 * @property {WeakSet<object>} hosted The session managers of the sessions that Pi itself started.
 * @property {WeakMap<object, import("./install.js").Host>} hosts The main sessions, by session manager.
 * @property {WeakMap<object, import("./session-watcher.js").SessionWatcher>} watchers By session manager.
 * @property {Set<import("./session-watcher.js").SessionWatcher>} running The sessions whose agent is at work.
 * @property {WeakSet<object>} wrapped The `AgentSession` prototypes that are wrapped.
 * @property {string[]} problems The latest reasons that something was not recorded.
 * @property {{ prompt: number, subagent: number }} stored How many receipts this process stored.
 * @property {import("./prompt.js").Conversation} [conversation] The main session that was last given a prompt.
 * @property {import("../../../index.js").DelegateConfig} [config] The settings, as last read.
 * @property {() => string} [runnersFolder] A temporary folder that a Pi shares with its runners.
 */

export const state = onePerProcess(
  "receipt-sources",
  () =>
    /** @type {ProcessState} */ ({
      isRunner: false,
      hasHost: false,
      isUnloaded: false,
      hosted: new WeakSet(),
      hosts: new WeakMap(),
      watchers: new WeakMap(),
      running: new Set(),
      wrapped: new WeakSet(),
      problems: [],
      stored: { prompt: 0, subagent: 0 },
    }),
);

export const KEPT_PROBLEMS = 5;
/** The file in the runners' folder to which they add their problems, one on each line. */
export const RUNNER_PROBLEMS = "receipt-problems";

/**
 * Keeps a reason for the doctor.
 * @param {string} what
 * @param {unknown} cause
 */
export function noteProblem(what, cause) {
  const problem = `${what}: ${cause instanceof Error ? cause.message : cause}`.replaceAll("\n", " ");
  state.problems = [...state.problems.filter((other) => other !== problem), problem].slice(-KEPT_PROBLEMS);
  try {
    if (state.isRunner && state.runnersFolder)
      appendFileSync(join(state.runnersFolder(), RUNNER_PROBLEMS), `${problem}\n`);
  } catch {
    // The Pi that started this runner has quit, and removed the folder.
  }
}

/**
 * Runs our side of a hook in someone else's agent, which must go on whatever happens to us.
 * @template T
 * @param {() => T | Promise<T>} work
 * @returns {Promise<T | undefined>}
 */
export async function harmless(work) {
  try {
    return await work();
  } catch (error) {
    noteProblem("Recording failed", error);
    return undefined;
  }
}
