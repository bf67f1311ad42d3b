import assert from "node:assert/strict";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { bash, gate } from "../support/model.js";
import { startPi, until } from "../support/pi.js";
import { read, sh, workTree, write } from "../support/repo.js";
import { startTui } from "../support/tmux.js";

const workspaces = ({ agentDir }) => readdirSync(join(agentDir, "native-subagents/workspaces"));
const undoCommand = (report) => `${report.match(/\/delegate undo \w+/)[0]} --yes`;

test("a held proposal outlasts a restart, shows its diff, applies in parts, and each part can be undone", async (t) => {
  const first = await startPi(t);
  sh(first.cwd, "ln -s a.txt link");
  const before = workTree(first.cwd);
  const work = "echo x >> a.txt; chmod +x b.txt; ln -sf b.txt link; mkdir 'new dir'; echo n > 'new dir/n'";
  const { ok, integration, text } = await first.play({ id: "fix", review: true }, bash(work), "done");
  const id = integration.proposalId;
  assert.deepEqual([ok, integration.status, workTree(first.cwd), workspaces(first)], [true, "held", before, []]);
  assert.match(text, new RegExp(`Not applied. Held as proposal ${id}`));
  await first.stop();

  const pi = await first.again();
  assert.match(await pi.command("/delegate"), /1 proposal held/);
  assert.match(
    await pi.command("/delegate proposals"),
    new RegExp(`^${id}  for review · task fix \\(inline\\) · 4 files`),
  );
  assert.match(await pi.command("/delegate proposals fix"), /modified a\.txt.*\n\+x\n.*mode 644 to 755.*symlink/s);
  assert.match(await pi.command(`/delegate apply ${id} nope`), /nope is not in proposal/);
  assert.match(await pi.command(`/delegate apply ${id} --force`), /no option --force/);
  pi.answers.push(false);
  assert.match(await pi.command(`/delegate apply ${id}`), /Nothing was changed/);

  const part = await pi.command(`/delegate apply ${id} "new dir" link --yes`);
  assert.match(part, /Still held: a\.txt, b\.txt/);
  pi.answers.push(true);
  const rest = await pi.command("/delegate apply fix");
  assert.equal(sh(pi.cwd, "cat a.txt new*/n; readlink link; test -x b.txt"), "a\nx\nn\nb.txt\n");
  assert.match(await pi.command("/delegate proposals"), /No proposal is held/);
  for (const report of [part, rest]) await pi.command(undoCommand(report));
  assert.equal(workTree(pi.cwd), before);
});

test("an agent or the settings can ask for a review, and a task cannot waive it", async (t) => {
  const pi = await startPi(t);
  write(pi.agentDir, { "agents/careful.md": "---\nname: careful\ndescription: d\nreview: yes\n---\nBe careful.\n" });
  const statusOf = async (task) => (await pi.play(task, bash("echo x >> a.txt"), "done")).integration.status;
  assert.equal(await statusOf({ agent: "careful", review: false }), "held");
  assert.match(await pi.refusal([{ agent: "careful", workspace: "shared", prompt: "a" }]), /Its agent sets review/);
  for (const review of [true, "always"]) {
    pi.configure({ workspaces: { review } });
    assert.equal(await statusOf({ workspace: "isolated", review: false }), "held");
  }
  assert.equal(read(pi.cwd, "a.txt"), "a\n");
});

test("a failed task's work is held, and discarding it leaves nothing behind", async (t) => {
  const pi = await startPi(t);
  const { ok, error, integration } = await pi.play({ workspace: "isolated" }, bash("echo x > half"), { status: 400 });
  assert.deepEqual([ok, integration.status, existsSync(join(pi.cwd, "half"))], [false, "retained", false]);
  assert.match(error, /scripted failure/);
  assert.match(await pi.command("/delegate proposals"), /task failed.*half/s);
  assert.match(await pi.command(`/delegate discard ${integration.proposalId} --yes`), /^Discarded/);
  assert.deepEqual(
    [workspaces(pi), existsSync(integration.patchPath), sh(pi.cwd, "git for-each-ref | wc -l").trim()],
    [[], false, "1"],
  );
});

test("a conflict tells the model what to redo, and offers the user each way out", async (t) => {
  const pi = await startPi(t);
  const userEdits = () => write(pi.cwd, { "a.txt": "a\nmine\n" }) && "done";
  const { text, integration } = await pi.play(
    { workspace: "isolated" },
    bash("echo x | tee -a a.txt b.txt"),
    userEdits,
  );
  const apply = `/delegate apply ${integration.proposalId}`;
  assert.match(text, /Conflict in "a.txt": the same lines.*@@ -1 \+1,2 @@\n a\n\+x\n.*To redo it/s);
  assert.match(await pi.command(`${apply} --yes`), /Nothing was changed.*--markers.*--clean/s);
  assert.match(await pi.command(`/delegate proposals ${integration.proposalId} a.txt`), /conflict: the same lines/);

  pi.answers.push("Apply the clean files only");
  await pi.command(apply);
  assert.deepEqual([read(pi.cwd, "a.txt"), read(pi.cwd, "b.txt")], ["a\nmine\n", "b\nx\n"]);
  const marked = await pi.command(`${apply} --markers --yes`);
  assert.equal(read(pi.cwd, "a.txt"), "a\n<<<<<<< yours\nmine\n=======\nx\n>>>>>>> proposal\n");
  assert.doesNotMatch(marked, /LOST WORK/);
  await pi.command(undoCommand(marked));
  assert.deepEqual([read(pi.cwd, "a.txt"), workspaces(pi)], ["a\nmine\n", []]);
});

test("after a kill, the next Pi holds the isolated task's work and removes the copies", async (t) => {
  const pi = await startPi(t);
  const gates = [gate("never"), gate("never")];
  await pi.ticket(
    ["isolated", "scratch"].map((workspace, index) => ({
      workspace,
      prompt: pi.model.script(workspace, bash(`echo ${workspace} >> a.txt`), gates[index]),
    })),
  );
  await Promise.all(gates.map(({ reached }) => reached));
  await pi.again();
  assert.equal(workspaces(pi).length, 2);
  await pi.stop("SIGKILL");

  const next = await pi.again();
  const [, id] = next
    .notices()
    .join()
    .match(/The work of task 1 \(inline\) is held as proposal (\w+)/);
  await until(() => workspaces(pi).length === 0);
  await next.command(`/delegate apply ${id} --yes`);
  assert.equal(read(pi.cwd, "a.txt"), "a\nisolated\n");
});

test("work that cannot be stored stays in its workspace, and the next Pi holds it", async (t) => {
  const pi = await startPi(t);
  write(pi.agentDir, { "native-subagents/proposals": "a file in the folder's place" });
  const { integration } = await pi.play({ workspace: "isolated" }, bash("echo x >> a.txt"), "done");
  assert.deepEqual([integration.status, read(integration.worktreePath, "a.txt")], ["apply_failed", "a\nx\n"]);
  rmSync(join(pi.agentDir, "native-subagents/proposals"));
  assert.match(await (await pi.again()).command("/delegate proposals"), /a\.txt/);
});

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
