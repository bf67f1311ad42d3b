// The command line of pi-subagents' background runner.

import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { addMemorySettings, memoryObstacle } from "./runner-memory.ts";
import type { Tally } from "./tally.ts";

/** What `child_process.spawn` makes of its arguments. */
export interface SpawnOptions {
  file: string;
  /** The command line, program first. */
  args: string[];
  envPairs: string[];
  cwd?: string;
  stdio?: unknown;
  detached?: boolean;
  uid?: number;
  gid?: number;
}

/** The runner's entry point, in any release and under any host. */
export const RUNNER = /[\\/]runs[\\/]background[\\/](subagent-runner(-bootstrap)?|binary-bootstrap)\.[jt]s$/;

/** A spare has this where a runner has the path of its launch's config. */
export const SPARE_FLAG = "--spare";

/** Adds our preload and memory settings to a runner's `spawn`, in place, if it can take them. */
export function adaptSpawn({ args, envPairs }: SpawnOptions, tally: Tally) {
  const runner = args.findIndex((arg) => RUNNER.test(arg));
  const preload = new URL("./preload.ts", import.meta.url);
  // Our package may have been removed since Pi started.
  if (!existsSync(preload)) return;

  // Any other first argument is a user's launcher's, which may run where our files are not.
  if (args[1] === "--no-extensions" && args[runner - 1] === "--extension") {
    args.splice(runner - 1, 0, "--extension", fileURLToPath(preload));
  } else if (args[1] === "--import" || runner === 1) {
    preload.searchParams.set("tally", tally.runnersFile());
    args.splice(runner === 1 ? 1 : 3, 0, "--import", preload.href);
    // Only a runner with the preload gets the settings, because the preload keeps them from the child's commands.
    if (!memoryObstacle(envPairs)) addMemorySettings(args, envPairs);
  }
}
