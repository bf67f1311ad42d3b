import { execFileSync } from "node:child_process";
import { utimesSync } from "node:fs";
import { join } from "node:path";
import * as ours from "../index.js";
import { ROOT, run } from "../scripts/shell.js";
import { SUBAGENTS } from "../tests/support/home.js";
import { makeDirty, sh } from "../tests/support/repo.js";
import { interleave, mb, ms, table, time, times } from "./measure.js";

const theirs = await import(join(SUBAGENTS, "src/runs/shared/mutation-evidence.js"));

/**
 * @param {typeof ours} core
 * @param {string} root
 */
const scanTwice = (core, root) => () => {
  // So that each snapshot decodes the index, as a first launch does, rather than finding it in memory.
  utimesSync(join(root, ".git/index"), new Date(), new Date());
  return time(async () => {
    const { unavailable } = await core.collectTrackedMutationEvidence(core.snapshotTrackedMutations(root));
    if (unavailable) throw new Error(unavailable);
  });
};

/**
 * Runs `body` in a new process that has the addon as `addon`, and gives its time and how much its peak memory grew.
 * @param {string} body
 * @returns {import("./measure.js").Cost}
 */
export function inNewProcess(body) {
  const script = `import * as addon from "${import.meta.resolve("../index.js")}";
    const [before, start] = [process.memoryUsage().rss, performance.now()];
    ${body};
    const peak = Number((await import("node:fs")).readFileSync("/proc/self/status", "utf8").match(/VmHWM:\\s*(\\d+)/)[1]) * 1024;
    console.log(JSON.stringify({ ms: performance.now() - start, bytes: peak - before }));`;
  return JSON.parse(execFileSync(process.execPath, ["--input-type=module", "-e", script], { encoding: "utf8" }));
}

/** @param {string} root */
export const snapshotAndCollect = (root) =>
  `await addon.collectTrackedMutationEvidence(addon.snapshotTrackedMutations(${JSON.stringify(root)}))`;

/** @param {import("./main.js").Tree} tree */
export async function evidence({ root, files, clean }) {
  run("cargo", ["build", "--quiet", "--release", "--locked", "-p", "subagents-core", "--example", "stat_floor"]);
  const floor = join(process.env.CARGO_TARGET_DIR ?? join(ROOT, "target"), "release/examples/stat_floor");
  const status = () => execFileSync("git", ["status", "--porcelain", "-uno"], { cwd: root });
  const row = table(
    `Snapshot + collect, ${files} files`,
    "Dirty",
    "Ours",
    "pi-subagents",
    "Faster by",
    "2 × `git status -uno`",
    "2 × stat floor",
    "Ours / floor",
    "Extra memory",
  );
  const turns = [
    { dirty: 0, rounds: 31 },
    { dirty: 20, rounds: 11 },
    { dirty: 500, rounds: 3 },
  ];
  for (const { dirty, rounds } of turns.filter((turn) => turn.dirty <= files)) {
    makeDirty(root, dirty);
    sh(root, "sleep 0.1; git status --porcelain");
    const took = await interleave(rounds, {
      ours: scanTwice(ours, root),
      theirs: scanTwice(theirs, root),
      status: () => time(() => [status(), status()]),
      floor: () => Number(execFileSync(floor, [root])),
    });
    const memory = mb(inNewProcess(snapshotAndCollect(root)).bytes);
    row(
      dirty,
      ms(took.ours),
      ms(took.theirs),
      times(took.theirs / took.ours),
      ms(took.status),
      ms(took.floor),
      times(took.ours / took.floor),
      memory,
    );
    clean();
  }
}
