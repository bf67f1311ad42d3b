import assert from "node:assert/strict";
import { existsSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { agentFile } from "../support/home.js";
import { bash, gate, hang, tool, USAGE, writeFile } from "../support/model.js";
import { startPi, until } from "../support/pi.js";
import { read, scratch } from "../support/repo.js";

test("a batch runs in parallel up to the limit, and reports each task in order", async (t) => {
  const pi = await startPi(t, { config: { maxConcurrent: 2 } });
  const gates = [gate("one"), gate("two"), gate({ status: 400, message: "bad request" })];
  const tasks = gates.map((held, index) => ({
    id: `t${index}`,
    agent: "scout",
    prompt: pi.model.script(`s${index}`, held),
  }));
  const pending = pi.delegate({ tasks });
  await Promise.all([gates[0].reached, gates[1].reached]);
  await sleep(100);
  assert.equal(pi.model.requests.length, 2);
  for (const held of gates.toReversed()) held.open();

  const { text, details } = await pending;
  assert.match(
    text,
    /^2\/3 tasks completed successfully · .* wall time\n\n=== scout: Play \[\[s0]] ===\n\[OK \| id: t0 .*]\none\n/,
  );
  assert.deepEqual(
    details.results.map(({ id, agent, output, tokens }) => [id, agent, output, tokens]),
    [
      ["t0", "scout", "one", 110],
      ["t1", "scout", "two", 110],
      ["t2", "scout", "", 0],
    ],
  );
  assert.deepEqual(
    details.progress.map(({ status }) => status),
    ["done", "done", "failed"],
  );
  assert.match(details.results[2].error, /bad request/);
  assert.ok(existsSync(details.results[0].sessionFile));
  assert.ok(
    pi.events.some(
      (event) => event.type === "tool_execution_update" && event.partialResult.details.progress.length === 3,
    ),
  );
});

test("a model's limit holds within a batch, and the global one is a queue across calls", async (t) => {
  const pi = await startPi(t, { config: { maxConcurrent: 2, concurrency: { models: { "local/main": 1 } } } });
  const [first, other] = [gate("a"), gate("c")];
  const task = (name, step, model) => ({ tools: ["ro"], model, prompt: pi.model.script(name, step) });
  const ticket = await pi.ticket([task("a", first), task("b", "b"), task("c", other, "local/spare")]);
  await Promise.all([first.reached, other.reached]);
  const later = await pi.ticket([task("d", "d")]);
  assert.deepEqual(pi.model.requests.map(({ script }) => script).sort(), ["a", "c"]);
  other.open();
  await later.delivered();
  assert.equal(pi.model.requestsOf("b").length, 0);
  first.open();
  assert.equal((await ticket.delivered()).details.status, "done");
});

test("the definition fits in 3,300 characters, and a bare call gives the help page", async (t) => {
  const pi = await startPi(t);
  assert.match((await pi.delegate({})).text, /- scout \(builtin\).*## Tickets/s);
  const definition = pi.model.parentRequests[0].body.tools.find((entry) => entry.function.name === "delegate").function;
  assert.ok(JSON.stringify(definition).length <= 3300, `${JSON.stringify(definition).length} characters`);
});

test("calls are repaired where the meaning is clear, and blank fields mean unset", async (t) => {
  const pi = await startPi(t);
  const prompt = pi.model.script("a", "fine");
  const blankTask = {
    id: "",
    agent: "",
    cwd: "",
    model: "",
    thinking: "",
    tools: [],
    writes: [],
    deadlineMs: 0,
    sessionId: "",
    resumeFrom: "",
    workspace: "",
    context: "",
    outputSchema: {},
    extensionBindings: {},
    acceptance: "",
    fallbackModels: [],
  };
  const blankCall = {
    async: false,
    ticketAction: "",
    ticket: "",
    taskId: "",
    force: false,
    timeoutMs: 0,
    sessionAction: "",
    sessionId: "",
    workflowScript: "",
    fast: false,
  };
  for (const [call, tools] of [
    [{ tasks: JSON.stringify([{ prompt, tools: '["read"]' }]) }, "read"],
    [{ prompt, tools: "ro" }, "find,grep,ls,read"],
    [{ ...blankCall, tasks: [{ ...blankTask, prompt }] }, "bash,edit,read,write"],
  ]) {
    assert.equal((await pi.delegate(call)).details.results[0].output, "fine");
    assert.equal(pi.model.requests.at(-1).tools.sort().join(), tools);
  }
  assert.equal(
    (await pi.delegate({ ...blankCall, tasks: [{ ...blankTask, prompt: "" }], ticketAction: "poll" })).text,
    "There are no tickets.",
  );
});

test("one bad task refuses the whole call, naming the cause", async (t) => {
  const pi = await startPi(t);
  const good = { prompt: "fine" };
  for (const [call, cause] of [
    [{ tasks: [good], colour: "red" }, /^Invalid delegate call: .*colour/],
    [{ tasks: [good], force: true }, /^Invalid delegate call: 'force' does not go with tasks/],
    [{ ticketAction: "pause" }, /^Invalid delegate call: .* needs 'ticket'/],
    [[good, { agent: "scout" }], /^Invalid delegate call: tasks\[1]: prompt is required/],
    [
      [
        { ...good, id: "a" },
        { ...good, id: "a" },
      ],
      /duplicate id 'a'/,
    ],
    [[{ ...good, id: "a b" }], /id must be/],
    [[{ ...good, thinking: "hard" }], /tasks\[0].thinking/],
    [Array(1025).fill(good), /the limit is 1024/],
    [
      [good, { ...good, agent: "nobody" }],
      /^Rejected before dispatch; no tasks were started.*Unknown agent 'nobody'.*scout/,
    ],
    [[good, { ...good, tools: ["teleport"] }], /Unknown tool 'teleport'/],
    [[{ ...good, cwd: "missing" }], /invalid_cwd/],
    [[{ ...good, resumeFrom: "relative.jsonl" }], /absolute path/],
    [[{ ...good, workspace: "scratch", sessionId: "s" }], /cannot go with sessionId/],
  ]) {
    assert.match(await pi.refusal(call), cause);
  }
});

test("usage is counted once in Pi's totals, for calls and for tickets", async (t) => {
  const pi = await startPi(t);
  const task = { tools: ["ro"], prompt: pi.model.script("a", tool("ls", {}), "done") };
  await pi.task(task);
  const ticket = await pi.ticket([task, task]);
  await ticket.delivered();
  await ticket.act("poll");
  const { tokens, cost } = await pi.send("get_session_stats");
  const requests = pi.model.requests.length + pi.model.parentRequests.length;
  assert.equal(pi.model.requests.length, 6);
  assert.equal(tokens.total, requests * USAGE.total_tokens);
  assert.ok(Math.abs(cost - requests * 120e-6) < 1e-9);
});

test("long output goes to a private file, and the model gets its end", async (t) => {
  const pi = await startPi(t, { config: { output: { spillThresholdChars: 100, spillTailChars: 20 } } });
  const long = `START${"x".repeat(500)}END`;
  const { text, output, outputFile } = await pi.task({ agent: "scout", prompt: pi.model.script("a", long) });
  assert.deepEqual([output, read(outputFile), statSync(outputFile).mode & 0o777], [long, long, 0o600]);
  assert.ok(text.includes(outputFile) && text.includes("xEND") && !text.includes("START"));
});

test("a pooled session is continued, must match, and can be closed", async (t) => {
  const pi = await startPi(t);
  const task = (name, fields) => ({
    sessionId: "chat",
    tools: ["ro"],
    prompt: pi.model.script(name, `reply ${name}`),
    ...fields,
  });
  await pi.task(task("first"));
  assert.equal((await pi.task(task("second"))).tokens, 110);
  assert.match(JSON.stringify(pi.model.requestsOf("second")[0].body.messages), /reply first/);
  assert.match((await pi.delegate({ sessionAction: "list" })).text, /^chat: inline on local\/main .* 2 tasks$/);
  assert.match(await pi.refusal([task("x", { tools: ["read"] })]), /open with other settings for: tools/);
  assert.match(await pi.refusal([task("x"), task("y")]), /duplicate sessionId/);

  const held = gate("late");
  const ticket = await pi.ticket([task("third", { prompt: pi.model.script("held", held) })]);
  await held.reached;
  assert.match(await pi.refusal([task("x")]), /in use by ticket/);
  await ticket.act("cancel", { force: true });
  await ticket.delivered();
  assert.equal((await pi.delegate({ sessionAction: "list" })).text, "There are no open sessions.");

  await pi.task(task("fourth"));
  assert.match((await pi.delegate({ sessionAction: "close", sessionId: "chat" })).text, /closed/);
  await pi.task(task("fifth"));
  assert.doesNotMatch(JSON.stringify(pi.model.requestsOf("fifth")[0].body.messages), /reply fourth/);
});

test("a failure prints the call that resumes it, on another model if need be", async (t) => {
  const pi = await startPi(t);
  const failed = await pi.task({
    prompt: pi.model.script("a", bash("echo remembered"), { status: 401, message: "bad key" }),
  });
  assert.equal(failed.failureKind, "model_error");
  assert.ok(failed.text.includes(`resumeFrom: ${JSON.stringify(failed.sessionFile)}`));
  const resumed = await pi.task({
    resumeFrom: failed.sessionFile,
    model: "other/spare",
    prompt: pi.model.script("b", "finished"),
  });
  assert.deepEqual([resumed.output, resumed.sessionFile], ["finished", failed.sessionFile]);
  const [{ body }] = pi.model.requestsOf("b");
  assert.ok(body.model === "spare" && JSON.stringify(body.messages).includes("remembered"));
});

test("429s, 500s and cut streams are retried, but a task never starts over after a side effect", async (t) => {
  const pi = await startPi(t, { config: { retry: { wholeTaskBaseDelayMs: 1 } } });
  const inTurn =
    (...steps) =>
    () =>
      steps.shift();
  const flaky = await pi.task({
    prompt: pi.model.script("flaky", inTurn({ status: 429 }, { status: 500 }, { cut: "half an ans" }, "whole")),
  });
  assert.deepEqual([flaky.ok, flaky.output, pi.model.requestsOf("flaky").length], [true, "whole", 4]);

  assert.match((await pi.task({ prompt: pi.model.script("down", { status: 503 }) })).error, /503/);
  assert.equal(pi.model.requestsOf("down").length, 4);
  assert.equal(
    (await pi.task({ prompt: pi.model.script("broke", { status: 429, message: "insufficient_quota" }) })).failureKind,
    "model_error",
  );
  assert.equal(pi.model.requestsOf("broke").length, 1);

  assert.ok(
    (await pi.task({ prompt: pi.model.script("blip", bash("echo once >> blip"), inTurn({ status: 500 }, "done")) })).ok,
  );
  assert.ok(!(await pi.task({ prompt: pi.model.script("wrote", bash("echo once >> wrote"), { status: 500 }) })).ok);
  assert.deepEqual([read(pi.cwd, "blip"), read(pi.cwd, "wrote")], ["once\n", "once\n"]);
});

test("silence stalls a task, and a deadline counts from leaving the queue", async (t) => {
  const pi = await startPi(t, { config: { stallTimeoutMs: 2500, maxConcurrent: 1 } });
  const task = (name, step, deadlineMs) => ({ agent: "scout", deadlineMs, prompt: pi.model.script(name, step) });
  const { details } = await pi.delegate({
    tasks: [task("silent", hang), task("prompt", "in time", 2000), task("late", hang, 300)],
  });
  assert.deepEqual(
    details.results.map(({ failureKind }) => failureKind),
    ["stalled", undefined, "deadline_exceeded"],
  );
});

test("aborting the parent cancels a call's children", async (t) => {
  const pi = await startPi(t);
  const held = gate("never");
  const pending = pi.delegate({
    tasks: [{ prompt: pi.model.script("a", held) }, { prompt: pi.model.script("queued", "never") }],
  });
  await held.reached;
  await pi.send("abort");
  assert.deepEqual(
    (await pending).details.results.map(({ failureKind }) => failureKind),
    ["cancelled", "cancelled"],
  );
  assert.equal(pi.model.requests.length, 1);
  assert.deepEqual(
    (await pending).details.results.map(({ receipt }) => receipt.files),
    [[], []],
  );
});

test("a child that will not stop is quarantined, and keeps its files until it does", async (t) => {
  const release = join(scratch(), "release");
  const stubborn = `import { existsSync } from "node:fs";
    export default (pi) => pi.registerTool({ name: "stuck", label: "", description: "", parameters: { type: "object" }, async execute() {
      while (!existsSync("${release}")) await new Promise((resolve) => setTimeout(resolve, 10));
      return { content: [] };
    } });`;
  const files = {
    "agents/mule.md": agentFile("mule", "tools: stuck\nextensions: ./stuck.js"),
    "agents/stuck.js": stubborn,
  };
  const pi = await startPi(t, { files, config: { abortGraceMs: 50 } });
  const ticket = await pi.ticket([{ agent: "mule", prompt: pi.model.script("a", tool("stuck", {})) }]);
  await until(async () => (await ticket.act("poll")).text.includes("stuck"));
  await sleep(300);
  await ticket.act("cancel", { force: true });
  assert.equal((await ticket.delivered()).details.results[0].incomplete, "quiescence_abandoned");
  assert.match(await pi.refusal([{ prompt: "write" }]), /quarantined/);
  writeFileSync(release, "");
  await until(async () => !(await pi.delegate({ prompt: "write" })).isError);
});

test("64 children in one batch finish", async (t) => {
  const pi = await startPi(t, { config: { maxConcurrent: 64, concurrency: { default: 64 } } });
  const tasks = Array.from({ length: 64 }, (_, index) => ({
    writes: [`out/${index}`],
    prompt: pi.model.script(`s${index}`, writeFile(`out/${index}`, "x"), "done"),
  }));
  const { details } = await pi.delegate({ tasks });
  assert.deepEqual(
    details.results.map(({ receipt }) =>
      receipt.files.filter((file) => file.attribution === "certain").map(({ path }) => path),
    ),
    tasks.map(({ writes }) => writes),
  );
});
