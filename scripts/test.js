// Runs the tests that need neither root nor emulation. Downloads, builds and the two suites overlap, so that no core idles.

import { readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { installNewest, PI_TESTS } from "./newest.js";
import { PEERS } from "./peers.js";
import { installDependencies, installPeers, nodeOfVersion, useNewEnoughNode } from "./setup.js";
import { ROOT, start } from "./shell.js";
import { checkTools } from "./tools.js";

/** Node's arguments for running test files. A test spends much of its time waiting, so more run at once than there are cores. */
export const TEST = ["--test", "--test-reporter=spec", `--test-concurrency=${availableParallelism() + 2}`];
const CORE_TEST = ["test", "--locked", "--quiet", "-p", "subagents-core"];
/** The folders of `tests/` that `npm test` leaves to commands of their own. */
const SEPARATE_TESTS = ["privileged", "emulated"];

/**
 * Runs these test files, or else all of them and the core's own tests.
 * @param {string[]} files
 */
export async function test(files) {
  if (files.length > 0) return runFiles(files, await prepare());
  const env = await prepare(() => start("cargo", [...CORE_TEST, "--no-run"]));
  // Its output is held back, so that it does not break into the other suite's report.
  const core = start("cargo", CORE_TEST, { holdOutput: true });
  const folders = readdirSync(join(ROOT, "tests")).filter((name) => !SEPARATE_TESTS.includes(name));
  await runFiles([`tests/{${folders.join()}}/**/*.test.js`], env);
  await core();
}

/**
 * Runs these test files, or else those of how we work inside Pi, against the newest Pi and pi-subagents.
 * @param {string[]} files
 */
export async function testNewest(files) {
  await runFiles(files.length > 0 ? files : [PI_TESTS], { ...(await prepare()), ...installNewest() });
}

/**
 * Builds the package while it fetches what the tests run, and gives the variables with which they find that.
 * @param {() => ReturnType<typeof start>} [startOtherBuild]
 */
async function prepare(startOtherBuild) {
  const fetchTools = checkTools();
  const node = useNewEnoughNode();
  const builds = [start(node, ["scripts/build.js"]), ...(startOtherBuild ? [startOtherBuild()] : [])];
  fetchTools();
  const nodes = { TEST_NODE_22: nodeOfVersion(22, node), TEST_NODE_24: nodeOfVersion(24, node) };
  installDependencies();
  installPeers(PEERS);
  for (const succeeds of builds) if (!(await succeeds())) process.exit();
  return nodes;
}

/**
 * @param {string[]} files
 * @param {Record<string, string>} env
 */
async function runFiles(files, env) {
  await start("node", [...TEST, ...files], { env })();
}
