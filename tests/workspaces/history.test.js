// Held work among the receipts: its one id, its keys, and an apply that is undone.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { bash } from "../support/model.js";
import { startPi } from "../support/pi.js";
import { read, workTree, write } from "../support/repo.js";
import { startTui } from "../support/tmux.js";

const WORK = bash("echo first >> a.txt; echo second >> b.txt");

test("a held task has one id, and what an undo takes back of its apply is held again until a redo", async (t) => {
  const pi = await startPi(t);
  const before = workTree(pi.cwd);
  const { receipt, integration, text } = await pi.play({ review: true }, WORK, "done");
  const id = integration.proposalId;
  assert.equal(receipt.id, id);
  assert.match(text, new RegExp(`Held for review as proposal ${id}.*/delegate apply ${id}`, "s"));
  const listing = await pi.command("/receipts second");
  assert.deepEqual(listing.match(/^\w{8}(?= {2})/gm), [id]);
  assert.match(listing, /2 files \+2 -0.* · held for review\n.*\/delegate apply/s);
  assert.match(await pi.command(`/receipts diff ${id}`), /\+first.*\+second/s);
  assert.match(await pi.command(`/receipts undo ${id} --yes`), /is held, and is not in your files/);

  await pi.command(`/delegate apply ${id} --yes`);
  assert.doesNotMatch(await pi.command("/receipts"), /held|not applied/);
  assert.match(await pi.command("/receipts b.txt:2"), /written by task 1.*Model {3}\S+\/.*Answer {2}done/s);
  const [, applied] = (await pi.command(`/receipts undo ${id} b.txt --yes`)).match(/^Undid (\w+).*held again/s);
  assert.match(await pi.command("/delegate proposals"), new RegExp(`^${id}  apply undone .* 1 file`));
  await pi.command(`/receipts undo ${applied} --yes`);
  assert.equal(workTree(pi.cwd), before);
  assert.match(read(integration.patchPath, ""), /\+first.*\+second/s);

  await pi.command(`/receipts redo ${applied} --yes`);
  assert.match(await pi.command("/delegate proposals"), /No proposal is held/);
  assert.equal(existsSync(integration.patchPath), false);

  await pi.command(`/receipts undo ${applied} --yes`);
  await pi.command(`/delegate apply ${id} --yes`);
  assert.deepEqual([read(pi.cwd, "a.txt"), read(pi.cwd, "b.txt")], ["a\nfirst\n", "b\nsecond\n"]);
});

test("a refused undo holds nothing, and what is held again is the task's change without conflict markers", async (t) => {
  const pi = await startPi(t);
  const id = (await pi.play({ review: true }, WORK, "done")).integration.proposalId;
  write(pi.cwd, { "a.txt": "a\nmine\n" });
  await pi.command(`/delegate apply ${id} --markers --yes`);
  write(pi.cwd, { "b.txt": "b\nedited\n" });
  assert.match(await pi.command(`/receipts undo ${id} --yes`), /Nothing was changed/);
  assert.match(await pi.command("/delegate proposals"), /No proposal is held/);
  await pi.command(`/receipts undo ${id} a.txt --yes`);
  assert.equal(read(pi.cwd, "a.txt"), "a\nmine\n");
  assert.match(await pi.command(`/delegate proposals ${id}`), /conflict: .*\n@@.*\n a\n\+first$/);
});

test("the hunks of several applies are all held again, in whichever order they are undone", async (t) => {
  const pi = await startPi(t);
  const work = bash("sed -i 's/^line 2$/two/; s/^line 28$/end/' src/long.txt");
  const id = (await pi.play({ review: true }, work, "done")).integration.proposalId;
  const apply = async (what) => (await pi.command(`/delegate apply ${id} ${what} --yes`)).match(/undo (\w+)/)[1];
  const first = await apply("src/long.txt:2");
  await pi.command(`/receipts undo ${first} --yes`);
  await pi.command(`/receipts redo ${first} --yes`);
  assert.match(await pi.command("/delegate proposals"), /1 file \+1 -1/);
  for (const receipt of [first, await apply("")]) await pi.command(`/receipts undo ${receipt} --yes`);
  assert.match(await pi.command(`/delegate proposals ${id}`), /\+two.*\+end/s);
});

test("the result shows the command, and /receipts applies and discards with keys, at 80×24", async (t) => {
  const tui = await startTui(t);
  await tui.delegate({ tasks: [{ review: true, prompt: tui.model.script("a", WORK, "finished") }] });
  const [, id] = (await tui.shows(/Held for review: \/delegate apply \w{8} · 2 files.*^ ?ok\s*$/ms)).match(
    /apply (\w{8})/,
  );
  const held = new RegExp(`› .*held for review.*${id}.*A apply · D discard`, "s");
  await tui.enter("/receipts");
  await tui.shows(held);
  tui.keys("Enter");
  await tui.shows(new RegExp(`Proposal ${id}.*\\+first`, "s"));
  tui.keys("Escape");
  await tui.shows(held);
  tui.keys("A");
  await tui.shows(/Apply 2 files of proposal/);
  tui.keys("Enter");
  await tui.shows(/Receipts 1\/1.*Applied 2 files/s);
  assert.equal(read(tui.cwd, "a.txt"), "a\nfirst\n");
  tui.keys("u");
  await tui.shows(/Undo \w{8}/);
  tui.keys("Enter");
  await tui.shows(/Receipts 2\/2.*held for review.*undone/s);
  tui.keys("Up");
  await tui.shows(held);
  tui.keys("D");
  await tui.shows(/lost for good/);
  tui.keys("Enter");
  await tui.shows(/Receipts 1\/1.*Discarded/s);
  assert.equal(read(tui.cwd, "a.txt"), "a\n");
});
