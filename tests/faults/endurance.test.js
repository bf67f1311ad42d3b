import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { bash, tool } from "../support/model.js";
import { startPi, until } from "../support/pi.js";

test("50 reloads, each after a task, leak no memory, listener or descriptor", async (t) => {
  const pi = await startPi(t);
  const cycle = async (times) => {
    for (let round = 0; round < times; round++) {
      assert.ok(
        (await pi.task({ sessionId: "kept", prompt: pi.model.script("a", bash("echo x >> a.txt"), "done") })).ok,
      );
      await pi.command("/test-reload");
    }
    return pi.vitals();
  };
  const [early, late] = [await cycle(10), await cycle(50)];
  assert.equal(late.listeners, early.listeners);
  assert.ok(late.descriptors <= early.descriptors + 2, `${early.descriptors} descriptors, then ${late.descriptors}`);
  assert.ok(late.heapUsed - early.heapUsed < 8 << 20, `the heap grew by ${late.heapUsed - early.heapUsed} bytes`);
});

test("1,000 random sequences of pause, resume and cancel neither hang nor send a request while paused", async (t) => {
  const pi = await startPi(t, { config: { maxAsyncTickets: 10, maxConcurrent: 20, concurrency: { default: 1 } } });
  const step = fc.constantFrom("pause", "pause", "pause", "resume", "resume", "nap", "nap", "cancel one", "cancel");
  const sequences = await fc.sample(fc.array(step, { minLength: 2, maxLength: 8 }), { seed: 20261225, numRuns: 1000 });
  let seenPaused = 0;

  async function play(id, name, steps) {
    const sent = () => pi.model.requestsOf(name).length;
    const tell = async (command) => (await pi.command(`/delegate ${command}`)).includes(`Ticket ${id}: PAUSED.`);
    let sentWhenPaused;
    for (const next of [...steps, "resume"]) {
      if (next === "nap") await sleep(10);
      if (sentWhenPaused !== undefined) assert.equal(sent(), sentWhenPaused, `a request left while paused: ${steps}`);
      if (next === "resume") sentWhenPaused = undefined;
      const isPaused = next !== "nap" && (await tell(next === "cancel one" ? `cancel ${id} 1` : `${next} ${id}`));
      // The second pause only asks whether the first has taken hold.
      if (next === "pause" && (isPaused || (await sleep(15).then(() => tell(`pause ${id}`))))) {
        sentWhenPaused ??= sent();
        seenPaused++;
      }
    }
  }

  for (let first = 0; first < sequences.length; first += 10) {
    const names = Array.from({ length: 10 }, (_, offset) => `s${first + offset}`);
    const slowly = (reply) => () => sleep(15).then(() => reply);
    const call = (name) =>
      tool("delegate", {
        async: true,
        tasks: Array(2).fill({
          tools: ["ls"],
          prompt: pi.model.script(name, slowly(tool("ls", {})), slowly(tool("ls", {})), slowly("done")),
        }),
      });
    pi.model.parentSteps.push(names.map(call));
    await pi.send("prompt", { message: "parent: go" });
    await Promise.all(
      names.map(async (name, offset) => {
        const { result } = await pi.event(
          (event) =>
            event.type === "tool_execution_end" && event.result.details.tasks[0].prompt.includes(`[[${name}]]`),
        );
        await play(result.details.ticketId, name, sequences[first + offset]);
      }),
    );
    await until(() => pi.messages("async_delegate_result").length === 10);
    await pi.idle();
    await pi.send("new_session");
    [pi.events.length, pi.model.requests.length, pi.model.parentRequests.length] = [0, 0, 0];
  }
  assert.ok(seenPaused > 200, `only ${seenPaused} pauses took hold`);
});
