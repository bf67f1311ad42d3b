// What all the sessions of one process share while they are recorded.

import { appendFileSync } from "node:fs";
import { join } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { DelegateConfig } from "../../../lib/internal.js";
import { onePerProcess } from "../../drop-in/one-per-process.ts";

type Conversation = import("./prompt.ts").Conversation;
type SessionWatcher = import("./session-watcher.ts").SessionWatcher;

/** Our extension in a main session. */
export interface Host {
  pi: ExtensionAPI;
  ctx: ExtensionContext;
}

interface ProcessState {
  /** Whether this is one of pi-subagents' background runners. */
  isRunner: boolean;
  /** Whether Pi itself has started a session here, which makes every other one a child. */
  hasHost: boolean;
  /** Set while Pi has no session with our extension, as after its removal and a /reload. */
  isUnloaded: boolean;
  /** The session managers of the sessions that Pi itself started. */
  hosted: WeakSet<object>;
  /** The main sessions, by session manager. */
  hosts: WeakMap<object, Host>;
  /** By session manager. */
  watchers: WeakMap<object, SessionWatcher>;
  /** The sessions whose agent is at work. */
  running: Set<SessionWatcher>;
  /** The `AgentSession` prototypes that are wrapped. */
  wrapped: WeakSet<object>;
  /** The latest reasons that something was not recorded. */
  problems: string[];
  /** How many receipts this process stored. */
  stored: { prompt: number; subagent: number };
  /** The main session that was last given a prompt. */
  conversation?: Conversation;
  /** The settings, as last read. */
  config?: DelegateConfig;
  /** A temporary folder that a Pi shares with its runners. */
  runnersFolder?: () => string;
}

export const state = onePerProcess(
  "receipt-sources",
  (): ProcessState => ({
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

/** Keeps a reason for the doctor. */
export function noteProblem(what: string, cause: unknown) {
  const problem = `${what}: ${cause instanceof Error ? cause.message : cause}`.replaceAll("\n", " ");
  state.problems = [...state.problems.filter((other) => other !== problem), problem].slice(-KEPT_PROBLEMS);
  try {
    if (state.isRunner && state.runnersFolder)
      appendFileSync(join(state.runnersFolder(), RUNNER_PROBLEMS), `${problem}\n`);
  } catch {
    // The Pi that started this runner has quit, and removed the folder.
  }
}

/** Runs our side of a hook in someone else's agent, which must go on whatever happens to us. */
export async function harmless<T>(work: () => T | Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    noteProblem("Recording failed", error);
    return undefined;
  }
}
