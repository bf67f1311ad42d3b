import assert from "node:assert/strict";
import { test } from "node:test";
import { snapshotTrackedMutations } from "../../index.js";
import { repository, sh } from "../support/repo.js";

test("a repository that belongs to someone else is no answer", () => {
  const root = repository();
  sh(root, "chown -R 12345 .git");
  assert.match(snapshotTrackedMutations(root).unavailable, /dubious ownership/);
});
