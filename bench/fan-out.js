// What a workflow of eight pi-subagents children costs, with us and without. It reads /proc, so it needs Linux.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gate } from "../tests/support/model.js";
import { until } from "../tests/support/pi.js";
import { scratch, write } from "../tests/support/repo.js";
import { startWithSubagents } from "../tests/support/subagents.js";
import { withCleanup } from "./in-pi.js";
import { mb, median, ms, table, times } from "./measure.js";
import { RIVALS, SETTLE_MS } from "./shortcuts.js";

const CHILDREN = 8;
const ROUNDS = 2;
/** Linux reports processor time in hundredths of a second. */
const TICK_MS = 10;

/**
 * A process and all that descend from it.
 * @param {number} root
 */
function family(root) {
  const listing = execFileSync("ps", ["-e", "-o", "pid=,ppid="], { encoding: "utf8" });
  const pairs = [...listing.matchAll(/(\d+) +(\d+)/g)].map(([, pid, parent]) => [Number(pid), Number(parent)]);
  const members = new Set([root]);
  for (const member of members) for (const [pid, parent] of pairs) if (parent === member) members.add(Number(pid));
  return [...members];
}

/**
 * The processor time and proportional set size (PSS) of a process's family.
 * @param {number} root
 */
function usage(root) {
  const total = { cpuMs: 0, bytes: 0 };
  for (const pid of family(root)) {
    try {
      // These are its user and system time, and those of its children that have ended.
      const ticks = readFileSync(`/proc/${pid}/stat`, "utf8")
        .replace(/^.*\) /, "")
        .split(" ")
        .slice(11, 15);
      for (const count of ticks) total.cpuMs += Number(count) * TICK_MS;
      total.bytes += Number(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8").match(/^Pss: +(\d+)/m)?.[1] ?? 0) * 1024;
    } catch {
      // The process has just ended, and its time now counts as its parent's.
    }
  }
  return total;
}

/**
 * Runs one workflow in a new Pi, and measures it while every child waits for the answer to its first request.
 * @param {string[]} packages
 * @param {string} caches The folder for jiti's and Node's caches.
 */
function runWorkflow(packages, caches) {
  return withCleanup(async (t) => {
    const pi = await startWithSubagents(t, { packages, env: { TMPDIR: caches } });
    await pi.call("bash", { command: "true" });
    await sleep(SETTLE_MS);
    const gates = Array.from({ length: CHILDREN }, () => gate("Done."));
    const children = gates.map((held, n) => ({ key: `k${n}`, agent: "hand", task: pi.model.script(`k${n}`, held) }));
    const workflow = join(write(scratch(), { "w.js": `return runs.all(${JSON.stringify(children)})` }), "w.js");

    const before = usage(Number(pi.process.pid));
    const call = pi.call("subagent", { workflow, async: false });
    await Promise.all(gates.map((held) => held.reached));
    const { cpuMs, bytes } = usage(Number(pi.process.pid));
    const runners = family(Number(pi.process.pid)).slice(1);
    for (const held of gates) held.open();
    const { startedAt } = await call;
    await pi.stop();
    // A runner may still be saving its compile cache.
    await until(() => runners.every((pid) => usage(pid).bytes === 0));
    return { waitMs: pi.model.requests.at(-1).at - startedAt, cpuMs: cpuMs - before.cpuMs, bytes };
  });
}

export async function fanOut() {
  const caches = { ours: scratch(), theirs: scratch() };
  /** @type {Record<keyof typeof RIVALS, Awaited<ReturnType<typeof runWorkflow>>[]>} */
  const samples = { ours: [], theirs: [] };
  for (let round = 0; round <= ROUNDS; round++) {
    for (const name of /** @type {const} */ (["ours", "theirs"]))
      samples[name].push(await runWorkflow(RIVALS[name], caches[name]));
  }

  const row = table(
    `A pi-subagents workflow of ${CHILDREN} children in a new Pi, until each has sent its first request`,
    "Figure",
    "Caches",
    "With us",
    "Without",
    "Better by",
    "Goal",
  );
  const figures = /** @type {const} */ ([
    ["Tool call to the last first request", "waitMs", ms, "2.2×"],
    ["Processor time of all processes", "cpuMs", ms, ""],
    ["Memory (PSS) of all processes", "bytes", mb, "1.5×"],
  ]);
  for (const isWarm of [true, false]) {
    for (const [title, figure, format, goal] of figures) {
      const of = (/** @type {typeof samples.ours} */ all) =>
        median((isWarm ? all.slice(1) : all.slice(0, 1)).map((sample) => sample[figure]));
      const [ours, theirs] = [of(samples.ours), of(samples.theirs)];
      row(title, isWarm ? "warm" : "cold", format(ours), format(theirs), times(theirs / ours), isWarm ? goal : "");
    }
  }
}
