// What the background runner does before pi-subagents' own entry point runs.

import module from "node:module";
import { isMainThread } from "node:worker_threads";
import { RUNNER, SPARE_FLAG } from "./runner-command.ts";
import { resolveByFolder, resolveObstacle } from "./runner-imports.ts";
import { hideMemorySettings } from "./runner-memory.ts";
import type { Tally } from "./tally.ts";
import { upstreamOf } from "./upstream.ts";

// Workers and forks of the runner inherit the preload. A compiled Pi has its SDK built in.
const entry = process.argv.slice(1, 3).find((arg) => RUNNER.test(arg));
const isRunner = isMainThread && !process.versions.bun && entry !== undefined;

/** Node caches the code that it compiles from here on, so the preload imports this file first. */
const compileCache = isRunner ? module.enableCompileCache() : undefined;

/** How often a runner saves the code that it has compiled since. With none, that costs nothing. */
const SAVE_INTERVAL_MS = 3000;

/** Does what must come before the drop-in's hooks are installed. */
export function prepareRunner() {
  hideMemorySettings();
  const upstream = isRunner && upstreamOf(entry);
  if (upstream && !resolveObstacle()) resolveByFolder(upstream.root);
}

/** Loads Pi the quick way. In a spare it also loads the runner, and settles only when there is a launch to run. */
export async function takeShortcuts(tally?: Tally) {
  if (!compileCache) return;
  const { ENABLED, ALREADY_ENABLED } = module.constants.compileCacheStatus;
  const isCaching = compileCache.status === ENABLED || compileCache.status === ALREADY_ENABLED;
  tally?.noteShortcut("compileCache", isCaching ? undefined : (compileCache.message ?? "Node turned it off"));

  const loadPi = async () => {
    const obstacle = await (await import("./pi-bundle.ts")).usePiBundle();
    tally?.noteShortcut("piBundle", obstacle);
    // Node would keep the cache in memory until the runner exits, and runners that start meanwhile would find none.
    module.flushCompileCache();
    setInterval(module.flushCompileCache, SAVE_INTERVAL_MS).unref();
  };
  if (process.argv[2] === SPARE_FLAG) await (await import("./spare/standby.ts")).standBy(loadPi);
  else await loadPi();
}
