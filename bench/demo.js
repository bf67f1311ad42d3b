// `npm run demo`: real Pi and a scripted local model, so no API key is needed.

import { OURS, SUBAGENTS } from "../tests/support/home.js";
import { bash, gate, tool, writeFile } from "../tests/support/model.js";
import { startPi } from "../tests/support/pi.js";
import { largeRepository, makeDirty, scratch, sh, workTree } from "../tests/support/repo.js";
import { launch, startWithSubagents } from "../tests/support/subagents.js";
import { withCleanup } from "./in-pi.js";
import { ms, table } from "./measure.js";

/** @typedef {import("../tests/support/pi.js").Pi} Pi */

/** @param {string} text */
const heading = (text) => console.log(`\n== ${text}\n`);
/** @param {string} text */
const quote = (text) => console.log(text.replace(/^/gm, "    "));

/**
 * @param {string} cwd
 * @param {string} name
 * @param {string[]} packages
 * @param {string[]} dirtyFiles
 */
async function underSubagents(cwd, name, packages, [dirtyFile]) {
  const command = `echo child >> ${dirtyFile}; echo child >> pkg9/mod9/file2499.js; git commit -qm child pkg9/mod9/file2499.js`;
  return withCleanup(async (t) => {
    console.log(`${name}: starting Pi, and warming it up ...`);
    const pi = await startWithSubagents(t, { cwd, packages });
    await launch(pi, {});
    console.log(`${name}: timing a launch ...`);
    await pi.vitals();
    const { launchMs, git } = await launch(pi, {});
    const { longestFreezeMs } = await pi.vitals();
    console.log(`${name}: a child edits one file, commits another and times out ...`);
    const { changedFiles } = await launch(pi, { command, timeoutMs: Math.ceil(launchMs) * 2 + 1500 });
    return [name, ms(launchMs), ms(longestFreezeMs), git.length, changedFiles];
  });
}

/** @param {Pi} pi */
async function pauseAndResume(pi) {
  const scouts = ["api", "docs"].map((id) => ({ id, response: gate(tool("ls", {})) }));
  const ticket = await pi.ticket(
    scouts.map(({ id, response }) => ({
      id,
      agent: "scout",
      prompt: pi.model.script(id, response, `Looked at ${id}.`),
    })),
  );
  await Promise.all(scouts.map(({ response }) => response.reached));
  console.log("Two scouts are waiting for the model.\n> /delegate pause");
  quote(await pi.command("/delegate pause"));
  for (const { response } of scouts) response.open();
  await ticket.reaches("PAUSED");
  console.log("Their responses and tools finish, and then nothing is sent for a second:");
  quote((await ticket.act("wait", { timeoutMs: 1000 })).text);
  console.log(`Requests so far: ${pi.model.requests.length}\n> /delegate resume`);
  quote(await pi.command("/delegate resume"));
  quote((await ticket.delivered()).content);
}

/**
 * @param {Pi} pi
 * @param {string[]} dirtyFiles
 */
async function receiptAndUndo(pi, [dirtyFile]) {
  const before = workTree(pi.cwd);
  const steps = [
    writeFile("NOTES.md", "A new file.\n"),
    bash(`sed -i '1s/.*/\\/\\/ rewritten/' ${dirtyFile}`),
    "I only added a note.",
  ];
  const { text, receipt } = await pi.task({ agent: "coder", prompt: pi.model.script("note", ...steps) });
  quote(text);
  for (const command of [`/receipts diff ${receipt.id}`, `/receipts undo ${receipt.id} --yes`]) {
    console.log(`> ${command}`);
    quote(await pi.command(command));
  }
  if (workTree(pi.cwd) !== before) throw new Error("The undo did not restore the files.");
  console.log(
    `Every file is as it was, byte for byte, and ${sh(pi.cwd, "git status --porcelain | wc -l").trim()} still have your uncommitted changes.`,
  );
}

/**
 * @param {Pi} pi
 * @param {string[]} dirtyFiles
 */
async function undoOneOfTwo(pi, [, dirtyFile = ""]) {
  /** @type {(name: string, command: string) => Promise<string>} */
  const runChild = async (name, command) => {
    console.log(`The ${name} child runs: ${command}`);
    const task = pi.model.script(name, bash(command), "Done.");
    const { content } = await pi.call("subagent", { agent: "hand", task, async: false });
    quote(content.at(-1).text);
    return content.at(-1).text.match(/^Receipt (\w+)/m)[1];
  };
  const editByHand = `echo '// yours' >> ${dirtyFile}`;
  const secondChild = `echo '// second' >> ${dirtyFile}; echo 'Keep me.' > KEEP.md`;
  const expected = scratch();
  sh(expected, `cp -a '${pi.cwd}/.' .; ${secondChild}; ${editByHand}`);

  console.log(`You have uncommitted changes in ${dirtyFile}, among others.`);
  const first = await runChild("first", `sed -i '1i // first' ${dirtyFile}; rm pkg9/mod9/file2499.js`);
  await runChild("second", secondChild);
  console.log(`Then you run: ${editByHand}`);
  sh(pi.cwd, editByHand);
  for (const command of [`/receipts undo ${first} --yes`, `/receipts ${dirtyFile}`]) {
    console.log(`> ${command}`);
    quote(await pi.command(command));
  }
  if (workTree(pi.cwd) !== workTree(expected)) throw new Error("The undo did not take back just the first child.");
  console.log("Every file is as if the first child had never run. The second child's work and yours are kept.");
}

/** @param {Pi} pi */
async function commitOneOfTwo(pi) {
  console.log("You edit line 15 of src/long.txt, and two agents then change the same file.");
  sh(pi.cwd, "sed -i '15s/.*/yours/' src/long.txt");
  const tasks = { fix: "1s/.*/the fix/; 30s/.*/a stray line/", docs: "8s/.*/the docs/" };
  for (const [id, edit] of Object.entries(tasks)) {
    const prompt = pi.model.script(id, bash(`sed -i '${edit}' src/long.txt`), "Done.");
    await pi.task({ id, agent: "coder", prompt });
  }
  for (const command of ["diff --all", "undo fix src/long.txt:30 --yes", 'commit fix -m "Fix line 1" --yes']) {
    console.log(`> /receipts ${command}`);
    quote(await pi.command(`/receipts ${command}`));
  }
  const [committed, left] = ["show", "diff"].map((command) => sh(pi.cwd, `git ${command} | grep '^+[a-z]'`));
  if (committed !== "+the fix\n" || left !== "+the docs\n+yours\n")
    throw new Error("The commit did not hold just the first agent's line.");
  console.log("The commit holds the fix alone. The stray line is gone, and the other two are still uncommitted.");
}

console.log("Making a repository of 5,000 files, 200 of them dirty ...");
const cwd = largeRepository(5000);
const dirty = makeDirty(cwd, 200);

heading("1. pi-subagents, without us and with us");
const rows = [
  await underSubagents(cwd, "Without us", [SUBAGENTS], dirty),
  await underSubagents(cwd, "With us", [SUBAGENTS, OURS], dirty),
];
const row = table(
  "A foreground launch",
  "",
  "Launch time",
  "Longest freeze",
  "Git processes",
  "Changed files reported",
);
for (const cells of rows) row(...cells);

await withCleanup(async (t) => {
  const pi = await startPi(t, { cwd });
  heading("2. The delegate tool: pause and resume");
  await pauseAndResume(pi);
  heading("3. A receipt, and an undo");
  await receiptAndUndo(pi, dirty);
});

await withCleanup(async (t) => {
  heading("4. Two children of pi-subagents in a dirty tree, and one of them undone");
  await undoOneOfTwo(await startWithSubagents(t, { cwd, packages: [SUBAGENTS, OURS] }), dirty);
});

await withCleanup(async (t) => {
  heading("5. Two agents in one file: one hunk rejected, and one agent's lines committed");
  await commitOneOfTwo(await startPi(t));
});
