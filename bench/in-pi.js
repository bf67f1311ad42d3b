// What a person waits for in real Pi.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { agentFile, createHome, OURS, PI, SUBAGENTS } from "../tests/support/home.js";
import { gate, Model, tool } from "../tests/support/model.js";
import { makeDirty, repository, scratch, write } from "../tests/support/repo.js";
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
    "Goal",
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
        // Our spare runner loads after a background launch, and would slow whichever launch is timed next.
        if (name === "ours" && background) await readySpare(pis.ours);
        return launched.launchMs;
      };
      const took = await interleave(5, { ours: rival("ours"), theirs: rival("theirs") });
      row(
        background ? "A later one in the background" : "A second or later one in the foreground",
        ms(took.ours),
        ms(took.theirs),
        times(took.theirs / took.ours),
        background ? "" : "25×",
        `${diffs.ours} / ${diffs.theirs}`,
      );
    }
  });
  clean();
}

/**
 * Starts Pi with a prompt whose answer launches a foreground child, and gives the time to that child's first request.
 * @param {string} cwd
 * @param {string[]} packages
 * @param {string} temporary The temporary folder, which holds jiti's cache and Node's compile cache.
 * @param {{ savesCaches?: boolean }} [options] Node writes its compile cache only at a clean exit, which takes time.
 */
function startToFirstRequest(cwd, packages, temporary, { savesCaches } = {}) {
  return withCleanup(async (t) => {
    const model = await Model.start();
    t.after(() => model.close());
    const home = createHome(model, { packages });
    const env = { ...home.env, TMPDIR: temporary };
    write(home.agentDir, {
      "agents/hand.md": agentFile("hand", "tools: bash"),
      "extensions/subagent/config.json": '{"toolActivation":"eager"}',
    });
    const request = gate("Done.");
    model.parentSteps.push(tool("subagent", { agent: "hand", task: model.script("child", request), async: false }));

    const startedAt = performance.now();
    const pi = spawn(process.execPath, [PI, "-p", "parent: go"], { cwd, env, stdio: ["ignore", "ignore", "inherit"] });
    const exited = once(pi, "exit");
    t.after(() => (savesCaches || pi.kill("SIGKILL")) && exited);
    await request.reached;
    request.open();
    return model.requestsOf("child")[0].at - startedAt;
  });
}

/** Each start has a new agent folder. We keep nothing for a later start, so a cold one is also the very first. */
export async function coldStart() {
  const cwd = repository();
  const orders = { alone: [SUBAGENTS], first: [OURS, SUBAGENTS], second: [SUBAGENTS, OURS] };
  const row = table(
    "From starting Pi to a foreground child's first request",
    "Temporary folder",
    "We are listed",
    "With us",
    "pi-subagents alone",
    "Faster by",
    "Goal",
  );
  const kept = { alone: scratch(), first: scratch(), second: scratch() };
  for (const isCold of [true, false]) {
    /** @param {keyof typeof orders} order */
    const rival = (order) => {
      let turns = 0;
      return () => {
        // The turn to warm up, which is not counted, fills the caches for the warm starts.
        const savesCaches = turns++ === 0 || !isCold;
        return startToFirstRequest(cwd, orders[order], savesCaches ? kept[order] : scratch(), { savesCaches });
      };
    };
    const took = await interleave(3, { alone: rival("alone"), first: rival("first"), second: rival("second") });
    for (const [order, goal] of /** @type {const} */ ([
      ["first", "3×"],
      ["second", "1.5×"],
    ])) {
      const ratio = times(took.alone / took[order]);
      row(isCold ? "Empty" : "Warm", order, ms(took[order]), ms(took.alone), ratio, isCold ? goal : "");
    }
  }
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
