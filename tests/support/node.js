// Runs a script in a Node of its own, for what the addon settles as it loads: its environment and its threads.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { PATIENCE_MS } from "./model.js";

/** An expression that loads the addon. */
export const LOAD = `await import("${import.meta.resolve("../../index.js")}")`;
/** An expression that gives the exports which only tests and `lib/` use. */
export const LOAD_RAW = `(await import("${import.meta.resolve("../../lib/binding.js")}")).raw`;

/** Gives the JSON that `script` prints, and its `stderr`. In the script, `fs` is Node's and `print` prints JSON. */
export function runInNode(script, env) {
  const prelude = `import fs from "node:fs"; const print = (value) => fs.writeSync(1, JSON.stringify(value));`;
  const { status, stdout, stderr } = spawnSync(process.execPath, ["--input-type=module", "-e", prelude + script], {
    encoding: "utf8",
    env: { ...process.env, NODE_NO_WARNINGS: undefined, ...env },
    timeout: PATIENCE_MS,
  });
  assert.equal(status, 0, stderr);
  return { printed: stdout ? JSON.parse(stdout) : undefined, stderr };
}
