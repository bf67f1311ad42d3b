// Limits, and how truthfully a task ends.

import assert from "node:assert/strict";
import { test } from "node:test";
import { agentFile } from "../support/home.js";
import { bash, gate, textOf, tool } from "../support/model.js";
import { printMode, startPi, until } from "../support/pi.js";
import { latch, read, write } from "../support/repo.js";

const lastText = ({ body }) => textOf(body.messages.at(-1));
const isAskedToWrapUp = (request) => lastText(request).includes("Your next response is your last");

test("a child at its limit is asked once to wrap up, and fails with its partial answer and its receipt", async (t) => {
  const files = {
    "agents/short.md": agentFile("short", "maxTurns: 3\ndisallowedTools: write"),
    "agents/frugal.md": agentFile("frugal", "toolBudget: { hard: 1, block: '*' }"),
    "agents/hasty.md": agentFile("hasty", "toolTimeoutMs: 50"),
  };
  const pi = await startPi(t, { files });
  const work = bash("echo x >> a.txt");
  const twelve = (step) => Array(12).fill(step);
  const obedient = twelve((request) => (isAskedToWrapUp(request) ? "Half done." : work));
  const requestsFor = async (task, steps) => {
    const before = pi.model.requests.length;
    return { ...(await pi.play(task, ...steps)), requests: pi.model.requests.length - before };
  };

  const short = await requestsFor({ agent: "short" }, obedient);
  assert.partialDeepStrictEqual(short, { ok: false, failureKind: "limit_reached", output: "Half done.", requests: 4 });
  assert.match(short.text, /limit of 3 turns \(maxTurns\).* \| \$0\.0005 \| .*Half done\..*modified a\.txt/s);
  assert.equal((await requestsFor({ agent: "short" }, twelve(work))).requests, 4);
  assert.equal(read(pi.cwd, "a.txt"), `a\n${"x\n".repeat(6)}`, "no tool runs in the last response");
  const resumed = await requestsFor({ resumeFrom: short.sessionFile }, obedient);
  assert.partialDeepStrictEqual(resumed, { failureKind: "limit_reached", requests: 4, tools: "bash,edit,read" });
  assert.ok((await pi.play({ agent: "short" }, work, work, "Done in time.")).ok);
  assert.match((await pi.play({ agent: "frugal" }, work, work)).outputs[1], /budget of 1 tool call/);
  assert.match((await pi.play({ agent: "hasty" }, bash(latch().command))).error, /toolTimeoutMs/);

  // Each response has 110 tokens, and costs $0.00012.
  for (const [config, requests, cause] of [
    [{ maxTokens: 200 }, 3, /200 tokens/],
    [{ maxCost: 0.0001 }, 2, /\$0\.0001 \(maxCost\)/],
    [{ maxTurns: 1, agentOverrides: { coder: { maxTurns: 2 } } }, 3, /2 turns/],
  ]) {
    pi.configure(config);
    const result = await requestsFor({ agent: "coder" }, obedient);
    assert.equal(result.requests, requests);
    assert.match(result.error, cause);
  }
});

test("an empty answer fails, and what a child left running is named", async (t) => {
  const pi = await startPi(t);
  assert.match((await pi.play({}, " \n")).error, /empty answer/);
  assert.match((await pi.play({}, bash("true"), "")).error, /empty answer/);
  const outputSchema = { type: "object", properties: { n: { $ref: "#/$defs/n" } }, $defs: { n: { type: "number" } } };
  assert.ok((await pi.play({ outputSchema, tools: ["read"] }, tool("structured_output", { value: { n: 1 } }))).ok);
  const { parameters } = pi.model.requests.at(-1).body.tools.at(-1).function;
  assert.deepEqual([parameters.$defs, parameters.properties.value.$defs], [outputSchema.$defs, undefined]);

  const server = latch();
  t.after(server.open);
  const { leftoverProcesses, text } = await pi.play(
    {},
    bash(`setsid bash -c ': dev-server; ${server.command}' >/dev/null 2>&1 &`),
    () => until(server.reached).then(() => "It is up."),
  );
  assert.match(text, /WARNING: task 1 \(inline\) left running: `bash -c : dev-server;.* \(pid \d+\)/);
  assert.ok(process.kill(leftoverProcesses[0].pid, 0));
  assert.equal((await pi.play({}, bash("true"))).leftoverProcesses, undefined);
});

test("pi -p waits for its tickets, and runs /delegate run to its end", async (t) => {
  const pi = await startPi(t);
  const { model } = pi;
  const slow = gate("THE FINDING");
  const stop = () => {
    slow.open();
    return "I will wait.";
  };
  model.parentSteps.push(
    tool("delegate", { async: true, tasks: [{ prompt: model.script("a", bash("true"), slow) }] }),
    stop,
    (request) => `Got: ${lastText(request)}`,
  );
  assert.match((await printMode(pi, "parent: go")).stdout, /^Got: Ticket \w+: DONE.*THE FINDING/s);
  assert.match((await printMode(pi, `/delegate run scout ${model.script("b", "SEEN")}`)).stdout, /\[OK .*\nSEEN/);
  await assert.rejects(printMode(pi, `/delegate run scout ${model.script("c", " ")}`), {
    code: 1,
    stdout: /empty answer/,
  });
});

test("Pi's rules decide what is retried, and a passing fault excludes a model only for minutes", async (t) => {
  const pi = await startPi(t, { settings: { retry: { baseDelayMs: 1, maxRetries: 1 } } });
  const failing = (failures, error) => () => (failures-- > 0 ? error : "recovered");
  const pisOwn = { status: 400, message: "Provider returned error" };
  assert.equal((await pi.play({}, failing(1, pisOwn))).output, "recovered");
  assert.equal((await pi.play({}, failing(2, pisOwn))).ok, false);

  const minutesExcluded = async (model, error) => {
    const result = await pi.play({ model, fallbackModels: ["local/main"] }, failing(1, error));
    assert.equal(result.model, "local/main");
    const { until } = JSON.parse(read(pi.agentDir, "native-subagents/models/exclusions.json"));
    return Math.ceil((until[model] - Date.now()) / 300_000) * 5;
  };
  assert.equal(await minutesExcluded("local/spare", { status: 503 }), 5);
  assert.equal(await minutesExcluded("other/spare", { status: 429, message: "insufficient_quota" }), 24 * 60);
  assert.equal(await minutesExcluded("local/thinker", { status: 404, message: "no such model" }), 24 * 60);

  const never = await startPi(t, { settings: { retry: { enabled: false } } });
  assert.equal((await never.play({}, failing(1, { status: 503 }))).ok, false);
});

test("virtual models, routers and a model's allowed fallbacks pass verification", async (t) => {
  const providers = `export default (pi) => {
    pi.registerVirtualModel({ provider: "pick", id: "best", name: "Best", contextWindow: 100000, maxTokens: 1000,
      route: (request, ctx) => ({ model: ctx.modelRegistry.find("local", "spare"), thinkingLevel: "off" }) });
  };`;
  const files = {
    "extensions/providers.js": providers,
    "agents/nothing.js": "export default () => {};",
    "agents/extended.md": agentFile("extended", "extensions: nothing.js\nmodel: pick/best"),
  };
  const pi = await startPi(t, {
    files,
    prepare({ agentDir }) {
      const catalogue = JSON.parse(read(agentDir, "models.json"));
      const cost = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0 };
      const compat = { allowedFallbackModels: [{ provider: "local", model: "stand-in", cost }] };
      catalogue.providers.local.models.push({ id: "openrouter/auto" }, { id: "choosy", compat });
      write(agentDir, { "models.json": JSON.stringify(catalogue) });
    },
  });
  for (const task of [{ model: "pick/best" }, { agent: "extended" }]) {
    assert.equal((await pi.play(task, "routed")).error, undefined);
    assert.equal(pi.model.requests.at(-1).body.model, "spare");
  }
  const standIn = { text: "answered", model: "stand-in" };
  for (const model of ["local/openrouter/auto", "local/choosy"])
    assert.equal((await pi.play({ model }, standIn)).error, undefined);
  assert.match((await pi.play({ model: "local/spare" }, standIn)).error, /model_verification_failed/);
  await pi.send("set_model", { provider: "pick", modelId: "best" });
  assert.ok((await pi.play({ agent: "scout" })).ok);
});

test("read-only agents run beside each other and beside a writer, and a change of theirs is reported", async (t) => {
  const pi = await startPi(t, { files: { "agents/auditor.md": agentFile("auditor", "readOnly: true") } });
  const gates = [gate("one"), gate("two"), gate("three")];
  const ticket = await pi.ticket(
    ["reviewer", "auditor", undefined].map((agent, index) => ({
      agent,
      prompt: pi.model.script(`r${index}`, gates[index]),
    })),
  );
  await Promise.all(gates.map(({ reached }) => reached));
  for (const { open } of gates) open();
  assert.equal((await ticket.delivered()).details.serializedNotice, undefined);
  assert.deepEqual(pi.model.requestsOf("r1")[0].tools.toSorted(), ["bash", "read"]);

  const { text, receipt } = await pi.play({ agent: "reviewer" }, bash("echo x >> a.txt"));
  assert.match(text, /WARNING: task 1 \(reviewer\) is read-only, but changed a\.txt/);
  assert.equal(receipt.files.length, 1);
  const editing = { agent: "reviewer", tools: ["edit"], prompt: "go" };
  assert.match((await pi.delegate({ tasks: [editing, editing] })).text, /Serialized/);
});

test("the model can steer a ticket, and the user can run an agent without the model", async (t) => {
  const pi = await startPi(t);
  const held = gate(bash("true"));
  const ticket = await pi.ticket([
    { id: "first", prompt: pi.model.script("a", held, lastText) },
    { id: "queued", prompt: pi.model.script("b", lastText) },
  ]);
  await held.reached;
  assert.match((await ticket.act("steer", { message: "Who?" })).text, /Say with taskId.*first, queued/);
  for (const taskId of ["first", "queued"]) await ticket.act("steer", { taskId, message: `Use tabs, ${taskId}.` });
  held.open();
  const { results } = (await ticket.delivered()).details;
  assert.deepEqual(
    results.map(({ output }) => output),
    ["Use tabs, first.", "Play [[b]]\n\nUse tabs, queued."],
  );
  assert.match((await ticket.act("steer", { message: "Late." })).text, /already done/);

  const asked = pi.model.parentRequests.length;
  assert.match(await pi.command(`/delegate run scout ${pi.model.script("c", "FOUND IT")}`), /^Started scout as ticket/);
  assert.match((await until(() => pi.messages("delegate_run_result")[0])).content, /FOUND IT/);
  await pi.idle();
  assert.equal(pi.model.parentRequests.length, asked);
  await pi.call("read", { path: "a.txt" });
  assert.match(JSON.stringify(pi.model.parentRequests.at(-1).body), /FOUND IT/);
  assert.match(await pi.command("/delegate run nobody go"), /Unknown agent 'nobody'/);
  assert.match(await pi.command("/delegate run scout"), /^run needs <prompt>\.\nUsage/);
});
