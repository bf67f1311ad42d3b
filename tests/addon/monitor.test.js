// The file monitor is only a hint: with it, every answer is that of a full scan.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { monitorStatus, Receipts, snapshotTrackedMutations } from "../../index.js";
import { until } from "../support/pi.js";
import { seeded } from "../support/random.js";
import { recorderProcess } from "../support/recorder-process.js";
import { repository, scratch, sh } from "../support/repo.js";

const PATHS = ["a", "b", "d", "d/x", "d/e", "d/e/y", "new", "new/deep/er", "build", "build/o", ".env", "sub/f"];
const SCRIPTS = [
  "mkdir -p $(dirname $P); echo $N > $P",
  "mkdir -p $(dirname $P); echo $N > $P",
  "echo $N >> $P",
  "rm -rf $P",
  "mv -T $P $Q",
  "mv -T $P ../away$N; mv -T ../away$N $Q; echo $N >> $Q/x",
  "cp -a $P ../copy$N; rm -rf $P; mv ../copy$N $P",
  "chmod +x $P",
  "ln -sfT a $P",
  "ln $P $Q",
  "test -f $P -a ! -L $P && ln -f $P ../link; echo $N >> $P",
  "echo $N >> ../link",
  "touch -r $P ../time; sed -i y/0123456789/1234567890/ $P; touch -r ../time $P",
  "echo $P >> .gitignore",
  "echo '!*' > d/.gitignore",
  "echo $P > .git/info/exclude",
  "git config core.excludesFile $PWD/../excludes; echo $P > ../excludes",
  "sed -i 1d .gitignore",
  "git init -q sub; cd sub; echo $N > f; git add -A; git commit -qm $N",
  "git add -A; git commit -qm $N",
  "git add $P",
  "git rm -rq --cached $P",
  "git stash -uq",
  "git stash pop -q",
  "git checkout -qb b$N",
  "git checkout -q -",
  "git reset -q --hard HEAD~",
  "git reset -q HEAD~",
  "git clean -fdq",
  "git gc -q",
];
const FLOOD =
  "for ((i = $(cat /proc/sys/fs/inotify/max_queued_events); i > 0; i--)); do : > x$((i % 2)); done; rm x0 x1; echo $N >> a";
const REPLACE_ROOT = "cd ..; cp -a project copy; rm -rf project; mv copy project; echo $N >> project/b";

const isWatched = (root) => monitorStatus().trees.some((tree) => tree.root === root && tree.watchedFolders > 0);
const timeless = (snapshot) => ({ ...snapshot, base: { ...snapshot.base, takenAt: undefined } });
const ownFiles = ({ receipt }) => receipt.files.filter(({ attribution }) => attribution !== "external");
/** A task that ends later knows of more private files and dropped stashes, and counts no lines in those files. */
const isCounted = (file) => file?.restorable && !file.omitted;
const comparable = (files, others) =>
  files.map((file, at) => [file.path, file.change, isCounted(file) && isCounted(others[at]) ? file.linesAdded : 0]);

for (let seed = 1; seed <= Number(process.env.PROPTEST_CASES ?? 3); seed++) {
  test(`after each step of a random history the monitored answers are a full scan's (seed ${seed})`, async (t) => {
    const [{ pick }, cwd] = [seeded(seed), join(scratch(), "project")];
    sh(
      ".",
      `mv ${repository({ a: "1\n", b: "2\n", "d/x": "3\n", "d/e/y": "4\n", ".gitignore": "build\n.env\n" })} ${cwd}`,
    );
    const [receipts, unmonitored] = [
      new Receipts(scratch()),
      recorderProcess(t, scratch(), { PI_NATIVE_SUBAGENTS_MONITOR: "off" }),
    ];
    const steps = [];
    for (let step = 0; step < 80; step++) {
      const env = { P: pick(PATHS), Q: pick(PATHS), N: step };
      const script = { 30: FLOOD, 60: REPLACE_ROOT }[step] ?? pick(SCRIPTS);
      // Each step is a task that ends only after the last, because a task's end makes a full scan.
      const recorder = await receipts.record({ cwd, label: "monitored" });
      await unmonitored.record({ cwd, label: "unmonitored" });
      await Promise.all([recorder.before({ id: "call" }), unmonitored.before({ id: "call" })]);
      await until(() => isWatched(cwd));
      spawnSync("bash", ["-c", script], { cwd, env: { ...process.env, ...env } });
      await recorder.after("call");
      steps.push({
        recorder,
        expected: ownFiles(await unmonitored.finish()),
        text: `${script} ${JSON.stringify(env)}`,
      });
      const story = steps.map(({ text }) => text).join("\n");
      assert.deepEqual(timeless(snapshotTrackedMutations(cwd)), timeless(await unmonitored.snapshot(cwd)), story);
    }
    for (const [step, { recorder, expected }] of steps.entries()) {
      const story = steps.slice(0, step + 1).map(({ text }) => text);
      const found = ownFiles(await recorder.finish());
      assert.deepEqual(comparable(found, expected), comparable(expected, found), story.join("\n"));
    }
    assert.ok(steps.filter(({ expected }) => expected.length > 0).length > 20);
  });
}

const READS = ["cat a", "git status --short", "ls d | head -1", "grep -r 1 d > /dev/null"];

for (let seed = 1; seed <= Number(process.env.PROPTEST_CASES ?? 2); seed++) {
  test(`without a monitor, the scan shortcuts give the receipts of the plain path (seed ${seed})`, async (t) => {
    const [{ pick }, cwd] = [seeded(seed), join(scratch(), "project")];
    sh(".", `mv ${repository({ a: "1\n", b: "2\n", "d/x": "3\n", ".gitignore": "build\n.env\n" })} ${cwd}`);
    const stores = [scratch(), scratch()];
    const [quick, plain] = stores.map((store) => recorderProcess(t, store, { PI_NATIVE_SUBAGENTS_MONITOR: "off" }));
    const story = [];
    let files = 0;
    for (let task = 0; task < 12; task++) {
      await Promise.all([quick.recordAsPi({ cwd, label: "task" }), plain.record({ cwd, label: "task" })]);
      for (const id of ["1", "2", "3", "4"]) {
        const values = { P: pick(PATHS), Q: pick(PATHS), N: story.length };
        const command = pick(pick([READS, SCRIPTS, SCRIPTS])).replace(/\$([PQN])\b/g, (_, name) => values[name]);
        story.push(command);
        // Whether a call was brief depends on the machine's load, so the writing calls do not say what they run.
        const call = READS.includes(command) ? { id, command } : { id };
        await Promise.all([quick.before(call), plain.before(call)]);
        spawnSync("bash", ["-c", command], { cwd });
        await Promise.all([quick.after(id, true), plain.after(id)]);
      }
      const records = await Promise.all([quick.finish(), plain.finish()]);
      const [found, expected] = records.map(({ receipt }) => receipt);
      const stored = await new Receipts(stores[0]).get(found.id);
      for (const key of ["files", "committed", "moves"]) {
        assert.deepEqual([found[key], stored[key]], [expected[key], expected[key]], story.join("\n"));
      }
      files += expected.files.length;
    }
    assert.ok(files > 5);
  });
}
