// A file that an agent edited, and that the user then saved while the agent ran the tests.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ReceiptHistory, Receipts } from "../../index.js";
import { read, repository, scratch, sh } from "../support/repo.js";

const NAMES = ["apart", "beside", "same"];

test("the agent's certain lines are undone, redone and committed without the user's", async () => {
  const [cwd, agentDir] = [repository(Object.fromEntries(NAMES.map((name) => [name, "1\n2\n3\n4\n5\n"]))), scratch()];
  const [receipts, history] = [new Receipts(agentDir), new ReceiptHistory(agentDir)];
  const recorder = await receipts.record({ cwd, label: "agent" });
  const edit = async (script) => {
    await recorder.before({ id: "edit", paths: NAMES });
    sh(cwd, `sed -i '${script}' ${NAMES.join(" ")}`);
    await recorder.after("edit");
  };
  await edit("s/2/two/");
  await recorder.before({ id: "tests", command: "npm test" });
  sh(cwd, "sed -i 's/4/mine/' apart; sed -i 's/3/mine/' beside; sed -i 's/two/mine/' same");
  // A change during a shorter call counts as the agent's.
  await sleep(1100);
  await recorder.after("tests");
  await edit("/5/d");
  const { id } = (await recorder.finish()).receipt;

  const words = (text) => text.trim().replaceAll("\n", " ");
  const files = () => NAMES.map((name) => words(read(cwd, name)));
  const asked = ({ steps }) => steps.filter((step) => step.action === "skip" && step.ambiguous).map(({ path }) => path);
  const take = async (direction, choices) => asked(await receipts.restore({ id, direction, ...choices })).toSorted();
  const after = files();

  assert.deepEqual(await take("undo"), NAMES);
  assert.deepEqual(files(), ["1 2 3 mine 5", "1 2 mine 4 5", "1 mine 3 4"]);
  assert.deepEqual(await take("redo"), ["same"]);
  assert.deepEqual(files(), after);

  await take("undo");
  await take("undo", { confirmed: ["apart"] });
  assert.equal(files()[0], "1 2 3 4 5");
  assert.deepEqual(await take("redo"), ["apart"]);
  assert.equal(files()[0], "1 two 3 4");
  await take("redo", { ambiguous: true });
  assert.deepEqual(files(), after);

  assert.deepEqual(asked(await history.commit({ cwd, id, message: "The agent's" })), NAMES);
  const committed = () => NAMES.map((name) => words(sh(cwd, `git show HEAD:${name}`)));
  assert.deepEqual(committed(), ["1 two 3 4", "1 two 3 4", "1 two 3 4"]);
  assert.deepEqual(files(), after);
  await history.commit({ cwd, id, message: "The rest", ambiguous: true });
  assert.deepEqual(committed(), after);
});
