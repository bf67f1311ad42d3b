// Time and memory at a usual size and at ten times that.

import { tool } from "../tests/support/model.js";
import { startPi } from "../tests/support/pi.js";
import { largeRepository, makeDirty, read, repository, scratch, sh } from "../tests/support/repo.js";
import { WIDE_OPEN } from "./delegate.js";
import { inNewProcess, snapshotAndCollect } from "./evidence.js";
import { withCleanup } from "./in-pi.js";
import { mb, median, ms, table, times } from "./measure.js";
import { recordOneCall } from "./receipts.js";

/**
 * One call in a new, warmed-up Pi: its time, how far it pushed Pi's peak memory up, and how much Pi kept.
 * @param {(model: import("../tests/support/model.js").Model) => object[]} tasksFor
 */
const inPi = (tasksFor) =>
  withCleanup(async (t) => {
    const pi = await startPi(t, { cwd: repository(), config: WIDE_OPEN });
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

export async function scaling() {
  const row = table(
    "Ten times the input",
    "Work",
    "Usual",
    "Ten times",
    "Time grows",
    "Peak memory grows",
    "Kept memory grows",
  );
  /** @type {<T>(name: string, measure: (input: T) => Cost | Promise<Cost>, usual: T, large: T) => Promise<void>} */
  const compare = async (name, measure, usual, large) => {
    /** @param {typeof usual} input */
    const typical = async (input) => {
      const runs = [await measure(input), await measure(input), await measure(input)];
      const middle = (/** @type {keyof Cost} */ part) => median(runs.map((run) => run[part] ?? 0));
      return { ms: middle("ms"), bytes: middle("bytes"), kept: middle("kept") };
    };
    const [one, ten] = [await typical(usual), await typical(large)];
    row(
      name,
      ...[one, ten].map((run) => `${ms(run.ms)}, ${mb(run.bytes)}`),
      times(ten.ms / one.ms),
      times(ten.bytes / one.bytes),
      one.kept ? times(ten.kept / one.kept) : "",
    );
  };
  /** @param {string} root */
  const evidence = (root) => inNewProcess(snapshotAndCollect(root));
  /** @param {string} root */
  const receipt = (root) => inNewProcess(recordOneCall(root, scratch(), "pkg0/mod0/file0.js"));
  const [small, large, dirtier] = [largeRepository(5000), largeRepository(50_000), largeRepository(5000)];
  await compare("Evidence, 5,000 files", evidence, small, large);
  await compare("A receipt, 5,000 files", receipt, small, large);
  makeDirty(small, 500);
  makeDirty(dirtier, 5000);
  await compare("Evidence, 500 dirty", evidence, small, dirtier);
  await compare("A receipt, 500 dirty", receipt, small, dirtier);
  await compare(
    "A batch, 64 tasks",
    (count) =>
      inPi((model) => Array(count).fill({ agent: "scout", prompt: model.script("a", tool("ls", {}), "Done.") })),
    64,
    640,
  );
  /** @param {number} bytes */
  const output = (bytes) => inPi((model) => [{ agent: "scout", prompt: model.script("a", "word ".repeat(bytes / 5)) }]);
  await compare("Output, 1 MB", output, 1e6, 1e7);
  // What 1 MB takes may fit in memory that Pi holds already, which makes its peak unsteady.
  await compare("Output, 5 MB", output, 5e6, 5e7);
}
