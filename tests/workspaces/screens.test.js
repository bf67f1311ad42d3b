// Proposals in the TUI, at 80 columns by 24 rows.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { bash } from "../support/model.js";
import { read, write } from "../support/repo.js";
import { startTui } from "../support/tmux.js";

test("the browser leads to the proposals, where a diff is read and files are applied or discarded", async (t) => {
  const tui = await startTui(t);
  const work = bash("echo first >> a.txt; echo second >> b.txt");
  await tui.delegate({ tasks: [{ id: "fix", review: true, prompt: tui.model.script("a", work, "finished") }] });
  await tui.shows(/^ ?ok\s*$/m);
  await tui.enter("/delegate");
  await tui.shows(/1 proposal held\. Press o/);
  tui.keys("o");
  await tui.shows(/Proposals.*› \w{8} for review · task fix.*a\.txt, b\.txt/s);
  tui.keys("Enter");
  await tui.shows(/Proposal \w{8} · for review.*\+first.*a apply file/s);
  tui.keys("Right");
  await tui.shows(/\+second/);
  tui.keys("a");
  await tui.shows(/Apply 1 file of proposal/);
  tui.keys("Enter");
  await tui.shows(/1 file \+1 -0.*\+first.*Applied 1 file/s);
  tui.keys("D");
  await tui.shows(/lost for good: a\.txt/);
  tui.keys("Enter");
  await tui.shows(/No proposal is held.*Discarded/s);
  assert.deepEqual([read(tui.cwd, "a.txt"), read(tui.cwd, "b.txt")], ["a\n", "b\nsecond\n"]);
});

test("/delegate proposals lists what is held, and offers the ways out of a conflict", async (t) => {
  const tui = await startTui(t);
  const held = (id, work) => ({ id, review: true, prompt: tui.model.script(id, bash(work), "finished") });
  await tui.delegate({ tasks: [held("fix", "echo theirs | tee -a a.txt b.txt"), held("extra", "echo new > new.txt")] });
  await tui.shows(/^ ?ok\s*$/m);
  write(tui.cwd, { "a.txt": "a\nmine\n" });

  await tui.enter("/delegate proposals fix b.txt");
  assert.doesNotMatch(await tui.shows(/Proposal \w{8} .*b\.txt.*\+theirs.*Esc close/s), /modified a\.txt/);
  await tui.closeOverlay();

  await tui.enter("/delegate proposals");
  await tui.shows(/› \w{8} for review · task extra.*task fix.*new\.txt.*A apply · D discard/s);
  tui.keys("D");
  await tui.shows(/Discard proposal \w{8}, task extra.*lost for good: new\.txt/s);
  tui.keys("Escape");
  await tui.shows(/› \w{8} for review · task extra.*Nothing was changed/s);
  tui.keys("Down", "A");
  await tui.shows(
    /a\.txt: a later edit touches the same lines.*conflict markers.*clean files only.*Discard the proposal.*Keep it for later/s,
  );
  tui.keys("Down", "Enter");
  await tui.shows(/› \w{8} for review · task fix \(inline\) · 1 file.*Applied 1 file/s);
  assert.deepEqual([read(tui.cwd, "a.txt"), read(tui.cwd, "b.txt")], ["a\nmine\n", "b\ntheirs\n"]);

  tui.keys("Enter");
  await tui.shows(/conflict: a later edit touches the same lines.*\+theirs/s);
  tui.keys("A");
  await tui.shows(/Apply with conflict markers/);
  tui.keys("Enter");
  await tui.shows(/› \w{8} for review · task extra.*Applied 1 file/s);
  assert.equal(read(tui.cwd, "a.txt"), "a\n<<<<<<< yours\nmine\n=======\ntheirs\n>>>>>>> proposal\n");
  tui.keys("D");
  await tui.shows(/lost for good/);
  tui.keys("Enter");
  await tui.shows(/No proposal is held/);
  assert.equal(existsSync(join(tui.cwd, "new.txt")), false);
});
