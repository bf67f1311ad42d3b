import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import * as addon from "../../lib/internal.js";
import { read, repository, scratch, sh, workTree, write } from "../support/repo.js";

// Each stored format, as a release wrote it. These files never change; a new version gets a new one.
const FIXTURES = join(import.meta.dirname, "../fixtures/formats");

function setUp() {
  const [root, agentDir] = [repository({ clean: "clean\n", dirty: "dirty\n" }), scratch()];
  sh(root, "echo mine >> dirty");
  const state = join(agentDir, "native-subagents");
  const commit = sh(root, "git rev-parse HEAD").trim();
  const fixture = (name) =>
    read(FIXTURES, name)
      .replaceAll("{{ROOT}}", root)
      .replaceAll("{{COMMIT}}", commit)
      .replaceAll("{{AGENT_DIR}}", agentDir);
  return { root, agentDir, state, fixture };
}

async function resolve({ root, agentDir }, task) {
  const config = { ...(await addon.loadDelegateConfig(agentDir)).config, fastModels: ["local/*"] };
  const [resolution] = await addon.resolveLaunches([task], {
    cwd: root,
    agentDir,
    homeDir: agentDir,
    config,
    catalog: { agents: [], warnings: [] },
  });
  return resolution;
}

test("a version 1 snapshot gives evidence", () => {
  const { root, fixture } = setUp();
  sh(root, "echo child >> clean; git commit -qam child");
  assert.deepEqual(addon.collectTrackedMutationEvidenceSync(JSON.parse(fixture("snapshot-v1.json"))).changedFiles, [
    "clean",
  ]);
});

test("a version 1 recovery descriptor opens whole, is reported, and resumes under its digest", async () => {
  const place = setUp();
  const text = place.fixture("recovery-descriptor-v1.json");
  const stored = JSON.parse(text);
  write(place.state, {
    "runs/run00001/recovery-descriptor.json": text,
    "runs/run00001/session.jsonl": "{}\n",
    "live/run00001": "",
  });
  assert.deepEqual(
    await addon.readRecoveryDescriptor(join(dirname(stored.sessionFile), "recovery-descriptor.json")),
    stored,
  );
  sh(place.root, "rm clean");
  assert.match(
    (await addon.recoverAfterCrash(place.agentDir, place.root))[0].message,
    /own: Do it\.\nChanged since it began: clean\n/,
  );
  const { launch } = await resolve(place, { resumeFrom: stored.sessionFile });
  for (const field of ["launchContractDigest", "fast", "extensionBindings", "acceptance", "writes"])
    assert.deepEqual(launch[field], stored[field]);
});

test("a version 1 receipt opens whole, and is redone and undone", async () => {
  const { root, agentDir, state, fixture } = setUp();
  const record = fixture("receipt-v1/records/receipt1.json");
  write(state, { "receipts/records/receipt1.json": record });
  sh(state, `cp -rn ${FIXTURES}/receipt-v1/blobs receipts`);
  const [receipts, before] = [new addon.Receipts(agentDir), workTree(root)];
  assert.deepEqual(await receipts.get("receipt1"), JSON.parse(record).receipt);
  await receipts.restore({ id: "receipt1", direction: "redo" });
  assert.equal(sh(root, "ls; cat link"), "dirty\nlink\ndirty\nmine\nchild\n");
  await receipts.restore({ id: "receipt1", direction: "undo" });
  assert.equal(workTree(root), before);
});

test("a version 1 journal is rolled back", async () => {
  const { root, agentDir, state, fixture } = setUp();
  const before = workTree(root);
  write(state, { "journals/change01.json": fixture("journal-v1.json") });
  sh(root, "mkdir .pi-native-subagents-change01; mv clean .pi-native-subagents-change01/0.old; echo new > clean");
  assert.match((await addon.recoverAfterCrash(agentDir, root))[0].message, /rolled back/);
  assert.equal(workTree(root), before);
});

test("a version 2 receipt opens whole, and its redo gives what its undo found", async () => {
  const { root, agentDir, state, fixture } = setUp();
  const record = fixture("receipt-v2/records/receipt2.json");
  write(join(state, "receipts/records"), {
    "receipt2.json": record,
    "receipt2.undone": fixture("receipt-v2/records/receipt2.undone"),
  });
  sh(state, `cp -r ${FIXTURES}/receipt-v2/blobs receipts; cd ${root}; chmod 644 clean dirty`);
  const [receipts, before] = [new addon.Receipts(agentDir), workTree(root)];
  assert.deepEqual(await receipts.get("receipt2"), JSON.parse(record).receipt);
  await receipts.restore({ id: "receipt2", direction: "redo" });
  assert.equal(sh(root, "stat -c '%n %a' * keys/*"), "dirty 644\nkeys 700\nkeys/moved 600\n");
  await receipts.restore({ id: "receipt2", direction: "undo" });
  assert.equal(workTree(root), before);
});

test("a version 3 receipt opens whole, and is redone and rewound", async () => {
  const { root, agentDir, state, fixture } = setUp();
  const record = fixture("receipt-v3/records/receipt3.json");
  write(join(state, "receipts/records"), {
    "receipt3.json": record,
    "receipt3.undone": fixture("receipt-v3/records/receipt3.undone"),
  });
  sh(root, `cp -r ${FIXTURES}/receipt-v3/blobs ${state}/receipts; chmod 644 clean dirty`);
  const [receipts, before] = [new addon.Receipts(agentDir), workTree(root)];
  assert.deepEqual(await receipts.get("receipt3"), JSON.parse(record).receipt);
  await receipts.restore({ id: "receipt3", direction: "redo" });
  assert.equal(sh(root, "ls; cat dirty keys/moved"), "dirty\nkeys\ndirty\nmine\nchild\nclean\n");
  await new addon.ReceiptHistory(agentDir).rewind({ cwd: root, id: "receipt3", entries: [] });
  assert.equal(workTree(root), before);
});

test("what version 1 of the private hashes remembers stays out of a patch", async () => {
  const { root, agentDir, state, fixture } = setUp();
  write(state, { "receipts/private.v1": fixture("private.v1") });
  const recorder = await new addon.Receipts(agentDir).record({ cwd: root, label: "task" });
  await recorder.before({ id: "1" });
  sh(root, "echo API_KEY=not-a-real-key >> clean; echo more >> dirty");
  const { receipt } = await recorder.finish();
  assert.deepEqual(
    receipt.files.map(({ omitted }) => omitted !== undefined),
    [true, false],
  );
});

test("a version 2 journal is rolled back from the store", async () => {
  const { root, agentDir, state, fixture } = setUp();
  sh(root, "chmod 644 clean");
  const before = workTree(root);
  write(state, { "journals/change02.json": fixture("journal-v2.json") });
  sh(root, `echo new > clean; mkdir keys ${state}/receipts; cp -r ${FIXTURES}/receipt-v2/blobs ${state}/receipts`);
  assert.match((await addon.recoverAfterCrash(agentDir, root))[0].message, /as they were before/);
  assert.equal(workTree(root), before);
});

test("an undo says which file a rollback before it found no copy of", async () => {
  const { root, agentDir, state, fixture } = setUp();
  const receipts = new addon.Receipts(agentDir);
  const recorder = await receipts.record({ cwd: root, label: "task" });
  await recorder.before({ id: "1", paths: ["dirty"] });
  sh(root, "echo task >> dirty");
  const { receipt } = await recorder.finish();
  write(state, { "journals/change02.json": fixture("journal-v2.json") });
  sh(root, "rm clean");
  const { notices } = await receipts.restore({ id: receipt.id, direction: "undo" });
  assert.match(`${notices[0].kind}: ${notices[0].message}`, /^rolled-back: .*no copy left of clean/);
});

test("version 2 receipts of tasks that overlapped are rewound, although they hold no order", async () => {
  const { root, agentDir, state, fixture } = setUp();
  const record = JSON.parse(fixture("receipt-v2/records/receipt2.json"));
  const [{ before: other }, { before: first, after: second }] = record.edits;
  // The prompt wrote first and ended last. Its child built on what it wrote.
  for (const [id, ended, before, after] of [
    ["prompt", 2, first, second],
    ["child", 1, second, other],
  ]) {
    const receipt = { ...record.receipt, id, createdAt: record.receipt.createdAt + ended };
    const edits = [{ path: "dirty", ambiguous: false, before, after }];
    write(state, { [`receipts/records/${id}.json`]: JSON.stringify({ ...record, receipt, edits, folders: [] }) });
  }
  sh(root, `cp -r ${FIXTURES}/receipt-v2/blobs ${state}/receipts; echo clean > dirty; chmod 644 dirty`);
  await new addon.ReceiptHistory(agentDir).rewind({ cwd: root, entries: ["e1"] });
  assert.equal(read(root, "dirty"), "dirty\nmine\n");
});

test("a killed task's version 1 file and change log give a receipt that can be undone", async () => {
  const { root, agentDir, state, fixture } = setUp();
  const log = createHash("sha256").update(`${root}\x01`).digest("hex");
  write(join(state, "receipts"), {
    "tasks/task0001": "",
    "tasks/task0001.json": fixture("killed-task-v1/task.json"),
    [`logs/${log}.v1.jsonl`]: fixture("killed-task-v1/log.jsonl"),
  });
  sh(root, `echo child > dirty; chmod 644 *; cp -r ${FIXTURES}/killed-task-v1/blobs ${state}/receipts`);
  const [{ receipt }] = await addon.recoverAfterCrash(agentDir, root);
  await new addon.Receipts(agentDir).restore({ id: receipt.id, direction: "undo" });
  assert.deepEqual([receipt.id, read(root, "dirty")], ["task0001", "dirty\nmine\n"]);
});

test("version 1 exclusions and verdicts are read", async () => {
  const place = setUp();
  write(place.state, { "models/exclusions.json": place.fixture("exclusions-v1.json") });
  assert.match((await resolve(place, { prompt: "go", model: "local/main" })).refusal.message, /is excluded/);
  addon.rememberContractVerdict(place.agentDir, "key", { refused: {} });
  write(join(place.state, "verdicts"), {
    [readdirSync(join(place.state, "verdicts"))[0]]: place.fixture("verdict-v1.json"),
  });
  assert.deepEqual(addon.recallContractVerdict(place.agentDir, "key"), {
    refused: { stableJsonDigest: "it differs" },
    asyncCollect: true,
  });
});
