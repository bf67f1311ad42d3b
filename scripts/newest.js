// Installs the newest Pi and pi-subagents beside the locked ones, so that the tests can run against them.

import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PEERS } from "./peers.js";
import { run } from "./shell.js";

/** The folders of `tests/` that test how we work inside Pi. */
const FOLDERS = "pi-releases,delegate,drop-in,history,launch,other-agents,receipts,workspaces";
export const PI_TESTS = `tests/{${FOLDERS}}/**/*.test.js`;

/** Gives the variables with which `tests/support/home.js` finds them. */
export function installNewest() {
  return {
    TEST_PI: installLatest("pi-newest", "@earendil-works/pi-coding-agent"),
    TEST_SUBAGENTS: installLatest("subagents-newest", "pi-subagents"),
  };
}

/**
 * Each gets a folder of its own, because pi-subagents loads differently where Pi's packages resolve from it.
 * @param {string} name
 * @param {string} npmPackage
 */
function installLatest(name, npmPackage) {
  const folder = join(PEERS, name);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  writeFileSync(
    join(folder, "package.json"),
    JSON.stringify({ private: true, dependencies: { [npmPackage]: "latest" } }),
  );
  const flags = [
    "--legacy-peer-deps",
    "--ignore-scripts",
    "--prefer-online",
    "--no-audit",
    "--no-fund",
    "--loglevel=error",
  ];
  run("npm", ["install", ...flags], { cwd: folder });
  const { version } = JSON.parse(readFileSync(join(folder, "node_modules", npmPackage, "package.json"), "utf8"));
  console.error(`Testing against ${npmPackage} ${version}`);
  return folder;
}
