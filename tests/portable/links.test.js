// Links to folders, as npm and pnpm make them: junctions on Windows. Wine has none, so this file is not run there.

import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { read, scratch, write } from "../support/repo.js";
import { addon, project } from "./support.js";

test("a linked package leads to the workspace's own files", async () => {
  const root = write(project(), { ".gitignore": "node_modules\n", "node_modules/other/index.js": "" });
  symlinkSync(join(root, "src"), join(root, "node_modules", "own"), "junction");
  const [workspace] = await addon.createIsolatedWorkspaces(scratch(), [root]);
  write(workspace.cwd, { "src/long.txt": "the copy" });
  assert.equal(read(workspace.cwd, "node_modules/own/long.txt"), "the copy");
  await workspace.settle("discard");
  assert.match(read(root, "node_modules/own/long.txt"), /^line 1\n/);
});
