// pi-subagents' own modules in this process, bare and with our functions swapped in, to compare the two.

import childProcess from "node:child_process";
import { join } from "node:path";
import { SUBAGENTS } from "./home.js";
import { scratch } from "./repo.js";

export const AGENT_DIR = scratch();
// The addon copies the environment as it loads. With fixed dates, the same commit made twice has one id.
const DATE = "2020-01-01T00:00:00Z";
Object.assign(process.env, { PI_CODING_AGENT_DIR: AGENT_DIR, GIT_AUTHOR_DATE: DATE, GIT_COMMITTER_DATE: DATE });

export const addon = await import("../../lib/internal.js");
const { hookSpawnSync } = await import("../../dist/drop-in/sync-git.js");
const { Tally } = await import("../../dist/drop-in/tally.js");

/** The subcommand of each git process that blocked this thread through `spawnSync`. A test empties it. */
export const blocking = [];
const { spawnSync } = childProcess;
childProcess.spawnSync = (command, args, options) => {
  if (command === "git") blocking.push(args[args[0] === "-C" ? 2 : 0]);
  return spawnSync(command, args, options);
};
hookSpawnSync();

export async function bothSides(contract) {
  const theirs = await import(join(SUBAGENTS, `${contract.source}.js`));
  return { theirs, ours: contract.replacements(theirs, addon, { refused: {} }, new Tally()) };
}
