import assert from "node:assert/strict";
import { appendFileSync, existsSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { agentFile } from "../support/home.js";
import { bash, gate, hang, tool, writeFile } from "../support/model.js";
import { startPi, until } from "../support/pi.js";
import { latch, read, repository, scratch, sh } from "../support/repo.js";

const REPORT = {
  changedFiles: ["a.txt"],
  testsAddedOrUpdated: [],
  commandsRun: ["make test"],
  residualRisks: [],
  noStagedFiles: true,
};
const fenced = (report) => `Done.\n\`\`\`acceptance-report\n${JSON.stringify(report)}\n\`\`\``;

test("the completion guard goes by evidence, never by wording", async (t) => {
  const pi = await startPi(t);
  const coder = (steps, fields) =>
    pi.task({
      agent: "coder",
      prompt: `Do not edit anything. ${pi.model.script("a", ...steps, "I fixed it.")}`,
      ...fields,
    });
  const idle = await coder([bash("echo x >> a.txt; git checkout -q a.txt"), writeFile("b.txt", "b\n")]);
  assert.match(idle.error, /^Subagent completed without making edits for an implementation task\./);
  assert.deepEqual([idle.output, idle.effects.fileMutation.status], ["I fixed it.", "missing"]);
  assert.ok(!(await coder([() => appendFileSync(join(pi.cwd, "a.txt"), "the user's\n") ?? bash("true")])).ok);

  for (const step of [bash("echo x >> a.txt"), bash("echo x > new"), bash("git commit -q --allow-empty -m empty")])
    assert.ok((await coder([step])).ok);
  assert.ok((await coder([], { completionGuard: false })).ok);
  assert.equal((await coder([bash("true")], { cwd: scratch() })).effects.fileMutation.status, "unknown");
  assert.ok((await pi.task({ prompt: "Implement the feature and fix the bug." })).ok);
  assert.match(await pi.refusal([{ agent: "scout", prompt: "go", completionGuard: true }]), /no tool that can write/);
});

test("a task that is cut off says what it had changed and what it was doing", async (t) => {
  const pi = await startPi(t);
  const stuck = latch();
  const ticket = await pi.ticket([
    { agent: "reviewer", prompt: pi.model.script("a", bash(`echo x >> a.txt; echo x > new; ${stuck.command}`)) },
  ]);
  await until(stuck.reached);
  await ticket.act("cancel", { force: true });
  const [{ ok, timeoutRecovery, output, sessionFile }] = (await ticket.delivered()).details.results;
  assert.partialDeepStrictEqual(timeoutRecovery, {
    termination: "stopped",
    changedFiles: ["a.txt", "new"],
    currentTool: "bash",
    transcriptPath: sessionFile,
  });
  assert.ok(!ok && existsSync(timeoutRecovery.artifactPaths.descriptorPath));
  assert.match(output, /^Recovery summary:\n.*unfinished tool call: bash echo x/s);

  const half = await pi.task({
    agent: "reviewer",
    deadlineMs: 1000,
    prompt: pi.model.script("b", { text: "Looks good to me", hold: hang() }),
  });
  assert.deepEqual([half.ok, half.timeoutRecovery.termination], [false, "timed-out"]);
  assert.match(half.output, /^Looks good to me\n\nRecovery summary:/);
});

test("after SIGKILL, the next Pi in the project reports the run, and resumeFrom keeps its contract", async (t) => {
  const reader =
    'export default (pi) => { const seen = process.env.PI_SUBAGENT_EXTENSION_BINDINGS; pi.on("before_provider_request", ({ payload }) => ({ ...payload, seen })); };';
  const pi = await startPi(t, {
    files: { "agents/own.md": agentFile("own", "tools: bash\nextensions: reader.js"), "agents/reader.js": reader },
    config: { fastModels: ["local/*"] },
  });
  const held = gate("never");
  const ticket = await pi.ticket([
    {
      agent: "own",
      fast: true,
      extensionBindings: { "x/1": 1 },
      prompt: pi.model.script("a", bash("echo x >> a.txt; echo x > new"), held),
    },
  ]);
  await held.reached;
  assert.deepEqual((await pi.again()).notices(), [], "a live run is not an interrupted one");
  await pi.stop("SIGKILL");
  assert.deepEqual((await pi.again({ cwd: repository() })).notices(), []);

  const next = await pi.again({ cwd: join(pi.cwd, "src") });
  const [notice] = next.notices();
  assert.match(notice, /interrupted .*own: Play[^\n]*\nReceipt \w+: 2 files.*modified a\.txt.*added new/s);
  assert.doesNotMatch(notice, /Changed since it began/);
  assert.equal((await next.delegate({ ticketAction: "poll", ticket: ticket.id })).details.status, "failed");
  assert.deepEqual((await pi.again()).notices(), []);

  const resumeFrom = JSON.parse(notice.match(/resumeFrom: (".*")/)[1]);
  const file = join(dirname(resumeFrom), "recovery-descriptor.json");
  const descriptor = JSON.parse(read(file));
  assert.deepEqual([statSync(file).mode & 0o777, descriptor.version, descriptor.snapshot.dirtyFiles], [0o600, 1, []]);
  writeFileSync(join(pi.agentDir, "agents/own.md"), agentFile("own", "tools: ro", "Changed since."));
  assert.match(await next.refusal([{ resumeFrom, extensionBindings: { "x/1": 2 } }]), /keeps its own/);
  const resumed = await next.task({ resumeFrom, prompt: pi.model.script("b", "finished") });
  const [{ body, tools, system }] = pi.model.requestsOf("b");
  assert.deepEqual(
    [resumed.launchContractDigest, body.service_tier, body.seen, tools],
    [descriptor.launchContractDigest, "priority", '{"x/1":1}', ["bash"]],
  );
  assert.ok(system.startsWith("You are own.") && system.includes(`<cwd>\n${pi.cwd}\n`));

  for (const [damaged, cause] of [
    ["{ half", /is damaged: key must be/],
    [JSON.stringify({ ...descriptor, fast: "yes" }), /is damaged: .*boolean/],
    [JSON.stringify({ ...descriptor, extra: 1 }), /unknown field `extra`/],
    [JSON.stringify({ ...descriptor, version: 2 }), /format version 2/],
  ]) {
    writeFileSync(file, damaged);
    assert.match(await next.refusal([{ resumeFrom }]), cause);
    assert.equal(read(file), damaged);
  }
});

test("structured output must meet its schema, which may be strict and refer to itself", async (t) => {
  const pi = await startPi(t);
  const outputSchema = {
    type: "object",
    additionalProperties: false,
    required: ["count"],
    properties: { count: { $ref: "#/$defs/count" } },
    $defs: { count: { type: "integer", minimum: 1 } },
  };
  const submit = (value, acceptanceReport) => tool("structured_output", { value, acceptanceReport });
  const run = (acceptance, ...steps) => pi.task({ outputSchema, acceptance, prompt: pi.model.script("a", ...steps) });

  const corrected = await run(undefined, submit({ count: 0 }), submit({ count: 2, extra: 1 }), submit({ count: 2 }));
  assert.deepEqual(
    [corrected.ok, corrected.structuredOutput, corrected.output, pi.model.requests.length],
    [true, { count: 2 }, '{"count":2}', 3],
  );
  assert.match((await run(undefined, "Just words.")).error, /without calling structured_output/);
  assert.equal((await run("checked", submit({ count: 1 }, REPORT))).acceptance.status, "checked");
  assert.match(
    (await run("checked", submit({ count: 1 }))).error,
    /^Acceptance rejected \(checked\): there is no acceptance report/,
  );
});

test("acceptance levels: explicit ones fail the task, inferred ones only record", async (t) => {
  const files = {
    "agents/proven.md": agentFile("proven", "acceptance:\n  level: verified\n  verify: [grep -q fixed a.txt]"),
  };
  const pi = await startPi(t, { files });
  sh(pi.cwd, "echo mine >> b.txt; git add b.txt");
  const verdict = async (task, ...steps) => {
    const { ok, acceptance } = await pi.task({ ...task, prompt: pi.model.script("a", ...steps) });
    return `${ok} ${acceptance?.status} ${acceptance?.problems}`;
  };
  assert.equal(await verdict({ acceptance: "attested" }, fenced({})), "true attested ");
  assert.match(await verdict({ acceptance: "attested" }, "Trust me."), /^false rejected there is no/);
  assert.match(await verdict({ acceptance: "auto" }, "Trust me."), /^true rejected/);
  assert.equal(await verdict({ acceptance: "checked" }, fenced(REPORT)), "true checked ");
  assert.match(
    await verdict({ acceptance: "checked" }, fenced({ ...REPORT, commandsRun: [] })),
    /^false rejected .*commandsRun is empty/,
  );
  assert.match(
    await verdict({ acceptance: "checked" }, bash("echo x > s; git add s"), fenced(REPORT)),
    /^false rejected files were left staged: s$/,
  );

  assert.match(
    await verdict(
      { agent: "proven" },
      fenced({ ...REPORT, commandsRun: ["touch injected"], verify: ["touch injected"] }),
    ),
    /^false rejected `grep -q fixed a.txt` failed/,
  );
  assert.equal(await verdict({ agent: "proven" }, bash("echo fixed >> a.txt"), fenced(REPORT)), "true verified ");
  assert.equal(await verdict({ agent: "proven", acceptance: false }, "Unproven."), "true undefined undefined");
  assert.match(
    await pi.refusal([{ prompt: "go", acceptance: { level: "verified", verify: ["touch injected"] } }]),
    /cannot come from a call/,
  );
  assert.match(await pi.refusal([{ prompt: "go", acceptance: "verified" }]), /needs commands/);
  pi.configure({ acceptance: { verify: ["true"] } });
  assert.equal(await verdict({ acceptance: "verified" }, fenced(REPORT)), "true verified ");
  assert.ok(!existsSync(join(pi.cwd, "injected")));
});
