import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { raw } from "../../lib/binding.js";
import * as addon from "../../lib/internal.js";
import { largeRepository, repository, scratch, sh } from "../support/repo.js";

const IMPORT = `const addon = await import("${import.meta.resolve("../../lib/internal.js")}");`;
const large = largeRepository(2000);

function inNode(body, wrapper = []) {
  const [program, ...args] = [...wrapper, process.execPath, "--input-type=module", "-e", IMPORT + body];
  const { status, stdout, stderr } = spawnSync(program, args, { encoding: "utf8", timeout: 60_000 });
  assert.deepEqual([status, stderr], [0, ""]);
  return stdout.trim();
}

test("a panic throws or rejects, prints nothing, and leaves the addon working", async () => {
  assert.throws(() => raw.panicNow(), { code: "ERR_PANIC", message: /on the JS thread/ });
  await assert.rejects(raw.panicLater(), { code: "ERR_PANIC", message: /in the background/ });
  await assert.rejects(raw.panicInMethod(), {
    code: "ERR_PANIC",
    message: /in the pool \(at crates\/addon\/src\/faults\.rs:\d+:\d+\)/,
  });
  assert.deepEqual(addon.snapshotTrackedMutations(large).dirtyFiles, []);
  assert.equal(
    inNode(
      `const { raw } = await import("${import.meta.resolve("../../lib/binding.js")}"); await raw.panicLater().catch(({ code }) => console.log(code));`,
    ),
    "ERR_PANIC",
  );
});

test("every export answers nonsense with a value or an error that has a code", async () => {
  const folder = scratch();
  const nonsense = [undefined, null, 1.5, join(folder, "\0"), [], [[]], {}, () => {}, 1n, Symbol("s")];
  for (const [name, exported] of Object.entries(addon).filter(([key]) => /^[a-z]/.test(key))) {
    for (const args of nonsense.flatMap((first) => nonsense.map((second) => [first, second, second]))) {
      await (async () => exported(...args))().catch((error) =>
        assert.ok(error.code && error.code !== "ERR_PANIC", `${name}: ${error}`),
      );
    }
  }
});

test("workers can load the addon, and be ended with scans and checkpoints in flight", async () => {
  const busy = `const pause = new addon.PauseController(); pause.pause(); pause.checkpoint(0);
    for (let scan = 0; scan < 8; scan++) addon.snapshotTrackedMutationsAsync("${large}");`;
  for (let round = 0; round < 10; round++) {
    const source = `${IMPORT} ${busy} (await import("node:worker_threads")).parentPort.postMessage(addon.stableJsonDigest("a"));`;
    const worker = new Worker(new URL(`data:text/javascript,${encodeURIComponent(source)}`));
    assert.deepEqual(await once(worker, "message"), [addon.stableJsonDigest("a")]);
    await worker.terminate();
  }
  for (let round = 0; round < 5; round++)
    assert.equal(inNode(`${busy} console.log("leaving"); process.exit(0);`), "leaving");
  // Here the worker is the only one to load it, so its end would unload the library under the scans.
  const alone = `new (require("worker_threads").Worker)(new URL("data:text/javascript,${encodeURIComponent(`${IMPORT} ${busy} process.exit()`)}")).on("exit", () => setTimeout(() => {}, 300))`;
  assert.equal(spawnSync(process.execPath, ["-e", alone]).status, 0);
});

for (const [name, churn] of [
  [
    "files and folders vanish and change type",
    "mv pkg1 gone; rm -r pkg2/mod1; echo file > pkg2/mod1; : > pkg3/mod0/file750.js; mv gone pkg1; rm pkg2/mod1; git checkout -q .",
  ],
  [
    "a child runs git",
    "echo x >> pkg0/mod0/file0.js; git stash -q; git stash pop -q; git commit -qam c; git reset -q --hard HEAD~; git gc -q",
  ],
]) {
  test(`while ${name}, scans neither fail nor get in its way, and end with the truth`, async () => {
    const root = scratch();
    sh(root, `cp -a ${large}/. .; git status`);
    const snapshot = addon.snapshotTrackedMutations(root);
    const recorder = await new addon.Receipts(scratch()).record({ cwd: root, label: "child" });
    await recorder.before({ id: "long" });
    const child = spawn("bash", ["-ec", `for round in $(seq 12); do ${churn}; done; echo x >> pkg5/mod0/file1250.js`], {
      cwd: root,
      stdio: "inherit",
    });
    while (child.exitCode === null) {
      await recorder.before({ id: "short" });
      const [evidence] = await Promise.all([addon.collectTrackedMutationEvidence(snapshot), recorder.after("short")]);
      assert.equal(evidence.unavailable, undefined);
    }
    assert.equal(child.exitCode, 0);
    assert.deepEqual(addon.collectTrackedMutationEvidenceSync(snapshot).changedFiles, ["pkg5/mod0/file1250.js"]);
    assert.deepEqual(
      (await recorder.finish()).receipt.files.map(({ path }) => path),
      ["pkg5/mod0/file1250.js"],
    );
  });
}

test("a file that vanishes between a scan's walk and its read is absent, not unreadable", async () => {
  // In a small tree a scan is mostly reading, so some rounds meet that moment.
  const root = repository(Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`dir/${index}`, `${index}\n`])));
  const recorder = await new addon.Receipts(scratch()).record({ cwd: root, label: "child" });
  await recorder.before({ id: "long" });
  const child = spawn("bash", ["-ec", "for round in $(seq 80); do rm -r dir; git checkout -q .; done"], { cwd: root });
  while (child.exitCode === null) {
    await recorder.before({ id: "short" });
    await recorder.after("short");
  }
  const { receipt, warnings } = await recorder.finish();
  assert.deepEqual([child.exitCode, receipt.files, warnings], [0, [], []]);
});

test("an index cut at any length, or with any byte changed, is no answer", () => {
  const root = repository();
  const index = readFileSync(join(root, ".git/index"));
  for (let at = 0; at < index.length; at += 3) {
    for (const damaged of [index.subarray(0, at), Buffer.from(index).fill(index[at] ^ 0x80, at, at + 1)]) {
      writeFileSync(join(root, ".git/index"), damaged);
      assert.match(addon.snapshotTrackedMutations(root).unavailable ?? `accepted at ${at}`, /is damaged/);
    }
  }
});

test("an unreadable file is no answer, and in a receipt it is listed as not restorable", () => {
  const root = repository();
  // In a user namespace of its own, even root obeys permissions.
  const report = inNode(
    `
    const snapshot = addon.snapshotTrackedMutations("${root}");
    const recorder = await new addon.Receipts("${scratch()}").record({ cwd: "${root}", label: "child" });
    await recorder.before({ id: "call" });
    (await import("node:fs")).chmodSync("${root}/a.txt", 0);
    console.log(addon.collectTrackedMutationEvidenceSync(snapshot).unavailable, (await recorder.finish()).receipt.files[0].reason);`,
    process.getuid() === 0 ? ["unshare", "--user"] : [],
  );
  assert.match(report, /^cannot read a\.txt: Permission denied.* its content could not be read$/);
});

test("files in a folder that a task makes readable are not taken for new, so undo keeps them", () => {
  const root = repository();
  sh(root, "mkdir -p locked/deep; echo only > locked/deep/copy; chmod 0 locked");
  const listed = inNode(
    `
    const receipts = new addon.Receipts("${scratch()}");
    const recorder = await receipts.record({ cwd: "${root}", label: "child" });
    await recorder.before({ id: "call" });
    (await import("node:child_process")).execSync("chmod 755 locked; echo child >> a.txt", { cwd: "${root}" });
    const { receipt } = await recorder.finish();
    await receipts.restore({ id: receipt.id, direction: "undo", ambiguous: true });
    console.log(receipt.files.filter((file) => file.restorable).map((file) => file.path).join());`,
    process.getuid() === 0 ? ["unshare", "--user"] : [],
  );
  assert.deepEqual([listed, sh(root, "chmod 755 locked; cat a.txt locked/deep/copy")], ["a.txt", "a\nonly\n"]);
});

test("no size of a file makes an undo or a receipt crash in 4 GB", () => {
  const [cwd, agentDir] = [repository(), scratch()];
  const body = `
    const { execSync } = await import("node:child_process");
    const [cwd, receipts] = [${JSON.stringify(cwd)}, new addon.Receipts(${JSON.stringify(agentDir)})];
    const recorder = await receipts.record({ cwd, label: "task" });
    await recorder.before({ id: "1" });
    execSync("sed -i 1ix src/long.txt; head -c 10000000 /dev/zero | tr '\\\\0' '\\\\n' > blank", { cwd });
    const { receipt } = await recorder.finish();
    const seen = [receipt.files[0].omitted];
    for (const grow of ["seq 2000000", "seq 1000000", "truncate -s 250M /dev/stdout"]) {
      execSync(grow + " >> src/long.txt", { cwd });
      const { steps } = await receipts.preview({ id: receipt.id, direction: "undo", paths: ["src/long.txt"] });
      seen.push(steps[0].reason ?? steps[0].action);
    }
    console.log(JSON.stringify(seen));`;
  const tooLarge = "it has changed since, and is too large to merge";
  assert.deepEqual(JSON.parse(inNode(body, ["bash", "-c", 'ulimit -v 4000000; exec "$@"', "-"])), [
    "it is too large for a patch",
    "merge",
    tooLarge,
    tooLarge,
  ]);
});

test("a workspace refuses a bad settlement, and can still be settled", async () => {
  const [workspace] = await addon.createIsolatedWorkspaces(scratch(), [repository()]);
  sh(workspace.cwd, "echo x >> a.txt");
  for (const bad of ["aply", { settlement: "aply" }, {}, 7, null])
    await assert.rejects(workspace.settle(bad), { code: "ERR_INVALID_INPUT" });
  assert.deepEqual((await workspace.settle("apply")).appliedFiles, ["a.txt"]);
});
