import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { getEventListeners } from "node:events";
import { test } from "node:test";
import { setImmediate as tick } from "node:timers/promises";
import { PauseController } from "../../index.js";

function watched(promise) {
  const seen = { passed: false };
  promise.then(() => (seen.passed = true));
  return seen;
}

test("pausing becomes paused once every active participant is parked", async () => {
  const states = [];
  const pause = new PauseController(() => states.push(pause.state));
  pause.enter(-1);
  pause.enter(0);
  pause.pause();
  pause.pause();
  const first = pause.checkpoint(0);
  assert.ok(pause.isParked(0));
  pause.leave(-1);
  pause.resume();
  pause.resume();
  await first;
  assert.ok(!pause.isParked(0));
  assert.deepEqual(states, ["running", "running", "pausing", "pausing", "paused", "running", "running"]);
});

test("resume then pause in one tick lets nobody through", async () => {
  const pause = new PauseController();
  pause.enter(0);
  pause.pause();
  const waiter = watched(pause.checkpoint(0));
  pause.resume();
  pause.pause();
  await tick();
  assert.deepEqual([waiter.passed, pause.state], [false, "paused"]);
  pause.resume();
  await tick();
  assert.ok(waiter.passed);
});

test("an abort frees its waiter only, leaves the pause, and leaves no listener", async () => {
  const pause = new PauseController();
  const [aborted, resumed] = [new AbortController(), new AbortController()];
  pause.pause();
  const waiters = [aborted, resumed].map(({ signal }) => watched(pause.checkpoint(0, signal)));
  aborted.abort();
  await tick();
  assert.deepEqual(
    [...waiters.map(({ passed }) => passed), pause.state, pause.isParked(0)],
    [true, false, "paused", true],
  );
  pause.checkpoint(1, aborted.signal);
  assert.ok(!pause.isParked(1));
  pause.resume();
  await tick();
  assert.deepEqual(
    [aborted, resumed].flatMap(({ signal }) => getEventListeners(signal, "abort")),
    [],
  );
});

test("the observer may call back in, and may throw", async (t) => {
  const logged = t.mock.method(console, "error", () => {});
  const pause = new PauseController(() => {
    if (pause.isParked(0)) pause.resume();
    throw new Error("observer");
  });
  pause.pause();
  await pause.checkpoint(0);
  assert.equal(pause.state, "running");
  assert.equal(logged.mock.callCount(), 4);
});

test("a parked checkpoint does not keep the process alive", () => {
  const script = `import("${import.meta.resolve("../../index.js")}").then(({ PauseController }) => {
    const pause = new PauseController(); pause.pause(); pause.checkpoint(0); console.log(pause.isParked(0)); })`;
  assert.equal(execFileSync(process.execPath, ["-e", script], { encoding: "utf8", timeout: 30_000 }), "true\n");
});
