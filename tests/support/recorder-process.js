// A process that records one task at a time, as its parent tells it to, and that a test can kill.

import { fork } from "node:child_process";
import { once } from "node:events";
import { Receipts, snapshotTrackedMutations } from "../../index.js";

export function recorderProcess(t, agentDir, env) {
  const child = fork(import.meta.filename, [agentDir], { execArgv: [], env: { ...process.env, ...env } });
  t.after(() => child.kill("SIGKILL"));
  const ask = (method) => async (argument) => {
    child.send({ method, argument });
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
    kill: () => child.kill("SIGKILL") && once(child, "exit"),
  };
}

if (process.argv[1] === import.meta.filename) {
  let recorder;
  const record = async (options) => {
    recorder = await new Receipts(process.argv[2]).record(options);
    return recorder.id;
  };
  const snapshot = async (cwd) => snapshotTrackedMutations(cwd);
  process.on("message", ({ method, argument }) =>
    (({ record, snapshot })[method]?.(argument) ?? recorder[method](argument)).then(
      (value) => process.send({ value }),
      (error) => process.send({ error: error.message }),
    ),
  );
}
