// Gets a fresh machine ready: a Node that Pi accepts, the npm dependencies, and the peers that tests run.

import { createHash } from "node:crypto";
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { ask, CACHE, ROOT, run, stop } from "./shell.js";

const QUIET = ["--no-audit", "--no-fund", "--loglevel=error"];

/**
 * The folder in `.cache` that holds these conda-forge packages, fetched on first use and when the list changes.
 * @param {string} name
 * @param {string[]} packages
 * @param {string} [platform] conda's name for the platform, if the programs are not for this machine.
 */
export function condaPrefix(name, packages, platform) {
  const prefix = join(CACHE, name);
  const stamp = join(prefix, ".installed-packages");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === packages.join()) return prefix;
  if (!ask("micromamba", ["--version"])) {
    stop(`This needs ${packages.join(" and ")}. Install micromamba, with which this script fetches what it needs.`);
  }
  console.error(`Fetching ${packages.join(", ")} into ${prefix}`);
  rmSync(prefix, { recursive: true, force: true });
  const source = ["--override-channels", "--channel", "conda-forge", ...(platform ? ["--platform", platform] : [])];
  run("micromamba", ["create", "--quiet", "--yes", "--prefix", prefix, ...source, ...packages]);
  writeFileSync(stamp, packages.join());
  return prefix;
}

/**
 * The path of conda-forge's Node of a major version.
 * @param {number} major
 */
function fetchedNode(major) {
  const prefix = condaPrefix(`node-${major}`, [major === 22 ? "nodejs>=22.19,<23" : `nodejs=${major}`]);
  return process.platform === "win32" ? join(prefix, "node.exe") : join(prefix, "bin", "node");
}

/** Puts a Node that Pi accepts (22.19 or newer) first on PATH, and gives its path. */
export function useNewEnoughNode() {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  const node = major > 22 || (major === 22 && minor >= 19) ? process.execPath : fetchedNode(22);
  process.env.PATH = dirname(node) + delimiter + process.env.PATH;
  return node;
}

/**
 * The path of a Node of the given major version.
 * @param {number} major
 * @param {string} current
 */
export function nodeOfVersion(major, current) {
  return ask(current, ["--version"])?.startsWith(`v${major}.`) ? current : fetchedNode(major);
}

/**
 * Installs a folder's locked dependencies, unless that lockfile is installed already.
 * @param {string} folder
 * @param {string[]} flags
 */
function installLocked(folder, flags) {
  const lock = createHash("sha256")
    .update(readFileSync(join(folder, "package-lock.json")))
    .digest("hex");
  const stamp = join(folder, "node_modules", ".installed-lock");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === lock) return;
  console.error(`Installing dependencies in ${folder}`);
  run("npm", ["ci", ...QUIET, ...flags], { cwd: folder });
  writeFileSync(stamp, lock);
}

export function installDependencies() {
  installLocked(ROOT, ["--ignore-scripts", "--include=dev"]);
}

/** Installs what the extension imports, if it is missing: `pi install` of a folder installs nothing. */
export function installRuntimeDependencies() {
  const { dependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  if (Object.keys(dependencies).every((name) => existsSync(join(ROOT, "node_modules", name)))) return;
  run("npm", ["ci", ...QUIET, "--ignore-scripts", "--omit=dev", "--legacy-peer-deps"]);
}

/**
 * Installs the programs in `tests/peers/` outside the checkout: pi-subagents loads differently where
 * Pi's packages resolve from it, which they never do once Pi has installed it.
 * @param {string} peersDir
 * @param {string[]} [names] All of them by default.
 */
export function installPeers(peersDir, names = readdirSync(join(ROOT, "tests", "peers"))) {
  for (const name of names) {
    cpSync(join(ROOT, "tests", "peers", name), join(peersDir, name), { recursive: true });
    installLocked(join(peersDir, name), ["--legacy-peer-deps", "--ignore-scripts"]);
  }
}
