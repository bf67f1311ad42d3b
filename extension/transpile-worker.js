// The worker thread of `gentle-import.js`: it puts files in the cache of the jiti that Pi depends on.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, sep } from "node:path";
import { workerData } from "node:worker_threads";

const { piRoot, files, marker } = /** @type {import("./gentle-import.js").Job} */ (workerData);

// jiti picks its cache folder from the file that creates it, which in Pi is one under `dist`.
const loader = join(piRoot, "dist/index.js");
const jiti = createRequire(loader)("jiti").createJiti(loader);
if (!jiti.options.fsCache) throw new Error("jiti has no cache to write to");

for (const file of files) {
  jiti.transform({ filename: file.replaceAll(sep, "/"), source: readFileSync(file, "utf8"), ts: true, async: true });
}
mkdirSync(dirname(marker), { recursive: true });
writeFileSync(marker, "");
