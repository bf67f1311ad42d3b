// The scans that nobody waits for. The tests make each step of a recorder themselves, to get between them.

import assert from "node:assert/strict";
import { test } from "node:test";
import { monitorStatus, ReceiptHistory, Receipts } from "../../index.js";
import { until } from "../support/pi.js";
import { recorderProcess } from "../support/recorder-process.js";
import { read, repository, scratch, sh } from "../support/repo.js";

const UNMONITORED = { PI_NATIVE_SUBAGENTS_MONITOR: "off" };
const FILES = { a: "a\n", b: "b\n", c: "c\n", log: "log\n", "d/x": "x\n" };
const listed = ({ files }) => files.map(({ path, attribution }) => `${path} ${attribution}`);

/** Runs `script` in a call, which it ends ahead of its scan. */
async function endCall(recorder, cwd, script, call) {
  await recorder.before({ id: "call", ...call });
  sh(cwd, script);
  await recorder.ask("end", "call");
}

test("what is saved between a call's end and its scan is never certainly the task's", async (t) => {
  const recorder = recorderProcess(t, scratch(), UNMONITORED);
  for (const [command, saved, expected] of [
    ["echo 1 > a; echo 1 > b", "echo mine >> b", ["a certain", "b ambiguous"]],
    [undefined, "echo mine > b; rm c", ["a certain", "b ambiguous", "c ambiguous"]],
    [undefined, "echo more >> log; mkdir n; echo new > n/new", ["a certain", "log external", "n/new external"]],
    [undefined, "mv d e", ["a certain", "d/x ambiguous", "e/x ambiguous"]],
  ]) {
    const cwd = repository(FILES);
    await recorder.record({ cwd, label: "task" });
    await endCall(recorder, cwd, command ?? "echo 1 > a", { command });
    sh(cwd, saved);
    await recorder.ask("catchUp");
    assert.deepEqual(listed((await recorder.finish()).receipt), expected, saved);
  }
});

test("others take a scan that is still to come into account, also after a kill", async (t) => {
  const [cwd, store] = [repository(FILES), scratch()];
  const [recorder, receipts] = [recorderProcess(t, store, UNMONITORED), new Receipts(store)];
  const earlier = await receipts.record({ cwd, label: "earlier" });
  await earlier.before({ id: "call" });
  sh(cwd, "echo earlier >> a");
  const { receipt } = await earlier.finish();

  const id = await recorder.record({ cwd, label: "task" });
  await endCall(recorder, cwd, "echo task >> a");
  await assert.rejects(receipts.restore({ id: receipt.id, direction: "undo" }), /A task is writing in a: task/);
  await endCall(recorder, cwd, "echo task >> b");
  const diff = new ReceiptHistory(store).diff({ cwd, name: id });
  await recorder.ask("catchUp");
  assert.deepEqual(
    (await diff).files.map(({ path }) => path),
    ["a", "b"],
  );

  sh(cwd, "echo mine >> c");
  await endCall(recorder, cwd, "git checkout -q c");
  await recorder.kill();
  await receipts.recover(cwd);
  const { notices } = await receipts.report(id);
  assert.deepEqual(
    notices.map(({ kind }) => kind),
    ["lost-work"],
  );
  await receipts.restore({ direction: "undo", ...notices[0].undo });
  assert.equal(read(cwd, "c"), "c\nmine\n");
});

test("only a command that changes no file, commit or stash goes without a scan", async () => {
  const cwd = repository(FILES);
  sh(cwd, `ln -s ${cwd} ../${cwd.split("/").at(-1)}-link`);
  const recorder = await new Receipts(scratch()).record({ cwd, label: "task" });
  const reads = ["cat a | wc -l", "git diff 2>/dev/null", "git log > ../out"];
  const others = ["cat a > b", `echo > ${cwd}-link/a`, "git commit -m x", "git stash drop", "git pull", "./run"];
  for (const command of [...reads, ...others])
    assert.equal(await recorder.onlyReads({ id: "call", command }), reads.includes(command), command);
  await recorder.finish();
});

test("a write that only a full scan finds reaches the stored receipt, and what came later does not", async () => {
  const [cwd, receipts] = [repository(FILES), new Receipts(scratch())];
  const recorder = await receipts.record({ cwd, label: "task" });
  await recorder.before({ id: "call" });
  await until(() => monitorStatus().trees.some((tree) => tree.root === cwd && tree.watchedFolders > 0));
  sh(cwd, `ln a ${scratch()}/link; echo 1 >> "$_"; echo 1 >> b; sleep .02`);
  await recorder.end("call");
  const { receipt } = await recorder.finishEarly();
  assert.deepEqual(listed(receipt), ["b certain"]);
  sh(cwd, "echo later >> c");
  const undone = receipts.restore({ id: receipt.id, direction: "undo" });
  const amended = (await recorder.check()).receipt;
  assert.deepEqual([listed(amended), amended.createdAt], [["a certain", "b certain"], receipt.createdAt]);
  await undone;
  assert.equal(sh(cwd, "cat a b c"), "a\nb\nc\nlater\n");
});

test("the full scan is made although the process exits or is killed just after its result", async (t) => {
  for (const isKilled of [false, true]) {
    const [cwd, store] = [repository(FILES), scratch()];
    const [recorder, receipts] = [recorderProcess(t, store, UNMONITORED), new Receipts(store)];
    await (isKilled ? recorder.record : recorder.recordAsPi)({ cwd, label: "task" });
    await recorder.before({ id: "call", paths: ["a"] });
    sh(cwd, "echo 1 >> a; echo 1 >> b");
    await recorder.after("call");
    if (isKilled) {
      assert.deepEqual(listed((await recorder.ask("finishEarly")).receipt), ["a certain"]);
      await recorder.kill();
      sh(cwd, "echo later >> c");
      await receipts.recover(cwd);
    } else await recorder.finishAndExit();
    assert.deepEqual((await receipts.list(cwd, 9)).map(listed), [["a certain", "b external"]]);
    assert.equal(sh(store, "ls native-subagents/receipts/tasks"), "");
  }
});
