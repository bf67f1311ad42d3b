// What a person waits for in real Pi.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createHome, OURS, PI, SUBAGENTS } from "../tests/support/home.js";
import { Model } from "../tests/support/model.js";
import { makeDirty, scratch, write } from "../tests/support/repo.js";
import { launch, readySpare, startWithSubagents } from "../tests/support/subagents.js";
import { interleave, ms, table, time, times } from "./measure.js";

/**
 * Runs `work` with a stand-in for a test's context, and then stops all that it started.
 * @template T
 * @param {(t: { after(cleanup: () => unknown): void }) => Promise<T>} work
 */
export async function withCleanup(work) {
  /** @type {(() => unknown)[]} */
  const cleanups = [];
  try {
    return await work({ after: (cleanup) => cleanups.unshift(cleanup) });
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
}

/** @param {import("./main.js").Tree} tree */
export async function dropIn({ root, files, clean }) {
  makeDirty(root, Math.min(200, files));
  const row = table(
    "pi-subagents in real Pi, 200 dirty files: tool call to the child's first request",
    "Launch",
    "With us",
    "Without",
    "Faster by",
    "`git diff` processes, with / without",
  );
  await withCleanup(async (t) => {
    const pis = {
      ours: await startWithSubagents(t, { cwd: root, packages: [SUBAGENTS, OURS] }),
      theirs: await startWithSubagents(t, { cwd: root, packages: [SUBAGENTS] }),
    };
    for (const background of [false, true]) {
      const diffs = { ours: 0, theirs: 0 };
      /** @param {keyof typeof pis} name */
      const rival = (name) => async () => {
        const launched = await launch(pis[name], { background });
        diffs[name] = launched.diffs;
        // Our spare runner loads after a launch, and would slow whichever launch is timed next.
        if (name === "ours") await readySpare(pis.ours);
        return launched.launchMs;
      };
      const took = await interleave(5, { ours: rival("ours"), theirs: rival("theirs") });
      row(
        background ? "Background" : "Foreground",
        ms(took.ours),
        ms(took.theirs),
        times(took.theirs / took.ours),
        `${diffs.ours} / ${diffs.theirs}`,
      );
    }
  });
  clean();
}

/** @param {import("./main.js").Tree} tree */
export async function startUp({ baseline }) {
  const model = await Model.start();
  const cwd = scratch();
  const empty = write(scratch(), {
    "package.json": '{"pi":{"extensions":["./index.ts"]}}',
    "index.ts": "export default () => {};",
  });
  /** @param {string[]} packages */
  const start = (packages) => {
    const { env } = createHome(model, { packages });
    return async () => {
      const pi = spawn(process.execPath, [PI, "--mode", "rpc", "--no-session"], { cwd, env });
      pi.stdin.write('{"type":"get_state"}\n');
      const took = await time(async () => {
        for await (const text of pi.stdout.iterator({ destroyOnReturn: false }))
          if (text.includes('"response"')) return;
      });
      // Node writes its compile cache at a clean exit, and without that no start is warm.
      pi.stdin.end();
      await once(pi, "exit");
      return took;
    };
  };
  const rivals = {
    nothing: start([]),
    empty: start([empty]),
    ours: start([OURS]),
    theirs: start([SUBAGENTS]),
    both: start([SUBAGENTS, OURS]),
    baseline: baseline ? start([baseline]) : () => 0,
  };
  // The fastest start of each: the differences are smaller than what other load does to a median.
  const took = await interleave(41, rivals, (samples) => Math.min(...samples));
  const row = table("Pi's warm start, to its first answer", "Installed", "Time", "Against", "Time", "Slower by");
  /** @type {(name: string, one: number, otherName: string, other: number) => void} */
  const compare = (name, one, otherName, other) =>
    row(name, ms(one), otherName, ms(other), `${((one / other - 1) * 100).toFixed(1)}%`);
  compare("pi-subagents and ours", took.both, "pi-subagents", took.theirs);
  compare("Ours", took.ours, "An empty extension", took.empty);
  compare("Ours", took.ours, "Nothing", took.nothing);
  compare("An empty extension", took.empty, "Nothing", took.nothing);
  if (baseline) compare("Ours", took.ours, "The baseline", took.baseline);
  model.close();
}
