import assert from "node:assert/strict";
import { test } from "node:test";
import { agentFile } from "../support/home.js";
import { gate, textOf, tool, writeFile } from "../support/model.js";
import { printMode, startPi, until } from "../support/pi.js";
import { write } from "../support/repo.js";
import { startTui } from "../support/tmux.js";

const files = {
  "agents/asker.md": agentFile("asker", "tools: read, ask_parent"),
  "agents/worker.md": agentFile("worker", "tools: read, write, contact_supervisor"),
};
const ask = (question) => tool("ask_parent", { question });
/** A step that answers with the result of the child's last tool call. */
const echo = ({ body }) => `HEARD ${textOf(body.messages.at(-1))}`;
const asker = ({ model }, id, ...steps) => ({ id, agent: "asker", prompt: model.script(id, ...steps) });
const act = (pi, ticket, ticketAction, fields) => pi.delegate({ ticketAction, ticket, ...fields });
const questionsIn = ({ details }) => details.progress.map(({ question }) => question);
/** The details of a ticket once it has ended, whether `wait` or a message brings them. */
const outcome = async (pi, ticket) => (await act(pi, ticket, "wait")).details;

test("a question reaches the parent, blocked, waiting or idle, and steer answers it", async (t) => {
  const pi = await startPi(t, { files, config: { maxConcurrent: 1 } });

  // The second child can ask only because the first gives up the one slot while it waits.
  const second = gate(ask("Tabs?"));
  const blocked = await pi.delegate({
    tasks: [asker(pi, "a", ask("Which\nport?"), echo), asker(pi, "b", second, echo)],
  });
  const id = blocked.details.ticketId;
  assert.match(blocked.text, new RegExp(`Task a \\(asker\\) asks.*\n> Which\n> port\\?\n.*"steer", ticket: "${id}"`));
  const turns = pi.model.parentRequests.length;
  second.open();
  const woken = await until(() => pi.messages("delegate_question")[0]);
  await until(() => pi.model.parentRequests.length > turns);
  assert.match(woken.content, /> Tabs\?/);
  assert.deepEqual(questionsIn(await act(pi, id, "wait")), ["Which\nport?", "Tabs?"]);
  assert.match(await pi.refusal({ ticketAction: "steer", ticket: id, message: "x" }), /which task/);
  assert.match((await act(pi, id, "steer", { taskId: "b", message: "Spaces" })).text, /^Answered task b/);
  await act(pi, id, "steer", { message: "8080" });
  assert.deepEqual(
    (await outcome(pi, id)).results.map(({ output }) => output),
    ["HEARD The parent answers: 8080", "HEARD The parent answers: Spaces"],
  );
  assert.equal(pi.messages("delegate_question").length, 1);

  // A writer in a workflow, with pi-subagents' parameters.
  const contact = (args) => tool("contact_supervisor", args);
  const prompt = pi.model.script(
    "w",
    contact({ reason: "progress_update", message: "Half way" }),
    contact({ reason: "need_decision" }),
    contact({ reason: "need_decision", message: "x".repeat(8001) }),
    contact({ reason: "interview_request", message: "Choose", interview: { db: ["pg", "sqlite"] } }),
    writeFile("chosen", "pg"),
    "WROTE",
  );
  const flow = await pi.delegate({
    workflowScript: `return (await runs.run("w", ${JSON.stringify({ agent: "worker", prompt })})).output`,
  });
  assert.deepEqual(questionsIn(flow), ['Choose\n{"db":["pg","sqlite"]}']);
  assert.match(flow.text, /Half way/);
  await act(pi, flow.details.ticketId, "steer", { message: "pg" });
  assert.equal((await outcome(pi, flow.details.ticketId)).workflow.text, "WROTE");
  const { messages } = pi.model.requestsOf("w").at(-1).body;
  const outputs = messages.filter(({ role }) => role === "tool").map(textOf);
  assert.match(outputs.join("|"), /^Noted.*\|The question is empty\.\|.*the limit is 8000\.\|The parent answers: pg\|/);
  assert.ok((await pi.play({}, "done")).ok, "the writer's files were freed");

  // A wait for one ticket gives way to another's question. A cancel then ends that child without a request.
  const [slow, late] = [gate("SLOW"), gate(ask("Now?"))];
  pi.configure({});
  const [waited, asking] = [await pi.ticket([asker(pi, "slow", slow)]), await pi.ticket([asker(pi, "c", late, echo)])];
  const from = pi.events.length;
  const waiting = waited.act("wait");
  await pi.event(({ type }) => type === "tool_execution_update", from);
  late.open();
  assert.equal((await waiting).details.status, "running");
  assert.match(pi.messages("delegate_question")[1].content, /> Now\?/);
  await pi.command(`/delegate cancel ${asking.id}`);
  assert.equal((await asking.delivered()).details.results[0].failureKind, "cancelled");
  assert.equal(pi.model.requestsOf("c").length, 1);

  // A question in a pause: the ticket comes to rest, and the answer is kept for the resume.
  const pausing = gate(ask("Paused?"));
  const paused = await pi.ticket([asker(pi, "p", pausing, echo)]);
  await pausing.reached;
  await paused.act("pause");
  pausing.open();
  await paused.reaches("PAUSED");
  await until(() => pi.messages("delegate_question")[2]);
  assert.match(await pi.command("/delegate steer p yes"), /once the ticket is resumed/);
  await paused.reaches("PAUSED");
  assert.equal(pi.model.requestsOf("p").length, 1);
  await pi.command(`/delegate resume ${paused.id}`);
  assert.match((await paused.delivered()).content, /the user answered "yes".*HEARD The user answers: yes/s);

  // Nobody answers. The wait is longer than each of the child's limits, and counts against none.
  const limitMs = 10_000;
  pi.configure({ questionTimeoutMs: limitMs + 200, stallTimeoutMs: limitMs, workflow: { timeoutMs: limitMs } });
  const limited = agentFile("asker", `tools: ask_parent\ntoolTimeoutMs: ${limitMs}\ntimeoutMs: ${limitMs}`);
  write(pi.agentDir, { "agents/asker.md": limited });
  const task = JSON.stringify({ agent: "asker", prompt: pi.model.script("alone", ask("Anyone?"), echo) });
  const alone = await pi.ticket({ workflowScript: `return (await runs.run("a", ${task})).output` });
  assert.match((await alone.delivered()).content, /DONE.*went on without an answer.*HEARD Nobody answered/s);
});

test("in print mode the model can answer, and a question that it passes over holds nothing up", async (t) => {
  const pi = await startPi(t, { files, config: { questionTimeoutMs: 0 } });
  const first = gate(ask("First?"));
  const answer = ({ body }) => {
    const [, ticket] = textOf(body.messages.at(-1)).match(/Ticket (\w+).*First\?/s);
    return tool("delegate", { ticketAction: "steer", ticket, message: "ONE" });
  };
  const heard = ({ body }) =>
    body.messages.flatMap((message) => (message.role === "tool" ? textOf(message) : [])).join();
  const report = ({ body }) => textOf(body.messages.at(-1));
  pi.model.parentSteps.push(
    tool("delegate", { async: true, tasks: [asker(pi, "p", first, ask("Second?"), heard)] }),
    () => {
      first.open();
      return "waiting";
    },
    answer,
    ...Array(3).fill(report),
  );
  assert.match((await printMode(pi, "parent: go")).stdout, /DONE.*The parent answers: ONE,Nobody answered/s);
});

test("the user answers in the browser, where a question stays text", async (t) => {
  const tui = await startTui(t, { files });
  const hostile = "Keep \x1b]0;HIJACKED\x07\x1b[2Jthe old\r name?";
  await tui.delegate({ tasks: [asker(tui, "a", ask(hostile), echo)] });
  await tui.shows(/It asks: Keep the old +name\?.*still running.*\? 1 subagent waiting for an answer/s);
  await tui.enter("/subagents");
  await tui.shows(/│ It asks: Keep the old name\?.*Press s to answer/s);
  tui.keys("s");
  await tui.shows(/Answer task a \(asker\): Keep the old +name\?/);
  await tui.enter("Rename it");
  await tui.shows(/› ✓ a asker/);
  await tui.closeOverlay();
  await tui.shows(/HEARD The user answers: Rename it/);

  // The model knows nothing of a task that the user started, so its question goes to the user alone.
  const turns = await until(() => tui.model.parentRequests.length === 3 && 3);
  await tui.enter(`/delegate run asker ${tui.model.script("own", ask(hostile), echo)}`);
  await tui.shows(/Subagent task 1 \(asker\) asks: Keep the old +name\?/);
  await tui.enter("/delegate steer 1 Mine");
  await tui.shows(/HEARD The user answers: Mine/);
  assert.equal(tui.model.parentRequests.length, turns);
  assert.doesNotMatch(tui.tmux("display-message", "-p", "#{pane_title}"), /HIJACKED/);
});
