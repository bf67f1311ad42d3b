// Keeps Pi responsive while it loads our TypeScript.
//
// Pi's loader, jiti, transpiles on the main thread, and for our files that takes over a second. It caches the results
// on disk. So a worker thread fills that cache first, and the import that follows only reads it. That
// import is itself one long run of work, so it is cut into slices.

import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, normalize } from "node:path";
import { setImmediate } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Worker } from "node:worker_threads";
import { interceptJitiImports } from "./drop-in/jiti-imports.js";
import { runningPiRoot } from "./drop-in/sdk-probe.js";

/**
 * What the worker is given.
 * @typedef {object} Job
 * @property {string} piRoot
 * @property {string[]} files
 * @property {string} marker The file to create in jiti's cache once `files` are there.
 */

const FOLDER = fileURLToPath(new URL(".", import.meta.url));
const SLICE_MS = 15;

/** Why the latest import was not transpiled in a worker. @type {string | undefined} */
let obstacle;
let sliceStart = 0;

interceptJitiImports(
  (file) => normalize(file).startsWith(FOLDER),
  async (load) => {
    if (performance.now() - sliceStart > SLICE_MS) await startSlice();
    return load();
  },
);

/**
 * Runs `load`, which imports some of our TypeScript, without freezing Pi.
 * @template Module
 * @param {() => Promise<Module>} load
 * @returns {Promise<Module>}
 */
export async function importGently(load) {
  await transpileAhead();
  await startSlice();
  const module = await load();
  await startSlice();
  return module;
}

async function startSlice() {
  await setImmediate();
  sliceStart = performance.now();
}

/** Settles when our TypeScript is in jiti's cache, or cannot be put there. It never rejects. */
async function transpileAhead() {
  try {
    const piRoot = runningPiRoot();
    if (!piRoot) throw new Error("Pi does not run from its npm package");
    const names = readdirSync(FOLDER, { recursive: true, encoding: "utf8" });
    const files = names.filter((name) => name.endsWith(".ts")).map((name) => join(FOLDER, name));
    const marker = markerFor([join(piRoot, "package.json"), ...files]);
    if (!existsSync(marker)) {
      /** @type {Job} */
      const workerData = { piRoot, files, marker };
      await once(new Worker(new URL("transpile-worker.js", import.meta.url), { workerData, execArgv: [] }), "exit");
    }
    obstacle = undefined;
  } catch (error) {
    obstacle = /** @type {Error} */ (error).message.split("\n")[0];
  }
}

/** The doctor's line. */
export const transpileReport = () => `Transpiling off Pi's thread: ${obstacle ? `not in use (${obstacle})` : "in use"}`;

/**
 * The marker saves starting a worker when the cache is warm. It lies in the cache so that both are cleared together.
 * @param {string[]} files
 */
function markerFor(files) {
  const hash = createHash("sha256");
  for (const file of files) hash.update(`${file} ${statSync(file).ctimeMs}\n`);
  return join(tmpdir(), "jiti", `pi-native-subagents.${hash.digest("hex").slice(0, 16)}`);
}
