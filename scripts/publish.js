// Publishes the platform packages, and then the main one with them as its optional dependencies.
// Usage: node scripts/publish.js <folder with every target's binary> [npm publish flags]

import { copyFileSync, cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { binaryName, TARGETS } from "../lib/targets.js";
import { ROOT, run, stop } from "./shell.js";

const [binaries = stop("Name the folder that holds the binaries."), ...flags] = process.argv.slice(2);
const missing = TARGETS.map(({ name }) => binaryName(name)).filter((file) => !existsSync(join(binaries, file)));
if (missing.length > 0) stop(`${binaries} lacks ${missing.join(", ")}.`);

const stage = mkdtempSync(join(tmpdir(), "pi-native-subagents-publish-"));
const { scripts: _, devDependencies: __, ...manifest } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));

for (const { name } of TARGETS) {
  cpSync(join(ROOT, "npm", name), join(stage, name), { recursive: true });
  copyFileSync(join(binaries, binaryName(name)), join(stage, name, binaryName(name)));
}
// Added only here: a lockfile cannot hold a version that is not published yet.
manifest.optionalDependencies = Object.fromEntries(
  TARGETS.map(({ name }) => [`${manifest.name}-${name}`, manifest.version]),
);
for (const entry of [...manifest.files, "README.md"].filter((name) => name !== "*.node")) {
  cpSync(join(ROOT, entry), join(stage, "main", entry), { recursive: true });
}
writeFileSync(join(stage, "main", "package.json"), JSON.stringify(manifest, null, 2));

for (const name of [...TARGETS.map((target) => target.name), "main"]) {
  copyFileSync(join(ROOT, "LICENSE"), join(stage, name, "LICENSE"));
  run("npm", ["publish", "--access", "public", ...flags], { cwd: join(stage, name) });
}
rmSync(stage, { recursive: true });
