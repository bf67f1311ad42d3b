// The rules are tested in crates/core/tests, and each export's usual case in its example. These are the other answers
// that the manual promises.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import * as addon from "pi-native-subagents";
import { read, repository, scratch, sh, write } from "../support/repo.js";

const MODELS = [
  { provider: "one", id: "main" },
  { provider: "two", id: "main" },
];

test("a malformed call or workflow launch throws, naming the field", () => {
  const invalid = (message) => ({ code: "ERR_INVALID_INPUT", message });
  assert.throws(() => addon.parseDelegateCall({ tasks: [{ prompt: "a", thinking: "very" }] }), invalid(/thinking/));
  assert.throws(() => addon.parseWorkflowLaunches([{ prompt: "a" }]), invalid(/key/));
});

test("two workflow launches share a fingerprint exactly when their parameters are the same", () => {
  const fingerprint = (task) => addon.parseWorkflowLaunches([{ key: "a", ...task }])[0].fingerprint;
  assert.equal(fingerprint({ prompt: "a", agent: "scout" }), fingerprint({ agent: "scout", prompt: "a" }));
  assert.notEqual(fingerprint({ prompt: "a" }), fingerprint({ prompt: "b" }));
});

test("each ceiling allows what is within it, and refuses the rest", () => {
  const ceiling = { allowedAgents: ["scout"], allowedTools: ["read"], denyExtensions: true };
  const answers = [
    addon.checkCapabilityCeiling(ceiling, "scout", ["read"]),
    addon.checkCapabilityCeiling(ceiling, "coder", ["read"]),
    addon.checkCapabilityCeiling(ceiling, "scout", ["read"], true),
    addon.checkThinkingCeiling("low", "low"),
    addon.checkThinkingCeiling("max"),
    addon.checkFastMode(["one/main", "two/main"], ["one/*"]),
  ];
  assert.deepEqual(
    answers.map((refusal) => (refusal === null ? null : refusal.code)),
    [null, "restricted_agent", "denied_required_tool", null, null, "denied_required_tool"],
  );
});

test("a bare model id goes to the default provider, an unknown one lists the others, and an alias passes", () => {
  assert.deepEqual(addon.resolveModelName("main", MODELS, "two"), MODELS[1]);
  assert.throws(() => addon.resolveModelName("other", MODELS), { code: "ERR_NOT_FOUND", message: /one\/main/ });
  assert.equal(addon.verifyModel(MODELS[0], "renamed", ["renamed"]), null);
});

test("a quarantined writer outlasts its call until it is released, and disjoint scopes do not meet", async () => {
  const [ledger, cwd] = [new addon.WriteLedger(), repository()];
  const writer = (label, writes) => [{ index: 0, label, cwd, isolated: false, writes }];
  await ledger.admit("first", writer("stuck", ["src/**"]));
  assert.deepEqual((await ledger.admit("second", writer("docs", ["docs/**"]))).placements, []);
  ledger.quarantine("first", 0);
  for (const owner of ["first", "second"]) ledger.close(owner);
  assert.match(ledger.writerIn(cwd), /stuck/);
  await assert.rejects(ledger.admit("third", writer("later")), { code: "ERR_REFUSED" });
  ledger.release("first", 0);
  assert.equal(ledger.writerIn(cwd), null);
});

test("a write scope does not follow a symlink out of itself", async () => {
  const cwd = repository();
  sh(cwd, "ln -s ../a.txt src/link");
  const allows = (path) => addon.isInWriteScope(cwd, ["src/**"], path);
  assert.deepEqual([await allows("src/new.txt"), await allows("src/link")], [true, false]);
});

test("a missing descriptor is null, and a damaged one rejects and is left in place", async () => {
  const folder = write(scratch(), { "damaged.json": "{" });
  assert.equal(await addon.readRecoveryDescriptor(join(folder, "missing.json")), null);
  await assert.rejects(addon.readRecoveryDescriptor(join(folder, "damaged.json")), { code: "ERR_DAMAGED" });
  assert.equal(read(folder, "damaged.json"), "{");
});

test("pruning deletes the runs that ended long enough ago, and never a live one", async () => {
  const places = { cwd: repository(), agentDir: scratch(), homeDir: scratch(), projectTrusted: true };
  const { agentDir, cwd } = places;
  const { config } = await addon.loadDelegateConfig(agentDir);
  const host = { ...places, config, catalog: await addon.discoverAgents(places), parentModel: MODELS[0] };
  const [{ launch }] = await addon.resolveLaunches([{ prompt: "a" }], host);
  const begin = () => addon.beginRun(agentDir, launch, { parentCwd: cwd, workCwd: cwd, workflow: false });
  const runs = [await begin(), await begin()];
  await runs[0].end();
  await sleep(50);
  const keptAfter = async (days) =>
    addon.pruneRuns(agentDir, days).then(() => runs.map((run) => existsSync(run.folder)));
  assert.deepEqual(await keptAfter(0), [true, true]);
  assert.deepEqual(await keptAfter(1e-9), [false, true]);
  await runs[1].end();
});

test("a child may ask its parent without being a writer, unless the user has ruled that out", async () => {
  const [cwd, agentDir] = [repository(), scratch()];
  const { config } = await addon.loadDelegateConfig(agentDir);
  const resolve = async (tools, parentTools, settings) => {
    const [{ launch, refusal }] = await addon.resolveLaunches([{ prompt: "a", tools }], {
      cwd,
      agentDir,
      homeDir: agentDir,
      config: { ...config, ...settings },
      catalog: { agents: [], warnings: [] },
      parentToolDetails: Object.entries(parentTools).map(([name, access]) => ({ name, access })),
    });
    return refusal?.code ?? [launch.tools, launch.canWrite];
  };
  const asking = ["read", "ask_parent", "contact_supervisor"];
  const noExtensions = { capabilityCeiling: { denyExtensions: true } };
  assert.deepEqual(await resolve(asking, { read: "usable", contact_supervisor: "inactive" }), [asking, false]);
  assert.deepEqual(await resolve(asking, { read: "usable" }, noExtensions), [asking, false]);
  assert.equal(await resolve(asking, { read: "usable", ask_parent: "excluded" }), "denied_required_tool");
  assert.equal(await resolve(["*", "ask_parent"], { delegate: "usable" }), "denied_required_tool");
});
