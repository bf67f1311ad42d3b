import { execFileSync } from "node:child_process";
import { appendFileSync, copyFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Receipts } from "../index.js";
import { makeDirty, repository, scratch, sh } from "../tests/support/repo.js";
import { inNewProcess } from "./evidence.js";
import { interleave, mb, ms, overBaseline, table, time, times } from "./measure.js";

/** @param {import("./main.js").Tree} tree */
export async function receipts({ root, files, clean, baseline }) {
  const [edited = ""] = makeDirty(root, Math.min(20, files));
  sh(root, "sleep 0.1; git status --porcelain");
  const agentDir = scratch();
  const start = () => new Receipts(agentDir).record({ cwd: root, label: "bench" });
  /** @type {(recorder: import("../index.js").TaskRecorder, paths?: string[]) => Promise<number>} */
  const around = (recorder, paths) =>
    time(async () => {
      await recorder.before({ id: "call", paths });
      appendFileSync(join(root, edited), "// more\n");
      await recorder.after("call");
    });
  // Git gets an index of its own, since the untracked cache is kept in it.
  const cached = { ...process.env, GIT_INDEX_FILE: join(agentDir, "index") };
  copyFileSync(join(root, ".git/index"), cached.GIT_INDEX_FILE);
  /** @type {(flags: string[], env?: NodeJS.ProcessEnv) => () => Promise<number>} */
  const twoStatuses = (flags, env) => () =>
    time(() => [1, 2].map(() => execFileSync("git", [...flags, "status", "--porcelain", "-uall"], { cwd: root, env })));
  const running = await start();
  /** @type {typeof Receipts | undefined} */
  const Baseline = baseline && (await import(pathToFileURL(join(baseline, "index.js")).href)).Receipts;
  const other = Baseline && (await new Baseline(scratch()).record({ cwd: root, label: "bench" }));
  const took = await interleave(21, {
    shell: () => around(running),
    edit: () => around(running, [edited]),
    baselineShell: () => (other ? around(other) : 0),
    baselineEdit: () => (other ? around(other, [edited]) : 0),
    git: twoStatuses([]),
    gitCached: twoStatuses(["-c", "core.untrackedCache=true", "-c", "status.showUntrackedFiles=all"], cached),
  });
  await Promise.all([running.finish(), other?.finish()]);
  const row = table(
    `The two scans around a tool call, warm, ${files} files, 20 dirty`,
    "Call",
    "Ours",
    "2 × `git status -uall`",
    "Ours / git",
    "With its untracked cache",
    "Ours / that",
    "Ours / baseline",
  );
  /** @type {(name: string, ours: number, earlier: number) => void} */
  const compare = (name, ours, earlier) =>
    row(
      name,
      ms(ours),
      ms(took.git),
      times(ours / took.git),
      ms(took.gitCached),
      times(ours / took.gitCached),
      overBaseline(ours, earlier),
    );
  compare("A shell call", took.shell, took.baselineShell);
  compare("An `edit` or `write`", took.edit, took.baselineEdit);

  /** @param {string} [checkout] */
  const firstTask = (checkout) => inNewProcess(recordOneCall(root, scratch(), edited), checkout).ms;
  const first = await interleave(11, { ours: () => firstTask(), baseline: () => (baseline ? firstTask(baseline) : 0) });
  const coldRow = table("A process's first task: one shell call and its receipt", "Ours", "Ours / baseline");
  coldRow(ms(first.ours), overBaseline(first.ours, first.baseline));
  clean();
}

/**
 * A script that records one shell call, which appends to `file`.
 * @type {(root: string, agentDir: string, file: string) => string}
 */
export const recordOneCall = (root, agentDir, file) => `
  const recorder = await new addon.Receipts("${agentDir}").record({ cwd: "${root}", label: "bench" });
  await recorder.before({ id: "call" });
  (await import("node:fs")).appendFileSync("${join(root, file)}", "more");
  await recorder.after("call");
  await recorder.finish()`;

/** @param {import("./main.js").Tree} tree */
export async function untracked({ baseline }) {
  const row = table(
    "One recorded task beside 5 GB of untracked files",
    "Files",
    "Time",
    "Extra memory",
    "Stored",
    "Ours / baseline",
  );
  for (const count of [5, 640, 40_960]) {
    const size = (5 * 2 ** 30) / count;
    const [root, agentDir] = [repository(), scratch()];
    // Sparse files that each start differently, so that the store cannot share them.
    sh(root, `mkdir data; cd data; for n in $(seq ${count}); do echo $n > $n; done; ls | xargs truncate -s ${size}`);
    const { bytes } = inNewProcess(recordOneCall(root, agentDir, "a.txt"));
    /** @param {string} [checkout] */
    const inEmptyStore = (checkout) => {
      const store = scratch();
      const took = inNewProcess(recordOneCall(root, store, "a.txt"), checkout).ms;
      sh(root, `rm -r ${store}`);
      return took;
    };
    const took = await interleave(count < 100 ? 21 : 5, {
      ours: () => inEmptyStore(),
      baseline: () => (baseline ? inEmptyStore(baseline) : 0),
    });
    row(
      `${count} × ${size / 1024} KiB`,
      ms(took.ours),
      mb(bytes),
      mb(Number.parseInt(sh(agentDir, "du -sB1 ."), 10)),
      overBaseline(took.ours, took.baseline),
    );
    sh(root, `rm -r data ${agentDir}`);
  }
}
