// The scans that an agent need not wait for, among 20,000 files.

import { appendFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { monitorStatus, Receipts } from "../index.js";
import { bash } from "../tests/support/model.js";
import { startPi, until } from "../tests/support/pi.js";
import { largeRepository, makeDirty, scratch } from "../tests/support/repo.js";
import { inNewProcess } from "./evidence.js";
import { withCleanup } from "./in-pi.js";
import { interleave, median, ms, table, time, times } from "./measure.js";

const FILES = 20_000;
const CALLS = 7;
/** How long the model takes to ask for a command that writes. Real ones take seconds. */
const THINKING_MS = 600;
const RULES = "* text=auto\n*.psd filter=lfs diff=lfs merge=lfs -text\n";

/**
 * Sends a prompt that runs `command` several times. Gives the median time from the model's answer to its next request.
 * @type {(pi: any, command: string, thinking: number) => Promise<number>}
 */
async function timeCalls(pi, command, thinking) {
  const [from, sent] = [pi.events.length, pi.model.parentRequests.length];
  /** @type {number[]} */
  const answered = [];
  const step = async () => {
    await setTimeout(thinking);
    answered.push(performance.now());
    return bash(command);
  };
  pi.model.parentSteps.push(...Array(CALLS).fill(step));
  await pi.send("prompt", { message: "parent: go" });
  await pi.event((/** @type {{ type: string }} */ { type }) => type === "agent_settled", from);
  // The prompt's last scan would slow whichever Pi is timed next.
  await setTimeout(THINKING_MS);
  return median(answered.map((at, index) => pi.model.parentRequests[sent + index + 1].at - at));
}

/** @type {(root: string, edited: string) => Promise<Record<"reading" | "writing", Record<string, number>>>} */
const withoutMonitor = (root, edited) =>
  withCleanup(async (t) => {
    /** @type {(record: string[], shortcuts: string) => Promise<unknown>} */
    const start = (record, shortcuts) =>
      startPi(t, {
        cwd: root,
        config: { receipts: { record } },
        env: { PI_NATIVE_SUBAGENTS_MONITOR: "off", PI_NATIVE_SUBAGENTS_SCAN_SHORTCUTS: shortcuts },
      });
    const [ours, plain, unrecorded] = [
      await start(["prompts"], ""),
      await start(["prompts"], "off"),
      await start([], ""),
    ];
    /** @type {(pi: unknown) => () => Promise<number>} */
    const read = (pi) => () => timeCalls(pi, `head -3 '${edited}'`, THINKING_MS / 6);
    /** @type {(pi: unknown) => () => Promise<number>} */
    const write = (pi) => () => timeCalls(pi, `echo more >> '${edited}'`, THINKING_MS);
    return {
      reading: await interleave(5, { ours: read(ours), unrecorded: read(unrecorded) }),
      writing: await interleave(3, { ours: write(ours), plain: write(plain), unrecorded: write(unrecorded) }),
    };
  });

/** @type {(root: string, edited: string) => Promise<number>} */
async function warmEnd(root, edited) {
  const receipts = new Receipts(scratch());
  const end = async () => {
    const recorder = await receipts.record({ cwd: root, label: "bench" });
    await recorder.before({ id: "call" });
    await until(() => {
      const { unavailable, trees } = monitorStatus();
      return unavailable || trees.some((tree) => tree.root === root && (tree.watchedFolders > 0 || tree.failure));
    });
    appendFileSync(join(root, edited), "// more\n");
    await recorder.after("call");
    const took = await time(() => recorder.finishEarly());
    await recorder.check();
    return took;
  };
  return (await interleave(9, { end })).end;
}

/** @type {(root: string, rules: string) => () => number} */
const firstScan = (root, rules) => () => {
  const attributes = join(root, ".git/info/attributes");
  writeFileSync(attributes, rules);
  const took = inNewProcess(`
    const recorder = await new addon.Receipts("${scratch()}").record({ cwd: "${root}", label: "bench" });
    await recorder.before({ id: "call" })`).ms;
  rmSync(attributes);
  return took;
};

export async function scans() {
  const root = largeRepository(FILES);
  const [edited = ""] = makeDirty(root, 20);
  const row = table(`Scans, ${FILES} files, 20 dirty`, "What", "Ours", "Beside", "Ratio", "Goal: at most");
  /** @type {(name: string, ours: number, other: number, goal: number) => void} */
  const compare = (name, ours, other, goal) => row(name, ms(ours), ms(other), times(ours / other), `${goal}×`);

  const { reading, writing } = await withoutMonitor(root, edited);
  const waits = (/** @type {string} */ side) => Number(writing[side]) - Number(writing.unrecorded);
  compare(
    "Without a monitor: a reading command, over an unrecorded one",
    Number(reading.ours),
    Number(reading.unrecorded),
    1.3,
  );
  compare(
    "Without a monitor: what a writing command waits for, over two full scans",
    waits("ours"),
    waits("plain"),
    0.6,
  );
  const first = await interleave(9, { plain: firstScan(root, ""), converted: firstScan(root, RULES) });
  compare("A warm receipt's end, over a first scan", await warmEnd(root, edited), first.plain, 0.2);
  compare("A first scan with `* text=auto` and an LFS pattern, over a plain one", first.converted, first.plain, 1.5);
}
