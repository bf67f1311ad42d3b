// What the background runner does before pi-subagents' own entry point runs.

import module from "node:module";
import { isMainThread } from "node:worker_threads";
import { RUNNER, SPARE_FLAG } from "./runner-command.ts";
import type { Tally } from "./tally.ts";

// Workers and forks of the runner inherit the preload. A compiled Pi has its SDK built in.
const isRunner = isMainThread && !process.versions.bun && process.argv.slice(1, 3).some((arg) => RUNNER.test(arg));

/** Node saves the code that it compiles from here on when the runner exits, so the preload imports this file first. */
const compileCache = isRunner ? module.enableCompileCache() : undefined;

/** Loads Pi the quick way. In a spare it also loads the runner, and settles only when there is a launch to run. */
export async function takeShortcuts(tally?: Tally) {
  if (!compileCache) return;
  const { ENABLED, ALREADY_ENABLED } = module.constants.compileCacheStatus;
  const isCaching = compileCache.status === ENABLED || compileCache.status === ALREADY_ENABLED;
  tally?.noteShortcut("compileCache", isCaching ? undefined : (compileCache.message ?? "Node turned it off"));

  const loadPi = async () => {
    const obstacle = await (await import("./pi-bundle.ts")).usePiBundle();
    tally?.noteShortcut("piBundle", obstacle);
  };
  if (process.argv[2] === SPARE_FLAG) await (await import("./spare/standby.ts")).standBy(loadPi);
  else await loadPi();
}
