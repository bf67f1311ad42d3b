import assert from "node:assert/strict";
import { ChildProcess } from "node:child_process";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { needsRunner } from "../../extension/drop-in/spare/calls.ts";
import { Spare } from "../../extension/drop-in/spare/spare.ts";
import { agentFile, OURS, SUBAGENTS } from "../support/home.js";
import { bash, gate, hang, textOf } from "../support/model.js";
import { until } from "../support/pi.js";
import { read, repository, scratch, sh, write } from "../support/repo.js";
import { copyOfSubagents, launch, readySpare, startWithSubagents } from "../support/subagents.js";

const start = (t, options) => startWithSubagents(t, { packages: [SUBAGENTS, OURS], ...options });
const statusOf = (asyncDir) => JSON.parse(read(asyncDir, "status.json"));
const spareLine = async (pi) => (await pi.command("/delegate doctor")).match(/Spare runner: (.*)/)[1];
/** A killed process shows as a zombie once its first thread has ended, but its files stay open until its last one has. */
const isRunning = (pid) => {
  const { stdout } = process.getBuiltinModule("child_process").spawnSync("ps", ["-o", "stat=,nlwp=", "-p", `${pid}`]);
  return !/^(Z\S* +1)?$/.test(`${stdout}`.trim());
};

/** The variables that have every Node process of a Pi run `source` first. */
const preloading = (source) => ({ NODE_OPTIONS: `--import ${write(scratch(), { "first.mjs": source })}/first.mjs` });

const WRITES_LOGS = `process.on("exit", () => {
  if (!process.env.PI_SUBAGENT_CHILD) return;
  console.log("out of " + process.pid);
  console.error("error of " + process.pid);
});`;

async function assertLogs(asyncDir) {
  const { pid } = statusOf(asyncDir);
  await until(() => !isRunning(pid));
  const logs = [read(asyncDir, "runner.stdout.log"), read(asyncDir, "runner.stderr.log")];
  assert.deepEqual(logs, [`out of ${pid}\n`, `error of ${pid}\n`]);
}

/** Launches a child in the background, and gives the runner's process id with what `command` printed. */
async function runIn(pi, command, options) {
  const output = join(scratch(), "output");
  const { asyncDir } = await launch(pi, { command: `(${command}) > ${output}`, background: true, ...options });
  return { asyncDir, pid: statusOf(asyncDir).pid, output: read(output) };
}

for (const version of [22, 24]) {
  test(`on Node ${version}, spares serve the first and later launches, and logs, status and stop work`, async (t) => {
    const node = process.env[`TEST_NODE_${version}`];
    assert.ok(node, "run this through `npm test`, which fetches both Nodes");
    const pi = await start(t, { node, env: preloading(WRITES_LOGS) });
    await pi.call("subagent", { action: "status" });
    await launch(pi, { background: false });
    assert.equal(await spareLine(pi), "none is waiting; served 0 of 0 launches");

    await assertLogs((await runIn(pi, "true")).asyncDir);
    const spare = await readySpare(pi);
    const hanging = gate(hang);
    const { details } = await pi.call("subagent", { agent: "hand", task: pi.model.script("a", hanging), async: true });
    await hanging.reached;
    assert.equal(statusOf(details.asyncDir).pid, spare);
    assert.match(await spareLine(pi), /served 2 of 2 launches$/);

    const id = statusOf(details.asyncDir).runId;
    assert.match((await pi.call("subagent", { action: "status", id })).text, /running/);
    await pi.call("subagent", { action: "stop", id });
    // pi-subagents writes this when it sees the `close` event of the process that it spawned.
    await until(() => statusOf(details.asyncDir).processTerminal.state === "observed");
    assert.equal(statusOf(details.asyncDir).state, "stopped");
    await assertLogs(details.asyncDir);
  });
}

test("a call needs a runner by its arguments, its agent's file and pi-subagents' settings", async () => {
  const cwd = write(scratch(), {
    "near.js": 'runs.run("a", {"async":false})',
    "far.js": "runs.run('a', { async: true })",
  });
  const agents = {
    "agents/plain.md": agentFile("plain", "", "async: false"),
    "agents/near.md": agentFile("near", "async: false"),
    "agents/far.md": agentFile("far", "async: true").replaceAll("\n", "\r\n"),
    "agents/boxed.md": agentFile("boxed", "launcher: box"),
  };
  const settings = ["broken", '{"asyncByDefault":false}', '{"forceTopLevelAsync":true}'];
  const homes = settings.map((text) => write(scratch(), { ...agents, "extensions/subagent/config.json": text }));
  for (const [call, ...expected] of [
    [{ agent: "plain" }, true, false, true],
    [{ agent: "from-a-package", cwd: "." }, true, false, true],
    [{ agent: "plain", async: true }, true, true, true],
    [{ agent: "plain", async: false }, false, false, true],
    [{ agent: "plain", async: true, cwd: "elsewhere" }, false, false, false],
    [{ agent: "near" }, false, false, true],
    [{ agent: "near", async: true }, true, true, true],
    [{ agent: "far" }, true, true, true],
    [{ agent: "boxed", async: true }, false, false, false],
    [{ workflow: true, async: false }, true, false, true],
    [{ workflow: true, reply: "runs.run('a', { async: false })" }, false, false, true],
    [{ workflow: "./near.js", async: true }, false, false, true],
    [{ workflow: "./far.js" }, true, true, true],
    [{ workflow: "/dev/zero" }, true, false, true],
    [{ action: "list" }, false, false, false],
    [{ action: "get", agent: "far" }, false, false, false],
    [{ action: "resume", id: "a" }, true, true, true],
  ]) {
    const answers = await Promise.all(
      homes.map((agentDir) => needsRunner({ args: call, reply: call.reply ?? "" }, cwd, agentDir)),
    );
    assert.deepEqual(answers, expected, JSON.stringify(call));
  }
});

/** In Pi, the delay before the next spare runs out only at `/elapse`. */
const HELD_DELAY = `export default (pi) => {
  const real = setTimeout;
  let elapse;
  globalThis.setTimeout = (run, ...rest) => {
    if (!new Error().stack.includes("planReplacement")) return real(run, ...rest);
    elapse = run;
    return real(() => {});
  };
  pi.registerCommand("elapse", { handler: async () => elapse() });
};`;

test("the next spare waits until one runner of a fan-out is left, and a killed runner harms no other", async (t) => {
  const pi = await start(t, { files: { "extensions/delay.js": HELD_DELAY } });
  const pids = scratch();
  const gates = { a: gate(hang), b: gate("Done.") };
  const children = Object.entries(gates).map(([key, held]) => {
    return { key, agent: "hand", task: pi.model.script(key, bash(`echo $PPID > ${pids}/${key}`), held) };
  });
  const script = `return (await runs.all(${JSON.stringify(children)})).map(({ ok }) => ok).join()`;
  const call = pi.call("subagent", { workflow: join(write(scratch(), { "w.js": script }), "w.js"), async: false });
  await Promise.all([gates.a.reached, gates.b.reached]);
  await pi.command("/elapse");
  assert.match(await spareLine(pi), /^none is waiting; served 1 of 2 launches/);

  process.kill(Number(read(pids, "a")), "SIGKILL");
  await readySpare(pi);
  gates.b.open();
  await call;
  // The first results are those of the calls by which the workflow asks to launch its children.
  const { result } = await pi.event(({ type, toolName }) => type === "tool_execution_end" && toolName === "subagent");
  assert.match(textOf(result), /false,true/);
});

/** An extension that runs the next `/before <code>` after the spare was started, and just before the launch. */
const BEFORE_LAUNCH = `export default (pi) => {
  let code = "";
  pi.registerCommand("before", { handler: async (text) => void (code = text) });
  pi.on("tool_call", () => void (eval(code), (code = "")));
};`;

test("a spare that is dead or inherited something else gets no launch, and the launch runs as asked", async (t) => {
  const pi = await start(t, { files: { "extensions/before.js": BEFORE_LAUNCH } });
  const inherited = "env | grep -v '^PI_SUBAGENT_RUNNER_PID=\\|SESSION_\\(ID\\|FILE\\)' | sort; pwd; umask";
  const inSpare = await runIn(pi, inherited);
  assert.match(await spareLine(pi), /served 1 of 1 launches$/);

  const missed = async (change, command, why, options) => {
    const spare = await readySpare(pi);
    await pi.command(`/before ${change.replaceAll("SPARE", spare)}`);
    const { pid, output } = await runIn(pi, command, options);
    assert.notEqual(pid, spare);
    assert.ok((await spareLine(pi)).endsWith(`(last miss: ${why})`), await spareLine(pi));
    await until(() => !isRunning(spare));
    return output;
  };
  const kill = `process.kill(SPARE, "SIGKILL"); while ((${isRunning})(SPARE));`;
  const inNewRunner = await missed(kill, inherited, "the spare had exited");
  assert.equal(inSpare.output, inNewRunner);

  const cwd = repository();
  assert.equal(await missed("0", "pwd", "the folder had changed", { cwd }), `${cwd}\n`);
  const replace = `process.getBuiltinModule("child_process").execSync("mv ${cwd} ${cwd}.old; cp -a ${cwd}.old ${cwd}")`;
  await missed(replace, "true", "the folder had changed", { cwd });
  assert.equal(await missed("process.env.A = 'b'", "echo $A", "the variable A had changed", { cwd }), "b\n");
  assert.match(await spareLine(pi), /served 1 of 5/);
});

test("a spare that died a moment ago is found out before Node has heard of it", async () => {
  const entry = join(write(scratch(), { "wait.js": "setInterval(() => {}, 1000);" }), "wait.js");
  const spare = new Spare({ args: [entry], cwd: scratch(), env: {} }, () => {});
  process.kill(spare.pid, "SIGKILL");
  while (isRunning(spare.pid));
  const child = new ChildProcess();
  assert.deepEqual([spare.isUsable, spare.run({}, child), child.pid], [true, false, undefined]);
});

test("a spare whose files have changed becomes a new runner, and one that cannot load is not started again", async (t) => {
  const release = copyOfSubagents();
  const runner = join(release, "src/runs/background/subagent-runner.js");
  const setting = join(scratch(), "setting");
  sh(release, `echo one > ${setting}`);
  appendFileSync(runner, `\nprocess.env.SETTING = fs.readFileSync("${setting}", "utf8").trim();`);
  const pi = await start(t, { packages: [release, OURS], env: preloading(WRITES_LOGS) });
  assert.equal((await runIn(pi, "echo $SETTING")).output, "one\n");

  for (const [file, addition, output] of [
    [setting, "two", "one two\n"],
    [runner, "\nprocess.env.SETTING = 'updated';", "updated\n"],
  ]) {
    const spare = await readySpare(pi);
    appendFileSync(file, addition);
    const run = await runIn(pi, "echo $SETTING");
    assert.deepEqual([run.pid, run.output], [spare, output]);
    assert.ok((await spareLine(pi)).endsWith(`(last miss: ${file} had changed)`), await spareLine(pi));
    await assertLogs(run.asyncDir);
  }
  assert.match(await spareLine(pi), /served 1 of 3/);

  appendFileSync(runner, '\nimport "./subagent-runner-bootstrap.js";');
  const next = await pi.again();
  Object.assign(next, { trace: pi.trace, launches: pi.launches });
  assert.equal((await runIn(next, "echo ran")).output, "ran\n");
  assert.match(await spareLine(next), /^not in use \(a spare could not load: .* imports its own entry point\)$/);
});

for (const signal of [undefined, "SIGTERM", "SIGKILL"]) {
  test(`when Pi ends by ${signal ?? "quitting"}, its spare exits and a runner in use goes on`, async (t) => {
    const pi = await start(t);
    const held = gate(bash("echo survived > after.txt"));
    const task = pi.model.script("a", held, "Done.");
    const { details } = await pi.call("subagent", { agent: "hand", task, async: true });
    await held.reached;
    const spare = await readySpare(pi);
    assert.match(await spareLine(pi), /served 1 of 1/);
    await pi.stop(signal);
    await until(() => !isRunning(spare));
    held.open();
    await until(() => statusOf(details.asyncDir).state === "complete");
    assert.equal(read(pi.cwd, "after.txt"), "survived\n");
  });
}

test("a spare exits after five idle minutes", async (t) => {
  // In a spare, a five-minute timer runs out at a signal.
  const clock = `const real = setTimeout;
    if (process.argv.includes("--spare")) globalThis.setTimeout = (run, ms, ...rest) => {
      if (ms === 300_000) process.once("SIGALRM", () => run());
      return real(run, ms, ...rest);
    };`;
  const pi = await start(t, { env: preloading(clock) });
  await pi.call("subagent", { action: "resume", id: "unknown", message: "Go on." });
  const spare = await readySpare(pi);
  // SIGALRM alone would end any process, so first check that the timer's stand-in catches it.
  assert.ok(Number(`0x${read(`/proc/${spare}/status`).match(/SigCgt:\s*\w*(\w{4})$/m)[1]}`) & (1 << 13));
  process.kill(spare, "SIGALRM");
  await until(async () => (await spareLine(pi)).startsWith("none is waiting"));
  assert.equal(isRunning(spare), false);
});

test("PI_NATIVE_SUBAGENTS_SPARE=off starts no spare, and keeps the other shortcuts", async (t) => {
  const pi = await start(t, { env: { PI_NATIVE_SUBAGENTS_SPARE: "off" } });
  const { output } = await runIn(pi, `ps -o args= --ppid ${pi.process.pid} -ww`);
  assert.match(output, /--max-semi-space-size=1 .*subagent-runner-bootstrap\.js \S+\.json\n/);
  assert.doesNotMatch(output, /--spare/);
  const doctor = await pi.command("/delegate doctor");
  assert.match(doctor, /Compile cache in runners: in use\n {2}Pi's bundle in runners: in use\n/);
  assert.match(doctor, /resolving in runners: in use\n {2}Less memory in runners: in use\n/);
  assert.match(doctor, /Spare runner: not in use \(turned off by PI_NATIVE_SUBAGENTS_SPARE=off\)/);
});
