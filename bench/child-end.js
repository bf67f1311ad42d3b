// How long Pi freezes when a foreground child of pi-subagents ends in a large repository.

import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { OURS, SUBAGENTS } from "../tests/support/home.js";
import { bash } from "../tests/support/model.js";
import { until } from "../tests/support/pi.js";
import { largeRepository, scratch } from "../tests/support/repo.js";
import { REPORTED, startWithSubagents } from "../tests/support/subagents.js";
import { withCleanup } from "./in-pi.js";
import { interleave, median, ms, table, times } from "./measure.js";

const FILES = 20_000;
const ROUNDS = 3;
const WORK = "for file in pkg1/mod1/*; do echo // edited >> $file; done; echo new > new.js; rm pkg2/mod2/file550.js";

let children = 0;

/**
 * Runs a child, and gives the longest freeze and the time from its last answer to its result.
 * @param {any} pi
 * @param {string} command
 * @param {object} options
 */
async function endOfChild(pi, command, options) {
  let answeredAt = 0;
  const answer = async () => {
    await pi.vitals();
    answeredAt = performance.now();
    return REPORTED;
  };
  const task = pi.model.script(`ending${++children}`, bash(command), answer);
  const { text, isError } = await pi.call("subagent", { agent: "hand", task, async: false, ...options });
  const waitMs = performance.now() - answeredAt;
  if (isError || ("worktree" in options && !text.includes("27 files changed"))) throw new Error(text);
  return { freezeMs: (await pi.vitals()).longestFreezeMs, waitMs };
}

export async function childEnd() {
  const [cwd, worktrees] = [largeRepository(FILES), scratch()];
  const row = table(
    `pi-subagents in real Pi, ${FILES} files: from a foreground child's last answer to its result`,
    "Child",
    "Figure",
    "With us",
    "Without",
    "Shorter by",
    "Goal",
  );
  await withCleanup(async (t) => {
    const env = { PI_SUBAGENTS_WORKTREE_DIR: worktrees };
    const pis = {
      ours: await startWithSubagents(t, { cwd, env, packages: [SUBAGENTS, OURS] }),
      theirs: await startWithSubagents(t, { cwd, env, packages: [SUBAGENTS] }),
    };
    const kinds = [
      { child: "In a worktree, 27 files changed", command: WORK, options: { worktree: true }, goal: "10×" },
      { child: "With a gate", command: "true", options: { gate: "true" }, goal: "" },
    ];
    for (const { child, command, options, goal } of kinds) {
      /** @type {Record<keyof typeof pis, number[]>} */
      const waits = { ours: [], theirs: [] };
      /** @param {keyof typeof pis} name */
      const rival = (name) => async () => {
        const { freezeMs, waitMs } = await endOfChild(pis[name], command, options);
        waits[name].push(waitMs);
        // Our deletion goes on in the background, and would slow whichever child is timed next.
        await until(() => readdirSync(join(worktrees, basename(cwd))).length === 0);
        return freezeMs;
      };
      const { ours, theirs } = await interleave(ROUNDS, { ours: rival("ours"), theirs: rival("theirs") });
      row(child, "Longest freeze", ms(ours), ms(theirs), times(theirs / ours), goal);
      const [ourWait, theirWait] = [median(waits.ours.slice(1)), median(waits.theirs.slice(1))];
      row(child, "Wait for the result", ms(ourWait), ms(theirWait), times(theirWait / ourWait), "");
    }
  });
}
