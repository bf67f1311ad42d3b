// Loading the binary, and the parts of it that depend on the compiler and the C library.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { candidatePaths, unlockedCopy } from "../../lib/loader.js";
import { targetNames } from "../../lib/targets.js";
import { read, scratch, write } from "../support/repo.js";
import { addon, project } from "./support.js";

test("evidence uses `/` and sees a same-size edit", async () => {
  const root = project();
  const snapshot = addon.snapshotTrackedMutations(join(root, "src"));
  write(root, { "a.txt": "A\n", "src/long.txt": "short\n" });
  utimesSync(join(root, "b.txt"), 1, 1);
  assert.deepEqual((await addon.collectTrackedMutationEvidence(snapshot)).changedFiles, ["a.txt", "src/long.txt"]);
});

test("a panic on any thread becomes an error", async () => {
  const { raw } = await import("../../lib/binding.js");
  assert.throws(() => raw.panicNow(), /on the JS thread/);
  await assert.rejects(raw.panicLater(), /in the background/);
  await assert.rejects(raw.panicInMethod(), /in the pool/);
});

test("a digest is Node's own SHA-256 of the sorted JSON", () => {
  const text = "\u00e9".repeat(1000);
  const expected = createHash("sha256").update(`{"a":1.5,"b":"${text}"}`).digest("hex");
  assert.equal(addon.stableJsonDigest({ b: text, a: 1.5 }), expected);
});

test("the addon outlives a worker that loaded it", async () => {
  const worker = new Worker(new URL("../../index.js", import.meta.url));
  assert.deepEqual(await once(worker, "exit"), [0]);
  const snapshot = await addon.snapshotTrackedMutationsAsync(project());
  assert.deepEqual((await addon.collectTrackedMutationEvidence(snapshot)).changedFiles, []);
});

test("the loader tries each C library, in the package and then in the folders above it", () => {
  const root = join(scratch(), "node_modules", "pi-native-subagents");
  const paths = candidatePaths(root, targetNames("linux", "arm64"));
  assert.deepEqual(
    paths.slice(0, 2),
    ["gnu", "musl"].map((libc) => join(root, `pi-native-subagents.linux-arm64-${libc}.node`)),
  );
  assert.ok(paths.includes(join(`${root}-linux-arm64-musl`, "pi-native-subagents.linux-arm64-musl.node")));
});

test("the copy that Windows loads is made once per binary", () => {
  const [source, copies] = [join(write(scratch(), { "a.node": "one" }), "a.node"), scratch()];
  const first = unlockedCopy(source, "1.0.0", copies);
  const { ino } = statSync(first);
  assert.deepEqual(
    [first === source, read(first), statSync(unlockedCopy(source, "1.0.0", copies)).ino],
    [false, "one", ino],
  );
  write(join(source, ".."), { "a.node": "rebuilt" });
  assert.equal(read(unlockedCopy(source, "1.0.0", copies)), "rebuilt");
});
