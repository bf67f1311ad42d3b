// Who wrote a line, asked in real Pi.

import assert from "node:assert/strict";
import { test } from "node:test";
import { bash } from "../support/model.js";
import { startPi } from "../support/pi.js";
import { sh } from "../support/repo.js";
import { startTui } from "../support/tmux.js";

test("/receipts <file>:<line> names the task with its prompt, model, call and answer, or says that there is none", async (t) => {
  const pi = await startPi(t);
  const { receipt } = await pi.play({ id: "options" }, bash("echo Valid choices >> a.txt"), "I listed the choices.");
  await pi.call("bash", { command: "mv a.txt moved.txt; echo more >> moved.txt" });
  sh(pi.cwd, "echo mine >> moved.txt");

  assert.match(await pi.command("/receipts moved.txt:1"), /^moved\.txt:1 is older than the history/);
  assert.match(
    await pi.command("/receipts moved.txt:2"),
    new RegExp(
      `^moved.txt:2 was written by task options .*\n  Line    Valid choices\n  Receipt ${receipt.id} .* then in a.txt\n  Model   \\S+/\\S+\n  Call    echo Valid choices >> a.txt\n  Prompt  .+\n  Answer  I listed the choices.$`,
    ),
  );
  assert.match(
    await pi.command("/receipts moved.txt:3"),
    /by main agent.*Model {3}\S+\/\S+.*Call {4}mv .*Answer {2}ok$/s,
  );
  assert.match(await pi.command("/receipts moved.txt:4"), /^moved\.txt:4 is yours/);
  assert.match(await pi.command("/receipts moved.txt:5"), /has no line 5\. It has 4\./);
  assert.match(await pi.command("/receipts valid CHOICES"), new RegExp(`^${receipt.id} `, "m"));
});

test("the answer fits a screen of 80×24, and leads to the diff", async (t) => {
  const tui = await startTui(t, { config: { tool: "never" } });
  tui.model.parentSteps.push(bash("echo second >> a.txt"), `It needed a second line. ${"More words. ".repeat(60)}END`);
  await tui.enter("parent: add a line");
  await tui.shows(/END.*ctrl\+alt\+r/s);
  await tui.enter("/receipts a.txt:2");
  await tui.shows(
    /a\.txt:2 was written by main agent.*Line +second.*Model .*Call +echo second.*Prompt +parent: add.*Answer +It needed.*Enter diff/s,
  );
  tui.keys("Enter");
  await tui.shows(/2 \+second/);
  tui.keys("Escape");
  await tui.shows(/was written by/);
  tui.keys("/", "C-e", "BSpace", "1");
  await tui.shows(/a\.txt:1 is older than the history/);
});
