import { execFileSync } from "node:child_process";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import * as ours from "../index.js";
import { ROOT, run } from "../scripts/shell.js";
import { SUBAGENTS } from "../tests/support/home.js";
import { makeDirty, sh } from "../tests/support/repo.js";
import { interleave, mb, ms, overBaseline, table, time, times } from "./measure.js";

const theirs = await import(join(SUBAGENTS, "src/runs/shared/mutation-evidence.js"));

/**
 * Times a snapshot and a collect, with an edit between them.
 * @param {typeof ours} core
 * @param {string} root
 * @param {string} edited A clean file, which is put back afterwards.
 */
const aroundAnEdit = (core, root, edited) => async () => {
  const file = join(root, edited);
  const original = readFileSync(file);
  const took = await time(async () => {
    const snapshot = core.snapshotTrackedMutations(root);
    appendFileSync(file, "// edit\n");
    const { changedFiles, unavailable } = await core.collectTrackedMutationEvidence(snapshot);
    if (unavailable || (core === ours && changedFiles.join() !== edited))
      throw new Error(unavailable ?? `Found ${changedFiles}`);
  });
  writeFileSync(file, original);
  return took;
};

/**
 * Runs `body` in a new process that has the addon as `addon`, and gives its time and how much its peak memory grew.
 * @param {string} body
 * @param {string} [checkout] The folder of the package to load.
 * @returns {import("./measure.js").Cost}
 */
export function inNewProcess(body, checkout = ROOT) {
  const script = `import * as addon from "${pathToFileURL(join(checkout, "index.js"))}";
    const [before, start] = [process.memoryUsage().rss, performance.now()];
    ${body};
    const peak = Number((await import("node:fs")).readFileSync("/proc/self/status", "utf8").match(/VmHWM:\\s*(\\d+)/)[1]) * 1024;
    console.log(JSON.stringify({ ms: performance.now() - start, bytes: peak - before }));`;
  return JSON.parse(execFileSync(process.execPath, ["--input-type=module", "-e", script], { encoding: "utf8" }));
}

/** @param {string} root */
export const snapshotAndCollect = (root) =>
  `await addon.collectTrackedMutationEvidence(addon.snapshotTrackedMutations(${JSON.stringify(root)}))`;

/** @type {(root: string) => string} */
const lastFile = (root) => sh(root, "git ls-files -s | grep ^100 | tail -1 | cut -f2").trim();

/** @param {import("./main.js").Tree} tree */
export async function evidence({ root, files, clean }) {
  const row = table(
    `Snapshot, edit and collect in a process that has scanned before, ${files} files`,
    "Dirty",
    "Ours",
    "pi-subagents",
    "Faster by",
    "Ours, after git rewrote its index",
    "Faster by",
    "2 × `git status -uno`",
  );
  const status = () => execFileSync("git", ["status", "--porcelain", "-uno"], { cwd: root });
  const turns = [
    { dirty: 0, rounds: 31 },
    { dirty: 20, rounds: 11 },
    { dirty: 500, rounds: 3 },
  ];
  const edited = lastFile(root);
  for (const { dirty, rounds } of turns.filter((turn) => turn.dirty < files)) {
    makeDirty(root, dirty);
    sh(root, "sleep 0.1; git status --porcelain");
    const took = await interleave(rounds, {
      // The rivals' git commands rewrite the index, so ours is timed both ways: with one that it has read, and a new one.
      ours: () => {
        ours.snapshotTrackedMutations(root);
        return aroundAnEdit(ours, root, edited)();
      },
      newIndex: () => {
        sh(root, "git update-index -q --refresh --force-write-index || :");
        return aroundAnEdit(ours, root, edited)();
      },
      theirs: aroundAnEdit(theirs, root, edited),
      status: () => time(() => [status(), status()]),
    });
    const withNewIndex = [ms(took.newIndex), times(took.theirs / took.newIndex)];
    row(dirty, ms(took.ours), ms(took.theirs), times(took.theirs / took.ours), ...withNewIndex, ms(took.status));
    clean();
  }
}

/** @param {import("./main.js").Tree} tree */
export async function cold({ root, files, clean, baseline }) {
  run("cargo", ["build", "--quiet", "--release", "--locked", "-p", "subagents-core", "--example", "stat_floor"]);
  const floor = join(process.env.CARGO_TARGET_DIR ?? join(ROOT, "target"), "release/examples/stat_floor");
  const row = table(
    `A process's first snapshot, ${files} files`,
    "Dirty",
    "Ours",
    "`git status -uno`",
    "Stat floor",
    "Ours / floor",
    "Ours / baseline",
    "Memory",
    "Memory with the monitor",
  );
  const snapshot = `addon.snapshotTrackedMutations(${JSON.stringify(root)})`;
  const untilWatched =
    "while (!addon.monitorStatus().trees.some((tree) => tree.watchedFolders || tree.failure)) await new Promise((done) => setTimeout(done, 9))";
  for (const dirty of [0, 500].filter((count) => count < files)) {
    makeDirty(root, dirty);
    sh(root, "sleep 0.1; git status --porcelain");
    const took = await interleave(15, {
      ours: () => inNewProcess(snapshot).ms,
      baseline: () => (baseline ? inNewProcess(snapshot, baseline).ms : 0),
      status: () => time(() => execFileSync("git", ["status", "--porcelain", "-uno"], { cwd: root })),
      // The program makes two passes.
      floor: () => Number(execFileSync(floor, [root])) / 2,
    });
    const memory = [snapshot, `${snapshot}; ${ours.monitorStatus().unavailable ? "" : untilWatched}`].map((body) =>
      mb(inNewProcess(body).bytes),
    );
    row(
      dirty,
      ms(took.ours),
      ms(took.status),
      ms(took.floor),
      times(took.ours / took.floor),
      overBaseline(took.ours, took.baseline),
      ...memory,
    );
    clean();
  }
}
