import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { bash, gate, hang, textOf, tool, writeFile } from "../support/model.js";
import { startPi, until } from "../support/pi.js";
import { gitThatWaits, read, repository } from "../support/repo.js";

const scout = (pi, id, ...steps) => ({ id, agent: "scout", prompt: pi.model.script(id, ...steps) });
const statuses = (pi) => pi.events.filter(({ method }) => method === "setStatus").map(({ statusText }) => statusText);

test("a result is delivered once: as a message, or to whoever waits", async (t) => {
  const pi = await startPi(t);
  const [first, second] = [gate("FIRST"), gate("SECOND")];
  const sent = await pi.ticket([scout(pi, "a", first)]);
  assert.match(sent.id, /^[0-9a-z]{8}$/);
  assert.match((await pi.delegate({ ticketAction: "poll" })).text, new RegExp(`${sent.id}: RUNNING`));
  assert.equal((await sent.act("wait", { timeoutMs: 0 })).details.status, "running");
  const turns = pi.model.parentRequests.length;
  first.open();
  assert.match((await sent.delivered()).content, /DONE.*FIRST/s);
  assert.equal(pi.model.parentRequests.length, turns + 1);
  assert.match((await sent.act("poll")).text, /FIRST/);

  const waited = await pi.ticket([scout(pi, "b", second)]);
  const from = pi.events.length;
  const waiting = waited.act("wait");
  await pi.event(({ type }) => type === "tool_execution_update", from);
  second.open();
  assert.match((await waiting).text, /SECOND/);
  assert.equal(pi.messages("async_delegate_result").length, 1);

  assert.equal(await pi.refusal({ ticketAction: "poll", ticket: "nothing" }), "Ticket 'nothing' not found.");
  assert.deepEqual(statuses(pi).slice(0, 3), [
    `⏳ 1 subagent · ${sent.id} · /subagents`,
    `⏳ ${sent.id} settling… · /subagents`,
    undefined,
  ]);
  assert.equal(pi.notices().filter((notice) => notice.includes(`${sent.id} is still running`)).length, 1);

  // Esc empties Pi's queue and aborts the turn. A result that came meanwhile stays, and starts no turn.
  const [third, parent] = [gate("THIRD"), gate("never")];
  const interrupted = await pi.ticket([scout(pi, "c", third)]);
  pi.model.parentSteps.push(parent);
  await pi.send("prompt", { message: "parent: go" });
  await parent.reached;
  third.open();
  await interrupted.reaches("DONE");
  const before = pi.model.parentRequests.length;
  await pi.send("clear_queue");
  await pi.send("abort");
  assert.match((await interrupted.delivered()).content, /THIRD/);
  assert.equal(pi.model.parentRequests.length, before);
});

test("cancel previews first, and can stop one task alone", async (t) => {
  const pi = await startPi(t, { config: { maxAsyncTickets: 1 } });
  const [kept, dropped] = [gate("kept"), gate("dropped")];
  const ticket = await pi.ticket([scout(pi, "keep", kept), scout(pi, "drop", dropped)]);
  await Promise.all([kept.reached, dropped.reached]);
  assert.match(await pi.refusal({ tasks: [scout(pi, "more")], async: true }), /Too many async tickets/);
  assert.match((await ticket.act("cancel")).text, /RUNNING.*preview/s);
  assert.match(
    await pi.refusal({ ticketAction: "cancel", ticket: ticket.id, taskId: "x", force: true }),
    /no task 'x'/,
  );
  await ticket.act("cancel", { taskId: "drop", force: true });
  kept.open();
  const { details } = await ticket.delivered();
  assert.deepEqual(
    [details.status, ...details.results.map(({ failureKind }) => failureKind)],
    ["failed", undefined, "cancelled"],
  );

  const whole = await pi.ticket([scout(pi, "c", hang)]);
  assert.match(await pi.command("/delegate cancel"), /CANCELLING/);
  assert.equal((await whole.delivered()).details.status, "cancelled");
  assert.match(await pi.refusal({ ticketAction: "pause", ticket: whole.id }), /is cancelled/);
});

test("a pause lets the response and its tools finish, then holds every request", async (t) => {
  const pi = await startPi(t, { config: { maxConcurrent: 1, stallTimeoutMs: 1500 } });
  const response = gate(bash("echo ran > ran"));
  const ticket = await pi.ticket([
    { id: "busy", prompt: pi.model.script("busy", response, "done") },
    scout(pi, "queued", "done"),
  ]);
  await response.reached;
  assert.equal((await ticket.act("pause")).text, `Ticket ${ticket.id}: PAUSING.`);
  response.open();
  await ticket.reaches("PAUSED");
  assert.equal(read(pi.cwd, "ran"), "ran\n");
  assert.equal((await ticket.act("pause")).text, `Ticket ${ticket.id}: PAUSED.`);
  assert.match(await pi.command("/delegate steer busy mind the gap"), /^Sent to task busy/);

  // Longer than the stall limit: the watchdog sleeps, and waiting does not resume.
  const { details } = await ticket.act("wait", { timeoutMs: 1800 });
  assert.deepEqual([details.status, details.pauseState, pi.model.requests.length], ["running", "paused", 1]);
  assert.deepEqual(
    details.progress.map(({ status, phase }) => `${status}: ${phase}`),
    ["running: paused between turns", "pending: queued: waiting for a free slot"],
  );
  assert.equal(statuses(pi).at(-1), `Ⅱ ${ticket.id} paused · /subagents`);

  assert.equal(await pi.command(`/delegate resume ${ticket.id}`), `Ticket ${ticket.id}: RUNNING.`);
  assert.equal((await ticket.delivered()).details.status, "done");
  assert.equal(textOf(pi.model.requestsOf("busy")[1].body.messages.at(-1)), "mind the gap");
});

test("a final turn completes under a pause, and the queue stays where it is", async (t) => {
  const pi = await startPi(t, { config: { maxConcurrent: 1 } });
  const last = gate("final");
  const ticket = await pi.ticket([scout(pi, "a", last), scout(pi, "b", "done")]);
  await last.reached;
  await pi.command("/delegate pause");
  last.open();
  await ticket.reaches("PAUSED · 1/2");
  assert.deepEqual(
    (await ticket.act("poll")).details.progress.map(({ status }) => status),
    ["done", "pending"],
  );
  assert.equal(pi.model.requests.length, 1);
});

test("a deadline, a cancel and a shutdown each end parked work without another request", async (t) => {
  const pi = await startPi(t);
  const park = async (id, fields) => {
    const response = gate(tool("ls", {}));
    const ticket = await pi.ticket([{ ...scout(pi, id, response, "never"), ...fields }]);
    await response.reached;
    await ticket.act("pause");
    response.open();
    await ticket.reaches("PAUSED");
    return ticket;
  };
  const cancelled = await park("cancel");
  await cancelled.act("cancel", { force: true });
  assert.equal((await cancelled.delivered()).details.results[0].failureKind, "cancelled");
  assert.equal(
    (await (await park("deadline", { deadlineMs: 2500 })).delivered()).details.results[0].failureKind,
    "deadline_exceeded",
  );

  const abandoned = await park("reload");
  assert.match(await pi.command("/test-reload"), new RegExp(`Ticket ${abandoned.id} was cut off by /reload`));
  await park("quit");
  await pi.stop();
  assert.deepEqual(
    [pi.process.exitCode, pi.model.requests.length, pi.messages("async_delegate_result").length],
    [0, 4, 2],
  );
  assert.deepEqual(readdirSync(join(pi.agentDir, "native-subagents/live")), []);
});

test("a pause waits for workspace preparation, and holds back the apply", async (t) => {
  // Making a workspace asks git for its settings.
  const [checkout, cwd] = [gitThatWaits("config --list"), repository()];
  const pi = await startPi(t, { cwd, env: checkout.env });
  const last = gate("done");
  const ticket = await pi.ticket([
    { workspace: "isolated", prompt: pi.model.script("a", writeFile("new", "n"), last) },
  ]);
  await until(checkout.reached);
  assert.match((await ticket.act("pause")).text, /PAUSING/);
  checkout.open();
  await ticket.reaches("PAUSED");
  assert.equal(pi.model.requests.length, 0);

  await ticket.act("resume");
  await last.reached;
  await ticket.act("pause");
  last.open();
  await ticket.reaches("PAUSED");
  assert.ok(!existsSync(join(cwd, "new")));
  await ticket.act("resume");
  await ticket.delivered();
  assert.equal(read(cwd, "new"), "n");
});

test("leaving the session asks first, and a result from another branch waits for the next turn", async (t) => {
  const pi = await startPi(t);
  const held = gate("LATE");
  const ticket = await pi.ticket([scout(pi, "a", held)]);
  pi.answers.push(false, "Stay here");
  assert.equal((await pi.send("new_session")).cancelled, true);
  await pi.command("/test-tree");
  const { options } = await pi.event(({ method }) => method === "select");
  pi.answers.push(options.find((option) => option.startsWith("Hold")));
  await pi.command("/test-tree");

  const turns = pi.model.parentRequests.length;
  held.open();
  await until(() => pi.notices().some((notice) => notice.includes("from another branch")));
  assert.equal(pi.model.parentRequests.length, turns);
  await pi.call("read", { path: "a.txt" });
  const { content, details } = await ticket.delivered();
  assert.ok(details.crossLeafDelivery && /another branch.*LATE/s.test(content));
});
