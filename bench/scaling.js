// Time and memory at a usual size and at ten times that.

import { OURS } from "../tests/support/home.js";
import { tool } from "../tests/support/model.js";
import { startPi } from "../tests/support/pi.js";
import { largeRepository, makeDirty, read, repository, scratch, sh } from "../tests/support/repo.js";
import { WIDE_OPEN } from "./delegate.js";
import { inNewProcess, snapshotAndCollect } from "./evidence.js";
import { withCleanup } from "./in-pi.js";
import { mb, median, ms, overBaseline, table, times } from "./measure.js";
import { recordOneCall } from "./receipts.js";

/**
 * One call in a new, warmed-up Pi: its time, how far it pushed Pi's peak memory up, and how much Pi kept.
 * @param {(model: import("../tests/support/model.js").Model) => object[]} tasksFor
 * @param {string} checkout
 */
const inPi = (tasksFor, checkout) =>
  withCleanup(async (t) => {
    const pi = await startPi(t, { cwd: repository(), config: WIDE_OPEN, packages: [checkout] });
    await pi.task({ agent: "scout", prompt: "Warm up." });
    const before = await pi.vitals();
    sh(".", `echo 5 > /proc/${pi.process.pid}/clear_refs`);
    const { details, text } = await pi.delegate({ tasks: tasksFor(pi.model) });
    if (details.status !== "done") throw new Error(text);
    const peak = Number(read(`/proc/${pi.process.pid}/status`).match(/VmHWM:\s*(\d+)/)?.[1]) * 1024;
    const after = await pi.vitals();
    const kept = after.heapUsed + after.external - before.heapUsed - before.external;
    return { ms: details.elapsedMs, bytes: peak - before.rss, kept };
  });

/** @typedef {import("./measure.js").Cost} Cost */
/**
 * @template Input
 * @typedef {(input: Input, checkout: string) => Cost | Promise<Cost>} Measure
 */

/** @param {import("./main.js").Tree} tree */
export async function scaling({ baseline }) {
  const row = table(
    "Ten times the input",
    "Work",
    "Usual",
    "Ten times",
    "Time grows",
    "Peak memory grows",
    "Kept memory grows",
    "Time / baseline, usual and ten times",
  );
  /** @type {<T>(name: string, measure: Measure<T>, usual: T, large: T, rounds?: number) => Promise<void>} */
  const compare = async (name, measure, usual, large, rounds = 11) => {
    /** @param {typeof usual} input */
    const typical = async (input) => {
      const runs = /** @type {Cost[]} */ ([]);
      const earlier = [];
      for (let round = 0; round < rounds; round++) {
        runs.push(await measure(input, OURS));
        earlier.push(baseline ? (await measure(input, baseline)).ms : 0);
      }
      const middle = (/** @type {keyof Cost} */ part) => median(runs.map((run) => run[part] ?? 0));
      return { ms: middle("ms"), bytes: middle("bytes"), kept: middle("kept"), baselineMs: median(earlier) };
    };
    const [one, ten] = [await typical(usual), await typical(large)];
    row(
      name,
      ...[one, ten].map((run) => `${ms(run.ms)}, ${mb(run.bytes)}`),
      times(ten.ms / one.ms),
      times(ten.bytes / one.bytes),
      one.kept ? times(ten.kept / one.kept) : "",
      [one, ten].map((run) => overBaseline(run.ms, run.baselineMs)).join(" "),
    );
  };
  /** @type {Measure<string>} */
  const evidence = (root, checkout) => inNewProcess(snapshotAndCollect(root), checkout);
  /** @type {Measure<string>} */
  const receipt = (root, checkout) => inNewProcess(recordOneCall(root, scratch(), "pkg0/mod0/file0.js"), checkout);
  const [small, large, dirtier] = [largeRepository(5000), largeRepository(50_000), largeRepository(5000)];
  await compare("Evidence, 5,000 files", evidence, small, large);
  await compare("A receipt, 5,000 files", receipt, small, large);
  makeDirty(small, 500);
  makeDirty(dirtier, 5000);
  await compare("Evidence, 500 dirty", evidence, small, dirtier);
  await compare("A receipt, 500 dirty", receipt, small, dirtier);
  /** @type {Measure<number>} */
  const batch = (count, checkout) =>
    inPi(
      (model) => Array(count).fill({ agent: "scout", prompt: model.script("a", tool("ls", {}), "Done.") }),
      checkout,
    );
  await compare("A batch, 64 tasks", batch, 64, 640, 3);
  /** @type {Measure<number>} */
  const output = (bytes, checkout) =>
    inPi((model) => [{ agent: "scout", prompt: model.script("a", "word ".repeat(bytes / 5)) }], checkout);
  await compare("Output, 1 MB", output, 1e6, 1e7);
  // What 1 MB takes may fit in memory that Pi holds already, which makes its peak unsteady.
  await compare("Output, 5 MB", output, 5e6, 5e7);
}
