// A child knows what its parent knows: context files, skills, and the tools that it names.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { agentFile, examples } from "../support/home.js";
import { tool } from "../support/model.js";
import { startPi, until } from "../support/pi.js";
import { scratch, sh, write } from "../support/repo.js";

test("a child gets the parent's context files and skills, unless its agent or a flag says otherwise", async (t) => {
  const outer = write(scratch(), {
    "AGENTS.md": "<<outer>>",
    "project/.gitignore": "/AGENTS.md\n",
    "project/AGENTS.md": "<<ignored>>",
    "project/sub/AGENTS.md": "<<sub>>",
  });
  const cwd = join(outer, "project");
  sh(cwd, "git init -q; git add -A; git commit -qm initial");
  const files = {
    "AGENTS.md": "<<global>>",
    "skills/deploy/SKILL.md": "---\nname: deploy\ndescription: Offers <<skill>>\n---\n<<steps>>",
    "agents/local.md": agentFile("local", "inheritGlobalContext: false"),
    "agents/bare.md": agentFile("bare", "inheritProjectContext: false\ninheritSkills: false"),
    "agents/skilled.md": agentFile("skilled", "skills: deploy, missing"),
  };
  const pi = await startPi(t, { cwd, files });
  const known = async (parent, task) => {
    const { system } = await parent.play(task);
    return [...system.matchAll(/(?:<<|&lt;&lt;)(\w+)/g)].map(([, word]) => word).join(" ");
  };
  for (const [task, expected] of [
    [{ agent: "scout" }, "global outer ignored skill"],
    [{ workspace: "isolated" }, "global outer ignored skill"],
    [{ workspace: "scratch", cwd: "sub" }, "global outer ignored sub skill"],
    [{ agent: "local" }, "outer ignored skill"],
    [{ agent: "bare" }, ""],
    [{ agent: "skilled" }, "steps global outer ignored"],
  ])
    assert.equal(await known(pi, task), expected, JSON.stringify(task));
  assert.match((await pi.play({ agent: "skilled" })).text, /runs without the skill missing/);
  assert.equal(await known(await pi.again({ args: ["--no-context-files", "--no-skills"] }), { cwd: "sub" }), "");
});

test("a child gets the parent's extension and MCP tools that it names, and no way to the others", async (t) => {
  const voice = { command: process.execPath, args: [join(import.meta.dirname, "../support/mcp-server.js")] };
  const files = {
    "mcp.json": JSON.stringify({ mcpServers: { "my-voice": voice } }),
    "agents/loud.md": agentFile("loud", "tools: Read, mcp__my-voice__shout, hello"),
    "agents/server.md": agentFile("server", "tools: mcp:my-voice, ext:hello\ndisallowed_tools: mcp:my-voice/shout"),
  };
  const pi = await startPi(t, { files, args: examples("hello.ts") });
  await until(async () => !(await pi.command("/delegate doctor")).includes("runs without"));
  const loud = await pi.play(
    { agent: "loud" },
    tool("mcp__my_voice__shout", { text: "hi" }),
    tool("hello", { name: "Ada" }),
  );
  assert.deepEqual([loud.tools, loud.outputs], ["hello,mcp__my_voice__shout,read", ["HI", "Hello, Ada!"]]);
  assert.equal((await pi.play({ agent: "server" })).tools, "hello,mcp__my_voice__whisper");
  assert.equal((await pi.play({})).tools, "bash,edit,read,write");
  for (const name of ["delegate", "codemode"])
    assert.match(await pi.refusal([{ prompt: "go", tools: [name] }]), /denied_required_tool/);

  const without = await pi.again({ args: [...examples("hello.ts"), "--exclude-tools", "hello"] });
  assert.match(await without.refusal([{ prompt: "go", tools: ["hello"] }]), /parent does not have/);
});
