// Judges the same child with pi-subagents alone and with our function swapped in, and compares the verdicts.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { repository, scratch, sh } from "../support/repo.js";
import { addon, blocking, bothSides } from "../support/swapped.js";

const { ACCEPTANCE } = await import("../../dist/drop-in/acceptance-contract.js");
const { theirs, ours } = await bothSides(ACCEPTANCE);

/** `slow` lists the git commands that must still block. */
async function compare({ work = "true", folder = "", commands = [], root = repository(), status, slow = [] }) {
  const artifactsDir = scratch();
  const verify = commands.map((command, index) => ({ id: `v${index}`, ...(command.command ? command : { command }) }));
  const level = verify.length > 0 ? "verified" : "checked";
  const acceptance = { level, criteria: [], evidence: ["no-staged-files"], verify };
  const input = {
    acceptance,
    cwd: join(root, folder),
    output: "",
    report: { noStagedFiles: true },
    artifactsDir,
    runId: "r",
  };
  const judge = async (side) => {
    sh(root, `rm -rf ${artifactsDir}/*; if [ -e .git ]; then git reset -q --hard; git clean -fdq; fi; ${work}`);
    blocking.length = 0;
    const ledger = await side.evaluateAcceptance(input);
    return { ...ledger, verifyRuns: ledger.verifyRuns.map(({ durationMs: _, ...run }) => run) };
  };
  const [expected, ledger] = [await judge(theirs), await judge(ours)];
  assert.deepEqual(ledger, expected);
  assert.deepEqual([ledger.status, blocking], [status, slow]);
  return ledger;
}

const CASES = {
  "unstaged and untracked work": { work: "echo x >> a.txt; echo x > new", status: "checked" },
  "staged work with odd names, seen from a subfolder": {
    work: "git mv a.txt 'é b'; echo x > src/new; git add src; echo y >> src/new",
    folder: "src",
    status: "rejected",
  },
  "a gate after text, binary and mode changes": {
    work: "printf 'caf\\351\\n' >> a.txt; printf '\\0' > b.txt; chmod +x src/long.txt",
    commands: ["true"],
    status: "verified",
  },
  "a failing gate in a folder of its own": { commands: [{ command: "false", cwd: "src" }], status: "rejected" },
  "a second gate, after one that wrote nothing": {
    work: "echo x >> a.txt",
    commands: ["true", "test -e a.txt"],
    status: "verified",
  },
  "a second gate, after one that edited a file": {
    work: "echo x >> a.txt",
    commands: ["echo y >> a.txt", "true"],
    status: "verified",
    slow: ["rev-parse", "rev-parse", "diff"],
  },
  "a second gate, after one that only staged a new file": {
    work: "echo x > new",
    commands: ["git add new", "true"],
    status: "verified",
    slow: ["rev-parse", "rev-parse", "diff"],
  },
  "no repository": { root: scratch(), commands: ["true"], status: "verified", slow: ["status", "rev-parse"] },
};

for (const [name, story] of Object.entries(CASES)) test(`the same verdict: ${name}`, () => compare(story));

test("the probe agrees with this release, and not with one that asks git nothing that we know", async () => {
  assert.deepEqual(await ACCEPTANCE.probe(theirs, addon), { refused: {} });
  assert.deepEqual(await ACCEPTANCE.probe({ evaluateAcceptance: async () => ({}) }, addon), {
    refused: { evaluateAcceptance: "it runs git commands that we do not know" },
  });
});
