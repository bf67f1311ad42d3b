// What the launch shortcuts save pi-subagents, on a repository so small that scanning it costs nothing.

import { setTimeout as sleep } from "node:timers/promises";
import { OURS, SUBAGENTS } from "../tests/support/home.js";
import { scratch } from "../tests/support/repo.js";
import { launch, readySpare, startWithSubagents } from "../tests/support/subagents.js";
import { withCleanup } from "./in-pi.js";
import { median, ms, table, times } from "./measure.js";

export const RIVALS = { ours: [SUBAGENTS, OURS], theirs: [SUBAGENTS] };
const ROUNDS = 7;
/** pi-subagents loads the rest of itself a second after Pi starts, which is before a person's first launch. */
export const SETTLE_MS = 1500;

/** @typedef {Record<string, number>} Figures Milliseconds, by the name of their row. */

/**
 * Starts a Pi that has had one turn, measures in it, and lets it exit cleanly so that it saves its compile cache.
 * @param {string[]} packages
 * @param {string} caches The folder for jiti's and Node's caches.
 * @param {(pi: any) => Promise<Figures>} measure
 */
function inNewPi(packages, caches, measure) {
  return withCleanup(async (t) => {
    const pi = await startWithSubagents(t, { packages, env: { TMPDIR: caches } });
    await pi.call("bash", { command: "true" });
    await sleep(SETTLE_MS);
    await pi.vitals();
    const figures = await measure(pi);
    await pi.stop();
    return figures;
  });
}

/** @param {any} pi */
async function foreground(pi) {
  const { launchMs } = await launch(pi, {});
  return { "First foreground launch": launchMs, "Its longest freeze": (await pi.vitals()).longestFreezeMs };
}

/** @param {boolean} hasSpare */
const background = (hasSpare) => async (/** @type {any} */ pi) => {
  const first = await launch(pi, { background: true });
  if (hasSpare) await readySpare(pi);
  const later = await launch(pi, { background: true });
  return { "First background launch": first.launchMs, "A later background launch": later.launchMs };
};

export async function shortcuts() {
  const caches = { ours: scratch(), theirs: scratch() };
  /** @type {Record<keyof typeof RIVALS, Figures[]>} */
  const samples = { ours: [], theirs: [] };
  for (let round = 0; round <= ROUNDS; round++) {
    for (const name of /** @type {const} */ (["ours", "theirs"])) {
      samples[name].push({
        ...(await inNewPi(RIVALS[name], caches[name], foreground)),
        ...(await inNewPi(RIVALS[name], caches[name], background(name === "ours"))),
      });
    }
  }

  const row = table(
    "pi-subagents in real Pi, a small clean repository: tool call to the child's first request",
    "Launch",
    "Caches",
    "With us",
    "Without",
    "Faster by",
  );
  /** @type {Record<string, (all: Figures[]) => Figures[]>} */
  const rounds = { warm: (all) => all.slice(1), cold: (all) => all.slice(0, 1) };
  for (const [state, pick] of Object.entries(rounds)) {
    for (const figure of Object.keys(samples.ours[0] ?? {})) {
      const of = (/** @type {Figures[]} */ all) => median(pick(all).map((figures) => Number(figures[figure])));
      row(figure, state, ms(of(samples.ours)), ms(of(samples.theirs)), times(of(samples.theirs) / of(samples.ours)));
    }
  }
}
