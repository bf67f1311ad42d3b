// Several processes that record in one tree, some of them killed.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Receipts, recoverAfterCrash } from "../../index.js";
import { seeded } from "../support/random.js";
import { recorderProcess } from "../support/recorder-process.js";
import { read, repository, scratch, sh } from "../support/repo.js";

const listed = (receipt) => receipt.files.map(({ path, attribution }) => `${path} ${attribution}`);

async function twoProcesses(t) {
  const [cwd, agentDir] = [repository(), scratch()];
  const [first, second] = [recorderProcess(t, agentDir), recorderProcess(t, agentDir)];
  await Promise.all([first.record({ cwd, label: "first" }), second.record({ cwd, label: "second" })]);
  return { cwd, agentDir, first, second };
}

test("a call that is open in another process makes a change ambiguous, and a dead process's does not", async (t) => {
  const { cwd, first, second } = await twoProcesses(t);
  await first.before({ id: "1" });
  await second.before({ id: "1" });
  sh(cwd, "echo who >> a.txt");
  await second.after("1");
  await first.kill();
  await second.before({ id: "2" });
  sh(cwd, "echo second >> b.txt");
  assert.deepEqual(listed((await second.finish()).receipt), ["a.txt ambiguous", "b.txt certain"]);
});

test("a killed task gets its receipt once, and what was edited after its death is not undone with it", async (t) => {
  const { cwd, agentDir, first } = await twoProcesses(t);
  sh(cwd, "echo mine >> a.txt");
  await first.before({ id: "1" });
  sh(cwd, "echo child > a.txt");
  await first.kill();
  await sleep(400);
  sh(cwd, "echo later >> b.txt");
  assert.deepEqual(await recoverAfterCrash(agentDir, scratch()), []);
  const [{ receipt, message, canUndo, lostWorkUndo }, ...others] = await recoverAfterCrash(agentDir, cwd);
  assert.deepEqual([listed(receipt), others], [["a.txt certain", "b.txt ambiguous"], []]);
  assert.match(message, /^first was interrupted.*LOST WORK/s);
  assert.deepEqual(lostWorkUndo, { id: receipt.id, paths: ["a.txt"], ambiguous: false });
  assert.ok(canUndo);
  assert.deepEqual(await recoverAfterCrash(agentDir, cwd), []);
});

const PATHS = ["a", "b", "dirty", "notes", "new", "d/x", "d/y", "e/z", "cache.db", "build/out", ".env"];
const SCRIPTS = [
  "mkdir -p $(dirname $P); echo $LINE > $P",
  "echo $LINE >> $P",
  'sed -i "1i $LINE" $P',
  "rm $P",
  "mkdir -p $(dirname $Q); mv -n $P $Q",
  "mv $P $Q",
  "mv -nT ../outside $P",
  "mv -nT d e || mv -nT e d",
  "mv -nT build d || mv -nT d build",
  "chmod 600 $P",
  "chmod +x $P",
  "chmod 700 d",
  "echo $P >> .gitignore",
  "sed -i 1d .gitignore",
];

/** Each file's mode and content, by path. */
function files(root) {
  const paths = readdirSync(root, { recursive: true }).filter((path) => !/^\.git(\/|$)/.test(path));
  const found = paths.map((path) => [path, lstatSync(join(root, path))]).filter(([, stat]) => stat.isFile());
  return new Map(found.map(([path, { mode }]) => [path, `${mode}\n${read(root, path)}`]));
}

const usersLines = (root) => new Set([...files(root).values()].join("\n").match(/user-\S+/g));

/** Runs one random history. The test itself makes each change, so it knows whose it is. */
async function play(t, seed, tally) {
  const { below, pick } = seeded(seed);
  const [cwd, agentDir, story] = [join(scratch(), "project"), scratch(), [`seed ${seed}`]];
  sh(
    join(cwd, ".."),
    `echo user-outside > outside; mkdir project; cd project; git init -q; mkdir d build
    printf 'cache.db\\nbuild\\n.env\\n' > .gitignore; for f in a b dirty d/x; do echo user-$f > $f; done
    git add -A; git commit -qm first; for f in dirty notes d/y cache.db build/out .env; do echo user-edit-$f >> $f; done`,
  );
  const slots = [0, 1, 2].map(() => ({ process: recorderProcess(t, agentDir) }));
  /** The paths that each task really changed, by its id. */
  const changedBy = new Map();
  const act = (task, script, P) => {
    const [before, env] = [files(cwd), { P, Q: pick(PATHS), LINE: `${task ? "task" : "user"}-${story.length}` }];
    story.push(`${task ?? "user"}: ${script} ${JSON.stringify(env)}`);
    spawnSync("bash", ["-c", script], { cwd, env: { ...process.env, ...env } });
    const after = files(cwd);
    for (const path of [...before.keys(), ...after.keys()])
      if (before.get(path) !== after.get(path)) changedBy.get(task)?.add(path);
  };

  for (let step = 0; step < 70; step++) {
    const [slot, roll] = [pick(slots), below(20)];
    if (!slot.task) {
      slot.task = await slot.process.record({ cwd, label: `task ${step}` });
      changedBy.set(slot.task, new Set());
    } else if (roll === 0 || (roll < 3 && !slot.call)) {
      story.push(`${slot.task} ${roll === 0 ? "is killed" : "ends"}`);
      await (roll === 0 ? slot.process.kill() : slot.process.finish());
      if (roll === 0) slot.process = recorderProcess(t, agentDir);
      if (roll === 0 && (slot.call || below(2))) tally.recovered += (await recoverAfterCrash(agentDir, cwd)).length;
      slot.task = slot.call = undefined;
    } else if (!slot.call && roll < 6 && slots.every(({ call }) => !call)) {
      act(undefined, "echo $LINE >> $P", pick(PATHS));
    } else if (!slot.call) {
      story.push(`${slot.task} opens a call`);
      slot.call = { id: "call", paths: roll < 10 ? [pick(PATHS)] : undefined };
      await slot.process.before(slot.call);
      // A file tool writes at once, and its call is short.
      if (slot.call.paths) {
        act(slot.task, SCRIPTS[below(2)], slot.call.paths[0]);
        slot.call = await slot.process.after("call");
      }
    } else if (roll < 12) {
      act(slot.task, pick(SCRIPTS), pick(PATHS));
    } else {
      story.push(`${slot.task} closes its call`);
      slot.call = await slot.process.after("call");
    }
  }
  for (const slot of slots) {
    if (slot.task) await slot.process.finish();
    await slot.process.kill();
  }
  await recoverAfterCrash(agentDir, cwd);

  const receipts = new Receipts(agentDir);
  const all = (await receipts.list(cwd, 100)).sort((left, right) => left.label.localeCompare(right.label));
  for (const { id, files } of all) {
    for (const { path, attribution } of files) {
      tally[attribution]++;
      assert.ok(attribution !== "certain" || changedBy.get(id).has(path), `${path} on ${id}\n${story.join("\n")}`);
    }
  }
  for (let step = 0; step < 40; step++) {
    const request = { id: pick(all).id, direction: below(3) ? "undo" : "redo", ambiguous: below(2) === 0 };
    const [before, lines] = [files(cwd), usersLines(cwd)];
    story.push(JSON.stringify(request));
    const plan = await receipts
      .restore(request)
      .catch((error) => assert.equal(error.code, "ERR_CONFLICT", error.message));
    if (!plan) assert.deepEqual(files(cwd), before, story.join("\n"));
    tally[plan ? "restored" : "refused"]++;
    // A redo may take the user's lines away again, as its task did, but only into the store.
    const left = request.direction === "undo" ? usersLines(cwd) : usersLines(cwd).union(usersLines(agentDir));
    assert.deepEqual([...lines.difference(left)], [], story.join("\n"));
  }
}

test("in random histories nothing is certain on the wrong receipt, and no undo loses a line of the user's", async (t) => {
  const tally = { recovered: 0, certain: 0, ambiguous: 0, external: 0, restored: 0, refused: 0 };
  for (let seed = 1; seed <= Number(process.env.PROPTEST_CASES ?? 12); seed++) await play(t, seed, tally);
  for (const [outcome, count] of Object.entries(tally)) assert.ok(count > 0, `no history had one that was ${outcome}`);
});
