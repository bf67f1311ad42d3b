// The delegate tool in real Pi.

import { OURS, SUBAGENTS } from "../tests/support/home.js";
import { bash, tool } from "../tests/support/model.js";
import { startPi } from "../tests/support/pi.js";
import { makeDirty, repository, scratch, sh } from "../tests/support/repo.js";
import { launch as launchTheirs, startWithSubagents } from "../tests/support/subagents.js";
import { withCleanup } from "./in-pi.js";
import { interleave, mb, median, ms, overBaseline, table, times } from "./measure.js";

export const WIDE_OPEN = { maxConcurrent: 64, concurrency: { default: 64 } };

/** @param {import("./main.js").Tree} tree */
export async function launch({ root, files, baseline }) {
  const dirty = scratch();
  sh(dirty, `cp -a ${root}/. .; sleep 1.1; git status --porcelain`);
  makeDirty(dirty, Math.min(500, files));
  await withCleanup(async (t) => {
    const freezes = new Map([root, dirty].map((cwd) => [cwd, /** @type {number[]} */ ([])]));
    /** @type {(cwd: string, checkout?: string) => Promise<() => number | Promise<number>>} */
    const launcher = async (cwd, checkout) => {
      if (!checkout) return () => 0;
      const pi = await startPi(t, { cwd, packages: [checkout] });
      return async () => {
        await pi.vitals();
        const sent = pi.model.requests.length;
        const { startedAt } = await pi.delegate({ prompt: pi.model.script("a", bash("true"), "Done.") });
        if (checkout === OURS) freezes.get(cwd)?.push((await pi.vitals()).longestFreezeMs);
        return pi.model.requests[sent].at - startedAt;
      };
    };
    const peer = await startWithSubagents(t, { cwd: root, packages: [SUBAGENTS] });
    const took = await interleave(21, {
      clean: await launcher(root, OURS),
      baselineClean: await launcher(root, baseline),
      dirty: await launcher(dirty, OURS),
      baselineDirty: await launcher(dirty, baseline),
      theirs: async () => (await launchTheirs(peer, {})).launchMs,
    });
    const row = table(
      `A later launch of a writer, ${files} files: tool call to the child's first request`,
      "Launch",
      "Time",
      "Over ours when clean",
      "Longest freeze in the whole task",
      "Ours / baseline",
    );
    /** @type {(name: string, cwd: string, ours: number, earlier: number) => void} */
    const compare = (name, cwd, ours, earlier) =>
      row(name, ms(ours), times(ours / took.clean), ms(median(freezes.get(cwd) ?? [])), overBaseline(ours, earlier));
    compare("`delegate`, clean", root, took.clean, took.baselineClean);
    compare("`delegate`, 500 dirty", dirty, took.dirty, took.baselineDirty);
    row("pi-subagents alone, clean", ms(took.theirs), times(took.theirs / took.clean), "", "");
  });
}

/** @param {import("./main.js").Tree} tree */
export function batches({ baseline }) {
  return withCleanup(async (t) => {
    /** @param {string} checkout */
    const start = async (checkout) => {
      const pi = await startPi(t, { cwd: repository(), config: WIDE_OPEN, packages: [checkout] });
      const tasks = Array(64).fill({ agent: "scout", prompt: pi.model.script("a", tool("ls", {}), "Done.") });
      const runBatch = async () => {
        const { details, text } = await pi.delegate({ tasks });
        if (details.status !== "done") throw new Error(text);
        await pi.vitals();
        return details.elapsedMs;
      };
      return { pi, runBatch };
    };
    const { pi, runBatch } = await start(OURS);
    const rivals = { ours: runBatch, baseline: baseline ? (await start(baseline)).runBatch : () => 0 };
    const row = table(
      "Batches of 64 children: Pi's memory after a full collection",
      "Batches run",
      "One batch",
      "Heap",
      "Resident",
      "Time / baseline",
    );
    for (let batches = 10; batches <= 40; batches += 10) {
      const took = await interleave(9, rivals);
      const { heapUsed, rss } = await pi.vitals();
      row(batches, ms(took.ours), mb(heapUsed), mb(rss), overBaseline(took.ours, took.baseline));
    }
    await pi.send("new_session");
    const { heapUsed, rss } = await pi.vitals();
    row("Then a new session", "", mb(heapUsed), mb(rss), "");
  });
}

/** The first `delegate` call of a Pi, which loads most of our code. */
export async function firstCall() {
  /** @type {Record<"cold" | "warm", { launchMs: number, freezeMs: number }[]>} */
  const samples = { cold: [], warm: [] };
  /** @param {any} pi */
  const measure = async (pi) => {
    // Pi's own first turn and first tool call have freezes that are not ours.
    await pi.call("bash", { command: "true" });
    await pi.vitals();
    const sent = pi.model.requests.length;
    const { startedAt } = await pi.delegate({ prompt: pi.model.script("a", bash("true"), "Done.") });
    const freezeMs = (await pi.vitals()).longestFreezeMs;
    await pi.stop();
    return { launchMs: pi.model.requests[sent].at - startedAt, freezeMs };
  };
  for (let round = 0; round < 9; round++) {
    await withCleanup(async (t) => {
      // jiti's cache and Node's compile cache are both in the temporary folder.
      const pi = await startPi(t, { env: { TMPDIR: scratch() } });
      samples.cold.push(await measure(pi));
      samples.warm.push(await measure(await pi.again()));
    });
  }
  const row = table(
    "Our first `delegate` call",
    "Caches",
    "To the child's first request",
    "Over warm (goal: 1.5× at most)",
    "Longest freeze: median; worst (goal: 150 ms at most)",
  );
  const launchMs = (/** @type {typeof samples.cold} */ all) => median(all.map((sample) => sample.launchMs));
  for (const [caches, all] of Object.entries(samples)) {
    const freezes = all.map(({ freezeMs }) => freezeMs);
    const overWarm = times(launchMs(all) / launchMs(samples.warm));
    row(caches, ms(launchMs(all)), overWarm, `${ms(median(freezes))}; ${ms(Math.max(...freezes))}`);
  }
}
