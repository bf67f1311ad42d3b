// Loads a module with many imports without freezing Pi.
//
// Node resolves, compiles and runs all that an `import()` leads to without a turn of the event loop. So this imports
// the files one by one, each after those that it needs, and lets the loop turn in between.

import { readFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";

const STEP_MS = 15;
/** A static import of a relative path. One that this misses is only loaded in its importer's step. */
const RELATIVE_IMPORT = /\bfrom "(\.\.?\/[\w./-]+)";$/gm;
const BUILT_FOLDER = new URL(".", import.meta.url).href;

/** Each file that was met, so that a later session of this process reads none again. */
const met = new Set<string>();

/** Loads one of our built files, so that an `import()` of it then has nothing left to do. */
export async function loadInSteps(module: URL): Promise<void> {
  let stepEnd = performance.now() + STEP_MS;
  const load = async (file: URL): Promise<void> => {
    if (met.has(file.href) || !file.href.startsWith(BUILT_FOLDER)) return;
    met.add(file.href);
    for (const [, path = ""] of readFileSync(file, "utf8").matchAll(RELATIVE_IMPORT)) await load(new URL(path, file));
    await import(file.href);
    if (performance.now() < stepEnd) return;
    await setImmediate();
    stepEnd = performance.now() + STEP_MS;
  };
  await load(module);
}
