// Git's corners are tested in crates/core/tests. This is about what crosses the boundary.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { getEventListeners } from "node:events";
import { createRequire } from "node:module";
import { join } from "node:path";
import { test } from "node:test";
import * as addon from "pi-native-subagents";
import { read, repository, scratch, sh, write } from "../support/repo.js";

const inNewProcess = (body) =>
  JSON.parse(
    execFileSync(
      process.execPath,
      ["--input-type=module", "-e", `import * as addon from "${import.meta.resolve("pi-native-subagents")}"; ${body}`],
      { encoding: "utf8" },
    ),
  );

test("require and import give the names that index.d.ts declares", () => {
  const declared = [
    ...read(import.meta.dirname, "../../index.d.ts").matchAll(/^export (?:declare )?(?:function|class) (\w+)/gm),
  ].map((found) => found[1]);
  assert.deepEqual(Object.keys(addon), declared.sort());
  assert.deepEqual(
    Object.entries(addon).filter(([, value]) => typeof value !== "function"),
    [],
  );
  assert.equal(createRequire(import.meta.url)("pi-native-subagents").stableJsonDigest, addon.stableJsonDigest);
});

test("all four functions agree, and a snapshot survives a trip through a file into another process", async () => {
  const root = repository(
    Object.fromEntries(["__proto__", "sub/x", "\uff5e", "😀", "still"].map((name) => [name, "1"])),
  );
  sh(root, "echo 2 >> __proto__; echo 2 >> still");
  const snapshot = addon.snapshotTrackedMutations(join(root, "sub"));
  const later = await addon.snapshotTrackedMutationsAsync(root);
  assert.deepEqual(
    [snapshot.dirtyFiles, Object.keys(later.fingerprints)],
    [
      ["__proto__", "still"],
      ["__proto__", "still"],
    ],
  );
  sh(root, "for file in __proto__ \uff5e 😀; do echo 3 >> $file; done");

  const expected = {
    source: "tracked-files",
    trackedOnly: true,
    changedFiles: ["__proto__", "😀", "\uff5e"],
    attemptedMutation: true,
  };
  assert.deepEqual(await addon.collectTrackedMutationEvidence(snapshot), expected);
  assert.deepEqual(addon.collectTrackedMutationEvidenceSync(later, root), expected);
  const file = join(write(scratch(), { "snapshot.json": JSON.stringify(snapshot) }), "snapshot.json");
  const body = `import fs from "node:fs"; console.log(JSON.stringify(addon.collectTrackedMutationEvidenceSync(JSON.parse(fs.readFileSync("${file}")))))`;
  assert.deepEqual(inNewProcess(body), expected);
});

test("no answer is a reason, never a throw; a wrong argument is an error with a code", async () => {
  const snapshot = addon.snapshotTrackedMutations(scratch());
  assert.match(snapshot.unavailable, /not in a git repository/);
  assert.equal((await addon.collectTrackedMutationEvidence(snapshot)).unavailable, snapshot.unavailable);
  const foreign = {
    source: "tracked-files",
    trackedOnly: true,
    cwd: repository(),
    dirtyFiles: ["a"],
    fingerprints: { a: { kind: "diff", digest: "0" } },
  };
  assert.match(addon.collectTrackedMutationEvidenceSync(foreign).unavailable, /not a pi-native-subagents snapshot/);
  await assert.rejects(addon.collectTrackedMutationEvidence({ ...foreign, cwd: 1 }), {
    code: "ERR_INVALID_INPUT",
    message: /cwd/,
  });
  foreign.self = foreign;
  assert.throws(() => addon.collectTrackedMutationEvidenceSync(foreign), { code: "ERR_INVALID_INPUT" });
});

test("an abort rejects, and the signal is left as it was", async () => {
  const controller = new AbortController();
  const onabort = () => {};
  controller.signal.onabort = onabort;
  const pending = addon.snapshotTrackedMutationsAsync(repository(), { signal: controller.signal });
  controller.abort();
  await assert.rejects(pending, { name: "AbortError", code: "ABORT_ERR" });
  assert.equal(controller.signal.onabort, onabort);
  assert.equal(getEventListeners(controller.signal, "abort").length, 1);
});

test("memory stays flat on a 1 GB dirty file", () => {
  const root = repository();
  sh(root, "truncate -s 1G a.txt");
  const { grownKb, changedFiles } = inNewProcess(`
    import fs from "node:fs";
    const before = process.resourceUsage().maxRSS;
    const snapshot = addon.snapshotTrackedMutations("${root}");
    fs.writeSync(fs.openSync("${root}/a.txt", "r+"), "x", 1 << 29);
    const { changedFiles } = addon.collectTrackedMutationEvidenceSync(snapshot);
    console.log(JSON.stringify({ changedFiles, grownKb: process.resourceUsage().maxRSS - before }));`);
  assert.deepEqual(changedFiles, ["a.txt"]);
  assert.ok(grownKb < 30_000, `grew by ${grownKb} kB`);
});

test("the recovery summary names 20 files and what was under way", () => {
  const changedFiles = Array.from({ length: 22 }, (_, index) => `f${index}`);
  const input = {
    termination: "timed-out",
    evidence: { changedFiles },
    requiredOutputMissing: true,
    currentTool: "bash",
    currentToolArgs: "make \ud83d",
  };
  const summary = addon.buildTimeoutRecoverySummary(input);
  assert.deepEqual(summary.changedFiles, changedFiles.slice(0, 20));
  assert.deepEqual(
    [summary.truncated, summary.recoveryNeeded, summary.reason, summary.reportStatus],
    [true, true, "timed-out-with-dirty-worktree", "missing"],
  );
  assert.match(summary.message, /^Recovery summary:\n.*f19 and 2 more\n.*bash make \ufffd\n/s);
  const unknown = addon.buildTimeoutRecoverySummary({
    termination: "stopped",
    evidence: { changedFiles: [], unavailable: "no git" },
  });
  assert.match(unknown.message, /changed files: unknown \(no git\)/);
});
