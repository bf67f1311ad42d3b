import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import * as fc from "fast-check";
import { DIGESTS } from "../../extension/drop-in/digest-contract.ts";
import * as ours from "../../index.js";
import { SUBAGENTS } from "../support/home.js";
import { scratch, write } from "../support/repo.js";

const theirs = {
  ...(await import(join(SUBAGENTS, "src/shared/launch-contract.js"))),
  ...(await import(join(SUBAGENTS, "src/runs/shared/extension-bindings.js"))),
};
const check = (arbitrary, holds, numRuns = 3000) =>
  fc.assert(fc.property(arbitrary, holds), { seed: 20261225, numRuns });

const from = (characters, maxLength) => fc.string({ unit: fc.constantFrom(...characters), maxLength });
const key = fc.oneof(
  from("aAbB_-10", 4),
  fc.string({ unit: "binary-ascii", maxLength: 4 }),
  from([...'aAeEéÉèßsøåæñçıİйЖяαΩ中文あアｱ가ก١ﬁ😀\t\0"\\', "\u0301", "\u0308", "\u200b", "\ud800", "\udc00"], 4),
  fc.constantFrom("__proto__", "toJSON", "constructor", "4294967294", "4294967295"),
);
const text = fc.oneof(key, fc.string({ unit: "binary" }), fc.string({ unit: "binary-ascii", size: "medium" }));
const odd = fc.constantFrom(
  undefined,
  () => 1,
  Symbol("s"),
  new Date(0),
  new Map([[1, 2]]),
  Object("ab"),
  Object(1),
  new Array(2),
  Buffer.from("a"),
);
const values = (...leaves) =>
  fc.letrec((tie) => ({
    value: fc.oneof(
      { depthSize: "small" },
      fc.oneof(text, fc.double(), fc.integer(), fc.boolean(), fc.constant(null), ...leaves),
      fc.array(tie("value")),
      fc.dictionary(key, tie("value")),
    ),
  })).value;

test("stableJsonDigest equals pi-subagents' on plain data", async () => {
  await check(values(), (value) => assert.equal(ours.stableJsonDigest(value), theirs.stableJsonDigest(value)));
});

test("stableJsonDigest equals pi-subagents' on what JSON would write differently", async () => {
  await check(fc.array(values(odd)), (value) =>
    assert.equal(ours.stableJsonDigest(value), theirs.stableJsonDigest(value)),
  );
});

test("long strings digest alike, wherever their escapes fall", async () => {
  await check(
    fc.tuple(text, fc.integer({ min: 1, max: 20_000 })),
    ([part, times]) =>
      assert.equal(ours.stableJsonDigest(part.repeat(times)), theirs.stableJsonDigest(part.repeat(times))),
    150,
  );
});

test("a string whose escapes outgrow the buffer digests alike", () => {
  for (const length of [10_922, 10_923, 200_000]) {
    const controls = "\u0001".repeat(length);
    assert.equal(ours.stableJsonDigest(controls), theirs.stableJsonDigest(controls));
  }
});

const recordOf = (names, fixed) =>
  fc.record({ ...Object.fromEntries(names.map((name) => [name, values()])), ...fixed }, { requiredKeys: [] });
const fieldsRead = (project) => {
  const names = [];
  project(new Proxy({}, { get: (_, name) => void names.push(name) }));
  return [...names, "unrelated"];
};
const folder = write(scratch(), { "agent.md": "# é\r\n" });
const agent = recordOf(fieldsRead(theirs.projectAgentDefinition), {
  filePath: fc.constantFrom(join(folder, "agent.md"), folder, "/missing"),
  definitionDigest: fc.constantFrom(undefined, null, "given"),
});
const launchFields = fieldsRead(theirs.projectLaunchBinding);

test("agent and launch digests equal pi-subagents'", async () => {
  await check(
    agent,
    (input) => assert.equal(ours.agentDefinitionDigest(input), theirs.agentDefinitionDigest(input)),
    300,
  );
  await check(
    recordOf(launchFields),
    (input) => assert.equal(ours.launchBindingDigest(input), theirs.launchBindingDigest(input)),
    300,
  );
});

test("the drop-in's resolveLaunchBinding equals pi-subagents'", async () => {
  const { resolveLaunchBinding } = DIGESTS.replacements({}, ours, { refused: {} }, { add() {} });
  const names = fc.array(text, { maxLength: 2 });
  const toolPlan = fc.record({
    effectiveToolAllowlist: names,
    excludeTools: names,
    extensionArgs: names,
    effectiveMcpTools: names,
  });
  await check(
    fc.tuple(recordOf(launchFields, { agent }), toolPlan),
    ([fields, toolPlan]) =>
      assert.deepEqual(
        resolveLaunchBinding({ ...fields, toolPlan }),
        theirs.resolveLaunchBinding({ ...fields, toolPlan }),
      ),
    300,
  );
});

test("digests do not depend on the locale", () => {
  const value = { aa: 1, z: 2, ch: 3, d: 4, A: 5, a: 6 };
  const script = `import("${import.meta.resolve("../../index.js")}").then((addon) => console.log(addon.stableJsonDigest(${JSON.stringify(value)})))`;
  const inDanish = execFileSync(process.execPath, ["-e", script], { env: { LC_ALL: "da_DK.UTF-8" }, encoding: "utf8" });
  assert.equal(inDanish.trim(), theirs.stableJsonDigest(value));
});

const nested = (depth, leaf = 1) => (depth === 0 ? leaf : [nested(depth - 1, leaf)]);

test("what cannot be digested throws with a code", () => {
  const cycle = { a: [] };
  cycle.a.push(cycle, cycle);
  assert.throws(() => ours.stableJsonDigest(cycle), { code: "ERR_LIMIT", message: /cycle/ });
  assert.throws(() => ours.stableJsonDigest(nested(1002)), { code: "ERR_LIMIT" });
  assert.equal(ours.stableJsonDigest(nested(1000)), theirs.stableJsonDigest(nested(1000)));
  for (const value of [undefined, 1n, { a: [1n] }])
    assert.throws(() => ours.stableJsonDigest(value), { code: "ERR_INVALID_INPUT" });
  assert.throws(() => ours.launchBindingDigest(null), { code: "ERR_INVALID_INPUT" });
});

function outcome(addon, input) {
  try {
    return addon.normalizeExtensionBindings(input)?.json;
  } catch {
    return "refused";
  }
}

test("bindings are accepted, refused and written as pi-subagents does", async () => {
  const namespace = fc.oneof(
    { weight: 20, arbitrary: fc.stringMatching(/^[a-cA-C0-9][a-c._-]{0,3}\/[1-9][0-9]?$/) },
    from("a./01", 5),
  );
  await check(fc.dictionary(namespace, fc.oneof(fc.jsonValue(), values(), values(odd)), { maxKeys: 3 }), (input) =>
    assert.equal(outcome(ours, input), outcome(theirs, input)),
  );
});

test("each limit on bindings lies where pi-subagents has it", () => {
  const keys = (count, name) => Object.fromEntries(Array.from({ length: count }, (_, index) => [name(index), 1]));
  const limits = [
    [16, (count) => keys(count, (index) => `n${index}/1`)],
    [255, (count) => ({ "n/1": keys(count, String) })],
    [16, (depth) => ({ "n/1": nested(depth) })],
    [8187, (length) => ({ "n/1": "é".repeat(length) })],
    [63, (length) => ({ [`${"n".repeat(length)}/1`]: 1 })],
    [9, (digits) => ({ [`n/${"1".repeat(digits)}`]: 1 })],
  ];
  for (const [limit, make] of limits) {
    assert.equal(
      ours.normalizeExtensionBindings(make(limit)).json,
      theirs.normalizeExtensionBindings(make(limit)).json,
    );
    assert.deepEqual([outcome(ours, make(limit + 1)), outcome(theirs, make(limit + 1))], ["refused", "refused"]);
  }
});

test("bindings come back as a frozen copy, and hidden state is refused by name", () => {
  const { value } = ours.normalizeExtensionBindings({ "n/1": { list: [{}] } });
  assert.ok(Object.isFrozen(value) && Object.isFrozen(value["n/1"].list[0]));
  assert.equal(ours.normalizeExtensionBindings(undefined), undefined);
  const cycle = {};
  cycle.self = cycle;
  const refusals = [
    [cycle, /cycle/],
    [Object.defineProperty({}, "a", { get: () => 1, enumerable: true }), /accessor/],
    [{ [Symbol("s")]: 1 }, /symbol/],
    [new Date(), /class/],
    [Number.NaN, /finite/],
  ];
  for (const [bad, message] of refusals)
    assert.throws(() => ours.normalizeExtensionBindings({ "n/1": bad }), { code: "ERR_INVALID_INPUT", message });
  let shared = [1];
  for (let level = 0; level < 14; level++) shared = Array(50).fill(shared);
  assert.throws(() => ours.normalizeExtensionBindings({ "n/1": shared }), { code: "ERR_LIMIT" });
});
