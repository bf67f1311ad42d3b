// Lets a swapped function answer the git commands that pi-subagents runs with `spawnSync` beneath it. The functions
// that run them are private to their modules, so no import leads to them.

import childProcess, { type SpawnSyncOptions } from "node:child_process";
import module from "node:module";
import type { GitReply } from "../../lib/internal.js";
import { onePerProcess } from "./one-per-process.ts";

export interface GitCall {
  folder: string;
  args: string[];
  /** Its `GIT_INDEX_FILE`. */
  indexFile?: string;
  /** The most output that the caller takes, in bytes. */
  maxBuffer: number;
}

export interface Responder {
  /** Does the command's work and gives its reply, or does nothing. */
  answer(call: GitCall): GitReply | undefined;
  /** Told of each process that runs after all, and so may change anything. */
  onProcess(): void;
}

/** Node's own default. */
const MAX_BUFFER = 1024 * 1024;

const responders = onePerProcess("git-responders", () => new Set<Responder>());

/** Has `responder` asked first, until the function that this gives is called. */
export function respondWith(responder: Responder) {
  responders.add(responder);
  return () => void responders.delete(responder);
}

/** It must come before pi-subagents' first use of `spawnSync`, because jiti remembers what an import gave. */
export function hookSpawnSync() {
  const { spawnSync } = childProcess;
  childProcess.spawnSync = ((...given: Parameters<typeof spawnSync>) => {
    if (responders.size === 0) return spawnSync(...given);
    const reply = replyTo(...given);
    if (!reply) {
      for (const responder of responders) responder.onProcess();
      return spawnSync(...given);
    }
    const [stdout, stderr] = [Buffer.from(reply.stdout).toString(), Buffer.from(reply.stderr).toString()];
    return { pid: 0, status: reply.status, signal: null, stdout, stderr, output: [null, stdout, stderr] };
  }) as typeof spawnSync;
  module.syncBuiltinESMExports();
}

function replyTo(command: string, args?: readonly string[], options?: SpawnSyncOptions) {
  try {
    const call = command === "git" && Array.isArray(args) && options ? parse(args, options) : undefined;
    if (!call) return undefined;
    for (const responder of responders) {
      const reply = responder.answer(call);
      if (reply) return reply;
    }
  } catch {
    // Git runs, as it does where we have no answer.
  }
  return undefined;
}

/** The call, unless an option of it could make git's reply differ from the one that we would give. */
function parse(args: string[], options: SpawnSyncOptions): GitCall | undefined {
  const { cwd, env = process.env, encoding, shell, windowsHide: _, maxBuffer = MAX_BUFFER, ...others } = options;
  const isUsual = (name: string) => name === "GIT_INDEX_FILE" || env[name] === process.env[name];
  if (shell || !/^utf-?8$/.test(String(encoding)) || Object.keys(others).length > 0) return undefined;
  if (env !== process.env && !Object.keys({ ...process.env, ...env }).every(isUsual)) return undefined;
  const rest = { indexFile: env.GIT_INDEX_FILE, maxBuffer };
  if (args[0] === "-C" && args[1] && cwd === undefined) return { folder: args[1], args: args.slice(2), ...rest };
  return typeof cwd === "string" ? { folder: cwd, args, ...rest } : undefined;
}

/** The environment that pi-subagents' git gets. */
export const variables = () => ({ ...process.env }) as Record<string, string>;
