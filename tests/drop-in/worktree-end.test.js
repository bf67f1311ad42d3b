// Ends the same worktree with pi-subagents alone and with our functions swapped in, and compares all that is left.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { until } from "../support/pi.js";
import { seeded } from "../support/random.js";
import { lines, read, repository, scratch, sh, workTree, write } from "../support/repo.js";
import { AGENT_DIR, addon, blocking, bothSides } from "../support/swapped.js";

const { WORKTREES } = await import("../../dist/drop-in/worktree-contract.js");
const { theirs, ours } = await bothSides(WORKTREES);

const FILES = { a: "a\n", b: "b\n", "src/long": lines(30), "src/deep/c": "c\n", ".gitignore": "*.log\nbuild/\n" };
const PLAIN = repository(FILES);
const NOTES = join(AGENT_DIR, "native-subagents/removed-worktrees");
const notes = () => (existsSync(NOTES) ? readdirSync(NOTES).filter((name) => name.endsWith(".json")) : []);

/**
 * Takes worktrees through their life, and gives all that can be seen of it.
 * `child` runs in each worktree; `beforeDiff` and `beforeCleanUp` stand for a process that it left running.
 */
async function end(side, root, folder, { child, beforeDiff, beforeCleanUp, hook, intent, count = 1, baseRef }) {
  const baseDir = join(folder, "worktrees");
  const setupHook = hook && { hookPath: join(write(folder, { hook: `#!/bin/sh\ncat > /dev/null\n${hook}` }), "hook") };
  if (hook) sh(folder, "chmod +x hook");
  const setup = await side.createWorktrees(root, "run", count, { baseDir, setupHook, baseRef });
  const paths = setup.worktrees.map(({ path }) => path);
  const inEach = (script) => script && paths.map((path) => sh(path, script));
  inEach(child);
  blocking.length = 0;
  const { diffs, report } = await side.withWorktreeTransaction(() => {
    inEach(beforeDiff);
    const diffs = side.diffWorktrees(setup, ["hand"], folder);
    const children = diffs.map(({ patchPath, error }) => ({ patch: { path: patchPath, error } }));
    write(folder, { handoff: JSON.stringify({ version: 1, groups: [{ children }] }) });
    inEach(beforeCleanUp);
    const preserve = { kind: "preserve", capturedDiffs: diffs, handoffManifestPath: join(folder, "handoff") };
    return { diffs, report: side.cleanupWorktrees(setup, { ...preserve, ...intent }) };
  });
  const blocked = new Set(blocking);
  await until(() => notes().length === 0);
  const kept = paths.filter((path) => existsSync(path));
  const left = {
    diffs,
    report,
    patches: diffs.map(({ patchPath }) => readFileSync(patchPath, "latin1")),
    kept: kept.map((path) => workTree(path) + sh(path, "git ls-files -sv; git status --porcelain || true")),
    repository: sh(root, `git worktree list --porcelain; git for-each-ref; ls .git; ls -A ${baseDir}/*`),
  };
  for (const { path, branch } of setup.worktrees.filter(({ path }) => kept.includes(path)))
    sh(root, `git worktree remove -ff ${path}; git branch -qD ${branch}`);
  return { left, blocked };
}

/** `kept` is what both sides must decide. `slow` lists the commands that must still block, beside the quick ones. */
async function compare({ given, kept, slow = [], ...story }) {
  const [root, folder] = [given ? repository(FILES) : PLAIN, scratch()];
  if (given) sh(root, given);
  const expected = await end(theirs, root, folder, story);
  const { left, blocked } = await end(ours, root, folder, story);
  assert.deepEqual(left, expected.left);
  if (kept !== undefined) assert.equal(left.kept.length > 0, kept, JSON.stringify(left.report));
  const quick = ["apply", "branch", "worktree"];
  if (slow) assert.deepEqual([...blocked].filter((name) => !quick.includes(name)).sort(), slow);
  return left;
}

const COMMIT = "git add -A; git commit -qm more";
const SUBMODULE = `git -c protocol.file.allow=always submodule -q add ${PLAIN} sub; ${COMMIT}`;
const INITIALISE = "git -c protocol.file.allow=always submodule -q update --init";
const MODULES = "mkdir -p node_modules/x; echo x > node_modules/x/i; echo node_modules/ >> .git/info/exclude";
const synthetic = (...syntheticPaths) => `echo '${JSON.stringify({ syntheticPaths })}'`;
const EVERY_STEP = ["add", "diff", "read-tree", "status"];

const REMOVED = {
  "no change but ignored files": { child: "echo x > x.log; mkdir build empty; echo x > build/x" },
  "edited, new, deleted, renamed, binary, executable and linked files": {
    child: `echo more >> a; echo new > src/new; rm b; mv src/long src/moved; printf '\\0\\1\\377' > binary
      chmod +x src/deep/c; ln -s a link; ln -s nowhere broken; ln a hard; : > empty`,
  },
  "a file that becomes a folder or a link, and a folder that becomes a file": {
    child: "rm -r a b src/deep; mkdir a; echo x > a/x; ln -s src b; echo x > src/deep",
  },
  "odd names": {
    child: `for name in 'with space' $'new\\nline' $'tab\\t' '"quoted"' 'é' $'\\377' '[id]' '*' ':(top)a' '-n' 'back\\slash'
      do echo x > "./$name"; done`,
  },
  "commits, staged work and an intent to add": {
    child: `echo 1 >> a; git mv b d; ${COMMIT}; echo 2 >> a; git add a; echo 3 >> a; echo x > e; git add -N e; git rm -q --cached d`,
  },
  "a merge that stopped at a conflict": {
    child: `git checkout -q --detach; echo 1 > a; ${COMMIT}; other=$(git rev-parse HEAD); git checkout -q -
      echo 2 > a; ${COMMIT}; git merge -q $other || true`,
  },
  "changed ignore rules": { child: "echo x > x.log; echo x > hidden; echo hidden > .gitignore" },
  "another base than HEAD, and two worktrees": {
    given: `git branch old; echo 1 >> b; ${COMMIT}`,
    baseRef: "old",
    count: 2,
    child: "basename $PWD >> a",
  },
  "line-ending rules": {
    given: `echo '* text=auto eol=crlf' > .gitattributes; ${COMMIT}`,
    child: "printf 'x\\r\\n' >> a; printf 'b\\n' > b; printf 'x\\r\\ny\\n' > mixed",
  },
  "a filter": {
    given: `git config filter.up.clean 'tr A-Z a-z'; git config filter.up.smudge 'tr a-z A-Z'
      echo 'src/** filter=up' > .gitattributes; ${COMMIT}`,
    child: "echo MORE >> src/long; echo NEW > src/new",
  },
  "a submodule that is not checked out": { given: SUBMODULE, child: "echo more >> a" },
  "a submodule with a new commit": { given: SUBMODULE, child: `${INITIALISE}; cd sub; echo x >> a; ${COMMIT}` },
  "a nested repository": { child: `git init -q inner; cd inner; echo x > x; ${COMMIT}` },
  "a linked node_modules, and a hook's synthetic paths": {
    given: MODULES,
    hook: `mkdir -p .venv/bin build; echo x | tee .venv/bin/x .env src/x.log build/x > /dev/null
      ${synthetic(".venv", ".env", "src/x.log", "build", "missing")}`,
    child: "echo more >> a",
  },
  "a synthetic path that the child committed": { given: MODULES, child: `${COMMIT}; echo more >> a` },
  "a split index, and settings that shape diffs": {
    given:
      "git config core.splitIndex true; git config diff.renames false; git config diff.context 1; git config color.ui always",
    child: "mv a moved; echo more >> src/long",
  },
  "a synthetic ignore file": {
    hook: `echo new > src/.gitignore; ${synthetic("src/.gitignore")}`,
    child: "echo x > src/new",
    slow: EVERY_STEP,
  },
  "a write just before the capture": { child: "echo 1 >> a", beforeDiff: "echo late >> b", slow: EVERY_STEP },
  "a discard that the user confirmed": {
    child: "echo more >> a",
    intent: { kind: "discard", authorization: { kind: "confirmed" } },
  },
};

const late = (beforeCleanUp, slow = EVERY_STEP) => ({ child: "echo 1 >> a; echo x > new", beforeCleanUp, slow });

const KEPT = {
  "a blocker": { child: "echo more >> a; echo x > new", intent: { cleanupBlocker: "it may be resumed" } },
  "a lock": { child: "echo more >> a; git worktree lock $PWD" },
  "an ignored file that was added by force": { child: "echo x > x.log; git add -f x.log" },
  "an edit that assume-unchanged hides": { child: "git update-index --assume-unchanged b; echo x >> b; echo x >> a" },
  "an edit that keeps the size and the time": {
    given: "git config core.trustctime false",
    child: "touch -d 2001-01-01 b; git update-index --refresh; echo B > b; touch -d 2001-01-01 b; echo x >> a",
  },
  "committed line endings that git would normalise": {
    given: `printf 'x\\r\\n' > dos; ${COMMIT}; echo 'dos text' > .gitattributes; git add .gitattributes; git commit -qm rule
      git update-index --assume-unchanged dos`,
    child: "git update-index --assume-unchanged dos; echo more >> a",
  },
  "a line-ending rule that the child deletes": {
    given: `echo 'b eol=crlf' > .gitattributes; ${COMMIT}`,
    child: "git update-index --assume-unchanged b; rm .gitattributes",
  },
  "an edit inside a submodule": { given: SUBMODULE, child: `${INITIALISE}; echo x >> sub/a` },
  "text that is not UTF-8": { child: "printf 'caf\\351\\n' >> a" },
  "a nested repository without a commit": { child: "git init -q inner; echo x >> a", slow: ["add", "diff", "status"] },
  "an index that is locked": {
    child: "echo x >> a; touch $(git rev-parse --git-path index.lock)",
    slow: ["add", "diff", "status"],
  },
  "a late edit of a clean file": late("echo late >> b"),
  "a late edit that keeps the size": late("echo y > new"),
  "a late new file": late("echo late > src/deep/late"),
  "a late rename of a folder": late("mv src/deep src/shallow"),
  "a late change of the patch": late("echo >> ../../../task-0-hand.patch", []),
  "a late write in a worktree that had no change": { beforeCleanUp: "echo late > late", slow: ["diff", "status"] },
};

for (const [name, story] of Object.entries(REMOVED))
  test(`removed, with the same patch: ${name}`, () => compare({ ...story, kept: false }));
for (const [name, story] of Object.entries(KEPT))
  test(`kept, in the same state: ${name}`, () => compare({ ...story, kept: true }));

test("a patch that is larger than pi-subagents reads keeps the worktree", async () => {
  const { left } = await end(ours, PLAIN, scratch(), { child: "seq 200000 > large" });
  assert.deepEqual([left.patches, left.kept.length], [[""], 1]);
});

test("random work gives the same patch and verdict, and a removed worktree can be rebuilt from its patch", async () => {
  const NAMES = ["a", "b", "src/long", "src/deep", "src/deep/c", "new", "x.log", "build/x", "'odd name'"];
  for (let seed = 1; seed <= Number(process.env.TEST_SEEDS ?? 4); seed++) {
    const { pick, below } = seeded(seed);
    const STEPS = [
      (name) => `mkdir -p "$(dirname ${name})" && echo ${below(99)} >> ${name}`,
      (name) => `printf '\\0${below(99)}' > ${name}`,
      (name) => `rm -r ${name}`,
      (name) => `mv ${name} ${pick(NAMES)}`,
      (name) => `chmod +x ${name}`,
      (name) => `ln -sfT nowhere/else ${name}`,
      (name) => `git add ${name}`,
      (name) => `git rm -rq --cached ${name}`,
      () => "git commit -qam step",
      () => "git reset -q",
    ];
    const work = Array.from({ length: 12 }, () => `{ ${pick(STEPS)(pick(NAMES))}; } || true`).join("\n");
    const record = join(scratch(), "tree");
    const tree =
      "export GIT_INDEX_FILE=$(mktemp -u); git read-tree HEAD; git add -A; git write-tree; rm $GIT_INDEX_FILE";
    const { patches, kept } = await compare({ child: `${work}\n(${tree}) > ${record}` }).catch((error) => {
      throw new Error(`Seed ${seed}:\n${work}`, { cause: error });
    });
    if (kept.length > 0) continue;
    const folder = write(scratch(), { patch: Buffer.from(patches[0], "latin1") });
    const rebuild = `git read-tree HEAD; git apply --cached --allow-empty ${folder}/patch; git write-tree`;
    assert.equal(sh(PLAIN, rebuild, { GIT_INDEX_FILE: join(folder, "index") }), read(record), `seed ${seed}`);
  }
});

test("once git's variables have changed, pi-subagents runs git itself", async (t) => {
  process.env.GIT_DIFF_OPTS = "-u1";
  t.after(() => delete process.env.GIT_DIFF_OPTS);
  await compare({ child: "echo more >> src/long", kept: false, slow: EVERY_STEP });
});

test("the probe agrees with this release, and not with one that runs other commands", async () => {
  assert.deepEqual(await WORKTREES.probe(theirs, addon), { refused: {} });
  const stagesFirst = (setup, ...rest) => {
    sh(setup.worktrees[0].path, "git add new");
    return theirs.diffWorktrees(setup, ...rest);
  };
  const { refused } = await WORKTREES.probe({ ...theirs, diffWorktrees: stagesFirst }, addon);
  assert.equal(refused.cleanupWorktrees, "they run git commands that we do not know");
});

/** Runs a process that removes a new worktree, and gives the folder that held it. */
function removeElsewhere(root, agentDir, env) {
  const folder = scratch();
  sh(root, `git worktree add -q --detach ${folder}/tree`);
  const script = `const addon = await import(${JSON.stringify(import.meta.resolve("../../lib/internal.js"))});
    process.env.REMOVER = process.pid;
    addon.removeWorktree(...process.argv.slice(1), { ...process.env });
    process.kill(process.pid, "SIGKILL");`;
  const args = ["--input-type=module", "-e", script, agentDir, root, join(folder, "tree")];
  assert.throws(() => execFileSync(process.execPath, args, { env: { ...process.env, ...env } }), { signal: "SIGKILL" });
  return folder;
}

test("a removed worktree is deleted although its process is killed at once", async () => {
  const root = repository();
  const folder = removeElsewhere(root, scratch());
  assert.equal(existsSync(join(root, ".git/worktrees")), false);
  await until(() => readdirSync(folder).length === 0);
});

test("a worktree that was renamed and no more is deleted by the next process", async () => {
  const agentDir = scratch();
  const bin = write(scratch(), { git: "#!/bin/sh\nkill -9 $REMOVER\n" });
  sh(bin, "chmod +x git");
  const folder = removeElsewhere(repository(), agentDir, { PATH: `${bin}:${process.env.PATH}` });
  assert.match(readdirSync(folder).join(), /^\.pi-removed-\w+$/);
  await until(() => {
    addon.emptyWorktreeTrash(agentDir);
    return sh(agentDir, `ls -A ${folder}; ls native-subagents/removed-worktrees`) === "lock\n";
  });
});

test("a version 1 note is read, and no folder is deleted that we did not rename", async () => {
  const [agentDir, folder] = [scratch(), write(scratch(), { ".pi-removed-note0001/x": "x", "mine/x": "x" })];
  const note = read(import.meta.dirname, "../fixtures/formats/removed-worktree-v1.json").replace("{{ROOT}}", folder);
  const notes = write(join(agentDir, "native-subagents/removed-worktrees"), {
    "edited.json": note.replace(".pi-removed-note0001", "mine"),
    "note0001.json": note,
  });
  addon.emptyWorktreeTrash(agentDir);
  await until(() => !existsSync(join(notes, "note0001.json")));
  assert.deepEqual(readdirSync(folder), ["mine"]);
});
