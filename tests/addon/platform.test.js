// What each platform's binary must do. It needs only Node, git and bash, so that it runs on all of them.

import assert from "node:assert/strict";
import { renameSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as addon from "../../index.js";
import { candidatePaths, unlockedCopy } from "../../lib/loader.js";
import { TARGETS, targetNames } from "../../lib/targets.js";
import { read, repository, scratch, sh, write } from "../support/repo.js";

test("evidence uses `/` and sees a same-size edit", async () => {
  const root = repository();
  const snapshot = addon.snapshotTrackedMutations(join(root, "src"));
  write(root, { "a.txt": "A\n", "src/long.txt": "short\n" });
  utimesSync(join(root, "b.txt"), 1, 1);
  assert.deepEqual((await addon.collectTrackedMutationEvidence(snapshot)).changedFiles, ["a.txt", "src/long.txt"]);
});

test("a receipt undoes edits, deletions and a change of case", async () => {
  const root = repository();
  const receipts = new addon.Receipts(scratch());
  const recorder = await receipts.record({ cwd: root, label: "child" });
  await recorder.before({ id: "call" });
  write(root, { "src/new/crlf.txt": "x\r\n" });
  rmSync(join(root, "src/long.txt"));
  renameSync(join(root, "a.txt"), join(root, "A.txt"));
  await recorder.after("call");
  const { receipt } = await recorder.finish();
  assert.deepEqual(
    receipt.files.map(({ change, path }) => `${change} ${path}`),
    ["added A.txt", "deleted a.txt", "deleted src/long.txt", "added src/new/crlf.txt"],
  );
  await receipts.restore({ id: receipt.id, direction: "undo" });
  assert.equal(sh(root, "git status --porcelain; ls"), "a.txt\nb.txt\nsrc\n");
  await assert.rejects(recorder.finish(), { code: "ERR_INVALID_INPUT" });
});

test("both kinds of workspace keep writes apart", async () => {
  const [root, agentDir] = [repository(), scratch()];
  const copy = await addon.createScratchWorkspace(agentDir, root);
  const [worktree] = await addon.createIsolatedWorkspaces(agentDir, [root]);
  write(copy.cwd, { "a.txt": "thrown away" });
  write(worktree.cwd, { "src/new.txt": "applied" });
  await copy.remove();
  assert.deepEqual((await worktree.settle("apply")).appliedFiles, ["src/new.txt"]);
  assert.deepEqual([read(root, "a.txt"), read(root, "src/new.txt")], ["a\n", "applied"]);
});

test("the loader tries each C library, in the package and then in the folders above it", () => {
  const root = join(scratch(), "node_modules", "pi-native-subagents");
  const paths = candidatePaths(root, targetNames("linux", "arm64"));
  assert.deepEqual(
    paths.slice(0, 2),
    ["gnu", "musl"].map((libc) => join(root, `pi-native-subagents.linux-arm64-${libc}.node`)),
  );
  assert.ok(paths.includes(join(`${root}-linux-arm64-musl`, "pi-native-subagents.linux-arm64-musl.node")));
  const workflow = read(import.meta.dirname, "../../.github/workflows/release.yml");
  assert.deepEqual(
    [...workflow.matchAll(/\{ target: ([\w-]+)/g)].map((found) => found[1]).sort(),
    TARGETS.map(({ triple }) => triple).sort(),
  );
});

test("the copy that Windows loads is made once per binary", () => {
  const [source, copies] = [join(write(scratch(), { "a.node": "one" }), "a.node"), scratch()];
  const first = unlockedCopy(source, "1.0.0", copies);
  const { ino } = statSync(first);
  assert.deepEqual(
    [first === source, read(first), statSync(unlockedCopy(source, "1.0.0", copies)).ino],
    [false, "one", ino],
  );
  write(join(source, ".."), { "a.node": "rebuilt" });
  assert.equal(read(unlockedCopy(source, "1.0.0", copies)), "rebuilt");
});
