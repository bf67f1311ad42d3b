// What a full disk leaves of a workspace.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { bash } from "../support/model.js";
import { startPi } from "../support/pi.js";
import { repository, scratch, sh, write } from "../support/repo.js";

const ISOLATED = { workspace: "isolated" };

/** Runs the script that follows in namespaces of its own, where it can mount. */
const AS_ROOT = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-ec"];

/** Runs Pi with `folder` of its agent folder on a disk of its own, which only that Pi sees. */
const onSmallDisk = (folder, size) => [
  ...AS_ROOT,
  `disk="$PI_CODING_AGENT_DIR/${folder}"; mkdir -p "$disk"; mount -t tmpfs -o size=${size} none "$disk"; exec "$@"`,
  "sh",
];

test("a disk that fills up while the copy is made fails the task with the cause, and leaves nothing", async (t) => {
  const pi = await startPi(t, { wrapper: onSmallDisk("native-subagents/workspaces", "1m") });
  write(pi.cwd, { large: "x".repeat(2 << 20) });
  assert.match((await pi.task({ ...ISOLATED, prompt: "a" })).error, /cannot make an isolated workspace.*No space left/);
  sh(pi.cwd, "rm large");
  const { outputs } = await pi.play(
    ISOLATED,
    bash(`ls ${pi.agentDir}/native-subagents/workspaces | wc -l; touch new`),
    "done",
  );
  assert.deepEqual([outputs[0].trim(), existsSync(join(pi.cwd, "new"))], ["1", true]);
});

test("on a disk that is full when the task ends, the copy's dependencies make room for its proposal", async (t) => {
  const cwd = repository({ ".gitignore": "deps\n", a: "a\n" });
  const pi = await startPi(t, { cwd, wrapper: onSmallDisk("native-subagents", "4m") });
  write(cwd, { "deps/d": "d\n" });
  const { integration } = await pi.play(
    { review: true },
    bash("seq 99999 > rows; cat /dev/zero > deps/filler"),
    "done",
  );
  // The task itself may fail, since its transcript is on that disk too.
  assert.ok(integration.proposalId, integration.error);
  await pi.command(`/delegate apply ${integration.proposalId} --yes`);
  assert.equal(sh(cwd, "tail -1 rows; ls deps"), "99999\nd\n");
});

test("an apply that finds the user's disk full changes nothing, and works once there is room", async (t) => {
  const [cwd, seed] = [scratch(), repository()];
  const mount = `mount -t tmpfs -o size=1m none ${cwd}; cp -a ${seed}/. ${cwd}; cd ${cwd}; head -c 600000 /dev/zero > filler; exec "$@"`;
  const pi = await startPi(t, { cwd, wrapper: [...AS_ROOT, mount, "sh"] });
  const atHome = async (command) => (await pi.send("bash", { command })).output;
  const { integration } = await pi.play(ISOLATED, bash("echo x >> a.txt; seq 99999 > rows"), "done");
  assert.match(`${integration.status} ${integration.error}`, /^apply_failed .*No space left/);
  assert.equal(await atHome("cat a.txt; ls -A; rm filler"), "a\n.git\na.txt\nb.txt\nfiller\nsrc\n");
  await pi.command(`/delegate apply ${integration.proposalId} --yes`);
  assert.equal(await atHome("cat a.txt; tail -1 rows"), "a\nx\n99999\n");
});
