// The portable tests that run the git program.

import assert from "node:assert/strict";
import { test } from "node:test";
import { read, scratch, write } from "../support/repo.js";
import { addon, project } from "./support.js";

test("both kinds of workspace keep writes apart", async () => {
  const [root, agentDir] = [project(), scratch()];
  const copy = await addon.createScratchWorkspace(agentDir, root);
  const [worktree] = await addon.createIsolatedWorkspaces(agentDir, [root]);
  write(copy.cwd, { "a.txt": "thrown away" });
  write(worktree.cwd, { "src/new.txt": "applied" });
  await copy.remove();
  assert.deepEqual((await worktree.settle("apply")).appliedFiles, ["src/new.txt"]);
  assert.deepEqual([read(root, "a.txt"), read(root, "src/new.txt")], ["a\n", "applied"]);
});
