// A process that records one task at a time, as its parent tells it to, and that a test can kill.

import { fork } from "node:child_process";
import { once } from "node:events";
import { Receipts, snapshotTrackedMutations } from "../../index.js";

export function recorderProcess(t, agentDir, env) {
  const child = fork(import.meta.filename, [agentDir], { execArgv: [], env: { ...process.env, ...env } });
  t.after(() => child.kill("SIGKILL"));
  const ask =
    (method) =>
    async (...args) => {
      child.send({ method, args });
      const [{ value, error }] = await once(child, "message");
      if (error) throw new Error(error);
      return value;
    };
  return {
    record: ask("record"),
    before: ask("before"),
    after: ask("after"),
    finish: ask("finish"),
    snapshot: ask("snapshot"),
    /** Calls any other method of the recorder. */
    ask: (method, ...args) => ask(method)(...args),
    /** Does as `record`, but through the extension's `Recording`, which takes the scan shortcuts. */
    recordAsPi: ask("recordAsPi"),
    finishAndExit: () => child.send({ method: "finishAndExit", args: [] }) && once(child, "exit"),
    kill: () => child.kill("SIGKILL") && once(child, "exit"),
  };
}

if (process.argv[1] === import.meta.filename) {
  let recorder;
  const record = async (options) => {
    recorder = await new Receipts(process.argv[2]).record(options);
    return recorder.id;
  };
  const recordAsPi = async (options) => {
    const { Recording } = await import("../../dist/receipts/recording.js");
    recorder = new Recording(new Receipts(process.argv[2]), options);
  };
  const finishAndExit = () => recorder.finish().then(() => process.exit());
  const snapshot = async (cwd) => snapshotTrackedMutations(cwd);
  process.on("message", ({ method, args }) =>
    (({ record, recordAsPi, finishAndExit, snapshot })[method]?.(...args) ?? recorder[method](...args)).then(
      (value) => process.send({ value }),
      (error) => process.send({ error: error.message }),
    ),
  );
}
