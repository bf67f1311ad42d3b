import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { OURS } from "../support/home.js";
import { bash, gate, tool } from "../support/model.js";
import {
  call,
  conversationOf,
  creates,
  ids,
  notice,
  prompt,
  receiptsOf,
  receiptWith,
  start,
  TINTINWEB,
  toldIn,
} from "./support.js";

const agent = (task, more) => ({
  subagent_type: "general-purpose",
  description: "A test",
  prompt: task,
  run_in_background: false,
  ...more,
});

for (const [order, packages] of Object.entries({ first: [TINTINWEB, OURS], second: [OURS, TINTINWEB] })) {
  test(`the children of @tintinweb/pi-subagents, listed ${order}, get receipts`, async (t) => {
    const pi = await start(t, { packages, config: { tool: "always" } });

    // Two calls are open at once, and the first child's result comes only after the second child has ended.
    const [secondAsked, secondEnded] = [Promise.withResolvers(), Promise.withResolvers()];
    const firstWrote = Promise.withResolvers();
    const tasks = [
      pi.model.script(
        "one",
        () => secondAsked.promise.then(() => bash("touch one")),
        () => {
          firstWrote.resolve();
          return secondEnded.promise.then(() => "Done.");
        },
      ),
      pi.model.script(
        "two",
        () => {
          secondAsked.resolve();
          return firstWrote.promise.then(() => bash("touch two"));
        },
        "Done.",
      ),
    ];
    pi.event(({ type }) => type === "tool_execution_end").then(secondEnded.resolve);
    const results = await prompt(pi, [tasks.map((task) => tool("Agent", agent(task)))]);
    const [one, two] = [await receiptWith(pi, "one"), await receiptWith(pi, "two")];
    assert.deepEqual(
      results.map(({ text }) => toldIn(text)),
      [ids(two), ids(one)],
    );
    const { source, agent: type, prompt: task, conversation } = one.about;
    const { sessionId } = await conversationOf(pi);
    assert.deepEqual([source, type, task, conversation], ["subagent", "general-purpose", tasks[0], sessionId]);
    const offered = [pi.model.parentRequests[0], pi.model.requestsOf("one")[0], pi.model.requestsOf("one")[1]];
    assert.deepEqual(
      offered.map(({ tools }) => tools.includes("delegate")),
      [true, false, false],
    );

    const held = gate(bash("touch later"));
    const launched = await call(
      pi,
      "Agent",
      agent(pi.model.script("later", held, "Done."), { run_in_background: true }),
    );
    held.open();
    const { stored, sent } = await notice(pi, "subagent-notification", launched.details.agentId);
    assert.deepEqual([toldIn(stored), toldIn(sent)], [[], ids(await receiptWith(pi, "later"))]);

    const resumed = await call(pi, "Agent", agent(creates(pi, "again"), { resume: launched.details.agentId }));
    assert.deepEqual(toldIn(resumed.text), ids(await receiptWith(pi, "again")));

    const isolated = await call(pi, "Agent", agent(creates(pi, "apart"), { isolation: "worktree" }));
    const apart = await receiptWith(pi, "apart");
    assert.deepEqual([apart.applied, toldIn(isolated.text)], [false, ids(apart)]);
    assert.equal((await receiptsOf(pi)).length, 5);

    await pi.command(`/receipts undo ${one.id} --yes`);
    assert.deepEqual(
      ["one", "two"].map((file) => existsSync(join(pi.cwd, file))),
      [false, true],
    );
  });
}
