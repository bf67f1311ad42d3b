import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { agentFile } from "../support/home.js";
import { bash, writeFile } from "../support/model.js";
import { startPi, until } from "../support/pi.js";
import { latch, read, scratch, sh, write } from "../support/repo.js";

const REPORT = {
  changedFiles: [],
  testsAddedOrUpdated: [],
  commandsRun: ["x"],
  residualRisks: [],
  noStagedFiles: true,
};
const DONE = `Done.\n\`\`\`acceptance-report\n${JSON.stringify(REPORT)}\n\`\`\``;

test("merged work is verified together before any of it is applied", async (t) => {
  const folder = scratch();
  // The command passes unless `left` and `right` are both there. It runs the script `during` only beside `later`.
  write(folder, {
    check: `echo >> ${folder}/runs; touch litter.log; if [ -e later ]; then . ${folder}/during; fi
            if [ -e left -a -e right ]; then echo left clashes with right; exit 3; fi`,
  });
  const files = { "agents/proven.md": agentFile("proven", `acceptance:\n  verify: [sh ${folder}/check]`) };
  const pi = await startPi(t, { files });
  sh(pi.cwd, "echo '*.log' > .gitignore");
  const task = (name, meanwhile = ":") => ({
    agent: "proven",
    workspace: "isolated",
    prompt: pi.model.script(name, writeFile(name, "x"), () => {
      sh(pi.cwd, meanwhile);
      return DONE;
    }),
  });
  const prepare = (during) => {
    write(folder, { runs: "", during });
    sh(pi.cwd, "rm -f later");
  };
  /** Gives the statuses with how often the command ran, and the whole result. */
  const run = async (tasks, during = "") => {
    prepare(during);
    const result = await pi.delegate({ tasks });
    const statuses = result.details.results.map(({ integration }) =>
      integration.verified ? "verified" : integration.status,
    );
    return { ...result, outcome: `${statuses} ${read(folder, "runs").length}` };
  };
  const has = (...names) => names.map((name) => existsSync(join(pi.cwd, name)));

  assert.equal((await run([task("alone")])).outcome, "verified 1");
  assert.equal((await run([task("one"), task("two")])).outcome, "verified,verified 3");
  const clash = await run([task("left"), task("right")]);
  assert.equal(clash.outcome, "verification_failed,verification_failed 3");
  assert.match(clash.text, /failed with exit code 3\.\nleft clashes with right/);
  assert.deepEqual(has("one", "two", "left", "right", "litter.log"), [true, true, false, false, false]);

  const { proposalId } = clash.details.results[0].integration;
  assert.match(await pi.command(`/delegate proposals ${proposalId}`), /left clashes with right/);
  assert.match(await pi.command(`/delegate apply ${proposalId} --yes`), /Applied 1 file.*does not verify it again/s);

  // The user edits while the task runs, and then while the merged result is verified.
  const edited = await run([task("late", "touch later")]);
  assert.equal(edited.outcome, "verified 2");
  const whileVerifying = async (name, act) => {
    const stop = latch();
    prepare(stop.command);
    const ticket = await pi.ticket([task(name, "touch later")]);
    await until(stop.reached);
    await act(ticket, stop);
    const [{ integration }] = (await ticket.delivered()).details.results;
    return [integration.status, ...has(name)];
  };
  const cancel = (ticket) => ticket.act("cancel", { force: true });
  assert.deepEqual(await whileVerifying("cancelled", cancel), ["retained", false]);
  const addClash = (_, stop) => {
    write(pi.cwd, { right: "" });
    stop.open();
  };
  assert.deepEqual(await whileVerifying("outdated", addClash), ["verification_failed", false]);

  sh(pi.cwd, "rm right");
  pi.configure({ acceptance: { timeoutMs: 5000 } });
  assert.match((await run([task("slow", "touch later")], "sleep 600")).text, /did not finish/);
});

test("a child's ignored file is applied, and its side branch is held and named", async (t) => {
  const pi = await startPi(t);
  sh(pi.cwd, "echo .work > .git/info/exclude; echo mine >> b.txt");
  const aside = bash("git checkout -qb side; echo x >> a.txt; git commit -qam x; git checkout -q -");
  const { ok, integration, text } = await pi.play(
    { workspace: "isolated" },
    writeFile(".work/plan.md", "plan"),
    aside,
    "done",
  );
  assert.deepEqual([ok, integration.appliedFiles], [true, [".work/plan.md"]]);
  await pi.command(`${text.match(/left on branch side \(a\.txt\).*(\/delegate apply \w+)/)[1]} --yes`);
  assert.equal(sh(pi.cwd, "cat a.txt b.txt .work/plan.md"), "a\nx\nb\nmine\nplan");

  const only = await pi.play({ workspace: "isolated" }, bash("echo n > n; git stash -uq"), "done");
  assert.deepEqual([only.ok, only.integration.status, only.integration.proposedFiles], [true, "held", ["n"]]);
  assert.match(await pi.command("/delegate proposals"), /left aside · task 1 \(inline\), in stash@\{0\} · 1 file/);
});
