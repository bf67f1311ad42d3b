// Publishes the platform packages in `npm/`, waits until they can be installed, and then publishes the main one with
// them as its optional dependencies. What the registry already has is passed over, so a failed run can be repeated.
// Usage: node scripts/publish.js --repository <owner/name> [--wait <minutes>] [-- npm publish flags]

import { spawnSync } from "node:child_process";
import { copyFileSync, cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { TARGETS } from "../lib/targets.js";
import { distPath } from "./platforms.js";
import { ROOT, run, stop } from "./shell.js";

const { values, positionals: flags } = parseArgs({
  options: {
    repository: { type: "string", default: process.env.GITHUB_REPOSITORY ?? "" },
    wait: { type: "string", default: "120" },
  },
  allowPositionals: true,
});
if (!/^[\w.-]+\/[\w.-]+$/.test(values.repository)) stop("Name the GitHub repository: --repository <owner/name>.");
if (!/^\d+$/.test(values.wait)) stop("--wait takes a whole number of minutes.");
// npm accepts a workflow's provenance only for a package that names the repository in which it ran.
const repository = { type: "git", url: `git+https://github.com/${values.repository}.git` };

/** @param {string} folder */
const manifestIn = (folder) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

/**
 * Whether the registry has this version. If it cannot say, publishing is tried, and fails with the cause.
 * @param {{ name: string, version: string }} manifest
 */
function isPublished({ name, version }) {
  const args = ["view", `${name}@${version}`, "version", "--prefer-online", ...flags];
  return spawnSync("npm", args, { cwd: stage, encoding: "utf8" }).stdout.trim() === version;
}

/**
 * Publishes a copy of some entries of a folder, under another manifest.
 * @param {{ name: string, version: string }} manifest
 * @param {string} source
 * @param {string[]} entries
 */
function publish(manifest, source, entries) {
  if (isPublished(manifest)) return console.log(`${manifest.name}@${manifest.version} is already published.`);
  const folder = join(stage, manifest.name);
  for (const entry of entries) cpSync(join(source, entry), join(folder, entry), { recursive: true });
  copyFileSync(join(ROOT, "LICENSE"), join(folder, "LICENSE"));
  writeFileSync(join(folder, "package.json"), `${JSON.stringify({ ...manifest, repository }, null, 2)}\n`);
  // npm refuses a prerelease without a tag, because `latest` would hand it to everyone.
  const tag = manifest.version.includes("-") ? ["--tag", "next"] : [];
  run("npm", ["publish", "--access", "public", ...tag, ...flags], { cwd: folder });
}

/**
 * Waits until npm can download all these packages. The registry holds a new version back while it scans it, and an
 * install passes over an optional dependency that it cannot get.
 * @param {{ name: string, version: string }[]} manifests
 */
async function waitUntilInstallable(manifests) {
  const deadline = Date.now() + Number(values.wait) * 60_000;
  const specs = manifests.map(({ name, version }) => `${name}@${version}`);
  // The cache starts empty, so that every answer is the registry's.
  const args = ["cache", "add", ...specs, "--cache", join(stage, "cache"), "--prefer-online", ...flags];
  for (let seconds = 1; ; seconds = Math.min(seconds * 2, 60)) {
    const { status, stderr } = spawnSync("npm", args, { cwd: stage, encoding: "utf8" });
    if (status === 0) return;
    if (Date.now() >= deadline) {
      stop(
        `${stderr}\nNot every platform package can be installed yet, so the main one is not published. Run this again later.`,
      );
    }
    console.log("Waiting for the registry to release the platform packages.");
    await sleep(seconds * 1000);
  }
}

const { scripts: _, devDependencies: __, ...main } = manifestIn(ROOT);
const platforms = TARGETS.map(({ name }) => join(ROOT, "npm", name)).map((folder) => ({
  folder,
  manifest: manifestIn(folder),
}));
const missing = TARGETS.map(({ name }) => name).filter((name) => !existsSync(distPath(name, "dist")));
if (missing.length > 0) stop(`There is no binary for ${missing.join(", ")}. Run \`npm run dist\`.`);
if (platforms.some(({ manifest }) => manifest.version !== main.version)) {
  stop(`The packages in npm/ are not at version ${main.version}. Run \`npm run generate\` and \`npm run dist\`.`);
}

run(process.execPath, ["scripts/build-extension.js"]);

const stage = mkdtempSync(join(tmpdir(), "pi-native-subagents-publish-"));
process.on("exit", () => rmSync(stage, { recursive: true }));

for (const { folder, manifest } of platforms) publish(manifest, folder, manifest.files);
if (!flags.includes("--dry-run")) await waitUntilInstallable(platforms.map(({ manifest }) => manifest));
// Added only here: a lockfile cannot hold a version that is not published yet.
main.optionalDependencies = Object.fromEntries(platforms.map(({ manifest }) => [manifest.name, main.version]));
// It goes last, so that nobody can install it before its binaries are there.
publish(main, ROOT, [...main.files.filter((/** @type {string} */ name) => name !== "*.node"), "README.md"]);
