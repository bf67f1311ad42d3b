import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { Receipts } from "../../index.js";
import { bash, gate, textOf, tool, writeFile } from "../support/model.js";
import { startPi, until } from "../support/pi.js";
import { latch, lines, opaque, read, repository, scratch, sh, workTree, write } from "../support/repo.js";

const summary = ({ receipt }) =>
  receipt.files.map(
    (file) => `${file.change} ${file.path} +${file.linesAdded} -${file.linesRemoved} ${file.attribution}`,
  );
const does = (pi, name, ...steps) => pi.model.script(name, ...steps, "done");

test("a receipt has what changed on disk, by any means, against the bytes that the task found", async (t) => {
  const pi = await startPi(t, {
    cwd: repository({ ".gitignore": "*.log\n", a: "a\n", b: "b\n", gone: "1\n2\n", "src/run": "" }),
  });
  sh(pi.cwd, "echo mine >> a; echo mine > untracked");
  const [before, found] = [workTree(pi.cwd), scratch()];
  sh(pi.cwd, `cp -a . ${found}`);
  const edit = tool("edit", { path: "../a", edits: [{ oldText: "a\n", newText: "A\n" }] });
  const shell = bash(
    "cd ..; echo x >> untracked; rm gone; chmod +x src/run; echo x > noise.log; echo x >> b; git commit -qm c b",
  );
  const result = await pi.task({ cwd: "src", prompt: does(pi, "a", [edit, writeFile("new/file", "n\n")], shell) });
  assert.deepEqual(summary(result), [
    "modified a +1 -1 certain",
    "modified b +1 -0 certain",
    "deleted gone +0 -2 certain",
    "added src/new/file +1 -0 certain",
    "mode src/run +0 -0 certain",
    "modified untracked +1 -0 certain",
  ]);
  const { id, patchPath } = result.receipt;
  assert.ok(
    result.text.includes(`done\nReceipt ${id}: 6 files changed (+4 -3); committed\n`) &&
      result.text.includes(patchPath),
    result.text,
  );
  assert.doesNotMatch(result.text, /LOST/);
  assert.match(await pi.command("/receipts diff"), /^-a\n\+A\n mine$/m);

  sh(pi.cwd, "rm noise.log; git gc -q --prune=now");
  const after = workTree(pi.cwd);
  sh(found, `git apply ${patchPath}`);
  assert.equal(workTree(found), after);

  const later = await pi.again();
  const git = () => sh(pi.cwd, "git rev-parse HEAD; sha1sum .git/index");
  const gitBefore = git();
  later.answers.push(false, true);
  assert.equal(await later.command(`/receipts undo ${id}`), "Nothing was changed.");
  assert.match(
    (await later.event(({ method }) => method === "confirm")).message,
    /restore a\n.*delete src\/new\/file/s,
  );
  assert.match(await later.command(`/receipts undo ${id}`), /^Undid .*6 files.*The task committed/s);
  assert.deepEqual([workTree(pi.cwd), git()], [before, gitBefore]);
  await later.command(`/receipts redo ${id} --yes`);
  assert.equal(workTree(pi.cwd), after);
  assert.equal(sh(pi.agentDir, "find native-subagents/receipts -perm /077"), "");
});

test("a false claim, a failure and a long list each get an honest, short summary", async (t) => {
  const pi = await startPi(t);
  assert.match(
    (await pi.task({ prompt: pi.model.script("a", "I rewrote everything.") })).text,
    /I rewrote everything\.\nReceipt \w+: no files changed$/,
  );
  assert.equal((await pi.task({ agent: "scout", prompt: "look" })).receipt, undefined);
  const failed = await pi.task({
    prompt: pi.model.script("b", bash("for n in $(seq 500); do echo $n > f$n; done"), { status: 400 }),
  });
  assert.deepEqual([failed.ok, failed.receipt.files.length, failed.text.length < 2000], [false, 500, true]);
});

test("changes between calls are external, and an undo keeps them and later edits", async (t) => {
  const pi = await startPi(t);
  const user = (command, step) => () => sh(pi.cwd, command) || step;
  const change = (line, word) => `sed -i '${line}s/line/${word}/' src/long.txt`;
  const result = await pi.task({
    prompt: does(
      pi,
      "a",
      bash(change(1, "task")),
      user(`${change(10, "during")}; echo x >> b.txt`, bash(change(20, "task"))),
    ),
  });
  assert.deepEqual(summary(result), ["modified b.txt +1 -0 external", "modified src/long.txt +2 -2 certain"]);
  assert.deepEqual(result.touchedFiles, [join(pi.cwd, "src/long.txt")]);

  sh(pi.cwd, change(30, "later"));
  assert.match(await pi.command(`/receipts undo ${result.receipt.id} --yes`), /merge src\/long\.txt/);
  assert.deepEqual(
    [read(pi.cwd, "src/long.txt"), read(pi.cwd, "b.txt")],
    [lines(30).replace("line 10", "during 10").replace("line 30", "later 30"), "b\nx\n"],
  );
});

test("an undo changes nothing on a conflict, through a symlink, or while a task writes", async (t) => {
  const pi = await startPi(t);
  const { receipt } = await pi.task({
    prompt: does(pi, "a", bash("echo task > a.txt; echo task > b.txt; rm src/long.txt")),
  });
  const refused = async (reason, asker = pi) => {
    const before = workTree(pi.cwd);
    assert.match(await asker.command(`/receipts undo ${receipt.id} --yes`), reason);
    assert.equal(workTree(pi.cwd), before);
  };
  sh(pi.cwd, "echo later > b.txt");
  await refused(/Nothing was changed.*conflict b\.txt/s);
  const outside = scratch();
  sh(pi.cwd, `echo task > b.txt; rmdir src; ln -s ${outside} src`);
  await refused(/src\/long\.txt \(src is in its way/);
  assert.deepEqual(readdirSync(outside), []);
  sh(pi.cwd, "rm src");

  const held = gate("done");
  const ticket = await pi.ticket([{ prompt: pi.model.script("b", bash("sed -i '1i top' a.txt"), held) }]);
  await held.reached;
  await refused(/A task is writing/);
  await refused(/A task is writing/, await pi.again());
  held.open();
  await ticket.delivered();
  assert.match(await pi.command(`/receipts undo ${receipt.id} --yes`), /^Undid/);
  assert.match(await pi.command("/receipts undo ../../x --yes"), /not found/);
});

test("disjoint scopes run together; file tools outside are blocked, and shell writes are listed", async (t) => {
  const pi = await startPi(t);
  sh(pi.cwd, "ln -s ../a.txt src/alias");
  const second = gate(bash("echo x >> a.txt; echo x >> b.txt"));
  const blocked = [writeFile("../a.txt", "no"), writeFile("deep/x.txt", "no"), writeFile("alias", "no")];
  const { details, text } = await pi.delegate({
    tasks: [
      { id: "top", writes: ["a.txt"], prompt: does(pi, "top", second) },
      {
        id: "src",
        cwd: "src",
        writes: ["*"],
        prompt: pi.model.script(
          "src",
          [writeFile("x.txt", "x\n"), ...blocked],
          bash("echo x >> ../b.txt"),
          () => second.open() ?? "done",
        ),
      },
    ],
  });
  const replies = pi.model.requestsOf("src")[1].body.messages.slice(-3).map(textOf);
  assert.ok(
    replies.every((reply) => reply.includes("is outside this task's write scope (*)")),
    replies.join(),
  );
  assert.deepEqual(
    [details.serializedNotice, read(pi.cwd, "a.txt"), existsSync(join(pi.cwd, "src/deep"))],
    [undefined, "a\nx\n", false],
  );
  assert.deepEqual(
    details.results.map(({ receipt }) => receipt.outOfScope),
    [["b.txt"], ["b.txt"]],
  );
  assert.match(text, /WARNING: task top \(inline\) wrote outside its write scope: b\.txt/);
  assert.ok(details.overlapWarning.includes(`files: ${join(pi.cwd, "b.txt")}.`));
  assert.match(
    (
      await pi.delegate({
        tasks: [
          { prompt: "a", writes: ["src/**"] },
          { prompt: "b", writes: ["**/*.txt"] },
        ],
      })
    ).text,
    /Serialized/,
  );
});

test("overlapping calls are ambiguous, and undoing them takes its own yes", async (t) => {
  const pi = await startPi(t);
  const open = latch();
  const afterOpen = async () => (await until(open.reached)) && bash(opaque("echo x >> b.txt"));
  const { details, text } = await pi.delegate({
    tasks: [
      { writes: ["a.txt"], prompt: does(pi, "a", bash(opaque(open.command))) },
      {
        writes: ["b.txt", "own"],
        prompt: pi.model.script(
          "b",
          afterOpen,
          async () =>
            open.open() ?? ((await until(() => pi.model.requestsOf("a").length === 2)) && bash("echo x > own")),
          "done",
        ),
      },
    ],
  });
  assert.deepEqual(details.results.map(summary), [[], ["modified b.txt +1 -0 ambiguous", "added own +1 -0 certain"]]);
  assert.doesNotMatch(text, /WARNING/);
  const { id } = details.results[1].receipt;
  assert.match(await pi.command(`/receipts undo ${id} --yes`), /1 file.*skip b\.txt.*--ambiguous/s);
  assert.equal(read(pi.cwd, "b.txt"), "b\nx\n");
  pi.answers.push(true);
  await pi.command(`/receipts undo ${id}`);
  assert.equal(sh(pi.cwd, "git status --porcelain"), "");
});

for (const [name, overlapping] of [
  ["after it", false],
  ["in a call that was already open", true],
]) {
  test(`a stash that wipes out a sibling's work ${name}, and the user's, is named with the command that brings them back`, async (t) => {
    const pi = await startPi(t, { config: { receipts: { guard: false } } });
    sh(pi.cwd, "echo mine >> b.txt");
    const [written, finished] = [latch(), gate("done")];
    const victim = async () => (overlapping ? await until(written.reached) : true) && writeFile("a.txt", "precious\n");
    const culprit = async () =>
      (overlapping ? true : await finished.reached) !== false && bash(`${written.command}; git stash -q; echo x > own`);
    finished.reached.then(written.open);
    const { details, text } = await pi.delegate({
      tasks: [
        { id: "victim", writes: ["a.txt"], prompt: pi.model.script("v", victim, finished) },
        { id: "culprit", writes: ["own"], prompt: pi.model.script("c", culprit, () => finished.open() ?? "done") },
      ],
    });
    assert.deepEqual(
      details.results[1].lostWork.map(({ path, victim }) => [path, victim]),
      [
        ["a.txt", "task victim (inline)"],
        ["b.txt", undefined],
      ],
    );
    const [, command] = text.match(
      /LOST WORK: task culprit \(inline\) reverted or overwrote the work of task victim \(inline\) in a\.txt\. .*: (\/receipts .*)/,
    );
    assert.match(text, /LOST WORK: .*uncommitted changes made by hand in b\.txt/);
    assert.doesNotMatch(pi.notices().join(), /LOST WORK/);
    await pi.command(`${command} --yes`);
    assert.deepEqual(
      ["a.txt", "b.txt", "own"].map((file) => read(pi.cwd, file)),
      ["precious\n", "b\nmine\n", "x\n"],
    );
  });
}

test("past a limit a file is listed but not restorable, and old receipts expire", async (t) => {
  const pi = await startPi(t, { config: { receipts: { maxFileBytes: 100 } } });
  const { receipt, text } = await pi.task({ prompt: does(pi, "a", bash("echo x >> src/long.txt; echo x >> a.txt")) });
  assert.deepEqual(
    receipt.files.map(({ path, restorable }) => [path, restorable]),
    [
      ["a.txt", true],
      ["src/long.txt", false],
    ],
  );
  assert.match(text, /src\/long\.txt \[not restorable: .*maxFileBytes/);
  assert.match(
    await pi.command(`/receipts undo ${receipt.id} --yes`),
    /restore a\.txt\n.*skip src\/long\.txt \(not restorable/s,
  );

  sh(dirname(receipt.patchPath), "touch -d '15 days ago' *");
  await pi.task({ prompt: "nothing" });
  assert.match(await pi.command(`/receipts diff ${receipt.id}`), /not found/);
  assert.equal(sh(pi.agentDir, "ls native-subagents/receipts/blobs"), "");
});

test("outside git a receipt covers the file tools, and says so", async (t) => {
  const cwd = write(scratch(), { old: "old\n" });
  const pi = await startPi(t, { cwd });
  const result = await pi.task({
    prompt: does(pi, "a", writeFile("old", "new\n"), writeFile("dir/new", "new\n"), bash("echo x > unseen")),
  });
  assert.deepEqual(summary(result), ["added dir/new +1 -0 certain", "modified old +1 -1 certain"]);
  assert.match(result.text, /Outside git, a receipt covers only the file tools/);
  await pi.command(`/receipts undo ${result.receipt.id} --yes`);
  assert.deepEqual([readdirSync(cwd), read(cwd, "old")], [["old", "unseen"], "old\n"]);
});

test("a task whose Pi is killed has a receipt after the next start, and its undo gives the user's bytes back", async (t) => {
  const pi = await startPi(t);
  sh(pi.cwd, "echo mine >> a.txt");
  const running = latch();
  await pi.ticket([{ prompt: does(pi, "a", bash("cat a.txt"), bash(`echo child > a.txt; ${running.command}`)) }]);
  await until(running.reached);
  await pi.stop("SIGKILL");
  running.open();
  const next = await pi.again();
  const [, command] = next
    .notices()
    .join()
    .match(/To take its changes back: (.*)/);
  await next.command(`${command} --yes`);
  assert.equal(read(pi.cwd, "a.txt"), "a\nmine\n");
  const [{ about }] = await new Receipts(pi.agentDir).list(pi.cwd, 1);
  assert.match(read(about.transcript), /echo child/);
});

test("old run folders are pruned, and `receipts.record` turns a delegate task's receipt off", async (t) => {
  const pi = await startPi(t, { config: { runs: { maxAgeDays: 2 }, receipts: { record: [] } } });
  const old = await pi.task({ agent: "coder", prompt: does(pi, "a", bash("echo x >> a.txt")) });
  const recent = await pi.task({ prompt: does(pi, "b", bash("true")) });
  assert.deepEqual([old.receipt, old.error, old.warnings], [undefined, undefined, []]);
  sh(dirname(old.sessionFile), "touch -d '3 days ago' . *");
  await pi.again();
  await until(() => !existsSync(dirname(old.sessionFile)));
  assert.ok(existsSync(recent.sessionFile));
});

test("while delegate.json cannot be read, no transcript is deleted, proposals are held, and the user is told", async (t) => {
  const first = await startPi(t);
  const old = await first.task({ prompt: does(first, "old", bash("true")) });
  await first.stop();
  sh(dirname(old.sessionFile), "touch -d '40 days ago' . *");
  const settings = '{ "runs": { "maxAgeDays": 365 }, "workspaces": { "review": true }';
  first.configure(settings);

  const pi = await first.again();
  await until(() => /delegate\.json: .*proposals are held, nothing old is deleted/.test(pi.notices().join()));
  const isolated = (name) => pi.task({ workspace: "isolated", prompt: does(pi, name, bash("echo x >> a.txt")) });
  const held = await isolated("held");
  assert.deepEqual(
    [held.integration.status, read(pi.cwd, "a.txt"), existsSync(old.sessionFile)],
    ["held", "a\n", true],
  );

  pi.configure("{}");
  await isolated("applied");
  assert.equal(read(pi.cwd, "a.txt"), "a\nx\n");
  await pi.again();
  await until(() => !existsSync(old.sessionFile));
});

test("a file that is saved by hand during two scoped tasks' commands is not called their stray write", async (t) => {
  const pi = await startPi(t, { cwd: repository({ "mine.txt": "a\n" }) });
  const signals = scratch();
  const task = (id) => ({
    id,
    writes: [`${id}/**`],
    prompt: pi.model.script(id, bash(`sh ${signals}/wait ${id}`), "done"),
  });
  write(signals, { wait: `cd ${signals}; touch $1; until [ -e saved ]; do sleep 0.05; done` });
  const call = pi.delegate({ tasks: [task("one"), task("two")] });
  await until(() => ["one", "two"].every((id) => existsSync(join(signals, id))));
  write(pi.cwd, { "mine.txt": "by hand\n" });
  write(signals, { saved: "" });
  const { text, details } = await call;
  assert.match(text, /task one \(inline\) ran a command while files outside its write scope changed.*: mine\.txt/);
  assert.doesNotMatch(text, /wrote outside/);
  assert.equal(details.overlapWarning, undefined);
});
