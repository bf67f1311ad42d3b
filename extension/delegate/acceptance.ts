// Gathering the evidence that acceptance is judged on.

import { createLocalBashOperations } from "@earendil-works/pi-coding-agent";
import { type JsonValue, judgeAcceptance, stagedFiles, type VerifyRun } from "../../index.js";
import { messageOf, tail } from "../text.ts";
import type { Execution } from "./execution.ts";

const KEPT_OUTPUT_CHARS = 2000;

/** Notes what is staged before the child runs, and gives the function that judges its success. */
export async function startAcceptance(execution: Execution): Promise<() => Promise<void>> {
  const { task, cwd } = execution;
  const plan = task.launch.acceptance;
  if (!plan) return async () => {};
  const stagedBefore = await stagedFiles(cwd);

  return async () => {
    const staged = Object.entries(await stagedFiles(cwd)).flatMap(([path, mark]) =>
      stagedBefore[path] === mark ? [] : [path],
    );
    const verifyRuns: VerifyRun[] = [];
    for (const command of plan.verify) {
      if (!task.stopped) verifyRuns.push(await verify(execution, command));
    }
    const report = execution.report as JsonValue | undefined;
    task.result.acceptance = judgeAcceptance({ plan, output: task.result.output, report, staged, verifyRuns });
    if (task.result.acceptance.error) task.fail(task.result.acceptance.error);
  };
}

async function verify({ task, cwd, parent, recording }: Execution, command: string): Promise<VerifyRun> {
  task.activity.phase = `verifying: ${command}`;
  let output = "";
  const add = (text: string) => {
    output = tail(output + text, KEPT_OUTPUT_CHARS);
  };
  // A formatter or a generator may be among the commands, and what it writes is the task's doing.
  await recording.before({ id: "verify" });
  const { exitCode } = await createLocalBashOperations({ shellPath: parent.settings.shellPath })
    .exec(command, cwd, {
      onData: (data) => add(data.toString()),
      signal: task.signal,
      timeout: parent.host.config.acceptance.timeoutMs / 1000,
    })
    .catch((error) => {
      add(`\n${messageOf(error)}`);
      return { exitCode: null };
    });
  await recording.after("verify");
  return { command, exitCode: exitCode ?? undefined, output };
}
