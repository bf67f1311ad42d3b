import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { bash, gate } from "../support/model.js";
import { startPi, until } from "../support/pi.js";
import { read, repository, sh, workTree } from "../support/repo.js";

const MANY = 1500;
const manyFiles = () =>
  repository(Object.fromEntries(Array.from({ length: MANY }, (_, index) => [`d${index % 9}/f${index}`, `${index}\n`])));
const CHANGE_ALL = "for file in d*/*; do echo x >> $file; done; rm -r d8; mkdir -p n/e; echo n > n/e/w";

/** Kills Pi once `file`, which the swap moves away early and puts back late, is gone. */
async function killMidway(pi, file) {
  await until(() => readdirSync(pi.cwd).some((name) => name.startsWith(".pi-native-subagents-")));
  for (const deadline = Date.now() + 30_000; existsSync(join(pi.cwd, file)); )
    assert.ok(Date.now() < deadline, "the swap never began");
  await pi.stop("SIGKILL");
}

test("an undo that is killed midway is rolled back by the next Pi, and can then be repeated", async (t) => {
  const pi = await startPi(t, { cwd: manyFiles() });
  const before = workTree(pi.cwd);
  const { receipt } = await pi.task({ prompt: pi.model.script("a", bash(CHANGE_ALL), "done") });
  const after = workTree(pi.cwd);
  pi.command(`/receipts undo ${receipt.id} --yes`).catch(() => {});
  await killMidway(pi, "d0/f0");
  assert.ok(![before, after].includes(workTree(pi.cwd)));

  const next = await pi.again();
  assert.match(next.notices().join(), new RegExp(`Pi stopped during the undo of receipt ${receipt.id}.*rolled back`));
  assert.equal(workTree(pi.cwd), after);
  await next.command(`/receipts undo ${receipt.id} --yes`);
  assert.equal(workTree(pi.cwd), before);
});

test("after a killed undo and a `git clean`, the files come back from the store", async (t) => {
  const pi = await startPi(t, { cwd: manyFiles() });
  sh(pi.cwd, "for file in d0/*; do echo mine >> $file; done");
  const { receipt } = await pi.task({ prompt: pi.model.script("a", bash("sed -i 1ix d*/*"), "done") });
  sh(pi.cwd, "echo later >> d0/f0");
  const after = workTree(pi.cwd);
  pi.command(`/receipts undo ${receipt.id} --yes`).catch(() => {});
  await killMidway(pi, "d0/f0");
  assert.match(sh(pi.cwd, "git clean -fdx"), /Removing \.pi-native-subagents-/);
  assert.match((await pi.again()).notices().join(), /rolled back: the files are as they were/);
  assert.equal(workTree(pi.cwd), after);
});

test("an isolated apply that is killed midway is rolled back, and the task's work is still there", async (t) => {
  const pi = await startPi(t, { cwd: manyFiles() });
  const before = workTree(pi.cwd);
  const last = gate("done");
  await pi.ticket([{ workspace: "isolated", prompt: pi.model.script("a", bash(CHANGE_ALL), last) }]);
  await last.reached;
  last.open();
  await killMidway(pi, "d0/f0");
  const next = await pi.again();
  const [notice] = next.notices();
  assert.match(notice, /Pi stopped during the apply .*rolled back/);
  assert.equal(workTree(pi.cwd), before);
  await next.command(`/delegate apply ${notice.match(/of proposal (\w+)/)[1]} --yes`);
  assert.equal(read(pi.cwd, "n/e/w"), "n\n");
});

test("a task in a repository with a truncated index runs, and its changes are unknown rather than none", async (t) => {
  const pi = await startPi(t);
  sh(pi.cwd, "truncate -s 40 .git/index");
  const { ok, text, effects } = await pi.task({ agent: "coder", prompt: pi.model.script("a", bash("true"), "done") });
  assert.deepEqual([ok, effects.fileMutation.status], [true, "unknown"]);
  assert.match(text, /has no receipt: the index .* is damaged/);
});
