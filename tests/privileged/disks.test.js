// Disks that are full, read-only or keep no birth times. Mounting them needs root.

import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { bash } from "../support/model.js";
import { startPi } from "../support/pi.js";
import { lines, repository, scratch } from "../support/repo.js";

/** Runs Pi in a mount namespace of its own, after `mount` has run there. */
const mounting = (mount) => [
  "unshare",
  "--mount",
  "sh",
  "-ec",
  `cd "$PI_CODING_AGENT_DIR"; ${mount}; cd "$OLDPWD"; exec "$@"`,
  "sh",
];

for (const [name, mount, cause] of [
  [
    "a disk that fills up",
    "mkdir -p native-subagents/receipts; mount -t tmpfs -o size=16k none native-subagents/receipts",
    /No space left/,
  ],
  [
    "a disk that is full",
    "mkdir native-subagents; mount -t tmpfs -o size=4k none native-subagents; head -c 4096 /dev/zero > native-subagents/filler",
    /No space left/,
  ],
  ["a read-only folder", "mkdir native-subagents; mount -t tmpfs -o ro none native-subagents", /Read-only/],
]) {
  test(`${name} costs the receipt, with a warning, and not the task`, async (t) => {
    const pi = await startPi(t, { wrapper: mounting(mount) });
    const { ok, receipt, text, touchedFiles } = await pi.task({
      agent: "coder",
      prompt: pi.model.script("a", bash("seq 50000 > a.txt"), "done"),
    });
    assert.deepEqual([ok, receipt, touchedFiles], [true, undefined, [join(pi.cwd, "a.txt")]]);
    assert.match(text.match(/WARNING: .* has no receipt.*/)[0], cause);
    assert.match(text, /No receipt: 1 file changed/);
  });
}

test("an undo on a full disk changes nothing", async (t) => {
  const [cwd, seed] = [scratch(), repository({ a: "a\n", big: lines(20_000) })];
  const pi = await startPi(t, {
    cwd,
    wrapper: mounting(`mount -t tmpfs -o size=1m none ${cwd}; cp -a ${seed}/. ${cwd}`),
  });
  const inside = async (command) => (await pi.send("bash", { command })).output;
  const { receipt } = await pi.task({ prompt: pi.model.script("a", bash("echo x >> a; : > big"), "done") });
  await inside("cat /dev/zero > filler; truncate -s -20000 filler");
  assert.match(await pi.command(`/receipts undo ${receipt.id} --yes`), /No space left/);
  assert.equal(await inside("cat a big; ls -A"), "a\nx\n.git\na\nbig\nfiller\n");
});

test("without birth times, undo restores edits and deletions, and keeps a file that may have been moved in", async (t) => {
  const [disk, seed] = [scratch(), repository()];
  const cwd = join(disk, "work");
  mkdirSync(cwd);
  const mount = `mount -t ramfs none ${disk}; cp -a ${seed} ${cwd}; echo mine > ${disk}/outside`;
  const pi = await startPi(t, { cwd, wrapper: mounting(mount) });
  const inside = async (command) => (await pi.send("bash", { command })).output;
  const work = bash("echo x >> a.txt; rm b.txt; mv ../outside moved");
  const { receipt } = await pi.task({ prompt: pi.model.script("a", work, "done") });
  await pi.command(`/receipts undo ${receipt.id} --yes`);
  assert.equal(await inside("stat -c %W a.txt; cat a.txt b.txt moved"), "0\na\nb\nmine\n");
});
