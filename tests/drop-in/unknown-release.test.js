import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { OURS } from "../support/home.js";
import { sh } from "../support/repo.js";
import { copyOfSubagents, launch, startWithSubagents } from "../support/subagents.js";

/** A copy of pi-subagents in which `pattern` is replaced, in the source and in the bundle. */
function futureRelease(defining, pattern, replacement) {
  const root = copyOfSubagents();
  for (const file of sh(root, `grep -rl --include='*.js' 'function ${defining}(' src bundle`).trim().split("\n")) {
    const source = readFileSync(join(root, file), "utf8");
    assert.match(source, pattern);
    writeFileSync(join(root, file), source.replace(pattern, replacement));
  }
  return root;
}

async function doctorAfterLaunch(pi) {
  const { diffs } = await launch(pi, {});
  return { diffs, doctor: await pi.command("/delegate doctor") };
}

test("a release with the same contract is probed once, then swapped from memory", async (t) => {
  const release = futureRelease("snapshotTrackedMutations", /$/, "\n// A later release.\n");
  const pi = await startWithSubagents(t, { packages: [release, OURS] });
  assert.match(
    (await doctorAfterLaunch(pi)).doctor,
    /snapshotTrackedMutations: swapped \(unknown release, probed\); 1 native/,
  );

  const later = await doctorAfterLaunch(Object.assign(await pi.again(), { trace: pi.trace, launches: pi.launches }));
  assert.match(later.doctor, /snapshotTrackedMutations: swapped \(unknown release, probed earlier\); 1 native/);
  assert.equal(later.diffs, 0);
});

test("unchanged digests in an unknown release are swapped", async (t) => {
  const pi = await startWithSubagents(t, {
    packages: [OURS, futureRelease("resolveLaunchBinding", /$/, "\n// Later.\n")],
  });
  const { doctor } = await doctorAfterLaunch(pi);
  for (const name of ["stableJsonDigest", "agentDefinitionDigest", "resolveLaunchBinding"]) {
    assert.match(doctor, new RegExp(`${name}: swapped \\(unknown release, probed\\)`));
  }
});

test("evidence with a new member is not swapped, and pi-subagents works on", async (t) => {
  const release = futureRelease(
    "snapshotTrackedMutations",
    /attemptedMutation: changedFiles\.length > 0,/,
    "$& lines: 1,",
  );
  const { doctor, diffs } = await doctorAfterLaunch(await startWithSubagents(t, { packages: [release, OURS] }));
  assert.match(doctor, /snapshotTrackedMutations: not swapped \(their 'lines' differs/);
  assert.match(doctor, /collectTrackedMutationEvidence: not swapped/);
  assert.match(doctor, /resolveLaunchBinding: swapped/);
  assert.ok(diffs > 0);
});

test("a digest with a field that we have never heard of is not swapped", async (t) => {
  const release = futureRelease("resolveLaunchBinding", /memory: agent\.memory/, "mood: agent.mood, $&");
  const { doctor } = await doctorAfterLaunch(await startWithSubagents(t, { packages: [release, OURS] }));
  assert.match(doctor, /agentDefinitionDigest: not swapped \(its answer differs/);
  assert.match(doctor, /resolveLaunchBinding: not swapped/);
  assert.match(doctor, /stableJsonDigest: swapped/);
});
