import assert from "node:assert/strict";
import { cpSync, existsSync, readdirSync, readlinkSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { Proposals, recoverAfterCrash } from "../../index.js";
import { read, repository, scratch, sh, write } from "../support/repo.js";

// Each stored format, as a release wrote it. These files never change; a new version gets a new one.
const FIXTURES = join(import.meta.dirname, "../fixtures/formats");
/** What the task in each fixture did. */
const WORK = "echo child >> dirty; rm clean; mkdir new; echo run > new/run; chmod +x new/run; ln -s dirty link";

function setUp() {
  const [root, agentDir] = [repository({ clean: "clean\n", dirty: "dirty\n" }), scratch()];
  sh(root, "echo mine >> dirty");
  const state = join(agentDir, "native-subagents");
  const commit = sh(root, "git rev-parse HEAD").trim();
  const install = (fixture, folder) => {
    for (const name of readdirSync(join(FIXTURES, fixture), { recursive: true }))
      if (statSync(join(FIXTURES, fixture, name)).isFile())
        write(folder, {
          [name]: read(FIXTURES, fixture, name).replaceAll("{{ROOT}}", root).replaceAll("{{COMMIT}}", commit),
        });
  };
  return { root, agentDir, state, install, proposals: new Proposals(agentDir) };
}

/** The one proposal is listed, and merges with an edit made since. */
async function assertUsable({ root, proposals }, expected) {
  const [{ id, label, reason, files }, ...others] = await proposals.list(root);
  assert.deepEqual([{ id, label, reason }, others], [expected, []]);
  assert.deepEqual(
    files.map(({ change, path }) => `${change} ${path}`),
    ["deleted clean", "modified dirty", "added link", "added new/run"],
  );
  sh(root, "sed -i '1i later' dirty");
  assert.ok((await proposals.apply({ id })).record.receipt);
  assert.deepEqual(
    [read(root, "dirty"), existsSync(join(root, "clean")), readlinkSync(join(root, "link"))],
    ["later\ndirty\nmine\nchild\n", false, "dirty"],
  );
  assert.deepEqual([statSync(join(root, "new/run")).mode & 0o777, await proposals.list(root)], [0o755, []]);
}

test("a version 1 proposal applies", async () => {
  const place = setUp();
  place.install("proposal-v1", place.state);
  await assertUsable(place, { id: "held0001", label: "task fix (coder)", reason: "review" });
});

test("a version 2 proposal applies", async () => {
  const place = setUp();
  place.install("proposal-v2", place.state);
  await assertUsable(place, { id: "held0002", label: "task fix (coder)", reason: "review" });
});

test("a killed version 1 workspace becomes a proposal", async () => {
  const place = setUp();
  const home = join(place.state, "workspaces/killed01");
  const tree = join(home, "files/tree", basename(place.root));
  place.install("workspace-v1", home);
  cpSync(place.root, tree, { recursive: true });
  sh(tree, WORK);
  assert.match((await recoverAfterCrash(place.agentDir, place.root))[0].message, /held as proposal killed01/);
  await assertUsable(place, { id: "killed01", label: "task fix (coder)", reason: "interrupted" });
});

test("a killed version 2 workspace gives the ignored file that was named, and not what was checked out", async () => {
  const { root, agentDir, state, install, proposals } = setUp();
  const home = join(state, "workspaces/killed02");
  const tree = join(home, "files/tree", basename(root));
  install("workspace-v2", home);
  sh(
    root,
    "echo '*.local' > .git/info/exclude; git checkout -qb pr; echo pr > clean; git commit -qm pr clean; git checkout -q -",
  );
  cpSync(root, tree, { recursive: true });
  sh(tree, "rm -r .git/logs; git checkout -q pr; echo plan > plan.local");
  await recoverAfterCrash(agentDir, root);
  assert.deepEqual((await proposals.apply({ id: "killed02" })).appliedFiles, ["plan.local"]);
});

test("a proposal that release 0.1.0 kept applies, and its worktree and refs then go", async () => {
  const place = setUp();
  const { root, state, proposals } = place;
  const home = join(state, "isolated/pi-isolated-kept0001");
  place.install("proposal-0.1.0", home);
  sh(
    root,
    `git fast-import --quiet < ${home}/refs.fast-import; rm ${home}/refs.fast-import
     git worktree add -q --detach ${home}/${basename(root)} $(git for-each-ref --format='%(refname)' 'refs/*/*/baseline')
     cd ${home}/${basename(root)}; ${WORK}; git add -A`,
  );
  assert.deepEqual(await proposals.list(repository()), []);
  await assertUsable(place, { id: "kept0001", label: "an isolated task", reason: "earlier-release" });
  assert.deepEqual(
    [existsSync(home), sh(root, "git for-each-ref refs/pi-native-subagents; git worktree list | wc -l").trim()],
    [false, "1"],
  );
});

test("a damaged proposal, or one whose content is gone, is named and changes nothing", async () => {
  const { root, state, install, proposals } = setUp();
  install("proposal-v1", state);
  write(state, { "proposals/broken01.json": "{" });
  assert.equal((await proposals.list(root)).length, 1);
  await assert.rejects(proposals.get("broken01"), { code: "ERR_DAMAGED" });
  await assert.rejects(proposals.apply({ id: "../proposals/held0001" }), { code: "ERR_NOT_FOUND" });
  sh(state, "rm receipts/blobs/*");
  await assert.rejects(proposals.apply({ id: "held0001" }), /content of dirty is missing/);
  assert.equal(read(root, "clean"), "clean\n");
});
