import assert from "node:assert/strict";
import { test } from "node:test";
import { bash, gate, hang, textOf } from "../support/model.js";
import { startPi, until } from "../support/pi.js";
import { read } from "../support/repo.js";

const task = (pi, name, ...steps) => JSON.stringify({ agent: "scout", task: pi.model.script(name, ...steps) });
const outcome = async (pi, workflowScript) => {
  const { details } = await pi.delegate({ workflowScript });
  return details.workflow.error ?? details.workflow.text;
};

test("a script chains runs, and its results read as text", async (t) => {
  const pi = await startPi(t);
  const echo = ({ body }) => `got ${textOf(body.messages.at(-1)).split(" Play")[0]}`;
  const { text, details, usage } = await pi.delegate({
    workflowScript: `
      const plan = await runs.run("plan", ${task(pi, "plan", " the plan ")});
      const all = await runs.all([{ key: "good", agent: "scout", prompt: plan + " ${pi.model.script("good", echo)}" }, { key: "bad", ...${task(pi, "bad", { status: 400 })} }]);
      const again = await runs.run("plan", ${task(pi, "plan", " the plan ")});
      return [all[0], all[1].ok, all[1], again.runId === plan.runId].join(" | ");`,
  });
  assert.match(text, /^Workflow complete\..*got the plan \| false \| \[run bad; id=\w{8}] \| true/s);
  assert.deepEqual(
    [details.status, details.results.map(({ id }) => id), usage.totalTokens],
    ["done", ["plan", "good", "bad"], 220],
  );

  const a = task(pi, "a", "A");
  assert.equal(await outcome(pi, `return runs.run("a", ${a})`), "A");
  assert.equal(
    await outcome(pi, "return { plain: typeof process + typeof setTimeout }"),
    '{\n  "plain": "undefinedundefined"\n}',
  );
  assert.match(await outcome(pi, `await runs.run("a", ${task(pi, "bad", { status: 400 })})`), /^Run 'a' failed: 400/);
  assert.match(await outcome(pi, `return (await runs.all([{ key: "a", ...${a} }])).a`), /array in launch order/);
  assert.match(
    await outcome(pi, `await runs.run("a", ${a}); await runs.run("a", { prompt: "other" })`),
    /already used with other parameters/,
  );
  assert.match(await outcome(pi, "return ("), /^SyntaxError/);
  const requests = pi.model.requests.length;
  assert.match(
    await outcome(pi, `await runs.all([{ key: "a", ...${a} }, { key: "b", agent: "nobody", prompt: "x" }])`),
    /Unknown agent/,
  );
  assert.match(await outcome(pi, `await runs.run("-a", ${a})`), /key must be/);
  assert.equal(pi.model.requests.length, requests);
});

test("a launch that nobody awaited fails the script", async (t) => {
  const pi = await startPi(t);
  const [a, b] = ["a", "b"].map((key) => `runs.run("${key}", ${task(pi, key, key.toUpperCase())})`);
  for (const [script, expected] of [
    [`return await ${a}.then(() => ${b})`, "B"],
    [`return ${a}.then(async () => (await ${b}).output + "!").finally(() => {})`, "B!"],
    [`return (await Promise.all([${a}, ${b}])).join()`, "A,B"],
    [`const early = ${a}; await ${b}; return await early`, "A"],
    [`await Promise.race([${a}, ${b}]); return "raced"`, "raced"],
  ]) {
    assert.equal(await outcome(pi, script), expected, script);
  }
  for (const script of [
    `${a}; return 1`,
    `${a}; await ${b}; await runs.run("c", ${task(pi, "c", "C")})`,
    `${a}.then(() => {}); await ${b}`,
    `Promise.all([${a}]); await ${b}`,
    `(async () => await ${a})(); await null; await null; return 1`,
  ]) {
    assert.equal(await outcome(pi, script), "workflowScript completed with unawaited runs.run launch(es): 'a'", script);
  }
});

test("time, memory and launches are limited", async (t) => {
  const pi = await startPi(t, { config: { workflow: { computeMs: 1500, memoryBytes: 8 << 20, maxLaunches: 2 } } });
  assert.match(await outcome(pi, "for (;;);"), /^unsupported-continuation: .*computeMs/);
  assert.match(await outcome(pi, 'const all = []; for (;;) all.push("x".repeat(1e6) + all.length)'), /out of memory/);
  assert.match(
    await outcome(pi, `for (let n = 0; ; n++) await runs.run("r" + n, ${task(pi, "a", "A")})`),
    /may launch 2 runs/,
  );
  pi.configure({ workflow: { timeoutMs: 1500 } });
  const { details, isError } = await pi.delegate({ workflowScript: `await runs.run("a", ${task(pi, "slow", hang)})` });
  assert.deepEqual([isError, details.status, details.results[0].failureKind], [true, "failed", "cancelled"]);
  assert.match(details.workflow.error, /^unsupported-continuation: .*timed out/);
});

test("a script's writers obey admission, and its ticket obeys pause and cancel", async (t) => {
  const pi = await startPi(t);
  const first = gate(bash("echo 1 >> a.txt"));
  const writer = (name, ...steps) => `runs.run("${name}", { prompt: "${pi.model.script(name, ...steps)}" })`;
  const ticket = await pi.ticket({
    workflowScript: `await Promise.all([${writer("a", first, "done")}, ${writer("b", bash("echo 2 >> a.txt"), "done")}]); return ${writer("c", bash("echo 3 >> a.txt"), "C")}`,
  });
  await first.reached;
  assert.match(await pi.refusal([{ prompt: "write" }]), /is writing/);
  await ticket.act("pause");
  first.open();
  await ticket.reaches("PAUSED");
  assert.equal(pi.model.requests.length, 1);
  await ticket.act("resume");
  const { details } = await ticket.delivered();
  assert.deepEqual(
    [details.status, details.overlapWarning, read(pi.cwd, "a.txt")],
    ["done", undefined, "a\n1\n2\n3\n"],
  );

  const held = gate("never");
  const forgiving = await pi.ticket({
    workflowScript: `await runs.run("review", ${task(pi, "review", held)}).catch(() => {}); return "approved"`,
  });
  await held.reached;
  await forgiving.act("cancel", { taskId: "review", force: true });
  assert.partialDeepStrictEqual((await forgiving.delivered()).details, {
    status: "failed",
    workflow: { status: "failed", resolution: "interrupted-child" },
  });

  const cancelled = await pi.ticket({
    workflowScript: `await runs.run("x", ${task(pi, "x", hang)}).catch(() => {}); await runs.run("y", ${task(pi, "y", "Y")})`,
  });
  await until(() => pi.model.requestsOf("x").length);
  await cancelled.act("cancel", { force: true });
  assert.deepEqual([(await cancelled.delivered()).details.status, pi.model.requestsOf("y").length], ["cancelled", 0]);
});

test("a workflow whose Pi was killed is failed, never complete", async (t) => {
  const pi = await startPi(t);
  const held = gate("never");
  const { id } = await pi.ticket({ workflowScript: `await runs.run("a", ${task(pi, "a", held)}); return "complete"` });
  await held.reached;
  await pi.stop("SIGKILL");
  const { text, details } = await (await pi.again()).delegate({ ticketAction: "poll", ticket: id });
  assert.equal(details.status, "failed");
  assert.match(text, /unsupported-continuation:/);
});
