// What the user is told in the cases that are easy to misread: shared changes, refusals, a kill, and first steps.

import assert from "node:assert/strict";
import { test } from "node:test";
import { start } from "../other-agents/support.js";
import { OURS, PI, SUBAGENTS } from "../support/home.js";
import { bash, gate, tool, writeFile } from "../support/model.js";
import { printMode, startPi, until } from "../support/pi.js";
import { latch, lines, opaque, read, sh, write } from "../support/repo.js";
import { startTui } from "../support/tmux.js";

/** Two tasks. `docs` writes `own` alone, and then appends to `b.txt` while a shell call of `tests` is open. */
function overlappingTasks(model) {
  const testRun = latch();
  const append = async () => (await until(testRun.reached)) && bash(opaque("echo docs >> b.txt"));
  const end = () => testRun.open() ?? "Written.";
  return [
    { id: "tests", writes: ["a.txt"], prompt: model.script("tests", bash(opaque(testRun.command)), "Tested.") },
    { id: "docs", writes: ["b.txt", "own"], prompt: model.script("docs", writeFile("own", "x\n"), append, end) },
  ];
}

test("ambiguous files are marked on each screen, and Enter or Escape leaves them alone", async (t) => {
  const tui = await startTui(t);
  await tui.delegate({ tasks: overlappingTasks(tui.model) });
  await tui.shows(/2 files changed \(\+2 -0\) · 1 ambiguous\n.*\n ok\b/s);
  await tui.enter("/receipts Play docs");
  await tui.shows(/task docs \(inline\) 2 files.*modified b\.txt \+1 -0 ambiguous.*added +own \+1 -0 +│/s);
  tui.keys("Enter");
  await tui.shows(/› M b\.txt \+1 -0 ambiguous.*A own \+1 -0 +│.*ambiguous: someone else/s);

  const undoAll = async (answer) => {
    tui.keys("U");
    await tui.shows(/Undo \w{8}, task docs/);
    tui.keys("Enter");
    await tui.shows(/Include the ambiguous files in the undo\?.*\[ ] b\.txt.*0 of 1 included/s);
    tui.keys(answer);
  };
  await undoAll("Escape");
  await tui.shows(/│ Nothing was changed\./);
  assert.equal(read(tui.cwd, "own"), "x\n");
  await undoAll("Enter");
  await tui.shows(/│ Undid \w{8}: 1 file\. Skipped 1 ambiguous file\./);
  assert.equal(sh(tui.cwd, "git status --porcelain"), " M b.txt\n");

  tui.keys("u");
  await tui.shows(/0 of 1 included/);
  tui.keys("Space", "Enter");
  await tui.shows(/b\.txt \+1 -0 undone · ambiguous/);
  assert.equal(read(tui.cwd, "b.txt"), "b\n");
});

test("an ambiguous file is reported while it is skipped, and not once there is nothing to do for it", async (t) => {
  const pi = await startPi(t);
  await pi.delegate({ tasks: overlappingTasks(pi.model) });
  assert.match(await pi.command("/receipts b.txt"), /b\.txt \(\+1 -0, ambiguous\)/);
  assert.match(await pi.command("/receipts undo docs b.txt --yes"), /^Nothing was changed\. Skipped 1 ambiguous file/);
  await pi.command("/receipts undo docs --yes");
  assert.match(await pi.command("/receipts redo docs --yes"), /^Redid \w{8}: 1 file\.\n {2}restore own$/);
  await pi.command("/receipts undo docs b.txt --yes --ambiguous");
  assert.match(await pi.command("/receipts undo docs --yes"), /^Undid \w{8}: 1 file\.\n {2}delete own$/);
});

test("the line for a child of pi-subagents says if it stayed in a worktree, and counts its ambiguous files", async (t) => {
  const tui = await startTui(t, { packages: [SUBAGENTS, OURS] });
  const apart = tui.model.script("apart", writeFile("apart", "x\n"), "Done.");
  tui.model.parentSteps.push(tool("subagent", { agent: "worker", task: apart, async: false, worktree: true }));
  await tui.enter("parent: go apart");
  await tui.shows(/by worker#\w+ · not applied.*\n ok\b/s);

  const mine = latch();
  const append = async () => (await until(mine.reached)) && bash(opaque("echo child >> b.txt"));
  const task = tui.model.script("child", append, () => mine.open() ?? "Done.");
  tui.model.parentSteps.push([tool("subagent", { agent: "worker", task, async: false }), bash(opaque(mine.command))]);
  await tui.enter("parent: go");
  await tui.shows(/Receipt \w{8}: 1 file \(\+1 -0\) by worker#\w+ · 1 ambiguous/);
});

test("a refusal closes the history, so that the file that conflicts can be read", async (t) => {
  const tui = await startTui(t);
  tui.model.parentSteps.push(writeFile("a.txt", "agent\n"));
  await tui.enter("parent: go");
  await tui.shows(/ctrl\+alt\+r/);
  write(tui.cwd, { "a.txt": "by hand\n" });
  await tui.enter("/receipts");
  await tui.shows(/Receipts 1\/1/);
  tui.keys("w");
  assert.doesNotMatch(await tui.shows(/the rewind to before \w{8} conflicts\.\n +conflict a\.txt/), /Esc close/);
});

test("an undo waits only for an agent in the same file, and names it, also in another Pi", async (t) => {
  const pi = await startPi(t);
  await pi.task({ id: "first", prompt: pi.model.script("first", bash("echo x >> a.txt; echo x >> b.txt"), "done") });
  const held = gate("done");
  await pi.ticket([{ id: "slow", prompt: pi.model.script("slow", bash("sed -i '1i top' b.txt"), held) }]);
  await held.reached;
  const other = await pi.again();
  assert.match(
    await other.command("/receipts undo first --yes"),
    /^A task is writing in b\.txt: task slow \(inline\) \(\w{8}\)/,
  );
  assert.match(await other.command("/receipts undo first a.txt --yes"), /^Undid/);
});

test("after a kill, `pi --continue` shows the notice below a long conversation", async (t) => {
  // Another extension may hold up the start after ours has had its turn.
  const files = {
    "extensions/slow.js":
      'export default (pi) => pi.on("session_start", () => new Promise((go) => setTimeout(go, 200)));',
  };
  const tui = await startTui(t, { files, packages: [OURS, SUBAGENTS] });
  const shell = latch();
  tui.model.parentSteps.push(lines(60), bash(`echo half >> a.txt; ${shell.command}`));
  await tui.enter("parent: talk");
  await tui.shows(/line 60/);
  await tui.enter("parent: work");
  await until(shell.reached);
  process.kill(Number(tui.tmux("display-message", "-p", "#{pane_pid}")), "SIGKILL");
  await until(() => tui.tmux("display-message", "-p", "#{pane_dead}").trim() === "1");
  shell.open();
  tui.tmux("respawn-pane", "-k", process.execPath, PI, "--continue");
  await tui.shows(/parent: work.*was interrupted.*modified a\.txt.* undo \w{8}/s);
  await tui.enter("/receipts");
  await tui.shows(/Receipts 1\/1.*Transcript .*\.jsonl/s);
});

test("a task that was killed does not read as free", async (t) => {
  const pi = await startPi(t);
  const held = gate("done");
  await pi.ticket([{ prompt: pi.model.script("killed", writeFile("a.txt", "half\n"), held) }]);
  await held.reached;
  await pi.stop("SIGKILL");
  assert.match(await (await pi.again()).command("/receipts"), /task 1 \(inline\) · 1 file \+1 -1\n/);
});

test("empty screens say where to go, and a background result has a title and a margin", async (t) => {
  const tui = await startTui(t);
  for (const [command, hint] of [
    ["/receipts", /no receipts.*its receipt appears here/s],
    ["/receipts undoo it", /\/receipts help lists the commands/],
    ["/delegate", /\/receipts has the work of every agent.*o proposals {2}Esc/s],
  ]) {
    await tui.enter(command);
    await tui.shows(hint);
    await tui.closeOverlay();
  }
  await tui.enter(`/delegate run scout ${tui.model.script("look", "Seen.")}`);
  await tui.shows(/^ delegate result\n ticket \w{8} · 1 finished.*\n ✓ 1 scout/m);
});

test("help fits the screen, a failed command fails `pi -p`, and the doctor counts only calls that were made", async (t) => {
  const pi = await start(t, { packages: [SUBAGENTS, OURS] });
  for (const [command, entry] of [
    ["/receipts", "undo <receipt> .*\n {4}Take a task's changes back"],
    ["/delegate", "apply <proposal> .*\n {4}Bring held changes to your files"],
  ]) {
    const help = await pi.command(`${command} help`);
    assert.match(help, new RegExp(`^${command} .*^${command} ${entry}$`, "ms"));
    assert.doesNotMatch(help, /^.{79}/m);
  }
  assert.match(await pi.command("/delegate undo fix"), /^Unknown subcommand 'undo'.*use \/receipts\.$/s);
  await assert.rejects(printMode(pi, "/receipts undo nobody --yes"), { code: 1, stderr: /'nobody' not found/ });
  assert.doesNotMatch(await pi.command("/delegate doctor"), /0 native calls/);
});
