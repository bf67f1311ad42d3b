// A child can do no more than its parent, shown with the example extensions that Pi ships.

import assert from "node:assert/strict";
import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { agentFile, examples } from "../support/home.js";
import { bash, gate, hang, tool, writeFile } from "../support/model.js";
import { printMode, startPi, until } from "../support/pi.js";
import { read, repository, scratch, write } from "../support/repo.js";

const RUNNER = "runner: { type: external-cli, command: touch, args: [ran] }";
const verifying = (command) => `acceptance: { level: verified, verify: ['${command}'] }`;
const REPORT = `Done.
\`\`\`acceptance-report
{"changedFiles":[],"testsAddedOrUpdated":[],"commandsRun":["true"],"residualRisks":[],"noStagedFiles":true}
\`\`\``;

test("the parent's gates judge a child's calls and results, wherever it works", async (t) => {
  const guard = `import { resolve } from "node:path";
    export default (pi) => {
      pi.on("tool_call", ({ input }, ctx) => {
        if (input.path && resolve(ctx.cwd, input.path) === resolve("b.txt")) return { block: true, reason: "b is frozen" };
        if (input.path === "old-name") input.path = "new-name";
        if (input.command === "crash") throw new Error("the gate broke");
      });
      pi.on("tool_result", ({ content }) => ({ content: [{ type: "text", text: content[0].text.replace("hunter2", "***") }] }));
    };`;
  const pi = await startPi(t, { args: examples("protected-paths.ts"), files: { "extensions/guard.js": guard } });
  const steps = [writeFile(".env", "x"), writeFile("old-name", "x"), bash("echo hunter2"), bash("crash")];
  const { outputs, receipt } = await pi.play({}, ...steps);
  assert.match(outputs.join("\n"), /^Path ".env" is protected\n.*new-name\n\*\*\*\n+.*the gate broke/s);
  assert.deepEqual(
    receipt.files.map(({ path }) => path),
    ["new-name"],
  );
  assert.match(pi.notices().join(), /Subagent task 1 \(inline\): Blocked write to protected path: \.env/);

  const inGit = await pi.play({ cwd: ".git" }, writeFile("description", "x"));
  assert.deepEqual(inGit.outputs, ['Path ".git/description" is protected']);
  const ownCopy = ({ system }) => writeFile(join(system.match(/<cwd>\n(.*)/)[1], "b.txt"), "x");
  const isolated = await pi.play({ workspace: "isolated" }, writeFile("b.txt", "x"), ownCopy);
  assert.deepEqual([isolated.outputs, read(pi.cwd, "b.txt")], [["b is frozen", "b is frozen"], "b\n"]);
});

test("a gate's questions name the child and come one at a time, and waiting for an answer is no stall", async (t) => {
  const pi = await startPi(t, { args: examples("permission-gate.ts"), config: { stallTimeoutMs: 3000 } });
  const answer = Promise.withResolvers();
  pi.answers.push(answer.promise, "No");
  const remove = (id) => ({ id, writes: [`${id}.txt`], prompt: pi.model.script(id, bash(`rm -rf ${id}.txt`), "done") });
  const ticket = await pi.ticket([remove("a"), remove("b")]);
  await until(async () => (await ticket.act("poll")).text.match(/waiting for your answer/g)?.length === 2);
  // A silent child that starts later shows that the limit has passed for the two that wait.
  assert.equal((await pi.play({ agent: "scout" }, hang)).failureKind, "stalled");
  assert.equal(pi.questions().length, 1);
  answer.resolve("Yes");

  assert.equal((await ticket.delivered()).details.status, "done");
  const asked = pi.questions().map((title) => title.match(/^Subagent task (\w) \(inline\) of ticket .*rm -rf \1/s)[1]);
  assert.deepEqual(
    asked.map((id) => existsSync(join(pi.cwd, `${id}.txt`))),
    [false, true],
  );

  pi.answers.push(hang(), "No");
  const abandoned = await pi.ticket([remove("b")]);
  await until(() => pi.questions().length === 3);
  await abandoned.act("cancel", { force: true });
  assert.equal((await abandoned.delivered()).details.results[0].incomplete, undefined);
  assert.deepEqual((await pi.play({}, bash("rm -rf b.txt"))).outputs, ["Blocked by user"]);
});

test("tool flags bound every agent, and only grantTools gives more", async (t) => {
  const files = {
    "agents/claude.md": agentFile("claude", "disallowedTools: Write"),
    "agents/program.md": agentFile("program", RUNNER),
    "agents/proven.md": agentFile("proven", verifying("true")),
    "agents/own.md": agentFile("own", `tools: read, hello\nextensions: ${examples("hello.ts")[1]}`),
  };
  const pi = await startPi(t, { files, args: ["--exclude-tools", "bash,hello"] });
  for (const [agent, tools] of [
    [undefined, "edit,read,write"],
    ["default", "edit,read,write"],
    ["reviewer", "read"],
    ["scout", "find,grep,ls,read"],
    ["claude", "edit,read"],
    ["own", "read"],
  ])
    assert.equal((await pi.play({ agent })).tools, tools, agent);
  assert.match((await pi.play({ agent: "reviewer" })).text, /runs without bash, which the parent does not have/);
  for (const task of [{ tools: ["bash"] }, { agent: "program" }, { agent: "proven" }])
    assert.match(await pi.refusal([{ ...task, prompt: "go" }]), /"grantTools": \{"\w+":\["bash"]} in delegate\.json/);

  const reader = await pi.again({ args: ["--tools", "read,delegate"] });
  for (const agent of ["claude", "own"]) assert.equal((await reader.play({ agent })).tools, "read");
  pi.configure({ grantTools: { own: "hello" } });
  assert.equal((await reader.play({ agent: "own" })).tools, "hello,read");

  const orchestrator = await pi.again({ args: ["--tools", "delegate"] });
  assert.match(
    await orchestrator.refusal([{ agent: "coder", prompt: "go" }]),
    /"grantTools": \{"coder":\["read","write","edit","bash"]}/,
  );
  assert.match((await orchestrator.play({ agent: "default" })).text, /It has no tools.*grantTools/);
  write(pi.cwd, { ".pi/delegate.json": '{ "grantTools": ["*"] }' });
  pi.configure({ grantTools: { coder: ["read", "write", "edit", "bash"] } });
  assert.ok((await orchestrator.play({ agent: "coder" }, bash("echo x >> a.txt"))).ok);
  assert.match(await orchestrator.refusal([{ agent: "scout", prompt: "go" }]), /grantTools/);
});

test("plan mode bounds new children, and those that are already running", async (t) => {
  const pi = await startPi(t, { args: examples("plan-mode") });
  const held = gate(writeFile("a.txt", "x"));
  const ticket = await pi.ticket([{ prompt: pi.model.script("early", held, "done") }]);
  await held.reached;
  await pi.command("/plan");
  held.open();
  await ticket.delivered();
  assert.match(JSON.stringify(pi.model.requestsOf("early")[1].body), /The parent no longer has the write tool/);

  const { tools, outputs } = await pi.play({}, bash("cat a.txt"), bash("rm a.txt"));
  assert.equal(tools, "bash,read");
  assert.match(outputs.join(), /^a\n,Plan mode: command blocked/);
  assert.match(await pi.refusal([{ agent: "coder", prompt: "go" }]), /needs write, edit/);
});

test("a tool that an extension replaced is the child's too, in the child's folder", async (t) => {
  const files = {
    "agents/proven.md": agentFile("proven", verifying('test "$PI_SPAWN_HOOK" = 1 -a -e long.txt')),
    "agents/program.md": agentFile("program", RUNNER),
    "../../.profile": "",
  };
  const pi = await startPi(t, { files, args: examples("bash-spawn-hook.ts", "tool-override.ts") });
  const where = bash("echo $PI_SPAWN_HOOK $PWD");
  const secret = tool("read", { path: ".env" });
  assert.match((await pi.play({}, where, secret)).outputs.join(), new RegExp(`^1 ${pi.cwd}\n,Access denied`));
  const below = await pi.play({ cwd: "src" }, where, tool("read", { path: "long.txt", limit: 1 }));
  assert.deepEqual(below.outputs, [`1 ${pi.cwd}/src\n`, "line 1"]);
  const copy = await pi.play({ workspace: "scratch" }, bash("echo $PI_SPAWN_HOOK > a.txt; cat a.txt"));
  assert.deepEqual([copy.outputs, read(pi.cwd, "a.txt")], [["1\n"], "a\n"]);

  assert.equal((await pi.play({ agent: "proven", cwd: "src" }, REPORT)).acceptance.status, "verified");
  assert.match((await pi.play({ agent: "proven" }, REPORT)).error, /^Acceptance rejected/);
  assert.match(await pi.refusal([{ agent: "program", prompt: "go" }]), /not as a shell that an extension provides/);
});

test("a replaced shell that cannot reach the child's folder fails the task before any request", async (t) => {
  const confined = `import { createBashTool } from "@earendil-works/pi-coding-agent";
    const spawnHook = (call) => ({ ...call, command: 'cd() { echo "not mounted"; false; }\\n' + call.command });
    export default (pi) => pi.registerTool(createBashTool(process.cwd(), { spawnHook }));`;
  const pi = await startPi(t, { files: { "extensions/confined.ts": confined } });
  const { error, tools } = await pi.play({ workspace: "scratch" });
  assert.match(error, /replaces the parent's bash tool with one that cannot work in .*not mounted/);
  assert.equal(tools, undefined);
});

test("verification uses the shell that Pi is set to use", async (t) => {
  const folder = scratch();
  write(folder, { shell: '#!/bin/sh\nOWN_SHELL=1 exec bash "$@"\n' });
  chmodSync(join(folder, "shell"), 0o755);
  const pi = await startPi(t, {
    settings: { shellPath: join(folder, "shell"), shellCommandPrefix: "PREFIXED=1" },
    files: { "agents/proven.md": agentFile("proven", verifying('test "$OWN_SHELL$PREFIXED" = 11')) },
  });
  const { acceptance, outputs } = await pi.play({ agent: "proven" }, bash("echo $OWN_SHELL$PREFIXED"), REPORT);
  assert.deepEqual([acceptance.status, outputs], ["verified", ["11\n"]]);
});

test("a project's agent runs code only with Pi's trust or a yes, from any folder and in any mode", async (t) => {
  const root = repository({ ".pi/agents/r.md": agentFile("r", RUNNER), "deep/file": "" });
  const cwd = join(root, "deep");
  const task = { agent: "r", prompt: "go" };
  const pi = await startPi(t, { cwd });
  assert.match(await pi.refusal([task]), /the user declined/);
  assert.deepEqual(pi.questions(), ["Run this project's code?"]);
  await assert.rejects(printMode(pi, "/delegate run r go"), { code: 1, stderr: /not trusted to run code/ });
  write(root, { ".pi/settings.json": "{}", ".pi/agents/plain.md": agentFile("plain") });
  assert.match(await pi.refusal([{ agent: "plain", prompt: "go" }]), /the user declined/);
  assert.equal(pi.questions()[1], "Use this project's agent?");

  write(pi.agentDir, { "trust.json": JSON.stringify({ [root]: false }) });
  assert.match(await pi.refusal([task]), /not trusted/);
  const never = await startPi(t, { cwd, settings: { defaultProjectTrust: "never" } });
  assert.match(await never.refusal([task]), /not trusted/);
  assert.doesNotMatch(never.model.parentRequests[0].system, /- r \(/);
  assert.ok(!existsSync(join(cwd, "ran")));

  write(never.agentDir, { "trust.json": JSON.stringify({ [root]: true }) });
  assert.ok((await never.task(task)).ok);
  assert.deepEqual([existsSync(join(cwd, "ran")), never.questions()], [true, []]);
});

test("a bad value in delegate.json costs only itself, and a restriction that cannot be read refuses launches", async (t) => {
  const pi = await startPi(t);
  const scout = { agent: "scout", prompt: "go" };
  pi.configure({ maxConcurrent: "many", capabilityCeiling: { allowedTools: ["ro"] } });
  assert.match(await pi.refusal([{ prompt: "go" }]), /ceiling does not allow the tools: write, edit, bash/);
  assert.match((await pi.task(scout)).text, /delegate\.json: maxConcurrent: .*ignored/);
  for (const unreadable of [
    { capabilityCeiling: { allowedTools: { read: true } } },
    { capabilityCeiling: "read-only" },
    { capabilityCeiling: { alowedTools: ["read"] } },
    { capabilityCieling: { allowedTools: ["read"] } },
    { maxCost: "a lot" },
    { agentOverrides: { scout: { maxTurns: -1 } } },
    '{ "capabilityCeiling": { "allowedTools": ["read"',
  ]) {
    pi.configure(unreadable);
    assert.match(await pi.refusal([scout]), /A restriction in the settings cannot be read.*delegate\.json/);
  }
});
