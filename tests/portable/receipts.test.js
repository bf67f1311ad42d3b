// Receipts, where file systems differ: in case, Unicode form, separators, permissions and open files.

import assert from "node:assert/strict";
import { appendFileSync, chmodSync, closeSync, openSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { read, scratch, write } from "../support/repo.js";
import { addon, contents, DEEP, project, TREE_CHANGES, task } from "./support.js";

const { recorderProcess } = await import("../support/recorder-process.js");

for (const [name, before, during, expected] of TREE_CHANGES) {
  test(`undo and redo are exact for ${name}`, async () => {
    const root = project();
    for (const step of before) step(root);
    const original = contents(root);
    const { changes, restore } = await task(root, () => during.map((step) => step(root)));
    const changed = contents(root);
    assert.deepEqual(changes.sort(), expected.toSorted());
    await restore("undo");
    assert.deepEqual(contents(root), original);
    await restore("redo");
    assert.deepEqual(contents(root), changed);
  });
}

test("a file tool's native path is listed with `/`, in a repository and outside one", async () => {
  for (const root of [project(), scratch()]) {
    for (const path of ["src/long.txt", DEEP]) {
      write(root, { [path]: "old" });
      const { changes } = await task(root, () => write(root, { [path]: "newer" }), { paths: [join(root, path)] });
      assert.deepEqual(changes, [`modified ${path}`]);
    }
  }
});

test("a read-only file comes back read-only", async () => {
  const root = write(project(), { locked: "kept" });
  chmodSync(join(root, "locked"), 0o444);
  const { restore } = await task(root, () => rmSync(join(root, "locked")));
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
  await other.before({ id: "write", paths: ["a.txt"] });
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

test("a composed pattern ignores a decomposed name where git precomposes, which is on macOS", async () => {
  const root = write(project(), { ".gitignore": "cl\u00e9\n" });
  appendFileSync(join(root, ".git/config"), "[core]\nprecomposeUnicode = true\n");
  const { changes } = await task(root, () => write(root, { "cle\u0301": "secret" }));
  assert.deepEqual(changes, process.platform === "darwin" ? [] : ["added cle\u0301"]);
});
