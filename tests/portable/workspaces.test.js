// Workspaces and proposals, where file systems differ.

import assert from "node:assert/strict";
import { chmodSync, existsSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { lines, read, scratch, write } from "../support/repo.js";
import { addon, contents, DEEP, project, TREE_CHANGES } from "./support.js";

const isolated = async (root, agentDir = scratch()) => (await addon.createIsolatedWorkspaces(agentDir, [root]))[0];

test("both kinds of workspace keep writes apart, and leave nothing behind", async () => {
  const [root, agentDir] = [project(), scratch()];
  const copy = await addon.createScratchWorkspace(agentDir, root);
  const workspace = await isolated(root, agentDir);
  write(copy.cwd, { "a.txt": "thrown away" });
  write(workspace.cwd, { "src/new.txt": "applied" });
  await copy.remove();
  assert.deepEqual((await workspace.settle("apply")).appliedFiles, ["src/new.txt"]);
  assert.deepEqual([read(root, "a.txt"), read(root, "src/new.txt")], ["a\n", "applied"]);
  assert.deepEqual([copy.cwd, workspace.cwd].filter(existsSync), []);
});

for (const [name, before, during, expected] of TREE_CHANGES) {
  test(`an apply and its undo are exact for ${name}`, async () => {
    const [root, agentDir] = [project(), scratch()];
    for (const step of before) step(root);
    const original = contents(root);
    const workspace = await isolated(root, agentDir);
    assert.deepEqual(contents(workspace.cwd), original);
    for (const step of during) step(workspace.cwd);
    const changed = contents(workspace.cwd);
    const task = { cwd: root, label: "child" };
    const { record, ...integration } = await workspace.settle({ settlement: "apply", task, receipt: true });
    assert.equal(integration.error, undefined);
    assert.deepEqual(record.receipt.files.map(({ change, path }) => `${change} ${path}`).sort(), expected.toSorted());
    assert.deepEqual(contents(root), changed);
    await new addon.Receipts(agentDir).restore({ id: record.receipt.id, direction: "undo" });
    assert.deepEqual(contents(root), original);
  });
}

test("a held proposal is merged with the user's edit, and a native path chooses its files", async () => {
  const [root, agentDir] = [project(), scratch()];
  const workspace = await isolated(root, agentDir);
  write(workspace.cwd, { "src/long.txt": `task\n${lines(30)}`, "a.txt": "held" });
  const { proposalId: id } = await workspace.settle("review");
  write(root, { "src/long.txt": `${lines(30)}user\n` });
  const { remainingFiles } = await new addon.Proposals(agentDir).apply({ id, files: [join(root, "src", "long.txt")] });
  assert.deepEqual([remainingFiles, read(root, "src/long.txt")], [["a.txt"], `task\n${lines(30)}user\n`]);
});

test("the user's new file survives a proposal that has its name in another case", async () => {
  const root = project();
  const workspace = await isolated(root);
  write(workspace.cwd, { NOTES: "task" });
  renameSync(join(workspace.cwd, "a.txt"), join(workspace.cwd, "c.txt"));
  write(root, { notes: "the only copy" });
  const namesFold = existsSync(join(root, "NOTES"));
  const { status } = await workspace.settle("apply");
  assert.deepEqual(
    [contents(root).notes, existsSync(join(root, "a.txt")), status === "applied_unverified"],
    ["the only copy", namesFold, !namesFold],
  );
});

test("an installer's read-only script gets the workspace's path", async () => {
  const [root, script] = [project(), "node_modules/.bin/tool"];
  write(root, { ".gitignore": "node_modules\n", [script]: join(root, "lib") });
  chmodSync(join(root, script), 0o444);
  const workspace = await isolated(root);
  assert.deepEqual(
    [read(workspace.cwd, script), statSync(join(workspace.cwd, script)).mode & 0o222],
    [join(workspace.root, "lib"), 0],
  );
  assert.equal((await workspace.settle("apply")).status, "no_changes");
});

test("a write to the project is sent to the workspace, however long its path is", async () => {
  const [root, copy] = [write(project(), { [DEEP]: "old" }), scratch()];
  for (const path of ["src/long.txt", DEEP]) {
    assert.equal(await addon.placeInWorkspace(root, copy, join(root, path)), join(copy, path));
  }
});
