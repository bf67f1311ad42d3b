// Time and memory at a usual size and at ten times that.

import { tool } from "../tests/support/model.js";
import { startPi } from "../tests/support/pi.js";
import { largeRepository, makeDirty, read, repository, scratch, sh } from "../tests/support/repo.js";
import { WIDE_OPEN } from "./delegate.js";
import { inNewProcess, snapshotAndCollect } from "./evidence.js";
import { withCleanup } from "./in-pi.js";
import { mb, median, ms, table, times } from "./measure.js";
import { recordOneCall } from "./receipts.js";

/** One call in a new, warmed-up Pi: its time, and how far it pushed Pi's peak memory above what Pi had. */
const inPi = (tasksFor) =>
  withCleanup(async (t) => {
    const pi = await startPi(t, { cwd: repository(), config: WIDE_OPEN });
    await pi.task({ agent: "scout", prompt: "Warm up." });
    const { rss } = await pi.vitals();
    sh(".", `echo 5 > /proc/${pi.process.pid}/clear_refs`);
    const { details } = await pi.delegate({ tasks: tasksFor(pi.model) });
    if (details.status !== "done") throw new Error(details.results.find(({ error }) => error).error);
    return {
      ms: details.elapsedMs,
      bytes: Number(read(`/proc/${pi.process.pid}/status`).match(/VmHWM:\s*(\d+)/)[1]) * 1024 - rss,
    };
  });

export async function scaling() {
  const row = table("Ten times the input", "Work", "Usual", "Ten times", "Time grows", "Memory grows");
  const compare = async (name, measure, usual, large) => {
    const typical = async (input) => {
      const runs = [await measure(input), await measure(input), await measure(input)];
      return { ms: median(runs.map((run) => run.ms)), bytes: median(runs.map((run) => run.bytes)) };
    };
    const [one, ten] = [await typical(usual), await typical(large)];
    row(
      name,
      ...[one, ten].map((run) => `${ms(run.ms)}, ${mb(run.bytes)}`),
      times(ten.ms / one.ms),
      times(ten.bytes / one.bytes),
    );
  };
  const evidence = (root) => inNewProcess(snapshotAndCollect(root));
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
  await compare(
    "Output, 1 MB",
    (bytes) => inPi((model) => [{ agent: "scout", prompt: model.script("a", "word ".repeat(bytes / 5)) }]),
    1e6,
    1e7,
  );
}
