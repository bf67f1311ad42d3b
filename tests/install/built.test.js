// Pi transpiles the entry point, and Node loads all the rest from `dist/`.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BUN, OURS } from "../support/home.js";
import { assertWorks } from "../support/installed.js";
import { startPi } from "../support/pi.js";
import { read, scratch, sh, write } from "../support/repo.js";

/** A copy of the checkout's files that Pi needs, but for `dist` and `node_modules`, and of the folders in `more`. */
function copyOfOurs(more = "") {
  const root = scratch();
  sh(OURS, `cp -R package.json lib extension *.node ${more} ${root}`);
  return root;
}

for (const [name, node] of Object.entries({ Node: process.execPath, Bun: BUN })) {
  test(`under ${name}, with cold caches, Pi transpiles only our entry point`, async (t) => {
    const cache = scratch();
    const pi = await startPi(t, { node, packages: [copyOfOurs("dist")], env: { TMPDIR: cache } });
    assert.match((await pi.task({ prompt: pi.model.script("a", "Done.") })).text, /Done\./);
    await pi.command("/receipts");
    await pi.command("/test-reload");
    assert.match((await pi.task({ prompt: pi.model.script("b", "Again.") })).text, /Again\./);
    // jiti names each cached file after its folder and its name.
    const transpiled = readdirSync(join(cache, "jiti")).map((file) => file.split(".")[0]);
    assert.deepEqual(
      transpiled.filter((file) => file !== "support-controls"),
      ["extension-index"],
    );
  });

  test(`under ${name}, the built files get the running Pi, even where node_modules has another`, async (t) => {
    const root = copyOfOurs("dist");
    for (const other of ["pi-ai", "pi-coding-agent", "pi-tui"]) {
      write(join(root, "node_modules/@earendil-works", other), {
        "package.json": '{ "type": "module", "exports": "./index.js" }',
        "index.js": 'throw new Error("This is not the running Pi.");',
      });
    }
    const pi = await startPi(t, { node, packages: [root] });
    assert.match((await pi.task({ prompt: pi.model.script("a", "Done.") })).text, /Done\./);
  });
}

test("Bun can build it too, as it must on a machine without Node", async (t) => {
  const root = copyOfOurs("scripts");
  sh(root, `ln -s ${OURS}/node_modules .; ${BUN} --disable-warning=ExperimentalWarning scripts/build-extension.js`);
  await assertWorks(await startPi(t, { node: BUN, packages: [root] }), root);
});

test("a checkout that is not built says how to build it, and Pi still starts", async (t) => {
  const root = copyOfOurs();
  const pi = await startPi(t, { packages: [root] });
  assert.deepEqual(pi.notices(), [
    `pi-native-subagents is not built. Run \`npm run build\` in ${root}/, then restart Pi.`,
  ]);
});

test("the build follows edits and deletions, keeps line numbers, and names a file that it cannot read", () => {
  const root = scratch();
  sh(OURS, `cp -R package.json scripts ${root}`);
  const build = () => execFileSync(process.execPath, ["scripts/build-extension.js"], { cwd: root, stdio: "pipe" });
  const run = () => execFileSync(process.execPath, ["dist/main.js"], { cwd: root, encoding: "utf8" });
  write(join(root, "extension"), {
    "main.ts": 'import { word } from "./parts/word.ts";\ninterface Gone {\n}\nconsole.log(word);',
    "parts/word.ts": 'export const word: string = "first";',
    "old.ts": "",
  });
  build();
  assert.deepEqual([run(), read(root, "dist/main.js").split("\n")[3]], ["first\n", "console.log(word);"]);

  sh(root, "sed -i s/first/second/ extension/parts/word.ts; rm extension/old.ts");
  build();
  assert.deepEqual([run(), existsSync(join(root, "dist/old.js"))], ["second\n", false]);

  write(root, { "extension/broken.ts": "const = 1;" });
  assert.throws(build, /extension\/broken\.ts cannot be built/);
});
