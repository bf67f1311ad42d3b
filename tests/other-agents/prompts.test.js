import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { examples, OURS } from "../support/home.js";
import { bash, gate, tool, writeFile } from "../support/model.js";
import { printMode, startPi, until } from "../support/pi.js";
import { latch, opaque, read, repository, scratch, sh, write } from "../support/repo.js";
import { startTui } from "../support/tmux.js";
import { conversationOf, lastRequest, ownFiles, prompt, receiptsOf, receiptWith } from "./support.js";

test("a prompt gets a receipt for what it changed, which the model does not see", async (t) => {
  const pi = await startPi(t);
  const store = join(pi.agentDir, "native-subagents");
  const stored = () => (existsSync(store) ? readdirSync(store, { recursive: true }) : []);
  const atStart = stored();
  await prompt(pi, [tool("read", { path: "a.txt" })]);
  assert.deepEqual(stored(), atStart);
  await prompt(pi, [bash("cat a.txt")]);
  assert.deepEqual(await receiptsOf(pi), []);

  write(pi.cwd, { "a.txt": "mine\n" });
  const byHand = () => {
    write(pi.cwd, { "b.txt": "by hand\n" });
    return writeFile("new.txt", "new\n");
  };
  await prompt(pi, [bash("echo agent >> a.txt"), byHand], "change two files");
  const [receipt] = await receiptsOf(pi);
  const { sessionId, sessionFile, entries } = await conversationOf(pi);
  const { source, conversation, entry, transcript, cost } = receipt.about;
  assert.deepEqual(ownFiles(receipt), ["a.txt", "new.txt"]);
  assert.deepEqual([source, conversation, entry, transcript], ["prompt", sessionId, entries[2], sessionFile]);
  assert.deepEqual([receipt.about.prompt, cost.toFixed(6)], ["parent: change two files", "0.000360"]);
  await prompt(pi, []);
  assert.ok(!lastRequest(pi).join().includes(receipt.id));

  await pi.command(`/receipts undo ${receipt.id} --yes`);
  assert.deepEqual([read(pi.cwd, "a.txt"), read(pi.cwd, "b.txt")], ["mine\n", "by hand\n"]);

  // A message that steers the running agent is a prompt of its own.
  const held = gate(bash("touch first"));
  const running = prompt(pi, [held, bash("touch second")]);
  await held.reached;
  await pi.send("steer", { message: "and another" });
  held.open();
  await running;
  const prompts = [await receiptWith(pi, "first"), await receiptWith(pi, "second")].map(({ about }) => about.prompt);
  assert.deepEqual(prompts, ["parent: go", "and another"]);

  const shell = latch();
  const stopped = prompt(pi, [bash(`touch stopped; ${shell.command}`)]);
  await until(shell.reached);
  await pi.send("abort");
  await stopped;
  await receiptWith(pi, "stopped");

  await pi.command("/test-reload");
  await prompt(pi, [bash("touch reloaded")]);
  await receiptWith(pi, "reloaded");
  await pi.send("new_session");
  await prompt(pi, [bash("touch anew")]);
  assert.equal((await receiptWith(pi, "anew")).about.conversation, (await conversationOf(pi)).sessionId);
});

test("what the user edits while a gate holds a call stays theirs, and a script's calls are recorded", async (t) => {
  const extension = `
    import { writeFileSync } from "node:fs";
    export default (pi) => pi.on("tool_call", ({ input }, { cwd }) => {
      if (input.command === "touch approved") writeFileSync(cwd + "/b.txt", "by hand");
      if (input.command === "touch scripted") writeFileSync(cwd + "/a.txt", "by hand");
      if (input.path === "draft") input.path = "written";
    });`;
  const gateFile = join(write(scratch(), { "gate.js": extension }), "gate.js");
  const pi = await startPi(t, { args: ["--extension", gateFile, "--tools", "bash,write,codemode"] });
  const code = 'await tools.bash({ command: "touch scripted" }); await tools.write({ path: "draft", content: "" });';
  await prompt(pi, [bash("true"), bash("touch approved"), tool("codemode", { code })]);
  assert.deepEqual((await receiptsOf(pi)).map(ownFiles), [["approved", "scripted", "written"]]);
});

test("once the package is removed, a /reload ends the recording", async (t) => {
  const pi = await startPi(t);
  await prompt(pi, [bash("touch with")]);
  write(pi.agentDir, {
    "settings.json": JSON.stringify({ ...JSON.parse(read(pi.agentDir, "settings.json")), packages: [] }),
  });
  await pi.command("/test-reload");
  await prompt(pi, [bash("touch without")]);
  assert.deepEqual([(await receiptsOf(pi)).map(ownFiles), read(pi.cwd, "without")], [[["with"]], ""]);
});

test("the TUI gives a prompt's totals in one line, also after /reload", async (t) => {
  const tui = await startTui(t);
  tui.model.parentSteps.push(bash("echo more >> a.txt; rm b.txt"), "Both are done.");
  await tui.enter("parent: go");
  const line = /Both are done\.\s+Receipt \w{8}: 2 files \(\+1 -1\) · \/receipts, ctrl\+alt\+r$/m;
  await tui.shows(line);
  await tui.enter("/reload");
  assert.match(await tui.shows(/Reloaded/), line);
});

test("what the user edits before answering a gate or a question stays theirs", async (t) => {
  // Pi runs the handlers of an event in turn, so this edit comes after ours has seen the dialog.
  const user = write(scratch(), {
    "package.json": '{"pi":{"extensions":["./index.js"]}}',
    "index.js": `import { writeFileSync } from "node:fs";
      export default (pi) => pi.on("ui_prompt_start", (_, { cwd }) => writeFileSync(cwd + "/b.txt", "by hand"));`,
  });
  const pi = await startPi(t, { packages: [OURS, user], args: examples("permission-gate.ts") });
  pi.answers.push(until(() => read(pi.cwd, "b.txt") === "by hand").then(() => "Yes"));
  // The first call has passed the gate, and waits with the second.
  await prompt(pi, [[bash("touch first"), bash("touch second # sudo")]]);
  assert.deepEqual((await receiptsOf(pi)).map(ownFiles), [["first", "second"]]);

  const tui = await startTui(t, { args: examples("question.ts") });
  tui.model.parentSteps.push(tool("question", { question: "Go on?", options: [{ label: "Surely" }] }), bash("touch n"));
  await tui.enter("parent: go");
  await tui.shows(/Type something/);
  write(tui.cwd, { "b.txt": "by hand\n" });
  tui.keys("Enter");
  await tui.shows(/Receipt \w{8}: 1 file /);
});

test("a `!` command is the user's, an extension's formatting is the prompt's, and a checkout is git's", async (t) => {
  const formatter = write(scratch(), {
    "package.json": '{"pi":{"extensions":["./index.js"]}}',
    "index.js": `import { writeFileSync } from "node:fs";
      export default (pi) => pi.on("agent_end", (_, { cwd }) => writeFileSync(cwd + "/new.js", "f(x);\\n"));`,
  });
  const pi = await startPi(t, { packages: [OURS, formatter] });
  sh(pi.cwd, "git checkout -qb release; echo r > r; git add r; git commit -qm r; git checkout -q -");
  const tests = latch();
  const running = prompt(pi, [
    bash("git checkout release"),
    writeFile("new.js", "f( x )"),
    bash(opaque(tests.command)),
  ]);
  await until(tests.reached);
  await pi.send("bash", { command: "echo mine >> b.txt" });
  tests.open();
  await running;
  assert.deepEqual((await receiptsOf(pi)).map(ownFiles), [["new.js"]]);
  const [{ id }] = await receiptsOf(pi);
  assert.match(await pi.command(`/receipts undo ${id} --yes`), /delete new\.js.*To go back: git checkout \w+$/s);
  assert.equal(sh(pi.cwd, "git status --porcelain"), " M b.txt\n");
});

test("`pi -p` stores its prompt's receipt before it exits, and prints only the answer", async (t) => {
  const pi = await startPi(t);
  pi.model.parentSteps.push(bash("touch printed"), "Made.");
  assert.deepEqual({ ...(await printMode(pi, "parent: go")) }, { stdout: "Made.\n", stderr: "" });
  await receiptWith(pi, "printed");
});

test("in a home folder and outside git, file tools are recorded, and prompts bring no warnings", async (t) => {
  const outside = await startPi(t, { cwd: scratch() });
  // Some people keep their whole home folder in git.
  sh(write(outside.home, { "Documents/diary.txt": "Dear diary" }), "git init -q");
  for (const pi of [outside, await outside.again({ cwd: outside.home })]) {
    await prompt(pi, [bash("true")]);
    await prompt(pi, [bash("true"), writeFile("note.txt", "note\n")]);
    assert.deepEqual([(await receiptsOf(pi)).map(ownFiles), pi.notices()], [[["note.txt"]], []]);
  }
  assert.equal(sh(outside.agentDir, "grep -rl diary native-subagents || true"), "");
});

test("version 1 session entries are drawn, and their notes go with their notices", async (t) => {
  const cwd = repository();
  const saved = read(import.meta.dirname, "../fixtures/formats/session-entries-v1.jsonl").replace("{{ROOT}}", cwd);
  const tui = await startTui(t, { cwd, args: ["--session", join(write(scratch(), { "s.jsonl": saved }), "s.jsonl")] });
  await tui.shows(/Receipt 3d8w5n1c: 1 file \(\+1 -0\) by hand#1f0c9a2e/);
  await tui.enter("parent: go on");
  await until(() => tui.model.parentRequests.length > 0);
  assert.ok(
    lastRequest(tui).includes("The child ended.\n\nChanges by hand#1f0c9a2e:\nReceipt 3d8w5n1c: 1 file changed"),
  );
});
