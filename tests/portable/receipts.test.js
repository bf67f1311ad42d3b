// Receipts, where file systems differ: in case, Unicode form, separators, permissions and open files.

import assert from "node:assert/strict";
import { chmodSync, closeSync, openSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { read, scratch, write } from "../support/repo.js";
import { addon, contents, project, task } from "./support.js";

const { recorderProcess } = await import("../support/recorder-process.js");

const [COMPOSED, DECOMPOSED] = ["caf\u00e9.txt", "cafe\u0301.txt"];
const DEEP = `${"folder-with-a-long-name/".repeat(12)}file.txt`;
const move = (from, to) => (root) => renameSync(join(root, from), join(root, to));
const put = (files) => (root) => write(root, files);
const remove = (path) => (root) => rmSync(join(root, path), { recursive: true });

for (const [name, before, during, expected] of [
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
    [move(COMPOSED, "between"), move("between", DECOMPOSED)],
    [`added ${DECOMPOSED}`, `deleted ${COMPOSED}`],
  ],
  ["a file that becomes a folder", [], [remove("a.txt"), put({ "a.txt/x": "x" })], ["deleted a.txt", "added a.txt/x"]],
  ["a path of more than 260 characters", [put({ [DEEP]: "old" })], [put({ [DEEP]: "newer" })], [`modified ${DEEP}`]],
]) {
  test(`undo and redo are exact for ${name}`, async () => {
    const root = project();
    for (const step of before) step(root);
    const original = contents(root);
    const { changes, restore } = await task(root, () => during.map((step) => step(root)));
    const changed = contents(root);
    assert.deepEqual(changes.sort(), expected.sort());
    await restore("undo");
    assert.deepEqual(contents(root), original);
    await restore("redo");
    assert.deepEqual(contents(root), changed);
  });
}

test("a file tool's native path is listed with `/`, in a repository and outside one", async () => {
  for (const root of [project(), write(scratch(), { "src/long.txt": "old" })]) {
    const call = { paths: [join(root, "src", "long.txt")] };
    const { changes } = await task(root, () => write(root, { "src/long.txt": "newer" }), call);
    assert.deepEqual(changes, ["modified src/long.txt"]);
  }
});

test("a read-only file comes back read-only", async () => {
  const root = write(project(), { locked: "kept" });
  chmodSync(join(root, "locked"), 0o444);
  const { restore } = await task(root, () => remove("locked")(root));
  await restore("undo");
  assert.deepEqual([read(root, "locked"), statSync(join(root, "locked")).mode & 0o222], ["kept", 0]);
  await restore("redo");
  assert.deepEqual(contents(root), contents(project()));
});

test("a file that another program has open is restored", async (t) => {
  const root = project();
  const { restore } = await task(root, () => write(root, { "a.txt": "edited" }));
  const open = openSync(join(root, "a.txt"), "r");
  t.after(() => closeSync(open));
  await restore("undo");
  assert.equal(read(root, "a.txt"), "a\n");
});

test("a task in another process keeps an undo away until it is killed, and then gets its receipt", async (t) => {
  const [cwd, agentDir] = [project(), scratch()];
  const receipts = new addon.Receipts(agentDir);
  const other = recorderProcess(t, agentDir);
  await other.record({ cwd, label: "first" });
  await other.before({ id: "call" });
  write(cwd, { "a.txt": "first" });
  const { receipt } = await other.finish();

  await other.record({ cwd, label: "second" });
  await other.before({ id: "call" });
  write(cwd, { "b.txt": "second" });
  await assert.rejects(receipts.restore({ id: receipt.id, direction: "undo" }), /A task is writing/);
  assert.deepEqual(await addon.recoverAfterCrash(agentDir, cwd), []);
  await other.kill();
  // Windows frees a dead process's locks a moment later.
  await sleep(200);
  const [interrupted] = await addon.recoverAfterCrash(agentDir, cwd);
  assert.deepEqual(
    interrupted.receipt.files.map(({ path }) => path),
    ["b.txt"],
  );
  await receipts.restore({ id: receipt.id, direction: "undo" });
  assert.deepEqual([read(cwd, "a.txt"), read(cwd, "b.txt")], ["a\n", "second"]);
});
