// Reusing a copy, from one process to the next.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { bash } from "../support/model.js";
import { startPi, until } from "../support/pi.js";
import { read, repository, sh } from "../support/repo.js";

test("Pi reuses the copy that a program without a monitor gave back just before it ended", async (t) => {
  const cwd = repository({ ".gitignore": "deps\n", a: "a\n" });
  sh(cwd, "mkdir deps; cd deps; touch $(seq 100)");
  const pi = await startPi(t, { cwd });
  const program = `
    import { writeFileSync } from "node:fs";
    import { createScratchWorkspace } from ${JSON.stringify(import.meta.resolve("../../index.js"))};
    const scratch = await createScratchWorkspace(...process.argv.slice(1));
    for (const name of ["a", "deps/1", "left"]) writeFileSync(scratch.cwd + "/" + name, "earlier");
    await scratch.remove();`;
  const env = { ...process.env, PI_NATIVE_SUBAGENTS_MONITOR: "off" };
  // A copy is not kept if another user's process happens to start meanwhile.
  await until(async () => {
    execFileSync(process.execPath, ["--input-type=module", "-e", program, pi.agentDir, cwd], { env });
    return /Workspace reuse: 1 idle \(1 MiB\), 0 reused/.test(await pi.command("/delegate doctor"));
  });

  sh(cwd, "echo mine > deps/2");
  const { integration } = await pi.play({ workspace: "isolated" }, bash("cat a deps/* > seen; ls >> seen"), "done");
  assert.deepEqual([integration.appliedFiles, read(cwd, "seen")], [["seen"], "a\nmine\na\ndeps\nseen\n"]);
  assert.match(await pi.command("/delegate doctor"), /Workspace reuse: .* 1 reused by this Pi/);
});
