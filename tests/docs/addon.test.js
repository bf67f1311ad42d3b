// The addon's pages: they show exactly the public API, and each example prints what its comments say.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as addon from "pi-native-subagents";
import { ROOT } from "../../scripts/shell.js";
import { repository, scratch, write } from "../support/repo.js";
import { examples } from "./pages.js";

const EXAMPLES = ["docs/addon.md", "docs/addon-launches.md"].flatMap((page) => examples(page, "js"));
const HOST = EXAMPLES.find((code) => code.includes("export const host"));

const namesUsedIn = (code) => Object.keys(addon).filter((name) => new RegExp(`\\b${name}\\(`).test(code));
const promisedOutput = (code) => Array.from(code.matchAll(/^console\.log\(.*\); \/\/ (.*)$/gm), ([, line]) => line);

/** A project with these files, in which the package is installed. */
function projectWith(files) {
  const project = write(scratch(), files);
  mkdirSync(join(project, "node_modules"));
  symlinkSync(ROOT, join(project, "node_modules/pi-native-subagents"));
  return project;
}

test("every export is used in an example", () => {
  assert.deepEqual(namesUsedIn(EXAMPLES.join("\n")), Object.keys(addon));
});

for (const code of EXAMPLES) {
  test(`the example of ${namesUsedIn(code).join(", ")}`, () => {
    const [cwd, agentDir] = [repository(), scratch()];
    const modules = /\bhost\b/.test(code) && code !== HOST ? [HOST, code] : [code];
    const project = projectWith({
      ...Object.fromEntries(modules.map((text, index) => [`${index}.mjs`, text])),
      "main.mjs": `Object.assign(globalThis, ${JSON.stringify({ cwd, agentDir })});
        ${modules.map((_, index) => `Object.assign(globalThis, await import("./${index}.mjs"));`).join("\n")}`,
    });
    const env = { ...process.env, HOME: scratch(), PI_CODING_AGENT_DIR: agentDir, NO_COLOR: "1" };
    const printed = execFileSync(process.execPath, ["main.mjs"], { cwd: project, env, stdio: "pipe" });
    assert.deepEqual(String(printed).trim().split("\n"), modules.flatMap(promisedOutput));
  });
}

test("nothing else can be imported from the package", async () => {
  for (const path of ["lib/internal.js", "lib/binding.js", "dist/main.js"])
    await assert.rejects(import(`pi-native-subagents/${path}`), { code: "ERR_PACKAGE_PATH_NOT_EXPORTED" });
});

test("the declarations name no type that they lack", () => {
  const flags = ["--ignoreConfig", "--noEmit", "--strict", "--module", "nodenext"];
  const files = ["index.d.ts", "preflight.d.ts", "lib/internal.d.ts"];
  const tsc = join(ROOT, "node_modules/.bin/tsc");
  const { status, stdout } = spawnSync(tsc, [...flags, ...files], { cwd: ROOT, encoding: "utf8" });
  assert.deepEqual([stdout, status], ["", 0]);
});
