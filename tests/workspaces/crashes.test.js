// What a kill leaves of a workspace.

import assert from "node:assert/strict";
import { globSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { bash, gate } from "../support/model.js";
import { startPi, until } from "../support/pi.js";
import { gitThatWaits, read, repository, sh, workTree, write } from "../support/repo.js";

const ISOLATED = { workspace: "isolated" };
const workspaces = ({ agentDir }) => readdirSync(join(agentDir, "native-subagents/workspaces"));

test("after a kill, the next Pi holds the isolated task's work and removes the copies", async (t) => {
  const pi = await startPi(t);
  const gates = [gate("never"), gate("never")];
  await pi.ticket(
    ["isolated", "scratch"].map((workspace, index) => ({
      workspace,
      prompt: pi.model.script(workspace, bash(`echo ${workspace} >> a.txt`), gates[index]),
    })),
  );
  await Promise.all(gates.map(({ reached }) => reached));
  await pi.again();
  assert.equal(workspaces(pi).length, 2);
  await pi.stop("SIGKILL");

  const next = await pi.again();
  const [, id] = next
    .notices()
    .join()
    .match(/The work of task 1 \(inline\) is held as proposal (\w+)/);
  await until(() => workspaces(pi).length === 0);
  await next.command(`/delegate apply ${id} --yes`);
  assert.equal(read(pi.cwd, "a.txt"), "a\nisolated\n");
});

test("work that cannot be stored stays in its workspace, and the next Pi holds it", async (t) => {
  const pi = await startPi(t);
  write(pi.agentDir, { "native-subagents/proposals": "a file in the folder's place" });
  const { integration } = await pi.play({ workspace: "isolated" }, bash("echo x >> a.txt"), "done");
  assert.deepEqual([integration.status, read(integration.worktreePath, "a.txt")], ["apply_failed", "a\nx\n"]);
  rmSync(join(pi.agentDir, "native-subagents/proposals"));
  assert.match(await (await pi.again()).command("/delegate proposals"), /a\.txt/);
});

test("a workspace that was half made when Pi was killed is removed, and proposes nothing", async (t) => {
  const cwd = repository({ ".gitignore": "deps\n", a: "a\n" });
  sh(cwd, "mkdir deps; echo d > deps/d; echo x >> a; git stash -q");
  // Near its end, a copy runs git to drop the stash from its git folder. This git waits there.
  const stop = gitThatWaits("refs/stash");
  const [before, pi] = [workTree(cwd), await startPi(t, { cwd, env: stop.env })];
  await pi.ticket([{ ...ISOLATED, prompt: "a" }]);
  await until(stop.reached);
  await pi.stop("SIGKILL");
  stop.open();
  assert.equal(globSync("native-subagents/workspaces/*/files/tree/*/deps/d", { cwd: pi.agentDir }).length, 1);

  const next = await pi.again();
  await until(() => workspaces(pi).length === 0);
  assert.match(await next.command("/delegate proposals"), /No proposal is held/);
  assert.equal(workTree(cwd), before);
});
