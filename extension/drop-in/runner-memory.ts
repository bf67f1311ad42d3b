// Starts a runner with settings that make it smaller, and keeps them from the programs that the runner starts.

import { turnedOff } from "./switches.ts";

/** Loading fills V8's young generation, which then grows to tens of megabytes that a waiting child never needs. */
const HEAP_FLAG = "--max-semi-space-size=1";

/**
 * Holds glibc to its initial threshold, above which a freed block goes back to the system. Left alone, glibc raises the
 * threshold when the first large source file is freed. Other C libraries ignore the variable.
 */
const [MALLOC_VARIABLE, MALLOC_THRESHOLD] = ["MALLOC_MMAP_THRESHOLD_", 128 * 1024];

/** Why a runner with these variables must keep Node's and glibc's usual settings. Unset if it need not. */
export function memoryObstacle(envPairs = Object.entries(process.env).map((pair) => pair.join("="))) {
  const chosen = envPairs.find((pair) =>
    /^(NODE_OPTIONS=.*(semi[-_]space|heap)[-_]size|MALLOC_MMAP_THRESHOLD_=|GLIBC_TUNABLES=.*malloc)/s.test(pair),
  );
  return turnedOff("PI_NATIVE_SUBAGENTS_MEMORY") ?? (chosen && `${chosen.split("=")[0]} has a setting of your own`);
}

/**
 * Adds the settings to a runner's command line and environment, in place.
 * @param args The command line, program first.
 */
export function addMemorySettings(args: string[], envPairs: string[]) {
  args.splice(1, 0, HEAP_FLAG);
  envPairs.push(`${MALLOC_VARIABLE}=${MALLOC_THRESHOLD}`);
}

/** Removes the settings from what this runner hands on. Both were read when the process started, so they still hold. */
export function hideMemorySettings() {
  if (!process.execArgv.includes(HEAP_FLAG)) return;
  process.execArgv = process.execArgv.filter((arg) => arg !== HEAP_FLAG);
  delete process.env[MALLOC_VARIABLE];
}
