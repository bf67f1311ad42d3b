// A program that stands in for a Pi child: one shot, no shell, in a process group of its own.

import { createWriteStream } from "node:fs";
import { join } from "node:path";
import type { ExternalRunner } from "../../lib/internal.js";
import { messageOf, shellWord, tail } from "../text.ts";
import { BINDINGS_VARIABLE } from "./child/bindings.ts";
import type { Execution } from "./execution.ts";
import { judgeCommand } from "./gates.ts";
import { type Exit, type ProgramOptions, type RunningProgram, startConfined, startUnconfined } from "./program.ts";
import type { Task } from "./task.ts";
import { onAbort, waitFor } from "./waiting.ts";
import { boundaryOf, environmentIn, workspaceBriefing } from "./workspace.ts";

const MAX_OUTPUT_BYTES = 64 * 1024;
const MAX_LOG_BYTES = 8 * 1024 * 1024;
const KEPT_ERROR_CHARS = 2000;
/** How long a program gets between SIGTERM and SIGKILL, and its leftovers to let go of its output. */
const EXIT_GRACE_MS = 2000;

export async function runExternal(execution: Execution, runner: ExternalRunner): Promise<void> {
  const { task, run, cwd, recording, workspace } = execution;
  const { launch, result } = task;
  const commandLine = [runner.command, ...runner.args].map(shellWord).join(" ");
  if ((await judgeCommand(execution, commandLine)) !== commandLine)
    throw new Error(`The parent's extensions rewrite \`${commandLine}\`, and a runner cannot be given to a shell.`);
  await execution.ready;
  const boundary = workspace && boundaryOf(workspace);
  await recording.before({ id: "external", command: commandLine, isConfined: boundary !== undefined });
  if (task.stopped) return;

  const logPath = run && join(run.folder, "output.log");
  const log = logPath ? createWriteStream(logPath, { mode: 0o600 }).on("error", () => {}) : undefined;
  if (logPath) result.artifactPaths = { ...result.artifactPaths, logPath };
  let [output, errors, logged] = [Buffer.alloc(0), "", 0];
  const { [BINDINGS_VARIABLE]: _, ...env } = process.env;
  const options: ProgramOptions = {
    command: runner.command,
    args: runner.args,
    cwd,
    env: workspace ? environmentIn(cwd, env) : env,
    input: [launch.systemPrompt, workspace && workspaceBriefing(workspace), launch.prompt].filter(Boolean).join("\n\n"),
    onOutput(data, stream) {
      task.watchdog.feed();
      if (logged < MAX_LOG_BYTES) log?.write(data.subarray(0, MAX_LOG_BYTES - logged));
      logged += data.length;
      if (stream === "stderr") {
        errors = tail(errors + data, KEPT_ERROR_CHARS);
      } else {
        task.activity.addText(data.toString());
        output = Buffer.concat([output, data]).subarray(-MAX_OUTPUT_BYTES);
      }
    },
  };
  task.watchForStall(execution.parent.host.config.stallTimeoutMs);
  task.activity.phase = `running ${runner.command}`;

  try {
    const program = await (boundary ? startConfined(boundary, options, EXIT_GRACE_MS) : startUnconfined(options));
    const { code, signal } = await runToEnd(program, task);
    if (code !== 0) task.fail(`${runner.command} ended with ${signal ?? `exit code ${code}`}. ${errors}`.trim());
  } catch (error) {
    task.fail(`Cannot run ${runner.command}: ${messageOf(error)}`);
  } finally {
    task.watchdog.stop();
    await new Promise((resolve) => (log ? log.end(resolve) : resolve(undefined)));
  }
  result.output = output.toString().trim();
}

/** Waits until the program exits or its task is stopped, and leaves no process of its group. */
async function runToEnd(program: RunningProgram, task: Task): Promise<Exit> {
  let exit: Exit = { signal: "SIGKILL" };
  const callOff = onAbort(task.signal, () => program.kill("SIGTERM"));
  try {
    await waitFor(
      program.exited.then((found) => (exit = found)),
      task.signal,
    );
    await waitFor(program.closed, undefined, EXIT_GRACE_MS);
    return exit;
  } finally {
    callOff();
    task.watchdog.stop();
    program.kill("SIGKILL");
    await waitFor(program.closed, undefined, EXIT_GRACE_MS).finally(program.stopReading);
  }
}
