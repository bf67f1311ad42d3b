import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { bash } from "../support/model.js";
import { startPi } from "../support/pi.js";
import { read, sh, workTree, write } from "../support/repo.js";

const workspaces = ({ agentDir }) => readdirSync(join(agentDir, "native-subagents/workspaces"));
const undoCommand = (report) => `${report.match(/\/receipts undo \w+/)[0]} --yes`;

test("a held proposal outlasts a restart and the age limit, shows its diff, applies in parts, and each part can be undone", async (t) => {
  const first = await startPi(t);
  sh(first.cwd, "ln -s a.txt link");
  const before = workTree(first.cwd);
  const work = "echo x >> a.txt; chmod +x b.txt; ln -sf b.txt link; mkdir 'new dir'; echo n > 'new dir/n'";
  const { ok, integration, text } = await first.play({ id: "fix", review: true }, bash(work), "done");
  const id = integration.proposalId;
  assert.deepEqual([ok, integration.status, workTree(first.cwd), workspaces(first)], [true, "held", before, []]);
  assert.match(text, new RegExp(`Not applied. Held for review as proposal ${id}`));
  await first.stop();
  const age = `sed -i 's/"createdAt":[0-9]*/"createdAt":1/' *.json; touch -d '15 days ago' *; rm ../receipts/swept`;
  sh(join(first.agentDir, "native-subagents/proposals"), age);

  const pi = await first.again();
  await pi.task({ prompt: "nothing" });
  assert.match(pi.notices().join(), /1 proposal held for more than 14 days/);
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
  assert.match(
    text,
    /Conflict in "a.txt": a later edit touches the same lines.*@@ -1 \+1,2 @@\n a\n\+x\n.*To redo it/s,
  );
  assert.match(await pi.command(`${apply} --yes`), /Nothing was changed.*--markers.*--clean/s);
  assert.match(
    await pi.command(`/delegate proposals ${integration.proposalId} a.txt`),
    /conflict: a later edit touches the same lines/,
  );

  pi.answers.push("Apply the clean files only");
  await pi.command(apply);
  assert.deepEqual([read(pi.cwd, "a.txt"), read(pi.cwd, "b.txt")], ["a\nmine\n", "b\nx\n"]);
  const marked = await pi.command(`${apply} --markers --yes`);
  assert.equal(read(pi.cwd, "a.txt"), "a\n<<<<<<< yours\nmine\n=======\nx\n>>>>>>> proposal\n");
  assert.doesNotMatch(marked, /LOST WORK/);
  await pi.command(undoCommand(marked));
  assert.deepEqual([read(pi.cwd, "a.txt"), workspaces(pi)], ["a\nmine\n", []]);
});

test("a task that reverts the user's uncommitted work raises the alarm, and its command brings the work back", async (t) => {
  const pi = await startPi(t);
  sh(pi.cwd, "echo mine >> a.txt; echo notes > notes");
  const { text } = await pi.play(
    { workspace: "isolated" },
    bash("git checkout -q .; git clean -fq; echo x >> b.txt"),
    "done",
  );
  await pi.command(`${text.match(/LOST WORK: .*(\/receipts undo .*)/)[1]} --yes`);
  assert.equal(sh(pi.cwd, "cat a.txt notes b.txt"), "a\nmine\nnotes\nb\nx\n");
});

test("a file that is too large for other receipts comes back when its apply is undone", async (t) => {
  const pi = await startPi(t, { config: { receipts: { maxFileBytes: 1000 } } });
  sh(pi.cwd, "seq 9999 > rows.csv");
  const before = workTree(pi.cwd);
  const { receipt } = await pi.play({ workspace: "isolated" }, bash("echo header > rows.csv"), "done");
  assert.equal(read(pi.cwd, "rows.csv"), "header\n");
  assert.match(await pi.command(`/receipts diff ${receipt.id}`), /rows\.csv/);
  await pi.command(`/receipts undo ${receipt.id} --yes`);
  assert.equal(workTree(pi.cwd), before);
});
