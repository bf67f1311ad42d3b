// Agent files as they are written for Claude Code, pi-subagents and @tintinweb/pi-subagents.

import assert from "node:assert/strict";
import { test } from "node:test";
import { getBuiltinModels } from "@earendil-works/pi-ai/providers/all";
import { resolveSubagentLaunchContract } from "../../preflight.js";
import { agentFile, OURS } from "../support/home.js";
import { writeFile } from "../support/model.js";
import { startPi } from "../support/pi.js";
import { read, repository, scratch, write } from "../support/repo.js";

const SQL_TUNER = `---
name: sql-tuner
description: Use this agent for slow queries. Examples:

<example>
Context: A report is slow.
user: "Why is this slow?"
assistant: "I'll use the sql-tuner agent."
</example>
tools: Read Grep, Bash(git diff:*), WebFetch
model: sonnet
color: blue
memory: project
---
You tune SQL.
`;

/** The contract of an agent with this frontmatter, or the refusal. */
async function contractOf(frontmatter, surroundings) {
  const agentDir = write(scratch(), { "agents/own.md": agentFile("own", frontmatter) });
  const result = await resolveSubagentLaunchContract({ agent: "own", cwd: scratch(), agentDir, ...surroundings });
  return result.contract ?? result;
}

test("a Claude Code agent runs from its sub-folder, and the model, the result and the doctor hear of it", async (t) => {
  const cwd = repository({
    "a.txt": "a\n",
    ".claude/agents/review/deep/x.md": SQL_TUNER,
    ".claude/agents/review/notes.md": "Not an agent.",
    ".claude/agents/README.md": "---\ntitle: My notes\n---\n",
    ".claude/agents/typo.md": agentFile("typo", "tools:\ndisalowedTools: Bash\ntool: Read\nmax_turn: 3"),
    ".claude/agents/off.md": agentFile("off", "enabled: false"),
    ".claude/agents/broken.md": agentFile("broken", "thinking: hard"),
    ".claude/agents/apart.md": agentFile("apart", "isolation: worktree"),
  });
  const pi = await startPi(t, { cwd });
  const { tools, system, text, model } = await pi.play({ agent: "sql-tuner" });
  assert.deepEqual([tools, system.split("\n")[0], model], ["grep,read", "You tune SQL.", "local/main"]);
  const told = pi.model.parentRequests[0].system;
  assert.match(told, /^- sql-tuner \(project\): Use this agent for slow queries\.$/m);
  assert.doesNotMatch(told, /- (off|broken) /);

  const [doctor, list] = [await pi.command("/delegate doctor"), await pi.command("/delegate agents")];
  for (const report of [text, doctor, list]) {
    assert.match(report, /No available model matches sonnet, so it runs on the parent's model/);
    assert.match(report, /without Bash\(git diff:\*\), because a tool cannot be given in part/);
    assert.match(report, /without WebFetch/);
  }
  for (const report of [doctor, list]) {
    assert.match(report, /broken \(project, .*broken\.md\)\n {2}Cannot run: thinking: unknown variant `hard`/);
    assert.match(report, /`memory` has no effect/);
    for (const key of ["disalowedTools", "tool", "max_turn"])
      assert.ok(report.includes(`\`${key}\` is not a key that is read here`), key);
    assert.doesNotMatch(report, /`tools` is blank/);
    assert.doesNotMatch(report, /notes\.md|README/);
  }
  assert.match(list, /^off \(project, .*\): switched off\n(.*\n)*scout \(builtin\): Investigates/m);
  assert.match(await pi.refusal([{ agent: "off", prompt: "go" }]), /is switched off by/);
  assert.equal((await pi.play({ agent: "apart" }, writeFile("a.txt", "x"))).integration.status, "applied_unverified");

  const many = Array.from({ length: 400 }, (_, index) => [`agents/a${index}.md`, SQL_TUNER.replace("sql-", index)]);
  write(pi.agentDir, Object.fromEntries(many));
  await pi.call("read", { path: "a.txt" });
  const roster = JSON.stringify(pi.model.parentRequests.at(-1).body).split("<delegate_agents>").at(-1);
  assert.match(roster, /^.{3000,4200}, and \d+ more\\n<\/delegate_agents>/);
});

test("each dialect's restrictions hold", async () => {
  for (const [frontmatter, tools] of [
    ["permissionMode: plan", "read grep find ls"],
    ["permissionMode: plan\ntools: Read, Edit, Bash", "read"],
    ["disallowed_tools: write, edit", "read bash"],
    ["disallowedTools: Bash(rm:*)", "read write edit"],
    ["excludeTools: [bash]", "read write edit"],
    ["builtin_tools: read, grep", "read grep"],
    ["tools: none", ""],
    ["tools:", ""],
    ["tools: all", "read write edit bash grep find ls"],
    ["tools: Bash (git:*), Glob, MultiEdit", "find edit"],
    ["tools:\n  write: false\n  edit: false", "read bash"],
    ["permission:\n  write: deny\n  edit: ask", "read bash"],
    ["hooks:\n  PreToolUse:\n    - matcher: Bash", "read write edit"],
    ["Read-Only: yes", "read bash"],
    ["tools: read\nskills: { a: 1 }\neffort: extreme\nprompt_mode: other", "read"],
  ])
    assert.equal((await contractOf(frontmatter)).tools.join(" "), tools, frontmatter);
  assert.deepEqual((await contractOf("max_turns: '7'\nmaxCost: $0.50")).limits, { maxTurns: 7, maxCost: 0.5 });
  for (const [frontmatter, cause] of [
    ["permissionMode: careful", /unknown mode `careful`/],
    ["maxTurns: few", /maxTurns/],
    ["disallowedTools: 3\ndisallowed_tools: bash", /sets disallowedTools twice/],
    ["runner: { type: external-cli, command: cat }\nmaxCost: 1", /cannot be counted/],
    ["machine: build-box", /another process or host/],
    ["hooks:\n  PreToolUse:\n    - matcher: '.*'", /may block any tool call/],
    ["runner: { type: external-cli, adapter: codex-exec, command: codex }", /runner\.adapter/],
  ])
    assert.match((await contractOf(frontmatter)).message, cause);
});

test("a family is its newest available model, the parent's provider first", async () => {
  const names = ["a/claude-sonnet-4-5-20250929", "a/claude-sonnet-4-10", "a/claude-3-7-sonnet", "b/claude-sonnet-5"];
  const availableModels = [...names, "b/claude-haiku-4-5", "a/gpt-5", "a/gpt-5-mini"].map((name) => ({
    provider: name[0],
    id: name.slice(2),
  }));
  const surroundings = { availableModels, parentModel: { provider: "a", id: "gpt-5" } };
  for (const [model, candidates] of [
    ["sonnet", "a/claude-sonnet-4-10"],
    ["Haiku", "b/claude-haiku-4-5"],
    ["b/sonnet:low", "b/claude-sonnet-5"],
    ["claude-haiku-4.5", "b/claude-haiku-4-5"],
    ["opus", "a/gpt-5"],
    ["inherit", "a/gpt-5"],
    ["a/gpt-5-mini, b/claude-sonnet-5", "a/gpt-5-mini b/claude-sonnet-5"],
    ["c/private, haiku", "b/claude-haiku-4-5"],
  ])
    assert.equal((await contractOf(`model: ${model}`, surroundings)).modelCandidates.join(" "), candidates, model);
  assert.equal((await contractOf("model: c/private", surroundings)).code, "unavailable_model");
});

test("the example in the docs launches as written, with Pi's catalogue", async () => {
  const [, example] = read(OURS, "docs/agents.md").match(/```markdown\n(.*?)```/s);
  const { contract } = await resolveSubagentLaunchContract({
    agent: "tester",
    cwd: scratch(),
    agentDir: write(scratch(), { "agents/tester.md": example }),
    availableModels: getBuiltinModels("anthropic"),
  });
  assert.deepEqual(contract.diagnostics, []);
  assert.match(contract.model, /^anthropic\/claude-sonnet/);
});
