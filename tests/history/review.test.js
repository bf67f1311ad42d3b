import assert from "node:assert/strict";
import { test } from "node:test";
import { bash, gate } from "../support/model.js";
import { startPi } from "../support/pi.js";
import { lines, read, repository, sh } from "../support/repo.js";
import { startTui } from "../support/tmux.js";

const task = (pi, id, command, more = {}) => ({ id, prompt: pi.model.script(id, bash(command), "done"), ...more });
const words = (cwd, file) => sh(cwd, `grep -v '^line' ${file} | xargs`).trim();

test("hunks and lines are rejected, put back, staged and disowned by keys", async (t) => {
  const tui = await startTui(t, { cwd: repository({ f: lines(40) }) });
  const command = "sed -i 's/^line 3$/three/; s/^line 4$/four/; s/^line 30$/thirty/' f; echo mine > notes";
  await tui.delegate({ tasks: [task(tui, "one", command)] });
  await tui.shows(/✓ one inline.*\n ok\b/s);
  await tui.enter("/receipts diff one");
  await tui.shows(/hunk 1\/2.*▌ +3 \+three.*x reject hunk/s);
  const agree = async (keys, question, done) => {
    tui.keys(...keys);
    await tui.shows(question);
    tui.keys("Enter");
    await tui.shows(done);
  };
  await agree(
    ["n", "x"],
    /Undo lines of .*-line 30\s+\+thirty/s,
    /f \+3 -3 partly undone.*hunk 2\/2 · undone.*✗30 \+thirty/s,
  );
  await agree(["p", "l", "Down", "x"], /-line 4\s+\+four\s+→ Yes/, /line 2\/3 · undone/);
  assert.equal(words(tui.cwd, "f"), "three");
  await agree(["Down", "x"], /Redo lines of/, /│ Redid/);
  assert.equal(words(tui.cwd, "f"), "three thirty");

  tui.keys("l", "p", "Space");
  await tui.shows(/2 lines marked.*● 3 \+three/s);
  await agree(["s"], /Stage the lines.*f \(\+1 -1\)/s, /│ Staged/);
  assert.equal(sh(tui.cwd, "git show :f | grep -v '^line'"), "three\n");
  await agree(["Right", "o"], /Take 1 file off \w{8}, as not by task one/, /notes \+1 -0 not by this task/);
  await agree(["U"], /Undo \w{8}/, /│ Undid/);
  assert.deepEqual([read(tui.cwd, "f"), read(tui.cwd, "notes")], [lines(40), "mine\n"]);
});

test("a conflict offers to undo the later receipt, and a long rewind can be read to its end", async (t) => {
  const tui = await startTui(t, { cwd: repository({ f: lines(9) }) });
  for (const [id, command] of [
    ["one", "sed -i 's/^line 3$/three/' f; touch a; for n in $(seq 10 39); do echo $n > new$n; done"],
    ["two", "sed -i s/three/THREE/ f"],
  ]) {
    await tui.delegate({ tasks: [task(tui, id, command)] });
    await tui.shows(new RegExp(`✓ ${id} inline.*\\n ok\\b`, "s"));
  }
  await tui.enter("/receipts rewind one --ambiguous");
  await tui.shows(/Rewind 2 receipts in 32 files\?.*more below.*→ Yes/s);
  tui.keys("End");
  await tui.shows(/delete new39.*more above/s);
  await tui.closeOverlay();

  await tui.enter("/receipts undo one f");
  await tui.shows(/same lines, at 3; changed by receipt.*→ Change nothing.*Undo \w{8} first.*conflict markers/s);
  tui.keys("Down", "Enter");
  await tui.shows(/Undo \w{8}, task two/);
  tui.keys("Enter");
  await tui.shows(/Undo \w{8}, task one/);
  tui.keys("Enter");
  await tui.shows(/Undid.*Undid/s);
  assert.equal(read(tui.cwd, "f"), lines(9));
});

test("a held task is applied hunk by hunk", async (t) => {
  const tui = await startTui(t, { cwd: repository({ f: lines(40) }) });
  const command = "sed -i 's/^line 3$/three/; s/^line 20$/twenty/; s/^line 35$/last/' f";
  await tui.delegate({ tasks: [task(tui, "held", command, { review: true })] });
  await tui.shows(/held inline.*\n ok\b/s);
  await tui.enter("/delegate apply held f:35 --yes");
  await tui.shows(/Applied/);
  await tui.enter("/delegate proposals held");
  await tui.shows(/hunk 1\/2.*h apply hunk/s);
  tui.keys("n", "h");
  await tui.shows(/Apply the chosen lines/);
  tui.keys("Enter");
  await tui.shows(/M f \+1 -1/);
  assert.equal(words(tui.cwd, "f"), "twenty last");
});

test("the model whose lines are rejected is told, from another Pi and in the middle of its work", async (t) => {
  const pi = await startPi(t, { cwd: repository({ f: lines(40) }) });
  await pi.task(task(pi, "one", "sed -i 's/^line 3$/three/; s/^line 30$/thirty/' f"));
  const other = await pi.again();
  const told = () => JSON.stringify(pi.model.parentRequests.at(-1));

  assert.match(await other.command("/receipts undo one f:30 --yes"), /^Undid/);
  assert.match(await other.command("/receipts diff one"), /@@\n.*\+three.*@@ · undone\n.*\+thirty/s);
  await other.call("bash", { command: "touch new" });
  assert.match(await other.command("/receipts"), /main agent · .*task one \(inline\) @\w{4} · 1 file/s);
  assert.doesNotMatch(told(), /The user ran/);

  const step = gate(bash("true"));
  pi.model.parentSteps.push(step, "done");
  await pi.send("prompt", { message: "parent: go on" });
  await step.reached;
  assert.match(told(), /The user ran \/receipts undo.*\+thirty.*Do not make them again/);
  await other.command("/receipts undo one f:3 --yes");
  step.open();
  await pi.idle();
  assert.match(told(), /\+three/);
});

test("without a screen, a conflict names each way out", async (t) => {
  const pi = await startPi(t, { cwd: repository({ f: lines(9) }) });
  await pi.task(task(pi, "one", "sed -i 's/^line 3$/three/' f; echo x > g"));
  const { receipt } = await pi.task(task(pi, "two", "sed -i s/three/THREE/ f"));
  const ways = new RegExp(`at 3; .*first: /receipts undo ${receipt.id}\\n.*--markers.*--clean`, "s");
  assert.match(await pi.command("/receipts undo one --yes"), ways);
  assert.match(await pi.command("/receipts undo one --yes --clean"), /delete g\n {2}skip f/);
  assert.match(await pi.command("/receipts undo one f --yes --markers"), /merge f \(with conflict markers/);
  assert.match(read(pi.cwd, "f"), /<{7} yours\nTHREE\n={7}\nline 3\n/);
});

test("ambiguous files are chosen one by one, each beside the command that was running", async (t) => {
  const cwd = repository({ f: "f\n", g: "g\n", "suite.sh": "sleep 1.2; echo x >> f; echo x >> g\n" });
  const tui = await startTui(t, { cwd });
  await tui.delegate({ tasks: [task(tui, "one", "sh suite.sh")] });
  await tui.shows(/one inline.*\n ok\b/s);
  await tui.enter("/receipts rewind one");
  await tui.shows(/› \[ ] f .*changed during: sh suite\.sh.*\[ ] g .*0 of 2 included/s);
  tui.keys("Down", "Space", "Enter");
  await tui.shows(/Rewind 1 receipt in 1 file\?.*restore g.*skip f/s);
  tui.keys("Enter");
  await tui.shows(/Rewound/);
  assert.equal(read(cwd, "f") + read(cwd, "g"), "f\nx\ng\n");
});
