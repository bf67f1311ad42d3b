import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { addonPath, addonVersion } from "../../lib/internal.js";
import { BUN, OLD_PI, OLD_SUBAGENTS, OURS, SUBAGENTS } from "../support/home.js";
import { picture, read, repository, sh } from "../support/repo.js";
import { launch, startWithSubagents } from "../support/subagents.js";

// pi-subagents' own code misses a committed edit, so `b.txt` in the evidence shows that ours ran.
const COMMITS = "echo more >> b.txt; git commit -qm child b.txt";

function dirtyRepository() {
  const root = repository();
  sh(root, "echo mine >> a.txt");
  return root;
}

async function assertNative(pi, background) {
  const { changedFiles, diffs } = await launch(pi, {
    command: COMMITS,
    background,
    timeoutMs: background ? 4000 : 2000,
  });
  assert.deepEqual({ changedFiles, diffs }, { changedFiles: "b.txt", diffs: 0 });
}

const SETUPS = {
  "Node 22, installed after it": { node: process.env.TEST_NODE_22, packages: [SUBAGENTS, OURS] },
  "Node 24, installed before it": { node: process.env.TEST_NODE_24, packages: [OURS, SUBAGENTS] },
  "Node 22, installed before it": { node: process.env.TEST_NODE_22, packages: [OURS, SUBAGENTS] },
  "Node 24, installed after it": { node: process.env.TEST_NODE_24, packages: [SUBAGENTS, OURS] },
  Bun: { node: BUN, packages: [SUBAGENTS, OURS] },
};

for (const [name, setup] of Object.entries(SETUPS)) {
  test(`under 0.88.1 (${name}), evidence and digests run natively: foreground, background and after /reload`, async (t) => {
    assert.ok(setup.node, "run this through `npm test`, which fetches both Nodes");
    const pi = await startWithSubagents(t, { ...setup, cwd: dirtyRepository() });
    await assertNative(pi, false);
    await assertNative(pi, true);
    await pi.command("/test-reload");
    await assertNative(pi, false);

    const doctor = await pi.command("/delegate doctor");
    assert.ok(doctor.includes(`pi-native-subagents ${addonVersion()}\nAddon: ${addonPath()}`), doctor);
    const { version } = JSON.parse(read(SUBAGENTS, "package.json"));
    assert.ok(doctor.includes(`pi-subagents: ${version} at ${SUBAGENTS}`), doctor);
    const { foreground, background } = pi.launches;
    const calls = `${foreground + background} native calls (${background} in background runners)`;
    assert.ok(doctor.includes(`snapshotTrackedMutations: swapped (known release); ${calls}\n`), doctor);
    assert.match(doctor, /resolveLaunchBinding: swapped \(known release\); [3-9] native calls/);
    assert.match(doctor, setup.node === BUN ? /No transpiling: not in use/ : /No transpiling: in use/);
  });
}

test("under 0.67.0 on Pi 0.85.1, evidence is native and the older digests are left alone", async (t) => {
  const pi = await startWithSubagents(t, { cli: OLD_PI, packages: [OURS, OLD_SUBAGENTS], cwd: dirtyRepository() });
  await assertNative(pi, false);
  await assertNative(pi, true);
  assert.match(
    await pi.command("/delegate doctor"),
    /resolveLaunchBinding: not swapped \(this release digests other fields\)/,
  );
});

test("installed after 0.67.0, the doctor asks for the one /reload that it takes", async (t) => {
  const pi = await startWithSubagents(t, { cli: OLD_PI, packages: [OLD_SUBAGENTS, OURS], cwd: dirtyRepository() });
  assert.match(await pi.command("/delegate doctor"), /run \/reload/);
  await pi.command("/test-reload");
  await assertNative(pi, false);
});

test("a child of pi-subagents is not offered our tool", async (t) => {
  const files = { "agents/hand.md": "---\nname: hand\ndescription: Has every tool\n---\nDo as you are told.\n" };
  const pi = await startWithSubagents(t, { packages: [SUBAGENTS, OURS], files });
  for (const background of [false, true]) await launch(pi, { background });
  assert.deepEqual(
    pi.model.requests.filter(({ tools }) => tools.includes("delegate")),
    [],
  );
});

test("PI_NATIVE_SUBAGENTS=off leaves pi-subagents on its own code", async (t) => {
  const pi = await startWithSubagents(t, {
    packages: [SUBAGENTS, OURS],
    cwd: dirtyRepository(),
    env: { PI_NATIVE_SUBAGENTS: "off" },
  });
  const { changedFiles, diffs } = await launch(pi, { command: COMMITS, timeoutMs: 2500 });
  assert.equal(changedFiles, "none");
  assert.ok(diffs > 0);
  assert.match(await pi.command("/delegate doctor"), /turned off by PI_NATIVE_SUBAGENTS=off/);
});

test("the swap changes no file of pi-subagents, no setting and no variable", async (t) => {
  const installed = picture(SUBAGENTS);
  const pi = await startWithSubagents(t, { packages: [SUBAGENTS, OURS], cwd: dirtyRepository() });
  const settings = sh(pi.agentDir, "cat settings.json");
  await launch(pi, { command: `env > ${join(pi.home, "env")}`, background: true });
  assert.equal(picture(SUBAGENTS), installed);
  assert.equal(sh(pi.agentDir, "cat settings.json"), settings);
  assert.equal(sh(pi.agentDir, "ls native-subagents"), "receipts\n");
  assert.doesNotMatch(sh(pi.home, "cat env"), /NODE_OPTIONS|NATIVE_SUBAGENTS/);
});

for (const [locale, digests] of [
  ["da_DK.UTF-8", "not swapped \\(the locale da-DK sorts keys differently\\)"],
  ["de_DE.UTF-8", "swapped"],
]) {
  test(`in the locale ${locale}, evidence is swapped and digests are ${digests.split(" \\")[0]}`, async (t) => {
    const pi = await startWithSubagents(t, { packages: [SUBAGENTS, OURS], env: { LANG: locale, LC_ALL: locale } });
    await launch(pi, {});
    const doctor = await pi.command("/delegate doctor");
    assert.match(doctor, /snapshotTrackedMutations: swapped/);
    assert.match(doctor, new RegExp(`resolveLaunchBinding: ${digests}`));
  });
}

test("where we have no answer, pi-subagents' own code gets its turn", async (t) => {
  const cwd = dirtyRepository();
  // Git does not check the index's checksum; we do.
  sh(cwd, "printf 'XXXX' | dd of=.git/index bs=1 seek=$(($(stat -c %s .git/index) - 4)) conv=notrunc");
  const pi = await startWithSubagents(t, { packages: [SUBAGENTS, OURS], cwd, env: { GIT_OPTIONAL_LOCKS: "0" } });
  const { changedFiles } = await launch(pi, { command: "echo more >> b.txt", timeoutMs: 2500 });
  assert.equal(changedFiles, "b.txt");
  assert.match(
    await pi.command("/delegate doctor"),
    /snapshotTrackedMutations: .* 0 native calls .*, \d left to pi-subagents/,
  );
});
