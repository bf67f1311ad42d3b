import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { agentFile, OLD_PI, OURS, SUBAGENTS } from "../support/home.js";
import { startPi } from "../support/pi.js";
import { repository, sh } from "../support/repo.js";

const lastRequest = async (pi, task) => {
  await pi.task({ prompt: "go", completionGuard: false, ...task });
  const { body, tools, system } = pi.model.requests.at(-1);
  return { model: body.model, effort: body.reasoning_effort, tools: tools.sort().join(), system, body };
};

test("built-in agents have their tools, and no extension tool or conversation unasked", async (t) => {
  const extra =
    'export default (pi) => pi.registerTool({ name: "extra", label: "", description: "", parameters: { type: "object" }, execute() {} });';
  const files = { "AGENTS.md": "GLOBAL RULES", "APPEND_SYSTEM.md": "APPENDED", "extensions/extra.js": extra };
  const pi = await startPi(t, { files, cwd: repository({ "AGENTS.md": "PROJECT RULES" }) });
  const tools = {
    default: "bash,edit,read,write",
    scout: "find,grep,ls,read",
    coder: "bash,edit,read,write",
    reviewer: "bash,read",
  };
  for (const [agent, expected] of Object.entries(tools)) {
    const request = await lastRequest(pi, { agent });
    assert.equal(request.tools, expected);
    assert.deepEqual(
      ["PROJECT RULES", "GLOBAL RULES", "APPENDED"].map((part) => request.system.includes(part)),
      [true, true, agent === "default"],
    );
  }
  assert.match((await lastRequest(pi, { systemPrompt: "AGENTS.md" })).system, /^AGENTS.md\n/);
  assert.doesNotMatch(JSON.stringify((await lastRequest(pi, {})).body), /parent: go/);
  assert.match(
    JSON.stringify((await lastRequest(pi, { context: "with-parent-transcript" })).body),
    /User: parent: go\\n\\nAssistant: ok/,
  );
});

test("each field comes from the task, then the overrides, then the file, then the suffix", async (t) => {
  const pi = await startPi(t, {
    files: { "agents/own.md": agentFile("own", "model: local/thinker:high\ntools: read") },
  });
  const seen = async (task) => {
    const { model, effort, tools } = await lastRequest(pi, { agent: "own", ...task });
    return `${model} ${effort} ${tools}`;
  };
  assert.equal(await seen(), "thinker high read");
  pi.configure({ agentOverrides: { own: { thinking: "low", tools: ["ls"] }, default: { model: "local/spare" } } });
  assert.equal(await seen(), "thinker low ls");
  assert.match(await seen({ agent: "default" }), /^main/);
  pi.configure({
    agentOverrides: { own: { thinking: "low", tools: ["ls"] } },
    agentOverridesByParentModel: { "local/main": { own: { tools: "grep" } } },
  });
  assert.equal(await seen(), "thinker low grep");
  assert.equal(await seen({ model: "LOCAL/Thinker", thinking: "medium", tools: ["find"] }), "thinker medium find");
  pi.configure({ agent: { own: "other/spare" } });
  assert.equal(await seen(), "spare undefined read");
  pi.configure({ agent: { default: "local/spare" } });
  assert.match(await seen(), /^spare/);
  assert.match(await seen({ agent: "scout" }), /^main/);
});

test("the first folder wins, Claude's files are translated, and a file overrides only what it sets of a built-in", async (t) => {
  const cwd = repository({
    ".pi/agents/twin.md": agentFile("twin", "", "FROM THE PROJECT"),
    ".pi/agents/plan.chain.md": agentFile("chain"),
    ".claude/agents/claude.md.md": agentFile(
      "claude",
      "tools: Read, Glob, Bash, WebFetch\ndisallowedTools: Bash\nmodel: inherit",
    ),
    "deep/file": "",
  });
  const files = {
    "agents/twin.md": agentFile("twin", "", "FROM THE USER"),
    "agents/scout.md": "---\nname: scout\nmodel: local/spare\n---\n",
  };
  const pi = await startPi(t, { cwd: join(cwd, "deep"), files, args: ["--approve"] });
  assert.match((await lastRequest(pi, { agent: "twin" })).system, /^FROM THE PROJECT/);
  assert.partialDeepStrictEqual(await lastRequest(pi, { agent: "claude" }), { tools: "find,read", model: "main" });
  assert.partialDeepStrictEqual(await lastRequest(pi, { agent: "scout" }), {
    tools: "find,grep,ls,read",
    model: "spare",
  });
  assert.match(await pi.refusal([{ agent: "chain", prompt: "go" }]), /Unknown agent/);

  const wary = await pi.again({ args: ["--no-approve"] });
  assert.match((await lastRequest(wary, { agent: "twin" })).system, /^FROM THE USER/);
  assert.match(await wary.refusal([{ agent: "claude", prompt: "go" }]), /not trusted/);
});

test("a broken agent file is named with its cause, and the others still load", async (t) => {
  const files = {
    "agents/bad.md": "---\nname: bad\ndescription: x\ntools: [read\n---\n",
    "agents/good.md": `\ufeff${agentFile("good", "tools: *").replaceAll("\n", "\r\n")}`,
  };
  const pi = await startPi(t, { files });
  assert.match((await pi.task({ agent: "good", prompt: "go" })).text, /bad\.md: its frontmatter is not valid YAML/);
  assert.match(await pi.refusal([{ agent: "bad", prompt: "go" }]), /bad\.md: its frontmatter is not valid YAML/);
});

test("delegate.json is read at each call; one that is not JSON warns, and the last good values stay", async (t) => {
  const pi = await startPi(t);
  pi.configure(
    `\ufeff{\r\n"telemetry": { "enabled": true, "dbPath": "x.db" },\r\n"agentOverrides": { "scout": { "model": "local/spare" } }\r\n}`,
  );
  assert.doesNotMatch((await pi.task({ agent: "scout", prompt: "go" })).text, /delegate\.json/);
  pi.configure("{ oops");
  const { text, model } = await pi.task({ agent: "scout", prompt: "go" });
  assert.match(text, /delegate\.json: .*line 1.*last good/);
  assert.equal(model, "local/spare");
  assert.doesNotMatch(sh(pi.agentDir, "find ."), /\.db/);
});

test("providerExtensions load for that provider's children only", async (t) => {
  const search =
    'export default (pi) => pi.registerTool({ name: "web_search", label: "", description: "", parameters: { type: "object" }, execute() {} });';
  const pi = await startPi(t, {
    files: { "search.js": search },
    config: { providerExtensions: { other: ["./search.js"] } },
  });
  assert.equal((await lastRequest(pi, { model: "other/spare", tools: ["web_search"] })).tools, "web_search");
  assert.match(await pi.refusal([{ prompt: "go", tools: ["web_search"] }]), /Unknown tool/);
});

const rival =
  'export default (pi) => pi.registerTool({ name: "delegate", label: "", description: "THEIRS", parameters: { type: "object" }, execute() {} });';
for (const [name, options, offered, status] of [
  ["beside pi-subagents", { packages: [OURS, SUBAGENTS] }, false, /not offered .* pi-subagents is installed/],
  [
    'beside pi-subagents with "always"',
    { packages: [SUBAGENTS, OURS], config: { tool: "always" } },
    true,
    /tool: offered/,
  ],
  [
    "beside another delegate tool",
    { files: { "extensions/rival.js": rival }, config: { tool: "always" } },
    false,
    /rival\.js has a delegate tool/,
  ],
  ["in a Pi before 1.8", { cli: OLD_PI }, false, /not offered .*needs Pi 1\.8 or newer/],
  ['with "never"', { config: { tool: "never" } }, false, /not offered .*never/],
]) {
  test(`${name}, the tool is ${offered ? "" : "not "}offered`, async (t) => {
    const pi = await startPi(t, options);
    await pi.call("read", { path: "a.txt" });
    assert.equal(JSON.stringify(pi.model.parentRequests[0].body.tools).includes("Run subagents."), offered);
    assert.match(await pi.command("/delegate doctor"), status);
  });
}
