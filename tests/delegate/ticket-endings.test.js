import assert from "node:assert/strict";
import { existsSync, readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Tickets } from "../../lib/internal.js";
import { bash, gate, hang, textOf, tool, writeFile } from "../support/model.js";
import { startPi, until } from "../support/pi.js";
import { read, repository, scratch, write } from "../support/repo.js";

const scout = (pi, id, ...steps) => ({ id, agent: "scout", prompt: pi.model.script(id, ...steps) });
const isolated = (pi, id, ...steps) => ({ id, workspace: "isolated", prompt: pi.model.script(id, ...steps) });
const poll = (pi, ticket, fields) => pi.delegate({ ticketAction: "poll", ticket, ...fields });
const folder = ({ agentDir }) => join(agentDir, "native-subagents/tickets");
const records = (pi) =>
  (existsSync(folder(pi)) ? readdirSync(folder(pi)) : []).filter((name) => name.endsWith(".json"));
const stages = (pi, id) => JSON.parse(read(folder(pi), `${id}.json`)).state.stages.join();
const endings = (pi) => pi.notices().filter((notice) => /^Ticket \w+ (was cut off|has ended)/.test(notice));

/** Gives the parent a turn, and gives the endings that its model has been sent in the whole conversation. */
async function toldToModel(pi) {
  await pi.call("read", { path: "a.txt" });
  const { messages } = pi.model.parentRequests.at(-1).body;
  return messages.flatMap((message) =>
    message.role === "user" && /^Ticket \w+/.test(textOf(message)) ? textOf(message) : [],
  );
}

test("after a reload, a new session, a fork or a quit, the user and the model each hear the ending once", async (t) => {
  const pi = await startPi(t);
  const busy = gate("never");
  const { id } = await pi.ticket([
    isolated(pi, "done", writeFile("whole", "w"), "ALL DONE"),
    isolated(pi, "busy", writeFile("half", "h"), busy),
  ]);
  await busy.reached;
  await until(() => stages(pi, id) === "finished,running");
  const notice = await pi.command("/test-reload");
  assert.match(notice, /Ticket \w+ was cut off by \/reload\.\nFinished: task done .*\nCut off: task busy /);
  const [whole] = [...notice.matchAll(/held as proposal (\w+)/g)].map(([, proposal]) => proposal);
  assert.equal(await pi.command("/test-reload"), "");
  const [told, ...more] = await toldToModel(pi);
  assert.match(told, /\[OK \| id: done.*ALL DONE.*Held as proposal \w+: whole.*FAILED \(cancelled\).*: half/s);
  assert.deepEqual(more, []);

  await pi.command(`/delegate apply ${whole} --yes`);
  const { details, text } = await poll(pi, id, { ticketAction: "wait" });
  assert.deepEqual(
    details.results.map(({ ok, failureKind }) => [ok, failureKind]),
    [
      [true, undefined],
      [false, "cancelled"],
    ],
  );
  assert.match(text, new RegExp(`Proposal ${whole} is no longer held`));
  assert.match((await poll(pi)).text, new RegExp(`^${id}: CANCELLED · 2/2`));
  assert.match(await pi.refusal({ ticketAction: "pause", ticket: id }), /has ended\. Poll it/);

  const { sessionFile } = await pi.send("get_state");
  await pi.ticket([scout(pi, "left", hang)]);
  pi.answers.push(true);
  await pi.send("new_session");
  assert.match(endings(pi).at(-1), /when a new session began/);
  assert.deepEqual(await toldToModel(pi), []);
  await pi.send("switch_session", { sessionPath: sessionFile });
  assert.match((await toldToModel(pi))[1], /when a new session began/);

  await pi.ticket([scout(pi, "forked", hang)]);
  pi.answers.push(true);
  await pi.send("clone");
  assert.match((await toldToModel(pi))[2], /when the session was forked/);
  assert.equal(endings(pi).length, 3);

  const last = gate("never");
  await pi.ticket([{ id: "shared", prompt: pi.model.script("shared", bash("echo x >> a.txt"), last) }]);
  await last.reached;
  await pi.stop();
  const next = await pi.again({ args: ["--continue"] });
  assert.match(next.notices().join(), /^Ticket \w+ was cut off when Pi quit.*modified a\.txt.*can be continued/s);
  const all = await toldToModel(next);
  assert.equal(all.length, 4);
  const resumeFrom = JSON.parse(all[3].match(/resumeFrom: (".*")/)[1]);
  assert.equal((await next.task({ resumeFrom, prompt: pi.model.script("rest", "THE REST") })).output, "THE REST");
  assert.equal(records(pi).length, 4, "a blocking call that returned leaves no record");
  assert.deepEqual(readdirSync(join(folder(pi), "untold")), []);
});

test("a ticket in another live Pi is not dead, and a kill ends it and a blocking call alike", async (t) => {
  const pi = await startPi(t, { config: { maxConcurrent: 2 } });
  const [busy, blocked] = [gate("never"), gate("never")];
  const { id } = await pi.ticket([
    isolated(pi, "done", writeFile("whole", "w"), "ALL DONE"),
    isolated(pi, "busy", writeFile("half", "h"), busy),
  ]);
  await busy.reached;
  await until(() => stages(pi, id) === "finished,running");

  const other = await pi.again({ args: ["--continue"] });
  assert.deepEqual(await toldToModel(other), []);
  assert.match((await poll(other, id)).text, /RUNNING.*runs in another Pi/s);
  assert.match(await other.refusal({ ticketAction: "cancel", ticket: id, force: true }), /runs in another Pi/);
  assert.deepEqual(other.notices(), []);

  const tasks = [scout(pi, "first", "FOUND IT"), scout(pi, "second", tool("ls", {}), blocked), scout(pi, "third")];
  pi.model.parentSteps.push(tool("delegate", { tasks }));
  await pi.send("prompt", { message: "parent: go" });
  await blocked.reached;
  const call = records(pi)
    .find((name) => !name.startsWith(id))
    .replace(".json", "");
  await until(() => JSON.parse(read(folder(pi), `${call}.json`)).state.details.results.length === 1);

  const from = other.events.length;
  const waiting = poll(other, id, { ticketAction: "wait" });
  await other.event(({ type }) => type === "tool_execution_start", from);
  await pi.stop("SIGKILL");
  const { text, details } = await waiting;
  assert.match(text, /when its Pi was killed.*\[OK \| id: done.*ALL DONE.*proposal \w+: whole.*cut off.*: half/s);
  assert.equal(details.status, "failed");
  assert.deepEqual([endings(other).length, other.notices().length], [2, 2]);

  const [told, ...more] = await toldToModel(other);
  assert.match(told, /Finished: task first.*\nCut off: task second.*\nNot started: task third.*FOUND IT.*resumeFrom/s);
  assert.deepEqual(more, []);
  assert.equal((await poll(other, call)).details.results[0].output, "FOUND IT");
});

test("a version 1 ticket and its session entries give an ending, and a damaged one is named and kept", async (t) => {
  const cwd = repository();
  const fixture = (name) =>
    read(import.meta.dirname, `../fixtures/formats/${name}`).replaceAll(/{{(ROOT|AGENT_DIR)}}/g, cwd);
  const session = join(write(scratch(), { "old.jsonl": fixture("ticket-entries-v1.jsonl") }), "old.jsonl");
  const files = {
    "native-subagents/tickets/ticket01.json": fixture("ticket-v1.json"),
    "native-subagents/tickets/untold/ticket01": "",
    "native-subagents/tickets/ticket02.json": fixture("ticket-v1.json").replaceAll("ticket01", "ticket02"),
    "native-subagents/tickets/damaged1.json": "{ half",
  };
  const pi = await startPi(t, { cwd, files, args: ["--session", session] });
  assert.match(pi.notices().join(), /^Ticket ticket01 was cut off when its Pi was killed\.\nFinished: task found/);
  const told = await toldToModel(pi);
  assert.match(told.join(), /^Ticket ticket01 .*FOUND IT.*It was cut off/s);
  assert.doesNotMatch(told.join(), /ticket02/, "the session says that its ending was given");
  assert.match(await pi.refusal({ ticketAction: "poll", ticket: "damaged1" }), /damaged1\.json is damaged/);
  assert.equal(read(folder(pi), "damaged1.json"), "{ half");
  assert.equal(await pi.refusal({ ticketAction: "poll", ticket: "../x" }), "Ticket '../x' not found.");
});

test("a stored ticket is given once, to its own project, and expires unless it runs", async () => {
  const [agentDir, cwd] = [scratch(), repository()];
  const tickets = new Tickets(agentDir);
  const locks = {};
  for (const id of ["cut", "live", "old", "told"]) {
    locks[id] = await tickets.lock(id);
    await tickets.save({ id, cwd, state: null });
  }
  await Promise.all([locks.cut.release(false), locks.old.release(false), locks.told.release(true)]);
  for (const file of ["live.json", "untold/live", "old.json", "untold/old"])
    utimesSync(join(folder({ agentDir }), file), 1, 1);
  await tickets.prune(0);
  assert.equal(records({ agentDir }).length, 4);
  await tickets.prune(1);
  assert.deepEqual(records({ agentDir }), ["cut.json", "live.json", "told.json"]);

  assert.deepEqual(await tickets.takeUntold(repository()), []);
  const taken = await Promise.all([tickets.takeUntold(cwd), tickets.takeUntold(join(cwd, "src"))]);
  assert.deepEqual(taken.flat(), [{ id: "cut", cwd, state: null }]);
  assert.deepEqual(readdirSync(join(folder({ agentDir }), "untold")), ["live"]);
  await locks.live.release(true);
});
