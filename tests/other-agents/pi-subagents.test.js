import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { OLD_PI, OLD_SUBAGENTS, OURS, SUBAGENTS } from "../support/home.js";
import { bash, gate, hang, textOf, tool } from "../support/model.js";
import { until } from "../support/pi.js";
import { latch, read, repository, scratch, write } from "../support/repo.js";
import {
  call,
  conversationOf,
  creates,
  ids,
  lastRequest,
  notice,
  ownFiles,
  prompt,
  receiptsOf,
  receiptWith,
  start,
  toldIn,
} from "./support.js";

const foreground = (pi, task, more) => call(pi, "subagent", { agent: "hand", task, async: false, ...more });

async function background(pi, args) {
  // The notices of 0.67 do not name their run, so a test waits for one at a time.
  const from = pi.events.length;
  const { text } = await call(pi, "subagent", { async: true, ...args });
  assert.deepEqual(toldIn(text), []);
  const { message } = await pi.event(({ message }) => message?.customType === "subagent-notify", from);
  return notice(pi, "subagent-notify", JSON.stringify(message.content));
}

/** Launches with a time limit that grows until the child has run its command, which a busy machine may not allow. */
async function timingOut(pi, file, launch) {
  for (let timeoutMs = 3000; ; timeoutMs *= 2) {
    const text = await launch(pi.model.script(file, bash(`echo x > ${file}; sleep 600`), hang), timeoutMs);
    if (existsSync(join(pi.cwd, file))) return text;
  }
}

const SETUPS = {
  "0.88.1, listed first": { packages: [SUBAGENTS, OURS] },
  "0.88.1, listed second": { packages: [OURS, SUBAGENTS] },
  "0.67.0": { cli: OLD_PI, packages: [OURS, OLD_SUBAGENTS] },
};

for (const [name, setup] of Object.entries(SETUPS)) {
  test(`foreground and background children of pi-subagents ${name} get receipts that undo`, async (t) => {
    const pi = await start(t, setup);
    write(pi.cwd, { "a.txt": "mine\n" });
    const result = await foreground(pi, pi.model.script("append", bash("echo child >> a.txt"), "Done."));
    const first = await receiptWith(pi, "a.txt");
    assert.match(result.text, new RegExp(`Receipt ${first.id}: 1 file changed \\(\\+1 -0\\)\n  modified a.txt`));
    assert.doesNotMatch(JSON.stringify(result.details), new RegExp(first.id));

    const { stored, sent } = await background(pi, { agent: "hand", task: creates(pi, "later") });
    const second = await receiptWith(pi, "later");
    assert.deepEqual([toldIn(stored), toldIn(sent)], [[], ids(second)]);

    const { sessionId, entries } = await conversationOf(pi);
    for (const [index, { about }] of [first, second].entries()) {
      const { source, agent, conversation, entry, cost } = about;
      assert.deepEqual([source, agent, conversation, entry], ["subagent", "hand", sessionId, entries[index]]);
      assert.equal(cost.toFixed(6), "0.000240");
      assert.ok(read(about.transcript).includes(about.prompt.split("\n")[0]));
    }
    assert.equal(first.about.prompt.split("\n")[0], "Play [[append]]");
    assert.deepEqual(ids(...(await receiptsOf(pi))), ids(first, second));

    await pi.command(`/receipts undo ${first.id} --yes`);
    assert.deepEqual([read(pi.cwd, "a.txt"), read(pi.cwd, "later")], ["mine\n", "later\n"]);
  });
}

test("each foreground call is told of its own children: parallel, nested, idle, destructive, isolated or timed out", async (t) => {
  const pi = await start(t, { packages: [SUBAGENTS, OURS] });

  // Both children are under way before either writes, and their calls do not overlap.
  const [bothAsked, firstWrote] = [Promise.withResolvers(), Promise.withResolvers()];
  const tasks = [
    pi.model.script(
      "one",
      () => bothAsked.promise.then(() => bash("touch one")),
      () => {
        firstWrote.resolve();
        return "Done.";
      },
    ),
    pi.model.script(
      "two",
      () => {
        bothAsked.resolve();
        return firstWrote.promise.then(() => bash("touch two"));
      },
      "Done.",
    ),
  ];
  const workflow = `return runs.all(${JSON.stringify(tasks.map((task, key) => ({ key: `k${key}`, agent: "hand", task, async: false })))})`;
  const parallel = await call(pi, "subagent", {
    workflow: join(write(scratch(), { "w.js": workflow }), "w.js"),
    async: false,
  });
  assert.deepEqual(toldIn(parallel.text), ids(await receiptWith(pi, "one"), await receiptWith(pi, "two")));
  assert.match(await pi.command("/receipts diff k1"), /^Receipt \w+ · task k1 \(hand#\w+\)\n\nadded two/);

  const inner = tool("subagent", { agent: "hand", task: creates(pi, "inner"), async: false });
  const nested = await foreground(pi, pi.model.script("outer", bash("touch outer"), inner, "Done."), { agent: "boss" });
  const [boss, hand] = [await receiptWith(pi, "outer"), await receiptWith(pi, "inner")];
  assert.deepEqual(toldIn(nested.text), ids(boss, hand));
  assert.deepEqual(toldIn(textOf(pi.model.requestsOf("outer").at(-1).body.messages.at(-1))), ids(hand));
  assert.equal(hand.about.conversation, boss.about.conversation);

  assert.match((await foreground(pi, pi.model.script("idle", "I fixed it."))).text, /Receipt \w+: no files changed/);
  assert.deepEqual(toldIn((await foreground(pi, pi.model.script("look", "Fine."), { agent: "reader" })).text), []);

  write(pi.cwd, { "a.txt": "mine\n" });
  const from = pi.events.length;
  const reset = bash("git checkout a.txt");
  // The guard stops the first of the two.
  const { text } = await foreground(pi, pi.model.script("reset", reset, reset, "Done."));
  const alert = /LOST WORK: hand#\w+ .*made by hand in a.txt.* back: (.*)/;
  assert.match(pi.notices(from).join("\n"), alert);
  await pi.command(`${text.match(alert)[1]} --yes`);
  assert.equal(read(pi.cwd, "a.txt"), "mine\n");

  const late = await timingOut(pi, "late", async (task, timeoutMs) => (await foreground(pi, task, { timeoutMs })).text);
  assert.deepEqual(toldIn(late), ids(await receiptWith(pi, "late")));

  await prompt(pi, [bash("git add -A; git commit -qm all")]);
  const isolated = await foreground(pi, creates(pi, "apart"), { worktree: true });
  const apart = await receiptWith(pi, "apart");
  assert.deepEqual([apart.applied, toldIn(isolated.text)], [false, ids(apart)]);
});

test("background workflows, nested children, external programs and timeouts are told with their notices", async (t) => {
  const pi = await start(t, { packages: [OURS, SUBAGENTS] });
  const steps = ["w1", "w2"].map((key) => `await runs.run("${key}", { agent: "hand", task: "${creates(pi, key)}" });`);
  const workflow = await background(pi, { workflow: join(write(scratch(), { "w.js": steps.join("\n") }), "w.js") });
  assert.deepEqual(toldIn(workflow.sent), ids(await receiptWith(pi, "w1"), await receiptWith(pi, "w2")));
  assert.match(await pi.command("/receipts diff w1,w2"), /^2 receipts · task w1 \(hand#\w+\), task w2 \(hand#/);

  const inner = tool("subagent", { agent: "hand", task: creates(pi, "inner"), async: false });
  const nested = await background(pi, {
    agent: "boss",
    task: pi.model.script("outer", bash("touch outer"), inner, "Done."),
  });
  const grandchild = await receiptWith(pi, "inner");
  assert.deepEqual(toldIn(nested.sent), ids(await receiptWith(pi, "outer"), grandchild));

  const external = await background(pi, { agent: "outsider", task: "Copy this." });
  const copied = await receiptWith(pi, "from-outside.txt");
  assert.deepEqual(toldIn(external.sent), ids(copied));
  assert.deepEqual([copied.about.agent, copied.about.prompt.split("\n")[0]], ["outsider", "Copy this."]);

  const late = await timingOut(
    pi,
    "late",
    async (task, timeoutMs) => (await background(pi, { agent: "hand", task, timeoutMs })).sent,
  );
  assert.deepEqual(toldIn(late), ids(await receiptWith(pi, "late")));

  const { sessionId, sessionFile, entries } = await conversationOf(pi);
  assert.deepEqual([grandchild.about.conversation, grandchild.about.entry], [sessionId, entries[1]]);
  assert.deepEqual((await receiptsOf(pi)).filter(({ about }) => about.source !== "subagent").map(ownFiles), []);

  // The provider's cache holds only if every later request starts with the same messages.
  const before = lastRequest(pi).slice(1);
  await pi.command("/test-reload");
  await prompt(pi, []);
  assert.deepEqual(lastRequest(pi).slice(1, before.length + 1), before);
  await pi.stop();
  const resumed = await pi.again({ args: ["--session", sessionFile] });
  await call(resumed, "subagent", { action: "status", id: grandchild.about.runId });
  assert.deepEqual(lastRequest(resumed).slice(1, before.length + 1), before);
  assert.deepEqual(
    toldIn(
      lastRequest(resumed)
        .slice(before.length + 1)
        .join("\n"),
    ),
    [],
  );
});

test("a notice's receipt leaves a later change of the system prompt in its place", async (t) => {
  const extension = `
    export default (pi) => pi.on("before_agent_start", ({ prompt, systemPromptOptions: { sections } }) => {
      if (prompt.includes("anew")) sections.late = "A late rule.";
    });`;
  const pi = await start(t, {
    packages: [SUBAGENTS, OURS],
    args: ["--extension", join(write(scratch(), { "late.js": extension }), "late.js")],
    prepare({ agentDir }) {
      const models = JSON.parse(read(agentDir, "models.json"));
      models.providers.local.compat = { supportsMidConvoSystemMessages: true };
      write(agentDir, { "models.json": JSON.stringify(models) });
    },
  });
  await background(pi, { agent: "hand", task: creates(pi, "made") });
  const before = lastRequest(pi);
  await prompt(pi, [], "anew");
  assert.deepEqual(lastRequest(pi).slice(0, before.length), before);
  assert.match(lastRequest(pi).slice(before.length).join(), /A late rule/);
});

test("background children in another repository or a worktree are told with their notices", async (t) => {
  const pi = await start(t, { packages: [SUBAGENTS, OURS] });
  const cwd = repository();
  const abroad = await background(pi, { agent: "hand", task: creates(pi, "abroad"), cwd });
  assert.deepEqual(toldIn(abroad.sent), ids(await receiptWith({ ...pi, cwd }, "abroad")));
  const isolated = await background(pi, { agent: "hand", task: creates(pi, "apart"), worktree: true });
  const apart = await receiptWith(pi, "apart");
  assert.deepEqual([apart.applied, toldIn(isolated.sent)], [false, ids(apart)]);
});

test("the logs that pi-subagents keeps in the project are not the child's work", async (t) => {
  const config = JSON.stringify({ toolActivation: "eager", artifactDir: "project" });
  const pi = await start(t, { packages: [SUBAGENTS, OURS], files: { "extensions/subagent/config.json": config } });
  await foreground(pi, creates(pi, "near"));
  await background(pi, { agent: "hand", task: creates(pi, "far") });
  assert.ok(existsSync(join(pi.cwd, ".pi/subagents/artifacts")));
  assert.deepEqual((await receiptsOf(pi)).map(ownFiles), [["near"], ["far"]]);
});

test("a wait tool with a name of the user's own takes no credit for the child's work", async (t) => {
  const config = JSON.stringify({ toolActivation: "eager", waitTool: { name: "linger" } });
  const pi = await start(t, { packages: [SUBAGENTS, OURS], files: { "extensions/subagent/config.json": config } });
  const held = gate(bash("touch awaited"));
  const launch = tool("subagent", { agent: "hand", task: pi.model.script("awaited", held, "Done."), async: true });
  const running = prompt(pi, [launch, tool("linger", {})]);
  await Promise.all([held.reached, pi.event(({ toolName }) => toolName === "linger")]);
  held.open();
  await running;
  const receipt = await receiptWith(pi, "awaited");
  await until(() => lastRequest(pi).join().includes(receipt.id));
  assert.deepEqual(toldIn(lastRequest(pi).join("\n")), ids(receipt));
});

test("a background child that is stopped or killed in a shell call gets a receipt that undoes", async (t) => {
  const pi = await start(t, { packages: [SUBAGENTS, OURS] });
  const endings = {
    stopped: ({ runId }) => call(pi, "subagent", { action: "stop", id: runId }),
    killed: ({ asyncDir }) => process.kill(JSON.parse(read(asyncDir, "status.json")).pid, "SIGKILL"),
  };
  for (const [name, end] of Object.entries(endings)) {
    write(pi.cwd, { [name]: "mine\n" });
    const shell = latch();
    const task = pi.model.script(name, bash(`echo child >> ${name}; ${shell.command}`));
    const { details } = await call(pi, "subagent", { agent: "hand", task, async: true });
    await until(shell.reached);
    await end(details);
    await notice(pi, "subagent-notify", details.runId);
    shell.open();
    const receipt = await receiptWith(pi, name);
    // The result of the call that stops a child has the receipt, if the runner has stored it by then.
    const told = toldIn(lastRequest(pi).join("\n"));
    assert.equal(told.filter((id) => id === receipt.id).length, 1, name);
    await pi.command(`/receipts undo ${receipt.id} --yes --ambiguous`);
    assert.equal(read(pi.cwd, name), "mine\n");
  }
});

test("when recording fails the children run all the same, and the doctor says why", async (t) => {
  const pi = await start(t, { packages: [SUBAGENTS, OURS], files: { "native-subagents": "a file, not a folder" } });
  const { text } = await foreground(pi, creates(pi, "near"));
  const { sent } = await background(pi, { agent: "hand", task: creates(pi, "far") });
  assert.deepEqual([read(pi.cwd, "near"), read(pi.cwd, "far")], ["near\n", "far\n"]);
  assert.doesNotMatch(text + sent, /receipt/i);
  const doctor = await pi.command("/delegate doctor");
  assert.match(doctor, /^ {2}hand#\w+.* no receipt.*not a directory/im);
  assert.match(doctor, /^ {2}In a background runner: hand#\w+.* no receipt.*not a directory/im);
});
