import assert from "node:assert/strict";
import { test } from "node:test";
import { call, prompt, start } from "../other-agents/support.js";
import { OURS, SUBAGENTS } from "../support/home.js";
import { bash, gate, textOf, tool, writeFile } from "../support/model.js";
import { startPi, until } from "../support/pi.js";
import { latch, read, sh, write } from "../support/repo.js";

const STOPPED = /^STOPPED ONCE/;
const reads = (path) => tool("read", { path });
/** The results of a child's tool calls, as its model was sent them. */
const resultsOf = (pi, name) =>
  pi.model
    .requestsOf(name)
    .at(-1)
    .body.messages.filter(({ role }) => role === "tool")
    .map(textOf);

test("the main agent's stale write is stopped once, and a write over what it has seen is not", async (t) => {
  // As on macOS, where the scan after a command, and the last one, are not waited for.
  const pi = await startPi(t, { env: { PI_NATIVE_SUBAGENTS_MONITOR: "off" } });
  await prompt(pi, [reads("a.txt"), bash("echo generated >> a.txt")]);
  sh(pi.cwd, "echo 'by hand' >> a.txt");
  const stale = writeFile("a.txt", "rewritten\n");
  const [stopped] = await prompt(pi, [stale]);
  assert.match(stopped.text, /^STOPPED ONCE.*\na\.txt, changed by the user:\n {2}\+by hand\nRead/);
  assert.equal(read(pi.cwd, "a.txt"), "a\ngenerated\nby hand\n");

  // The user says to go ahead.
  await prompt(pi, [stale]);
  assert.equal(read(pi.cwd, "a.txt"), "rewritten\n");
  await until(() => /LOST WORK: main agent .* by hand in a\.txt/.test(pi.notices().join()));

  const from = pi.events.length;
  write(pi.cwd, { "b.txt": "b\nread by the tool\n", "c.txt": "read by the shell\n" });
  await prompt(pi, [reads("b.txt"), bash("cat -n c.txt")]);
  await prompt(pi, [writeFile("b.txt", "b\nchanged\n"), writeFile("c.txt", "changed\n")]);
  assert.equal(sh(pi.cwd, "cat b.txt c.txt"), "b\nchanged\nchanged\n");
  assert.doesNotMatch(pi.notices(from).join(), /LOST WORK/);
});

test("a delegate child is stopped once, unless the guard is off", async (t) => {
  for (const guard of [true, false]) {
    const pi = await startPi(t, { config: { receipts: { guard } } });
    sh(pi.cwd, "echo mine >> a.txt");
    const reset = bash("git reset -q --hard; cat a.txt");
    const { text } = await pi.delegate({ tasks: [{ prompt: pi.model.script("child", reset, reset, "Done.") }] });
    const [first, second] = resultsOf(pi, "child");
    assert.deepEqual([STOPPED.test(first), second], [guard, "a\n"]);
    assert.match(text, /LOST WORK/);
  }
});

test("children of pi-subagents are stopped, and one in another process stops the main agent", async (t) => {
  const pi = await start(t, { packages: [SUBAGENTS, OURS] });
  sh(pi.cwd, "echo mine >> a.txt");
  await call(pi, "subagent", {
    agent: "hand",
    task: pi.model.script("near", bash("git stash"), "Done."),
    async: false,
  });
  assert.match(resultsOf(pi, "near")[0], /^STOPPED ONCE.* stash .*\na\.txt, changed by the user/);

  const [tests, end] = [latch(), gate("Done.")];
  const steps = [bash("echo theirs >> b.txt"), bash("rm a.txt"), bash(`${tests.command}; exit 1`), end];
  await call(pi, "subagent", { agent: "hand", task: pi.model.script("far", ...steps), async: true });
  await until(tests.reached);
  const [stopped] = await prompt(pi, [bash("git checkout ."), writeFile("new.txt", "new\n")]);
  assert.match(stopped.text, /^STOPPED ONCE.*\nb\.txt, changed by hand#\w+ \(still running\):\n {2}\+theirs\nLeave/);
  tests.open();
  await end.reached;
  const [, removal, failure] = resultsOf(pi, "far");
  assert.match(removal, STOPPED);
  assert.match(failure, /NOTE: while this command ran, main agent changed new\.txt\./);
  assert.equal(sh(pi.cwd, "cat a.txt b.txt"), "a\nmine\nb\ntheirs\n");
  end.open();
});
