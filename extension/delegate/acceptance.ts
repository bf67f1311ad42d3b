// Gathering the evidence that acceptance is judged on.

import { type JsonValue, judgeAcceptance, stagedFiles, type VerifyRun } from "../../lib/internal.js";
import { messageOf, tail, textOf } from "../text.ts";
import { lentTool } from "./child/parent-tools.ts";
import { runInPisShell } from "./child/shell.ts";
import type { Execution } from "./execution.ts";
import { judgeCommand } from "./gates.ts";
import { boundaryOf } from "./workspace.ts";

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

/** Runs one verification command, if the parent's gates allow it. */
export async function verify(execution: Execution, command: string): Promise<VerifyRun> {
  const { task, recording, workspace } = execution;
  task.activity.phase = `verifying: ${command}`;
  let output = "";
  const add = (text: string) => {
    output = tail(output + text, KEPT_OUTPUT_CHARS);
  };
  const run = async () => {
    const allowed = await judgeCommand(execution, command);
    const isConfined = workspace && boundaryOf(workspace) && !lentTool(execution, "bash");
    // A formatter or a generator may be among the commands, and what it writes is the task's doing.
    await recording.before({ id: "verify", command: allowed, isConfined });
    return runInParentsShell(execution, allowed, add);
  };
  const exitCode = await run().catch((error) => void add(`\n${messageOf(error)}`));
  await recording.after("verify");
  return { command, exitCode, output };
}

/** Runs a command as the parent's `bash` tool would, an extension's replacement included, and gives its exit code. */
async function runInParentsShell(
  execution: Execution,
  command: string,
  onOutput: (text: string) => void,
): Promise<number | undefined> {
  const { parent } = execution;
  const { signal } = execution.task;
  const timeout = parent.host.config.acceptance.timeoutMs / 1000;
  const replacement = lentTool(execution, "bash");
  if (replacement) {
    const ctx = parent.runner.createToolContext("verify", signal);
    const result = await replacement.execute("verify", { command, timeout } as never, signal, undefined, ctx);
    onOutput(textOf(result.content));
    const { exit_code: exitCode } = (result.structuredContent ?? {}) as { exit_code?: number };
    return exitCode ?? (result.isError ? 1 : 0);
  }
  return runInPisShell(execution, command, { onData: (data) => onOutput(data.toString()), signal, timeout });
}
