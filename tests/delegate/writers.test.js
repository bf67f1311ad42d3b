import assert from "node:assert/strict";
import { existsSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { bash, gate, writeFile } from "../support/model.js";
import { startPi } from "../support/pi.js";
import { picture, read, scratch, sh, workTree, write } from "../support/repo.js";

const worktrees = (cwd) =>
  sh(cwd, "git worktree list --porcelain | grep -c ^worktree; git for-each-ref refs/pi-native-subagents").trim();

test("shared writers run in task order, whatever becomes of the one before", async (t) => {
  const pi = await startPi(t);
  const held = gate(bash("echo 1 >> a.txt"));
  const ticket = await pi.ticket([
    { prompt: pi.model.script("first", held, { status: 400 }) },
    { id: "dropped", prompt: pi.model.script("dropped") },
    { cwd: "src", prompt: pi.model.script("third", bash("echo 3 >> ../a.txt"), "done") },
    { agent: "scout", prompt: pi.model.script("reader", "done") },
  ]);
  await held.reached;
  assert.deepEqual(
    ticket.details.progress.map(({ waitingFor }) => waitingFor),
    [undefined, 0, 1, undefined],
  );
  assert.match(
    await pi.refusal([{ prompt: "write" }]),
    new RegExp(`^Rejected before dispatch; no tasks were started.*${pi.cwd}.*ticket ${ticket.id}`),
  );
  await ticket.act("cancel", { taskId: "dropped", force: true });
  await ticket.reaches("RUNNING · 2/4");
  assert.equal(pi.model.requestsOf("third").length, 0);

  held.open();
  const { details, content } = await ticket.delivered();
  assert.equal(read(pi.cwd, "a.txt"), "a\n1\n3\n");
  assert.deepEqual(
    details.results.map(({ serializedGroup }) => serializedGroup),
    [0, 0, 0, undefined],
  );
  assert.match(content, /^Serialized: /m);
  assert.doesNotMatch(content, /WARNING|LOST/);
});

test("a mix of shared and isolated writers is refused, and so is a place that cannot be verified", async (t) => {
  const pi = await startPi(t);
  assert.match(
    await pi.refusal([{ prompt: "a" }, { prompt: "b", workspace: "isolated" }]),
    /one shared and one isolated/,
  );
  assert.match(
    await pi.refusal([{ prompt: "a", cwd: write(scratch(), { ".git": "nonsense" }) }]),
    /cannot be verified/,
  );
  assert.ok((await pi.task({ prompt: "a" })).ok);
});

test("without admission, two writers of one file are warned of, through the shell too", async (t) => {
  const pi = await startPi(t, { config: { allowUnsafeSharedWrites: true } });
  const second = gate(bash("echo 2 >> a.txt"));
  const { details } = await pi.delegate({
    tasks: [
      { prompt: pi.model.script("a", writeFile("a.txt", "1\n"), () => second.open() ?? "done") },
      { prompt: pi.model.script("b", second, writeFile("own", ""), "done") },
    ],
  });
  assert.match(details.dispatchWarning, /allowUnsafeSharedWrites/);
  assert.ok(
    details.overlapWarning.startsWith(
      `WARNING: Tasks without a verified ordering wrote the same files: ${join(pi.cwd, "a.txt")}.`,
    ),
  );
});

test("touchedFiles has shell edits to files that were dirty already, and commits", async (t) => {
  const pi = await startPi(t);
  sh(pi.cwd, "echo mine >> a.txt; echo mine >> src/long.txt");
  const { touchedFiles } = await pi.task({
    prompt: pi.model.script("a", bash("echo x >> a.txt; echo x >> b.txt; git commit -qm c b.txt"), "done"),
  });
  assert.deepEqual(touchedFiles, [join(pi.cwd, "a.txt"), join(pi.cwd, "b.txt")]);
});

test("isolated tasks start from the dirty state, run together, and are applied without touching index or branch", async (t) => {
  const pi = await startPi(t);
  sh(
    pi.cwd,
    "echo staged >> a.txt; git add a.txt; echo dirty >> a.txt; echo untracked > u; chmod 600 u; git update-index --assume-unchanged b.txt; echo hidden >> b.txt",
  );
  const gitState = () => sh(pi.cwd, "git rev-parse HEAD; git branch; git stash list; sha1sum .git/index");
  const [before, tree] = [gitState(), workTree(pi.cwd)];
  const meeting = gate("done");
  const isolated = (name, command, last) => ({
    workspace: "isolated",
    prompt: pi.model.script(name, bash(command), last),
  });
  const { details, text } = await pi.delegate({
    tasks: [
      isolated(
        "a",
        "cat a.txt b.txt u > seen; printf '\\0\\1' > bin; echo more >> u; sed -i 1s/line/top/ src/long.txt; rm b.txt; git commit -qam mine",
        meeting,
      ),
      isolated("b", "sed -i 30s/line/end/ src/long.txt; ln -s a.txt link", () => meeting.open() ?? "done"),
      isolated("c", "true", "done"),
      isolated("d", "true", { status: 400 }),
    ],
  });
  assert.deepEqual(
    details.results.map(({ integration }) => integration.status),
    ["applied_unverified", "applied_unverified", "no_changes", "discarded"],
  );
  assert.deepEqual(details.results[0].integration.appliedFiles, ["b.txt", "bin", "seen", "src/long.txt", "u"]);
  assert.equal(read(pi.cwd, "seen"), "a\nstaged\ndirty\nb\nhidden\nuntracked\n");
  assert.match(read(pi.cwd, "src/long.txt"), /^top 1\n.*end 30\n$/s);
  assert.deepEqual([gitState(), worktrees(pi.cwd), statSync(join(pi.cwd, "u")).mode & 0o777], [before, "1", 0o600]);
  assert.doesNotMatch(text, /WARNING/);

  for (const { receipt } of details.results.slice(0, 2)) await pi.command(`/receipts undo ${receipt.id} --yes`);
  assert.equal(workTree(pi.cwd), tree);
});

test("a proposal that conflicts, or whose batch is cancelled, is kept whole for recovery", async (t) => {
  const pi = await startPi(t);
  const userEdits = () => writeFileSync(join(pi.cwd, "a.txt"), "the user's\n") ?? "done";
  const { ok, integration, receipt } = await pi.task({
    workspace: "isolated",
    prompt: pi.model.script("a", bash("echo x > a.txt; echo x >> b.txt"), userEdits),
  });
  assert.deepEqual(
    [ok, integration.status, integration.conflicts.map(({ path }) => path), integration.appliedFiles],
    [false, "conflict", ["a.txt"], []],
  );
  assert.deepEqual(
    [read(pi.cwd, "a.txt"), read(pi.cwd, "b.txt"), read(integration.worktreePath, "b.txt")],
    ["the user's\n", "b\n", "b\nx\n"],
  );
  assert.equal(
    sh(pi.cwd, `git diff --name-only ${integration.baselineRef} ${integration.proposalRef}`),
    "a.txt\nb.txt\n",
  );
  assert.match(await pi.command(`/receipts undo ${receipt.id} --yes`), /is held, and is not in your files/);
  sh(pi.cwd, `git checkout -q .; git apply ${integration.patchPath}; git checkout -q .`);

  const held = gate("never");
  const ticket = await pi.ticket([
    { workspace: "isolated", prompt: pi.model.script("b", writeFile("half", "h"), held) },
  ]);
  await held.reached;
  await ticket.act("cancel", { force: true });
  const [retained] = (await ticket.delivered()).details.results;
  assert.deepEqual(
    [retained.integration.status, retained.integration.proposedFiles, existsSync(join(pi.cwd, "half"))],
    ["retained", ["half"], false],
  );
});

test("a scratch task works on a copy that is thrown away, beside any other writer", async (t) => {
  const pi = await startPi(t);
  sh(pi.cwd, "echo dirty >> a.txt; ln -s $PWD/b.txt inner");
  const before = picture(pi.cwd);
  const where = join(scratch(), "where");
  const copy = {
    workspace: "scratch",
    cwd: "src",
    prompt: pi.model.script(
      "a",
      bash(`pwd > ${where}; cat ../a.txt >> ${where}; echo x > ../inner; git commit -qam x`),
      "done",
    ),
  };
  const { details } = await pi.delegate({ tasks: [copy] });
  const [folder, ...seen] = read(where).split("\n");
  assert.deepEqual(
    [folder.endsWith("/src"), existsSync(folder), seen, picture(pi.cwd)],
    [true, false, ["a", "dirty", ""], before],
  );
  assert.match(details.results[0].receiptSummary, /modified b\.txt.*did not reach your files/s);
  assert.equal((await pi.delegate({ tasks: [copy, { prompt: "write" }] })).details.serializedNotice, undefined);

  sh(pi.cwd, `ln -s ${scratch()} out`);
  assert.ok((await pi.task(copy)).ok);
  assert.match(
    (await pi.task({ workspace: "isolated", cwd: scratch(), prompt: "a" })).error,
    /not in a git repository/,
  );
});
