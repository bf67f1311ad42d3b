// What the portable tests share. They use no shell, so that they run on every platform and under Wine.

import { cpSync, readdirSync, renameSync, rmSync, statSync } from "node:fs";
import { join, sep } from "node:path";
import { read, repository, scratch, sh, write } from "../support/repo.js";

// The addon reads the environment as it loads, so a test file imports this one before anything that loads it.
// Linux then takes the paths of macOS and Windows: no file monitor, and (below) names that may fold.
process.env.PI_NATIVE_SUBAGENTS_MONITOR = "off";
export const addon = await import("../../lib/internal.js");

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

const [COMPOSED, DECOMPOSED] = ["caf\u00e9.txt", "cafe\u0301.txt"];
export const DEEP = `${"folder-with-a-long-name/".repeat(12)}file.txt`;
/** It takes two steps, because a file system may ignore a rename to another spelling of the same name. */
export const move = (from, to) => (root) => {
  renameSync(join(root, from), join(root, "between"));
  renameSync(join(root, "between"), join(root, to));
};
const put = (files) => (root) => write(root, files);
const remove = (path) => (root) => rmSync(join(root, path), { recursive: true });

/** Each has a name, the steps that set a project up, the steps of a task, and the lines of its receipt. */
export const TREE_CHANGES = [
  [
    "edits, deletions and new folders",
    [],
    [put({ "a.txt": "A\n", "src/new/crlf.txt": "x\r\n" }), remove("src/long.txt")],
    ["modified a.txt", "deleted src/long.txt", "added src/new/crlf.txt"],
  ],
  ["a tracked file's change of case", [], [move("a.txt", "A.txt")], ["added A.txt", "deleted a.txt"]],
  [
    "an untracked file's change of case",
    [put({ notes: "the only copy" })],
    [move("notes", "Notes")],
    ["added Notes", "deleted notes"],
  ],
  [
    "a file that is replaced by one in another case",
    [put({ notes: "the only copy" })],
    [remove("notes"), put({ NOTES: "other" })],
    ["added NOTES", "deleted notes"],
  ],
  ["a folder's change of case", [], [move("src", "Src")], ["added Src/long.txt", "deleted src/long.txt"]],
  [
    "an edit of a file that git's index spells in another case",
    [move("a.txt", "A.txt")],
    [put({ "A.txt": "edited" })],
    ["modified A.txt"],
  ],
  [
    "a change of Unicode form",
    [put({ [COMPOSED]: "the only copy" })],
    [move(COMPOSED, DECOMPOSED)],
    [`added ${DECOMPOSED}`, `deleted ${COMPOSED}`],
  ],
  ["a file that becomes a folder", [], [remove("a.txt"), put({ "a.txt/x": "x" })], ["deleted a.txt", "added a.txt/x"]],
  ["a path of more than 260 characters", [put({ [DEEP]: "old" })], [put({ [DEEP]: "newer" })], [`modified ${DEEP}`]],
];
