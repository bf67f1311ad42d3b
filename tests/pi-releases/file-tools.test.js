// Receipts and safety checks follow the file that a tool really writes, however its release of Pi reads a path.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ownFiles, receiptsOf } from "../other-agents/support.js";
import { RELEASES } from "../support/home.js";
import { tool, writeFile } from "../support/model.js";
import { startPi } from "../support/pi.js";
import { read, repository, sh } from "../support/repo.js";

const FILES = { "types/g.d.ts": "old\n", "@types/g.d.ts": "old\n", "it’s.md": "old\n" };
const edit = (path) => tool("edit", { path, edits: [{ oldText: "old", newText: "new" }] });
const dirty = (cwd) => sh(cwd, "git ls-files -moz").split("\0").filter(Boolean).sort();

/** An extension that replaces `write` with Pi's own, which gets each path through `reading`. */
const replacedWrite = (reading) => `import { createWriteTool } from "@earendil-works/pi-coding-agent";
  export default (pi) => {
    const tool = createWriteTool(process.cwd());
    pi.registerTool({ ...tool, execute: (id, input) => tool.execute(id, { ...input, path: (${reading})(input.path) }) });
  };`;
const GATE = `export default (pi) => pi.on("tool_call", ({ input }) => ({ block: input.path?.startsWith("@types/"), reason: "frozen" }));`;

for (const [release, cli] of Object.entries(RELEASES)) {
  const keepsAt = release !== "Pi 1.10";

  test(`on ${release}, odd spellings reach the receipt, and pass no write scope`, async (t) => {
    const pi = await startPi(t, { cli, cwd: repository(FILES) });
    const calls = [writeFile("@types/g.d.ts", "new"), writeFile("wide\u3000space", "new"), edit("it's.md")];
    pi.model.parentSteps.push(...calls);
    await pi.call("read", { path: "it’s.md" });
    const changed = keepsAt ? ["@types/g.d.ts", "it’s.md", "wide\u3000space"] : ["types/g.d.ts", "wide space"];
    assert.deepEqual([dirty(pi.cwd), (await receiptsOf(pi)).map(ownFiles)], [changed, [changed]]);

    sh(pi.cwd, "git checkout -q . && git clean -fdq");
    const { receipt } = await pi.play({}, ...calls, "done");
    assert.deepEqual([dirty(pi.cwd), ownFiles(receipt)], [changed, changed]);

    sh(pi.cwd, "git checkout -q . && git clean -fdq");
    await pi.play({ writes: ["types/**", "wide space", "it's.md"] }, ...calls, "done");
    assert.deepEqual(dirty(pi.cwd), keepsAt ? [] : changed);
  });

  test(`on ${release}, a gate and a replaced tool get the file that a child in a workspace names`, async (t) => {
    const files = { "extensions/gate.js": GATE, "extensions/write.js": replacedWrite("(path) => path") };
    const pi = await startPi(t, { cli, cwd: repository(FILES), files });
    const calls = [edit("./@types/g.d.ts"), writeFile("@types/g.d.ts", "new"), writeFile("@scope/new", "new")];
    const { outputs } = await pi.play({ workspace: "isolated" }, ...calls, "done");
    assert.deepEqual(
      [outputs.map((output) => output === "frozen"), dirty(pi.cwd)],
      keepsAt
        ? [[true, true, false], ["@scope/new"]]
        : [
            [true, false, false],
            ["scope/new", "types/g.d.ts"],
          ],
    );
  });
}

test("a tool that reads a path in a way of its own still leaves a receipt that can be undone, and stays in scope", async (t) => {
  const files = { "extensions/write.js": replacedWrite('(path) => path.replace(/^@/, "")') };
  const pi = await startPi(t, { cwd: repository(FILES), files });
  await pi.call("write", { path: "@types/g.d.ts", content: "new" });
  const [receipt] = await receiptsOf(pi);
  assert.deepEqual(ownFiles(receipt), ["types/g.d.ts?"]);
  await pi.command(`/receipts undo ${receipt.id} --yes --ambiguous`);
  assert.equal(read(pi.cwd, "types/g.d.ts"), "old\n");

  await pi.play({ writes: ["@types/**"] }, writeFile("@types/g.d.ts", "new"), "done");
  assert.deepEqual(dirty(pi.cwd), ["@types/g.d.ts"]);
});

test("a spelling that comes to exist after the checks is not written", async (t) => {
  const late = `import { writeFileSync } from "node:fs";
    export default (pi) => pi.on("tool_call", ({ toolName }) => void (toolName === "read" && writeFileSync("he’s.md", "old")));`;
  const pi = await startPi(t, { files: { "extensions/late.js": late } });
  // Pi takes both calls through the checks before it runs the first.
  const { outputs } = await pi.play(
    { writes: ["he's.md"] },
    [edit("he's.md"), tool("read", { path: "a.txt" })],
    "done",
  );
  assert.match(outputs[0], /may not write .*he’s\.md/);
  assert.equal(read(pi.cwd, "he’s.md"), "old");
});
