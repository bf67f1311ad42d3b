// Finding, showing and rewinding receipts, with native paths and names that may fold.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { scratch, write } from "../support/repo.js";
import { addon, contents, DEEP, move, project } from "./support.js";

/** Starts a task of one conversation, and records `work` as its tool call. */
async function started(agentDir, cwd, work) {
  const about = { source: "prompt", conversation: "one" };
  const recorder = await new addon.Receipts(agentDir).record({ cwd, label: "child", about });
  await recorder.before({ id: "call" });
  work();
  await recorder.after("call");
  return recorder;
}

test("a task is found by a native path, while it runs and after", async () => {
  const [cwd, agentDir] = [project(), scratch()];
  const history = new addon.ReceiptHistory(agentDir);
  const recorder = await started(agentDir, cwd, () => write(cwd, { "src/long.txt": "new\n", [DEEP]: "new\n" }));
  for (const state of ["running", "applied"]) {
    for (const path of ["src/long.txt", DEEP]) {
      const [entry] = (await history.list({ cwd, filter: join(cwd, path), most: 1 })).entries;
      assert.deepEqual([entry?.state, entry?.matchedFiles], [state, [path]]);
    }
    const { files } = await history.diff({ cwd, files: [join("src", "long.txt")] });
    assert.deepEqual([files[0].path, files[0].linesRemoved], ["src/long.txt", 30]);
    if (state === "running") await recorder.finish();
  }
});

test("a rewind over a change of case is exact, and so is taking it back", async () => {
  const [cwd, agentDir] = [write(project(), { notes: "the only copy" }), scratch()];
  const [history, original, ids] = [new addon.ReceiptHistory(agentDir), contents(cwd), []];
  for (const work of [
    () => write(cwd, { notes: "edited", "src/long.txt": "edited" }),
    () => move("notes", "Notes")(cwd),
    () => move("src", "Src")(cwd),
    () => write(cwd, { Notes: "edited again", "Src/new.txt": "new" }),
  ]) {
    ids.push((await (await started(agentDir, cwd, work)).finish()).receipt.id);
  }
  const changed = contents(cwd);
  await history.rewind({ cwd, id: ids[0], entries: [] });
  assert.deepEqual(contents(cwd), original);
  await history.unrewind({ cwd });
  assert.deepEqual(contents(cwd), changed);
});
