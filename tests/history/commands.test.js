import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ReceiptHistory } from "../../index.js";
import { bash, gate, textOf, tool, writeFile } from "../support/model.js";
import { printMode, startPi } from "../support/pi.js";
import { read, repository, scratch, sh, workTree, write } from "../support/repo.js";

const idsIn = (listing) => listing.match(/^\w{8}(?= {2})/gm) ?? [];

test("the history outlasts a restart, needs no delegate tool, and works in print mode", async (t) => {
  const first = await startPi(t, { config: { tool: "never" } });
  assert.equal(await first.command("/receipts"), "This project has no receipts.");
  await first.call("bash", { command: "echo A > a.txt; seq 30000 > 'big file'; echo KEY=secret > .env" });
  await first.call("write", { path: "b.txt", content: "B\n" });
  assert.ok(!first.model.parentRequests[0].tools.includes("delegate"));

  const pi = await first.again();
  const listing = await pi.command("/receipts");
  const [newer, older] = idsIn(listing);
  assert.match(
    listing,
    /^\w{8} {2}\d{4}-\d\d-\d\d \d\d:\d\d · main agent · 1 file \+1 -1 · \$0\.\d+\n {2}parent: go\n {2}b\.txt \(\+1 -1\)\n {2}Transcript: \/.*\.jsonl\n/,
  );
  assert.deepEqual(idsIn(await pi.command("/receipts a.txt")), [older]);
  assert.deepEqual(idsIn(await pi.command("/receipts big file")), [older]);
  assert.deepEqual(idsIn(await pi.command("/receipts MAIN go")), [newer, older]);
  assert.match(await pi.command("/receipts src/long.txt"), /^No receipt changed/);

  const { stdout } = await printMode(pi, `/receipts diff ${older}`);
  assert.match(stdout, /^modified a\.txt \(\+1 -1\)\n@@ -1 \+1 @@\n-a\n\+A$.*\n\+10000\n$/ms);
  assert.match((await printMode(pi, `/receipts undo ${newer}`)).stdout, /restore b\.txt\n.*Add --yes/);
  assert.equal(read(pi.cwd, "b.txt"), "B\n");
  await printMode(pi, `/receipts undo ${older} 'big file' --yes`);
  assert.deepEqual([existsSync(join(pi.cwd, "big file")), read(pi.cwd, "a.txt")], [false, "A\n"]);
  assert.match(await pi.command("/receipts a.txt"), / · partly undone\n/);
  await assert.rejects(printMode(pi, "/receipts undo nobody --yes"), { code: 1, stderr: /'nobody' not found/ });
  assert.match(await pi.command(`/receipts undo ${older} --force`), /^undo has no option --force\.\nUsage/);
  assert.match(await pi.command(`/receipts rewind ${older} a.txt`), /^rewind has no use for a\.txt/);
  assert.match(await pi.command(`/receipts undo ${older} "" --yes`), /has no file/);
});

test("a task's name serves as its id, also while it runs", async (t) => {
  const pi = await startPi(t);
  const held = gate("done");
  const ticket = await pi.ticket([{ id: "fix", prompt: pi.model.script("fix", writeFile("a.txt", "fixed\n"), held) }]);
  await held.reached;
  assert.match(await pi.command("/receipts"), /task fix .* · running\n/);
  assert.match(await pi.command("/receipts diff fix"), /^Receipt \w{8} · so far.*\n-a\n\+fixed$/s);
  assert.match(await pi.command("/receipts undo fix --yes"), /still running/);
  held.open();
  await ticket.delivered();
  await pi.command("/receipts undo fix --yes");
  assert.equal(read(pi.cwd, "a.txt"), "a\n");
  assert.match(await pi.command("/receipts fix"), / · undone\n/);
  await pi.command("/receipts redo fix --yes");
  assert.equal(read(pi.cwd, "a.txt"), "fixed\n");
});

test("a rewind asks once, covers children, keeps a hand edit, and is taken back by one command", async (t) => {
  const pi = await startPi(t, { cwd: repository({ ".gitignore": ".env\n", "a.txt": "a\n", f: "1\n2\n3\n4\n5\n6\n" }) });
  sh(pi.cwd, "echo KEY=old > .env");
  await pi.call("bash", { command: "echo kept > a.txt" });
  await pi.call("bash", { command: "sed -i s/1/one/ f; echo KEY=new > .env" });
  await pi.task({ prompt: pi.model.script("child", bash("sed -i s/one/ONE/ f; echo x > new"), "done") });
  sh(pi.cwd, "sed -i s/6/hand/ f");
  const [after, [, second]] = [workTree(pi.cwd), idsIn(await pi.command("/receipts"))];
  assert.doesNotMatch(await pi.command(`/receipts diff ${second}`), /KEY=/);

  pi.answers.push(false, true);
  assert.equal(await pi.command(`/receipts rewind ${second}`), "Nothing was changed.");
  const report = await pi.command(`/receipts rewind ${second}`);
  assert.deepEqual(pi.questions(), Array(2).fill("Rewind 2 receipts in 3 files?"));
  assert.equal(sh(pi.cwd, "ls; cat a.txt f .env"), "a.txt\nf\nkept\n1\n2\n3\n4\n5\nhand\nKEY=old\n");
  await pi.call("read", { path: "a.txt" });
  const told = pi.model.parentRequests.at(-1).body.messages.map(textOf).join("\n");
  assert.match(told, /The user ran \/receipts rewind.*merge f/s);
  assert.doesNotMatch(told, /KEY=/);

  const [command, id] = report.match(/\/receipts unrewind (\w+)/);
  const later = await pi.again();
  assert.match(await later.command(`/receipts undo ${id} --yes`), /is a rewind/);
  await later.command(`${command} --yes`);
  assert.equal(workTree(pi.cwd), after);
  assert.doesNotMatch(await later.command("/receipts"), /undone/);
  assert.match(await later.command(`${command} --yes`), /taken back already/);
});

test("a fork offers a rewind, which can be declined, and a clone offers none", async (t) => {
  const pi = await startPi(t);
  for (const content of ["1\n", "2\n", "3\n"]) await pi.call("write", { path: "a.txt", content });
  const { messages } = await pi.send("get_fork_messages");
  await pi.send("clone");
  assert.deepEqual(pi.questions(), []);
  pi.answers.push("Rewind the files too", "Keep the files as they are");
  await pi.send("fork", { entryId: messages[2].entryId });
  assert.equal(read(pi.cwd, "a.txt"), "2\n");
  await pi.send("fork", { entryId: messages[1].entryId });
  assert.deepEqual([pi.questions().length, read(pi.cwd, "a.txt")], [2, "2\n"]);

  await pi.call("write", { path: "a.txt", content: "forked\n" });
  await pi.command(`/receipts rewind ${idsIn(await pi.command("/receipts")).at(-1)} --yes`);
  assert.equal(read(pi.cwd, "a.txt"), "a\n");
});

test("a version 1 rewind is taken back", async () => {
  const [cwd, agentDir] = [repository({ f: "0\n" }), scratch()];
  const store = join(agentDir, "native-subagents/receipts");
  const fixture = join(import.meta.dirname, "../fixtures/formats/rewind-v1");
  write(store, { "records/rewind01.json": read(fixture, "records/rewind01.json").replace("{{ROOT}}", cwd) });
  sh(store, `cp -r '${fixture}/blobs' .`);
  await new ReceiptHistory(agentDir).unrewind({ cwd });
  assert.equal(sh(cwd, "cat f d/new"), "1\nnew\n");
});

test("stage and commit ask, name the receipt that lines build on, and tell the model", async (t) => {
  const pi = await startPi(t);
  for (const [id, text] of Object.entries({ base: "one", top: "two" }))
    await pi.task({
      id,
      prompt: pi.model.script(id, tool("read", { path: "a.txt" }), writeFile("a.txt", `${text}\n`), "done"),
    });
  await pi.call("write", { path: "b.txt", content: "B\n" });
  sh(pi.cwd, "echo mine >> b.txt");
  assert.match(
    await pi.command("/receipts diff --all"),
    /^3 receipts.*\n@@ -1 \+1 @@ .*task top .*\n-a\n\+two\n.*main agent \w{8}\n-b\n\+B$/s,
  );
  assert.match(await pi.command("/receipts commit --yes"), /^commit needs a receipt/);
  assert.match(await pi.command("/receipts commit top -m"), /^-m needs a message/);
  assert.match(await pi.command("/receipts undo base,top --yes"), /one receipt at a time/);
  assert.match(
    await pi.command("/receipts commit top --yes"),
    /\n {2}\w{8} task base .*\nTo include it: \/receipts commit \w{8},\w{8}$/,
  );
  assert.match((await printMode(pi, "/receipts stage base")).stdout, /modified a\.txt \(\+1 -1\)\n.*Add --yes/);
  assert.equal(sh(pi.cwd, "git diff --cached"), "");
  await assert.rejects(printMode(pi, "/receipts diff --all"), { code: 1, stderr: /This conversation has no receipts/ });
  assert.match((await printMode(pi, "-c", "/receipts diff --all")).stdout, /^3 receipts/);

  assert.match(await pi.command("/receipts stage --all b.txt --yes"), /^Staged 1 file \+1 -1\./);
  pi.answers.push(true, true);
  const reply = await pi.command(`/receipts commit top -m "Say \\"two\\"" -m '$(body)'`);
  assert.deepEqual(pi.questions(), ["Include the work that it builds on?", "Commit the lines of 2 receipts?"]);
  assert.match(reply, /^Committed \w{7}: 1 file \+1 -1 · Say "two"\n/);
  assert.equal(sh(pi.cwd, "git log -1 --format=%B; git show HEAD:a.txt :b.txt"), 'Say "two"\n\n$(body)\n\ntwo\nB\n');
  assert.match(await pi.command("/receipts commit base,top --yes"), /HEAD has these lines already/);
  await pi.call("ls", {});
  assert.match(JSON.stringify(pi.model.parentRequests.at(-1).body), /The user ran \/receipts commit\. Committed/);
});
