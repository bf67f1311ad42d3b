// Which files of pi-subagents Pi transpiles, and that each runs once. swap.test.js has the real release in both orders.

import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BUN, OURS, RELEASES } from "../support/home.js";
import { startPi } from "../support/pi.js";
import { scratch, write } from "../support/repo.js";

/** A module that notes who runs it: only jiti gives a module `jitiImport`. */
const noted = (name, source) =>
  `(globalThis.runs ??= []).push("${name} " + (typeof jitiImport === "function" ? "jiti" : "native"));\n${source}`;

const entry = (chunk) => noted("entry", `export default (await import("./chunk-${chunk}.js")).default;`);

/** A package built as pi-subagents is: an entry, chunks that it loads at once, and one that it loads on first use. */
function smallSubagents() {
  return write(scratch(), {
    "package.json":
      '{"name":"pi-subagents","version":"9.0.0","type":"module","pi":{"extensions":["./bundle/index.js"]}}',
    // Without a node_modules, Bun would fetch the packages that it misses.
    "node_modules/.keep": "",
    "bundle/index.js": entry("start"),
    "bundle/chunk-state.js": noted(
      "state",
      'import { Text } from "@earendil-works/pi-tui"; export const state = { Text };',
    ),
    "bundle/chunk-start.js": noted(
      "start",
      `import { state } from "./chunk-state.js";
      export default (pi) => pi.registerCommand("use", {
        async handler(_args, ctx) {
          const late = await import("./chunk-late.js");
          const leftovers = Object.getOwnPropertyNames(Object.prototype).filter((name) => name.includes("/"));
          ctx.ui.notify(JSON.stringify({ isShared: late.state === state, leftovers, runs: globalThis.runs.splice(0) }));
        },
      });`,
    ),
    "bundle/chunk-late.js": noted(
      "late",
      'import { VERSION } from "@earendil-works/pi-coding-agent"; export { state } from "./chunk-state.js"; export { VERSION };',
    ),
  });
}

/** Loads the late chunk, and gives the modules that have run since the last call. */
async function use(pi) {
  const { runs, ...rest } = JSON.parse(await pi.command("/use"));
  assert.deepEqual(rest, { isShared: true, leftovers: [] });
  return runs.join(", ");
}

const doctor = async (pi) => (await pi.command("/delegate doctor")).match(/No transpiling: (.*(\nPi would.*)?)/)[1];

/** Reloads, and then reloads a release with another first chunk. */
async function assertReloads(pi, root) {
  await pi.command("/test-reload");
  assert.equal(await use(pi), "entry native");
  write(root, {
    "bundle/index.js": entry("newer"),
    "bundle/chunk-newer.js": noted("newer", 'import "typebox/value"; export { default } from "./chunk-start.js";'),
  });
  await pi.command("/test-reload");
  assert.equal(await use(pi), "entry native, newer native");
}

const SETUPS = {
  "Node 22 and the current Pi": { node: process.env.TEST_NODE_22, cli: RELEASES["the current Pi"] },
  "Node 24 and Pi 1.10": { node: process.env.TEST_NODE_24, cli: RELEASES["Pi 1.10"] },
};

for (const [name, setup] of Object.entries(SETUPS)) {
  test(`listed first, on ${name}, nothing of pi-subagents is transpiled, and other extensions load as before`, async (t) => {
    const root = smallSubagents();
    const other = write(scratch(), {
      "package.json": '{"name":"other","type":"module","pi":{"extensions":["./index.js"]}}',
      "index.js": noted("other", 'import "typebox"; export default () => {};'),
    });
    const pi = await startPi(t, { ...setup, packages: [OURS, root, other] });
    assert.equal(await use(pi), "entry native, state native, start native, other jiti, late native");
    assert.equal(await doctor(pi), "in use");
  });

  test(`listed second, on ${name}, later files share the modules that jiti ran, also after /reload`, async (t) => {
    const [root, link] = [smallSubagents(), join(scratch(), "link")];
    symlinkSync(root, link);
    const pi = await startPi(t, { ...setup, packages: [link, OURS] });
    // Without us too, Node begins the entry, and jiti runs it again when its import fails.
    assert.equal(await use(pi), "entry native, entry jiti, state jiti, start jiti, late native");
    await assertReloads(pi, root);
    assert.match(
      await doctor(pi),
      /^in use for the files .* after its start\nPi would start quicker with this package/,
    );
  });
}

test("listed first, /reload takes up an update, and a file that Node cannot import is left to Pi", async (t) => {
  const root = smallSubagents();
  const pi = await startPi(t, { packages: [OURS, root] });
  await use(pi);
  await assertReloads(pi, root);
  write(root, {
    "bundle/index.js": entry("newest"),
    "bundle/chunk-newest.js": noted(
      "newest",
      'import "@earendil-works/pi-ai/oauth"; export { default } from "./chunk-start.js";',
    ),
  });
  await pi.command("/test-reload");
  assert.equal(await use(pi), "entry native, entry jiti, newest jiti");
  assert.equal(await doctor(pi), "not in use (Pi transpiled index.js)");
});

test("listed second, a /reload before the first use leaves all of pi-subagents to Pi", async (t) => {
  const pi = await startPi(t, { packages: [smallSubagents(), OURS] });
  await pi.command("/test-reload");
  assert.match(await use(pi), /state jiti, start jiti, entry jiti, state jiti, start jiti, late jiti$/);
  assert.match(await doctor(pi), /^not in use \(pi-subagents was imported again before its own modules were found\)/);
});

test("the switch leaves all of pi-subagents to Pi", async (t) => {
  const pi = await startPi(t, { packages: [OURS, smallSubagents()], env: { PI_NATIVE_SUBAGENTS_IMPORTS: "off" } });
  assert.equal(await use(pi), "entry native, entry jiti, state jiti, start jiti, late jiti");
  assert.equal(await doctor(pi), "not in use (turned off by PI_NATIVE_SUBAGENTS_IMPORTS=off)");
});

test("under Bun, listed second, no module runs twice", async (t) => {
  const pi = await startPi(t, { node: BUN, packages: [smallSubagents(), OURS] });
  assert.match(await use(pi), /entry jiti, state jiti, start jiti, late jiti$/);
  assert.equal(await doctor(pi), "not in use (under Bun the swap needs the transpiler)");
});
