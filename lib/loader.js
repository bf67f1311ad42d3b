// Finds and loads the binary, or explains in one message why it cannot.

import { copyFileSync, existsSync, mkdirSync, readFileSync, renameSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { binaryName, targetNames } from "./targets.js";

/**
 * Where a binary may be: built in the package's folder, or in a platform package in any
 * `node_modules` above it. They are paths, because a compiled Pi cannot resolve packages by name.
 * @param {string} root
 * @param {string[]} targets
 * @returns {string[]}
 */
export function candidatePaths(root, targets) {
  const paths = targets.map((target) => join(root, binaryName(target)));
  for (let folder = root; ; folder = dirname(folder)) {
    const modules = basename(folder) === "node_modules" ? folder : join(folder, "node_modules");
    paths.push(...targets.map((target) => join(modules, `pi-native-subagents-${target}`, binaryName(target))));
    if (dirname(folder) === folder) return [...new Set(paths)];
  }
}

/**
 * A copy of the binary to load in its place. Windows locks a loaded file, which would make updates fail.
 * @param {string} path
 * @param {string} version
 * @param {string} folder
 */
export function unlockedCopy(path, version, folder) {
  const { size, mtimeMs } = statSync(path);
  const copy = join(folder, `${version}-${size}-${Math.trunc(mtimeMs)}.node`);
  try {
    if (!existsSync(copy)) {
      mkdirSync(folder, { recursive: true });
      copyFileSync(path, `${copy}.${process.pid}`);
      renameSync(`${copy}.${process.pid}`, copy);
    }
  } catch {
    // Another Pi got there first, or the folder is not writable: either way, see what is there.
  }
  return existsSync(copy) ? copy : path;
}

/**
 * @param {string} root The package's folder.
 * @returns {{ exports: unknown, path: string }}
 */
export function loadAddon(root) {
  const { version } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const require = createRequire(join(root, "package.json"));
  const targets = targetNames(process.platform, process.arch);
  const failures = [];
  for (const path of candidatePaths(root, targets).filter((candidate) => existsSync(candidate))) {
    const file =
      process.platform === "win32" ? unlockedCopy(path, version, join(tmpdir(), "pi-native-subagents")) : path;
    try {
      const exports = require(file);
      const found = exports.addonVersion?.();
      if (found === version) return { exports, path };
      failures.push(`${path} is version ${found ?? "unknown"}, not ${version}`);
    } catch (error) {
      failures.push(`${path} does not load (${String(error instanceof Error ? error.message : error).split("\n")[0]})`);
    }
  }
  const cause = failures.join("; ") || `there is no binary for ${targets.join(" or ")}`;
  const remedy =
    "Reinstall it: `pi install npm:pi-native-subagents`. In a git checkout, run `npm run build`, which needs Rust.";
  throw Object.assign(new Error(`pi-native-subagents cannot load its addon: ${cause}. ${remedy}`), {
    code: "ERR_ADDON_UNAVAILABLE",
  });
}
