// Usage: npm run bench -- [--repo <path>] [--baseline <built checkout of another release>]
//   [--other-disk <folder on a file system with reflinks>] [section ...]

import { execFileSync } from "node:child_process";
import { availableParallelism, cpus } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { stop } from "../scripts/shell.js";
import { largeRepository, scratch, settle, sh } from "../tests/support/repo.js";
import { boundary } from "./boundary.js";
import { childEnd } from "./child-end.js";
import { batches, firstCall, launch } from "./delegate.js";
import { cold, evidence } from "./evidence.js";
import { fanOut } from "./fan-out.js";
import { guard } from "./guard.js";
import { history } from "./history.js";
import { coldStart, dropIn, startUp } from "./in-pi.js";
import { load } from "./load.js";
import { pure } from "./pure.js";
import { receipts, untracked } from "./receipts.js";
import { recording } from "./recording.js";
import { scaling } from "./scaling.js";
import { scans } from "./scans.js";
import { shortcuts } from "./shortcuts.js";
import { workspaces } from "./workspaces.js";

/**
 * The repository that a section measures in.
 * @typedef {object} Tree
 * @property {string} root
 * @property {number} files
 * @property {string} [baseline] Another release of this package to compare with.
 * @property {string} [otherDisk] A folder on a second file system, to make workspaces there too.
 * @property {() => void} clean Takes back what the section changed.
 */

/** @type {Record<string, (tree: Tree) => unknown>} */
const SECTIONS = {
  evidence,
  cold,
  pure,
  "drop-in": dropIn,
  shortcuts,
  "fan-out": fanOut,
  "child-end": childEnd,
  start: startUp,
  "cold-start": coldStart,
  "first-call": firstCall,
  launch,
  batches,
  receipts,
  guard,
  recording,
  scans,
  untracked,
  scaling,
  load,
  history,
  boundary,
  workspaces,
};

const { values, positionals } = parseArgs({
  options: { repo: { type: "string" }, baseline: { type: "string" }, "other-disk": { type: "string" } },
  allowPositionals: true,
});
const unknown = positionals.find((name) => !(name in SECTIONS));
if (unknown)
  stop(`Unknown section '${unknown}'. There are: ${Object.keys(SECTIONS).join(", ")}. Name a repository with --repo.`);

/**
 * The benchmark edits files, so it works on a clone that shares nothing with the original.
 * @param {string} repository
 */
function cloneOf(repository) {
  const root = scratch();
  execFileSync("git", ["clone", "--quiet", "--no-hardlinks", resolve(process.env.INIT_CWD ?? ".", repository), root], {
    stdio: "inherit",
  });
  settle(root);
  return root;
}

const root = values.repo ? cloneOf(values.repo) : largeRepository(5000);
const tree = {
  root,
  files: Number(sh(root, "git ls-files | wc -l")),
  baseline: values.baseline && resolve(process.env.INIT_CWD ?? ".", values.baseline),
  otherDisk: values["other-disk"] && resolve(process.env.INIT_CWD ?? ".", values["other-disk"]),
  clean: () =>
    sh(
      root,
      "git checkout -q .; git clean -fdq; sleep 1.1; git update-index -q --really-refresh; git status --porcelain",
    ),
};

console.log(
  `${availableParallelism()} × ${cpus()[0]?.model}, Node ${process.versions.node}, ${sh(root, "git --version").trim()}`,
);
for (const name of positionals.length > 0 ? positionals : Object.keys(SECTIONS)) await SECTIONS[name]?.(tree);
