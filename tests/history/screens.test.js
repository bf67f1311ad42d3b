import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { bash, gate, writeFile } from "../support/model.js";
import { lines, read, repository } from "../support/repo.js";
import { startTui } from "../support/tmux.js";

const CTRL_ALT_R = "C-M-r";

/** Has the main agent take one step, and waits for the prompt's quiet line. */
async function prompt(tui, text, step) {
  tui.model.parentSteps.push(step, `Done with ${text}`);
  await tui.enter(`parent: ${text}`);
  await tui.shows(new RegExp(`Done with ${text}.*ctrl\\+alt\\+r`, "s"));
}

for (const theme of ["dark", "light"]) {
  test(`the history and a diff are browsed at 80×24 in the ${theme} theme`, async (t) => {
    const cwd = repository({ "code.js": lines(90), "old.txt": lines(9), "z.txt": "z\n" });
    const tui = await startTui(t, { cwd, settings: { theme }, config: { tool: "never" } });
    const edits = "sed -i 's/^line 3$/line three/; s/^line 40$/line forty/; s/^line 80$/line eighty/' code.js";
    await prompt(tui, "rework", bash(`${edits}; mv old.txt new.txt; echo pinned > yarn.lock`));
    await prompt(tui, "公共函数", writeFile("z.txt", `\x1b[2J${"公共".repeat(20)}END\n`));

    tui.keys(CTRL_ALT_R);
    await tui.shows(
      /Receipts 1\/2.*› \d\d:\d\d main agent +1 file \+1 -1 +parent: 公共函数.*\$0\.\d+.*Transcript .*\.jsonl/s,
    );
    tui.keys("Enter");
    await tui.shows(/1 \+␛\[2J公共.*\n.*公共END/);
    tui.keys("Escape");
    await tui.shows(/Receipts 1\/2/);
    tui.keys("/", "r", "e", "w");
    await tui.shows(/Receipts 1\/1 +\/rew/);
    tui.keys("Enter", "Enter");
    await tui.shows(/› M code\.js \+3 -3.*R old\.txt → new\.txt \+0 -0.*A yarn\.lock \+1 -0 generated.*hunk 1\/3/s);
    assert.ok(tui.screen("-e").includes("\x1b[7mthree"), tui.screen("-e"));

    tui.keys("n", "n");
    assert.doesNotMatch(await tui.shows(/hunk 3\/3.*80 \+line eighty/s), /forty/);
    tui.keys("n");
    await tui.shows(/file 2\/3.*Only renamed/s);
    tui.keys("p");
    await tui.shows(/file 1\/3 · hunk 3\/3/);
    tui.keys("Right", "Right");
    assert.doesNotMatch(await tui.shows(/generated file, folded/), /\+pinned/);
    tui.keys("Enter");
    await tui.shows(/1 \+pinned/);

    tui.keys("Left", "u");
    await tui.shows(/Undo \w{8}, main agent.*delete new\.txt.*restore old\.txt/s);
    tui.keys("Enter");
    await tui.shows(/partly undone.*› R old\.txt → new\.txt \+0 -0 undone.*│ Undid/s);
    assert.deepEqual([read(cwd, "old.txt"), existsSync(join(cwd, "new.txt"))], [lines(9), false]);
    assert.match(read(cwd, "code.js"), /three/);
    tui.keys("Escape");
    await tui.shows(/Receipts 1\/1.*partly undone/s);
    tui.keys("w");
    await tui.shows(/Rewind 2 receipts in 3 files\?.*restore z\.txt.*Yes/s);
    tui.keys("Enter");
    await tui.shows(/│ Rewound 2 receipts/);
    assert.equal(read(cwd, "code.js") + read(cwd, "z.txt"), `${lines(90)}z\n`);
  });

  test(`results and receipts are drawn after /reload, /fork and /resume in the ${theme} theme`, async (t) => {
    const tui = await startTui(t, { settings: { theme } });
    await tui.delegate({ tasks: [{ id: "fix", prompt: tui.model.script("fix", writeFile("a.txt", "x\n"), "done") }] });
    await tui.shows(/✓ fix inline.*\n ok\b/s);
    await prompt(tui, "mine", writeFile("b.txt", "mine\n"));
    await prompt(tui, "last", writeFile("b.txt", "last\n"));
    const afterwards = async (done) => {
      await tui.shows(done);
      tui.resize(80, 80);
      await tui.shows(
        /delegate 1 task.*✓ fix inline.*Receipt \w{8}: 1 file changed.*parent: mine.*Receipt \w{8}: 1 file \(\+1 -1\) · \/receipts/s,
      );
      tui.resize(80, 24);
      tui.keys("C-u", CTRL_ALT_R);
      await tui.shows(/Receipts 1\/3/);
      await tui.closeOverlay();
    };
    await tui.enter("/reload");
    await afterwards(/Reloaded/);

    await tui.enter("/fork");
    await tui.shows(/Fork from/i);
    tui.keys("Enter");
    await tui.shows(/left behind have 1 receipt in 1 file.*parent: last.*restore b\.txt.*Keep the files/s);
    tui.keys("Down", "Enter");
    await tui.shows(/Rewound 1 receipt.*unrewind/s);
    await afterwards(/Forked to/);
    assert.equal(read(tui.cwd, "b.txt"), "mine\n");

    await tui.enter("/resume");
    await tui.shows(/Resume Session.*parent: go/is);
    tui.keys("Enter");
    await afterwards(/Resumed session/);
  });
}

test("/tree offers a rewind, and arguments are completed", async (t) => {
  const tui = await startTui(t, { settings: { branchSummary: { skipPrompt: true } } });
  await prompt(tui, "first", writeFile("a.txt", "1\n"));
  await prompt(tui, "second", bash("echo 2 > a.txt; touch 'with space' c d e f g"));
  tui.keys("-l", "/receipts undo ");
  await tui.shows(/→ \w{8} +main agent · 7 files/);
  tui.keys("Tab");
  tui.keys("-l", " w");
  await tui.shows(/→ "with space"/);
  tui.keys("Tab");
  await tui.shows(/\/receipts undo \w{8} "with space"/);
  tui.keys("C-u");

  await tui.enter("/tree");
  await tui.shows(/Session Tree/);
  tui.keys("-l", "parent second");
  await tui.shows(/› .*parent: second/);
  tui.keys("Enter");
  await tui.shows(/left behind have 1 receipt in 7 files.*delete with space.*Rewind the files too/s);
  tui.keys("Down", "Enter");
  await tui.shows(/Rewound 1 receipt.*unrewind/s);
  assert.equal(read(tui.cwd, "a.txt"), "1\n");
});

test("a running task's diff grows on the screen", async (t) => {
  const tui = await startTui(t);
  const [more, end] = [gate(writeFile("b.txt", "second\n")), gate("done")];
  const prompt = tui.model.script("live", writeFile("a.txt", "first\n"), more, end);
  await tui.delegate({ async: true, tasks: [{ id: "live", prompt }] });
  await more.reached;
  await tui.enter("/subagents");
  await tui.shows(/DONE write/);
  tui.keys("d");
  await tui.shows(/\[diff].*1 \+first/s);
  await tui.closeOverlay();
  await tui.enter("/receipts diff live");
  await tui.shows(/so far.*1 \+first/s);
  more.open();
  await tui.shows(/so far.*M b\.txt/s);
  tui.keys("u");
  await tui.shows(/still running/);
  end.open();
  await tui.shows(/Receipt \w{8} · task live/);
});
