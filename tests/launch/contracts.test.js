import assert from "node:assert/strict";
import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { resolveSubagentLaunchContract } from "pi-native-subagents/preflight";
import { agentFile } from "../support/home.js";
import { bash, tool } from "../support/model.js";
import { startPi, until } from "../support/pi.js";
import { latch, read, scratch, sh, write } from "../support/repo.js";

const MODELS = [
  ["local", "main"],
  ["local", "spare"],
  ["local", "thinker"],
  ["local", "org/tiny:7b"],
  ["other", "spare"],
].map(([provider, id]) => ({ provider, id }));
const preflight = ({ cwd, agentDir }, input) =>
  resolveSubagentLaunchContract({ cwd, agentDir, parentModel: MODELS[0], availableModels: MODELS, ...input });
const tiers = (pi) => Object.fromEntries(pi.model.requests.map(({ script, body }) => [script, body.service_tier]));

test("each result carries the digest that preflight gave, and any difference in the launch changes it", async (t) => {
  const pi = await startPi(t, {
    files: { "agents/own.md": agentFile("own", "tools: ro") },
    config: { fastModels: ["local/*"] },
  });
  const own = { agent: "own", prompt: "go" };
  const tasks = [
    own,
    { ...own, prompt: "other" },
    { ...own, fast: true },
    { ...own, fast: false },
    { ...own, model: "thinker:low" },
    { ...own, fallbackModels: ["other/spare"] },
    { ...own, extensionBindings: { "x/1": { b: 1e21, a: 0.5 } } },
    { ...own, outputSchema: { type: "string" } },
    { agent: "default", prompt: "go" },
    { prompt: "go", systemPrompt: "Be brief." },
  ];
  const promised = await Promise.all(
    tasks.map(async (task) => (await preflight(pi, task)).contract.launchContractDigest),
  );
  assert.ok(!existsSync(join(pi.agentDir, "native-subagents")));
  assert.deepEqual(
    (await pi.delegate({ tasks })).details.results.map(({ launchContractDigest }) => launchContractDigest),
    promised,
  );
  assert.equal(new Set(promised).size, tasks.length);

  const { contract } = await preflight(pi, { agent: "own", task: "go" });
  assert.partialDeepStrictEqual(contract, {
    version: 3,
    runId: "preflight",
    model: "local/main",
    launchContractDigest: promised[0],
    agent: { name: "own", source: "user" },
  });
  const { digest, ...rest } = contract;
  assert.equal(digest, (await import("../../index.js")).stableJsonDigest(rest));
  appendFileSync(join(pi.agentDir, "agents/own.md"), "\n");
  assert.notEqual((await preflight(pi, own)).contract.launchContractDigest, promised[0]);
});

test("preflight gives the first reason that applies", async () => {
  const place = {
    cwd: scratch(),
    agentDir: write(scratch(), {
      "agents/a.md": agentFile("twin"),
      "agents/b.md": agentFile("twin"),
      "delegate.json": '{"maxThinking":"high"}',
    }),
  };
  const faults = [
    ["invalid_cwd", { cwd: "/no/such/folder" }],
    ["missing_agent", { agent: "nobody" }],
    ["invalid_extension_bindings", { extensionBindings: { "x/1": new Date() } }],
    ["restricted_agent", { inheritedCapabilityCeiling: { allowedAgents: ["coder"] } }],
    ["unavailable_model", { model: "local/none" }],
    ["thinking_ceiling", { thinking: "medium", inheritedThinkingCeiling: "low" }],
    ["denied_required_tool", { fast: true }],
  ];
  for (const [index, [code]] of faults.entries()) {
    const result = await preflight(
      place,
      Object.assign({ agent: "scout" }, ...faults.slice(index).map(([, fault]) => fault)),
    );
    assert.deepEqual(
      [result.ok, result.code, result.diagnostics.at(-1)],
      [false, code, { code, severity: "error", message: result.message }],
    );
  }
  assert.equal((await preflight(place, { agent: "twin" })).code, "ambiguous_agent");
  assert.equal((await preflight(place, { context: "shared" })).code, "unsupported_mode");
  assert.equal((await preflight(place, { agent: "scout" })).contract.thinkingCeiling, "high");
});

test("resumeFrom leaves a file that is no transcript as it is", async (t) => {
  const pi = await startPi(t);
  const file = join(write(scratch(), { "data.jsonl": '{"precious":true}\n' }), "data.jsonl");
  assert.match((await pi.task({ resumeFrom: file })).error, /session/i);
  assert.equal(read(file), '{"precious":true}\n');
});

test("ceilings refuse before any request", async (t) => {
  const pi = await startPi(t, {
    config: { maxThinking: "low", capabilityCeiling: { allowedAgents: ["scout", "reviewer"], allowedTools: ["ro"] } },
  });
  assert.match(await pi.refusal([{ agent: "coder", prompt: "go" }]), /does not allow the agent 'coder'/);
  assert.match(await pi.refusal([{ agent: "reviewer", prompt: "go" }]), /does not allow the tools: bash/);
  assert.match(
    await pi.refusal([{ agent: "scout", prompt: "go", fallbackModels: ["local/thinker:high"] }]),
    /Thinking level 'high' exceeds configured maximum 'low'/,
  );
  assert.ok((await pi.task({ agent: "scout", prompt: "go" })).ok);
});

test("fast mode reaches the wire for its child only, with the task over the call over the agent", async (t) => {
  const files = {
    "agents/quick.md": agentFile("quick", "tools: ro\nfast: true"),
    "agents/slow.md": agentFile("slow", "tools: ro\nfast: false"),
    "agents/open.md": agentFile("open", "tools: ro"),
  };
  const pi = await startPi(t, { files });
  assert.match(
    await pi.refusal([{ agent: "quick", prompt: "go" }]),
    /fast mode is not allowed for: local\/main.*openai-codex\/\*/,
  );
  pi.configure({
    fastModels: ["local/*"],
    agentOverrides: { slow: { fast: true }, open: { fast: true }, scout: { fast: true } },
  });
  assert.match(
    await pi.refusal([{ agent: "quick", prompt: "go", fallbackModels: ["other/spare"] }]),
    /not allowed for: other\/spare\./,
  );
  assert.match(await pi.refusal([{ prompt: "go", fast: "very" }]), /fast: invalid type/);

  const task = (name, agent, fast) => ({ agent, fast, prompt: pi.model.script(name, "done") });
  await pi.delegate({
    tasks: [
      task("file", "quick"),
      task("ownStands", "slow"),
      task("filled", "open"),
      task("builtin", "scout"),
      task("taskOff", "quick", false),
    ],
  });
  await pi.delegate({ fast: false, tasks: [task("callOff", "quick"), task("taskOn", "slow", true)] });
  await pi.delegate({ fast: true, tasks: [task("callOn", "slow")] });
  const fast = Object.entries(tiers(pi))
    .filter(([, tier]) => tier === "priority")
    .map(([name]) => name);
  assert.deepEqual([fast.sort(), pi.model.requests.length], [["builtin", "callOn", "file", "filled", "taskOn"], 8]);
  assert.ok(pi.model.parentRequests.every(({ body }) => !("service_tier" in body)));
});

test("bindings reach their child's extensions, and no sibling, shell or parent", async (t) => {
  const loading = latch();
  const reader = `import { execSync, exec } from "node:child_process";
    const atLoad = process.env.PI_SUBAGENT_EXTENSION_BINDINGS;
    export default async (pi) => {
      if (atLoad?.includes("slow")) await new Promise((resolve) => exec(${JSON.stringify(loading.command)}, resolve));
      let atStart;
      pi.on("session_start", () => { atStart = process.env.PI_SUBAGENT_EXTENSION_BINDINGS; });
      pi.on("before_provider_request", ({ payload }) => ({ ...payload, seen: [atLoad ?? null, atStart ?? null] }));
    };`;
  const pi = await startPi(t, {
    files: { "agents/bound.md": agentFile("bound", "tools: ro\nextensions: [reader.ts]"), "agents/reader.ts": reader },
    config: { maxConcurrent: 4, concurrency: { default: 4 } },
  });
  const bound = (name, extensionBindings) => ({
    agent: "bound",
    extensionBindings,
    prompt: pi.model.script(name, "done"),
  });
  const shell = async () => (await until(loading.reached)) && bash("env > env.txt");
  const ticket = await pi.ticket([
    bound("a", { "x/1": { z: "slow", 10: 1, 9: 2 } }),
    bound("b", { "y/2": true }),
    bound("none"),
    { prompt: pi.model.script("sibling", shell, "done") },
  ]);
  await until(() => pi.model.requestsOf("sibling").length === 2);
  assert.equal(await pi.command("/test-env PI_SUBAGENT_EXTENSION_BINDINGS"), "undefined");
  loading.open();
  await ticket.delivered();

  assert.match(read(pi.cwd, "env.txt"), /^HOME=/m);
  assert.doesNotMatch(read(pi.cwd, "env.txt"), /BINDINGS/);
  const expected = { a: '{"x/1":{"9":2,"10":1,"z":"slow"}}', b: '{"y/2":true}', none: null };
  for (const [name, json] of Object.entries(expected))
    assert.deepEqual(pi.model.requestsOf(name)[0].body.seen, [json, json]);
  assert.match(
    await pi.refusal([bound("bad", { unversioned: 1 })]),
    /namespace 'unversioned'.*invalid_extension_bindings/,
  );
});

test("model names resolve whole, and an unavailable one names those that there are", async (t) => {
  const pi = await startPi(t, { config: { defaultProvider: "other" } });
  const modelOf = async (model) => (await pi.task({ agent: "scout", prompt: "go", model })).model;
  assert.deepEqual(
    [await modelOf("spare"), await modelOf("org/tiny:7b"), await modelOf("local/org/tiny:7b:low")],
    ["other/spare", "local/org/tiny:7b", "local/org/tiny:7b"],
  );
  assert.match(
    await pi.refusal([{ prompt: "go", model: "local/org/tiny" }]),
    /not available\. Available models: .*local\/org\/tiny:7b/,
  );

  const answeredAs = async (model, asked = "org/tiny:7b") =>
    (await pi.task({ agent: "scout", model: asked, prompt: pi.model.script("a", { text: "hi", model }) })).error;
  for (const same of ["local/org/tiny:7b", "tiny:7b", "org/tiny:7b-2026-01-01"])
    assert.equal(await answeredAs(same), undefined);
  for (const other of ["org/tiny", "org/tiny:70b"]) assert.match(await answeredAs(other), /^model_verification_failed/);
  assert.equal(await answeredAs("anything", ""), undefined);
});

test("a provider's error before any tool moves to the fallback, and excludes the model", async (t) => {
  const pi = await startPi(t, {
    files: { "agents/own.md": agentFile("own", "tools: ro\nmodel: local/thinker\nfallbackModels: [other/spare]") },
    settings: { retry: { enabled: false } },
    config: { retry: { wholeTaskMaxRetries: 0 } },
  });
  const run = async (name, ...steps) => {
    const result = await pi.task({ agent: "own", prompt: pi.model.script(name, ...steps) });
    return [result.ok, ...pi.model.requestsOf(name).map(({ body }) => body.model)];
  };
  assert.deepEqual(await run("bad request", { status: 400 }), [false, "thinker"]);
  assert.deepEqual(await run("after a tool", tool("ls", {}), { status: 500 }), [false, "thinker", "thinker"]);
  assert.deepEqual(await run("down", ({ body }) => (body.model === "thinker" ? { status: 503 } : "done")), [
    true,
    "thinker",
    "spare",
  ]);
  assert.deepEqual(await run("later", "done"), [true, "spare"]);
  assert.match(
    await (await pi.again()).refusal([{ prompt: "go", model: "local/thinker:low" }]),
    /'local\/thinker' is excluded/,
  );
});

test("an external runner gets the task on stdin, without a shell, and refuses what needs Pi", async (t) => {
  const runner = (name, ...args) =>
    agentFile(name, `runner: ${JSON.stringify({ type: "external-cli", command: args[0], args: args.slice(1) })}`);
  const pid = join(scratch(), "pid");
  const files = {
    "agents/echo.md": runner(
      "echo",
      "sh",
      "-c",
      'cat; echo " $0 [$PI_SUBAGENT_EXTENSION_BINDINGS]"; echo x > made',
      "$(not run)",
    ),
    "agents/fails.md": runner("fails", "sh", "-c", "echo because >&2; exit 3"),
    "agents/gone.md": runner("gone", "no-such-program"),
    "agents/sleeps.md": runner("sleeps", "sh", "-c", `sleep 100 & echo $! > ${pid}; wait`),
  };
  const pi = await startPi(t, { files, env: { PI_SUBAGENT_EXTENSION_BINDINGS: "inherited" } });
  const { output, receipt } = await pi.task({ agent: "echo", prompt: "The task." });
  assert.deepEqual([output, receipt.files[0].path], ["You are echo.\n\nThe task. $(not run) []", "made"]);
  assert.match((await pi.task({ agent: "fails", prompt: "go" })).error, /exit code 3\. because/);
  assert.match((await pi.task({ agent: "gone", prompt: "go" })).error, /Cannot run no-such-program/);

  const ticket = await pi.ticket([{ id: "s", agent: "sleeps", prompt: "go" }]);
  await until(() => existsSync(pid));
  assert.match(await pi.command("/delegate steer s hello"), /cannot be steered/);
  await ticket.act("cancel", { force: true });
  assert.equal((await ticket.delivered()).details.results[0].failureKind, "cancelled");
  assert.match(sh(".", `ps -o stat= -p ${read(pid).trim()} || :`), /^(Z.*\n)?$/);

  const needsPi = {
    fast: true,
    model: "local/main",
    thinking: "low",
    extensionBindings: { "x/1": 1 },
    outputSchema: { type: "string" },
    acceptance: "checked",
    context: "with-parent-transcript",
    sessionId: "s",
  };
  for (const [field, value] of Object.entries(needsPi))
    assert.match(await pi.refusal([{ agent: "echo", prompt: "go", [field]: value }]), new RegExp(field));
});
