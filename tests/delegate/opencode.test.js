// Agent files as they are written for opencode.

import assert from "node:assert/strict";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { refuseByPermissions } from "../../lib/internal.js";
import { resolveSubagentLaunchContract } from "../../preflight.js";
import { agentFile } from "../support/home.js";
import { bash, tool, writeFile } from "../support/model.js";
import { startPi } from "../support/pi.js";
import { read, repository, scratch, write } from "../support/repo.js";

async function contractOf(frontmatter) {
  const agentDir = write(scratch(), { "agents/own.md": agentFile("own", frontmatter) });
  const result = await resolveSubagentLaunchContract({ agent: "own", cwd: scratch(), agentDir });
  return result.contract ?? result;
}

test("an agent loses each tool of which its rules allow no call", async () => {
  for (const [frontmatter, tools] of [
    ["permission: { edit: deny }", "read bash"],
    ["permission: { write: deny, edit: allow }", "read edit bash"],
    ["permission: { edit: { '**/*': deny } }", "read bash"],
    ["permission: { edit: { '*': deny, 'docs/*': allow } }", "read write edit bash"],
    ["permission: { edit: { 'docs/*': allow, '*': deny } }", "read bash"],
    ["permission: { '*': deny, read: allow, glob: allow, list: allow }", "read find ls"],
    ["permission: { '*': ask, edit: allow }", "write edit"],
    ["permission: deny", ""],
    ["permission: allow", "read write edit bash"],
    ["permission: { task: deny, webfetch: deny, 'docs_*': deny }", "read write edit bash"],
    ["tools: { write: false }", "read bash"],
    ["tools: { write: false, edit: true }", "read edit bash"],
    ["tools: { patch: false }", "read bash"],
    ["tools: { '*': false, read: true, grep: true }", "read grep"],
    ["tools: { bash: false }\npermission: { edit: deny, bash: allow }", "read grep find ls"],
    ["tools: { edit: false }\npermissions: { bash: { '*': deny } }", "read grep find ls"],
    ["permissions:\n  - { action: shell, resource: '*', effect: deny }", "read write edit grep find ls"],
    ["mode: subagent\nhidden: true\ntemperature: 0.1\nextension_tools: none", "read write edit bash"],
  ])
    assert.equal((await contractOf(frontmatter)).tools?.join(" "), tools, frontmatter);
  for (const key of ["steps", "maxSteps"]) assert.deepEqual((await contractOf(`${key}: 5`)).limits, { maxTurns: 5 });
  const { model, thinking } = await contractOf("model: a/b#high");
  assert.deepEqual([model.split(":")[0], thinking], ["a/b", "high"]);
  for (const [frontmatter, cause] of [
    ["disable: true", /is switched off/],
    ["mode: primary", /`mode: primary` keeps it from being a subagent/],
    ["permission: { edit: never }", /expected allow, ask or deny for `edit`, not "never"/],
    ["permissions: { deny: [Bash] }", /a tool's name as each key/],
    ["permissions: [{ action: edit, effect: deny }]", /needs an action, a resource and an effect/],
    [`permission: { read: { ${"a".repeat(501)}: deny } }`, /longer than 500 bytes/],
    ["permission: { edit: deny }\nrunner: { type: external-cli, command: cat }", /restrictions on tools/],
  ])
    assert.match((await contractOf(frontmatter)).message, cause);
});

test("a call is judged by each command that it runs and by where its path leads", async () => {
  const outside = write(scratch(), { "notes/a.md": "", "key.txt": "" });
  const cwd = repository({ "docs/a.md": "", "src/a.js": "", ".env": "" });
  symlinkSync("../src/a.js", join(cwd, "docs/link.md"));
  const rules = (action, patterns) =>
    Object.entries(patterns).map(([resource, allows]) => ({ action, resource, allows }));
  const check = async (list, allowed, refused, callOf) => {
    for (const subject of [...allowed, ...refused]) {
      const reason = await refuseByPermissions([list], { cwd, origin: cwd, repeats: 1, ...callOf(subject) });
      assert.equal(reason === null, allowed.includes(subject), `${subject}: ${reason}`);
    }
  };
  const command = (text) => ({ tool: "bash", text });
  const file = (tool) => (name) => ({ tool, path: join(cwd, name) });

  const docsOnly = rules("edit", { "*": false, "docs/*": true });
  await check(docsOnly, ["docs/a.md", "docs/new/b.md"], ["src/a.js", "docs/link.md", "x/docs/a.md"], file("write"));
  await check(
    rules("read", { "**/*.env*": false, "[a].js": false }),
    ["a.js"],
    [".env", "src/.env.local", "[a].js"],
    file("read"),
  );
  await check(
    [...rules("bash", { "*": false, "git diff *": true, "wc *": true }), ...docsOnly],
    ["git diff", "cd src && git diff HEAD | wc -l 2>/dev/null", "git diff > docs/d.md", "git diff 'a; rm b'"],
    [
      "git difftool",
      "git diff; rm a",
      "git diff $(rm a)",
      "git diff `rm a`",
      "git diff <(rm a)",
      "git diff > src/a.js",
      "cd src; git diff > docs/d.md",
      "GIT_EXTERNAL_DIFF=rm git diff",
      "wc <<E\n$(rm a)\nE",
      "git diff 'open",
      "export PATH=.",
    ],
    command,
  );
  await check(
    rules("bash", { "rm -rf *": false, "git push *": false }),
    ["rm a", "echo rm -rf a", "npm test"],
    ["rm -rf a", "true && 'rm'  -rf ~", "A=1 git push", "if true; then git push -f; fi", "f() { git push; }; f"],
    command,
  );
  const inside = rules("external_directory", { "*": false, [`${outside}/notes/*`]: true });
  await check(
    inside,
    ["cat src/a.js /dev/null", "grep /api/users src", `ls ${outside}/notes`],
    [`cat ${outside}/key.txt`, "cd ..", `echo > ${outside}/b`],
    command,
  );
  await check(inside, [`${cwd}/src/a.js`, `${outside}/notes/a.md`], [`${outside}/key.txt`], (path) => ({
    tool: "read",
    path,
  }));
  await check(rules("doom_loop", { "*": false }), [2], [3], (repeats) => ({ ...command("true"), repeats }));
  await check(rules("docs_*", { "secret*": false }), ["open"], ["secrets"], (text) => ({
    tool: "mcp__docs__search",
    text,
  }));
});

const WRITER = `---
description: Writes docs
mode: subagent
extension_tools: hello
tools:
  webfetch: false
permission:
  edit:
    "*": deny
    "docs/*": allow
  bash:
    "*": ask
    "git status *": allow
  doom_loop: deny
---
You write docs.
`;

const HELLO = `export default (pi) => pi.registerTool({ name: "hello", label: "hello", description: "Greets",
  parameters: { type: "object", properties: {} }, execute: async () => ({ content: [{ type: "text", text: "hi" }] }) });`;

test("an agent in .opencode launches, and its rules hold in the checkout and in a workspace", async (t) => {
  const cwd = repository({ "a.txt": "a\n", ".opencode/agent/writer.md": WRITER });
  const pi = await startPi(t, { cwd, files: { "extensions/hello.js": HELLO } });
  for (const workspace of ["shared", "isolated"]) {
    const hello = tool("hello", {});
    const steps = [
      writeFile("a.txt", "b"),
      bash("touch b"),
      writeFile(`docs/${workspace}.md`, "new"),
      bash("git status -s"),
    ];
    const { tools, outputs } = await pi.play({ agent: "writer", workspace }, ...steps, hello, hello, hello, "Done.");
    assert.equal(tools, "bash,edit,hello,read,write");
    assert.match(outputs[0], /does not allow write for `a.txt` \(its rule `edit: \*`\). It allows `docs\/\*`/);
    assert.match(outputs[1], /does not allow bash for `touch b`/);
    assert.match(outputs[3], /\?\? docs/);
    assert.match(outputs.slice(4).join(), /^hi,hi,.*same call 3 times/);
    assert.deepEqual(
      [read(cwd, "a.txt"), existsSync(join(cwd, "b")), read(cwd, `docs/${workspace}.md`)],
      ["a\n", false, "new"],
    );
  }
});
