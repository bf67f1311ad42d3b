import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { visibleWidth } from "@earendil-works/pi-tui";
import { agentFile, examples } from "../support/home.js";
import { bash, gate, hang, writeFile } from "../support/model.js";
import { until } from "../support/pi.js";
import { latch, read, repository } from "../support/repo.js";
import { startTui } from "../support/tmux.js";

const HOSTILE = "\x1b[2J\x1b]0;hijacked\x07\x1b[31m";
const WIDE = "公共函数😀".repeat(12);

/** Waits for a screen that matches and whose frame ends in one column. A capture can fall in the middle of a redraw. */
function showsFramed(tui, pattern) {
  const isFramed = (screen) => {
    const edges = screen.split("\n").flatMap((line) => line.match(/^.*[│╮╯]/) ?? []);
    return edges.length >= 11 && new Set(edges.map(visibleWidth)).size === 1;
  };
  return until(async () => isFramed(await tui.shows(pattern)), tui.screen);
}

test("the browser shows live work safely at any size, pauses with p, and keeps the draft", async (t) => {
  const tui = await startTui(t);
  const [speaking, working] = [Promise.withResolvers(), latch()];
  await tui.delegate({
    async: true,
    tasks: [
      {
        id: "build",
        prompt: tui.model.script("build", bash(`printf '%s' '${HOSTILE}${WIDE}'; ${working.command}`), "built"),
      },
      {
        id: "look",
        agent: "scout",
        prompt: tui.model.script("look", { text: `${HOSTILE}So far: ${WIDE}`, hold: speaking.promise }),
      },
    ],
  });
  await tui.shows(/⏳ 2 subagents · \w{8} · \/subagents/);
  tui.keys("-l", "my draft");
  await tui.shows(/my draft/);
  // Ctrl+Shift+B, as a terminal with extended keys sends it.
  tui.keys("-l", "\x1b[98;6u");
  await showsFramed(tui, /2 active.*RUNNING bash.*│ 公共函数/s);
  tui.keys("Down", "Tab");
  await showsFramed(tui, /› ◐ look scout.*\[responses].*So far: 公共函数/s);
  assert.doesNotMatch(tui.screen() + tui.tmux("display", "-p", "#{pane_title}"), /^.*(?<!\]0;)hijacked/m);

  tui.keys("p");
  await tui.shows(/Ⅱ pausing/);
  working.open();
  speaking.resolve();
  await tui.shows(/Ⅱ paused.*1 paused · 1 finished.*◐ build inline paused between turns.*✓ look/s);
  tui.resize(40, 14);
  await showsFramed(tui, /↑↓ Tab s c p d u r Esc/);
  tui.resize(24, 10);
  await tui.shows(/Too small/);
  tui.resize(80, 24);
  await tui.shows(/Ⅱ paused/);
  tui.keys("Escape");
  await tui.shows(/my draft.*Ⅱ \w{8} paused · \/subagents/s);

  tui.keys("C-u");
  tui.keys("-l", "/delegate res");
  await tui.shows(/resume +\[ticket]/);
  tui.keys("C-u");
  await tui.enter("/delegate resume");
  await tui.shows(/2 finished.*✓ build inline.*built.*no files changed/s);
  await tui.hides(/· \/subagents/);
});

test("results fold and unfold, and a diff and an undo are a key away", async (t) => {
  const tui = await startTui(t);
  await tui.delegate({
    tasks: [
      {
        id: "fix",
        prompt: tui.model.script("fix", writeFile("a.txt", `${HOSTILE}fixed\n`), `Summary ${WIDE}\nThe detail.`),
      },
    ],
  });
  assert.doesNotMatch(
    await tui.shows(/1 finished.*✓ fix inline.*Summary.*Receipt \w{8}: 1 file changed/s),
    /The detail/,
  );
  tui.keys("C-o");
  await tui.shows(/The detail\..*modified a\.txt/s);

  await tui.enter("/receipts diff");
  await showsFramed(tui, /Receipt \w{8} · task fix.*▌ 1 -a .*▌ 1 \+␛\[2J.*fixed /s);
  const colourOf = (text) => tui.screen("-e").split(text)[0].split("\x1b").at(-1);
  assert.notEqual(colourOf("+␛"), colourOf("-a "));
  await tui.closeOverlay();

  await tui.enter("/subagents");
  await tui.shows(/DONE write a\.txt/);
  tui.keys("d");
  await tui.shows(/\[diff].*\+␛.*fixed/s);
  tui.keys("u");
  await tui.shows(/Undo \w{8}, task fix.*restore a\.txt/s);
  tui.keys("Enter");
  await tui.shows(/Undid \w{8}: 1 file/);
  assert.equal(read(tui.cwd, "a.txt"), "a\n");

  await tui.delegate({ tasks: [{ id: "more", prompt: tui.model.script("more", writeFile("b.txt", "x"), "Added") }] });
  await tui.shows(/✓ more inline.*modified b\.txt/s);
  await tui.enter("/subagents");
  await tui.shows(/› ✓ more inline \d.*│ +✓ fix inline undone /s);
  await tui.closeOverlay();
  await tui.enter("/receipts diff fix");
  await tui.shows(/Receipt \w{8} · undone · task fix.*✗1 \+␛.*fixed /s);
});

test("a new session asks first, and quitting names what it aborts", async (t) => {
  const other =
    'export default (pi) => pi.registerCommand("subagents", { handler: (_, ctx) => ctx.ui.notify("THEIR COMMAND") });';
  const tui = await startTui(t, { files: { "extensions/other.js": other } });
  await tui.delegate({ async: true, tasks: [{ prompt: tui.model.script("a", hang) }] });
  await tui.shows(/still running in the background.*⏳ 1 subagent · \w{8} · \/delegate/s);
  await tui.enter("/subagents");
  await tui.shows(/THEIR COMMAND/);
  await tui.enter("/new");
  await tui.shows(/Cancel the running subagents\?/);
  tui.keys("Escape");
  await tui.hides(/Cancel the running/);
  await tui.shows(/⏳ 1 subagent/);
  tui.keys("C-d");
  await until(() => /Aborted by quit:\n\w{8}: RUNNING/.test(tui.screen("-S", "-50")), tui.screen);
});

test("an agent file of a project that Pi never asked about runs no code without a yes", async (t) => {
  const runner = agentFile("scout", "runner: { type: external-cli, command: touch, args: [ran] }");
  const tui = await startTui(t, { cwd: repository({ ".pi/agents/scout.md": runner }) });
  for (const [key, outcome, ran] of [
    ["Escape", /the user declined/, false],
    ["Enter", /1 finished/, true],
  ]) {
    await tui.delegate({ agent: "scout", prompt: "look" });
    await tui.shows(/Run this project's code\?.*touch ran/s);
    tui.keys(key);
    await tui.shows(outcome);
    await until(() => tui.model.parentRequests.length === (ran ? 4 : 2));
    assert.equal(existsSync(join(tui.cwd, "ran")), ran);
  }
});

test("the browser steers and cancels the selected task, and a gate's question waits until it closes", async (t) => {
  const tui = await startTui(t, { args: examples("permission-gate.ts") });
  const [first, second] = [gate(bash("rm -rf b.txt")), gate("never")];
  await tui.enter(`/delegate run coder ${tui.model.script("a", first, second)}`);
  await tui.shows(/Started coder/);
  await tui.enter("/subagents");
  await tui.shows(/s steer/);
  tui.keys("s");
  await tui.shows(/Message for task 1 \(coder\)/);
  await tui.enter("Mind the tests");
  await tui.shows(/Sent to task 1/);

  first.open();
  await tui.shows(/Press Esc to answer/);
  tui.keys("Enter", "Escape");
  await tui.shows(/Subagent task 1 \(coder\) of ticket \w+: .*rm -rf b\.txt.*Allow\?.*Yes/s);
  tui.keys("Enter");
  await second.reached;
  assert.match(JSON.stringify(tui.model.requests.at(-1).body.messages.at(-1)), /Mind the tests/);
  await tui.enter("/subagents");
  await tui.shows(/110 tokens · \$0\.0001.*DONE bash rm/s);
  tui.keys("c");
  await tui.shows(/Cancel task 1 \(coder\)\?/);
  tui.keys("Enter");
  await tui.shows(/› ✗ 1 coder.*Cancelled on request/s);
});

test("a result is drawn as before after /reload, /fork and /resume", async (t) => {
  const tui = await startTui(t);
  tui.resize(100, 50);
  const drawn = /delegate 1 task.*1 finished.*✓ look scout/s;
  await tui.delegate({ tasks: [{ id: "look", agent: "scout", prompt: "go" }] });
  await tui.shows(/✓ look scout.*\n ok\b/s);
  await tui.enter("parent: again");
  await tui.shows(/parent: again.*\n ok\b/s);
  await tui.enter("/reload");
  assert.match(await tui.shows(/Reloaded/), drawn);

  await tui.enter("/fork");
  await tui.shows(/Fork from/i);
  tui.keys("Enter");
  assert.match(await tui.shows(/Forked to/), drawn);
  tui.keys("C-u");
  await tui.enter("/resume");
  await tui.shows(/Resume Session.*parent: go/is);
  tui.keys("Enter");
  assert.match(await tui.shows(/Resumed session/), drawn);
});
