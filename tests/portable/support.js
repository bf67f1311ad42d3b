// What the portable tests share. They use no shell, so that they run on every platform and under Wine.

import { cpSync, readdirSync, statSync } from "node:fs";
import { join, sep } from "node:path";
import { read, repository, scratch, sh } from "../support/repo.js";

// The addon reads the environment as it loads, so a test file imports this one before anything that loads it.
// Linux then takes the paths of macOS and Windows: no file monitor, and (below) names that may fold.
process.env.PI_NATIVE_SUBAGENTS_MONITOR = "off";
export const addon = await import("../../index.js");

// Under an emulator, a second Node has to be started through it too.
process.execPath = process.env.TEST_NODE_LAUNCHER ?? process.execPath;

/** The repository of `repository()`, as git sets it up on macOS and Windows. Wine has no git, and is given one to copy. */
export function project() {
  const root = process.env.TEST_PROJECT ? scratch() : repository();
  if (process.env.TEST_PROJECT) cpSync(process.env.TEST_PROJECT, root, { recursive: true });
  else sh(root, "git config core.ignoreCase true");
  return root;
}

/** Each file's text and each folder, under the names that the disk lists. */
export function contents(root) {
  const paths = readdirSync(root, { recursive: true }).map((path) => path.replaceAll(sep, "/"));
  const entries = paths
    .filter((path) => !/^\.git(\/|$)/.test(path))
    .map((path) => [path, statSync(join(root, path)).isDirectory() ? null : read(root, path)]);
  return Object.fromEntries(entries);
}

/** Records `work` as one tool call. */
export async function task(root, work, call = {}) {
  const receipts = new addon.Receipts(scratch());
  const recorder = await receipts.record({ cwd: root, label: "child" });
  await recorder.before({ id: "call", ...call });
  work();
  await recorder.after("call");
  const { receipt } = await recorder.finish();
  const restore = (direction, paths) => receipts.restore({ id: receipt.id, direction, paths });
  return { changes: receipt.files.map(({ change, path }) => `${change} ${path}`), receipt, restore };
}
