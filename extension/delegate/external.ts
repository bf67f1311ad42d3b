// A program that stands in for a Pi child: one shot, no shell, in a process group of its own.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { createWriteStream } from "node:fs";
import { join } from "node:path";
import type { ExternalRunner } from "../../lib/internal.js";
import { messageOf, shellWord, tail } from "../text.ts";
import { BINDINGS_VARIABLE } from "./child/bindings.ts";
import type { Execution } from "./execution.ts";
import { judgeCommand } from "./gates.ts";
import { onAbort, waitFor } from "./waiting.ts";
import { workspaceBriefing } from "./workspace.ts";

const MAX_OUTPUT_BYTES = 64 * 1024;
const MAX_LOG_BYTES = 8 * 1024 * 1024;
const KEPT_ERROR_CHARS = 2000;
/** How long a program gets between SIGTERM and SIGKILL, and its leftovers to let go of its output. */
const EXIT_GRACE_MS = 2000;

export async function runExternal(execution: Execution, runner: ExternalRunner): Promise<void> {
  const { task, run, cwd, recording } = execution;
  const { launch, result } = task;
  const commandLine = [runner.command, ...runner.args].map(shellWord).join(" ");
  if ((await judgeCommand(execution, commandLine)) !== commandLine)
    throw new Error(`The parent's extensions rewrite \`${commandLine}\`, and a runner cannot be given to a shell.`);
  await execution.ready;
  await recording.before({ id: "external", command: commandLine });
  if (task.stopped) return;

  const { [BINDINGS_VARIABLE]: _, ...env } = process.env;
  const child = spawn(runner.command, runner.args, {
    cwd,
    env,
    detached: process.platform !== "win32",
    windowsHide: true,
  });
  const closed = once(child, "close").catch(() => {});
  const logPath = run && join(run.folder, "output.log");
  const log = logPath ? createWriteStream(logPath, { mode: 0o600 }).on("error", () => {}) : undefined;
  if (logPath) result.artifactPaths = { ...result.artifactPaths, logPath };
  task.watchForStall(execution.parent.host.config.stallTimeoutMs);
  let [output, errors, logged] = [Buffer.alloc(0), "", 0];
  const hear = (data: Buffer) => {
    task.watchdog.feed();
    if (logged < MAX_LOG_BYTES) log?.write(data.subarray(0, MAX_LOG_BYTES - logged));
    logged += data.length;
  };
  child.stdout.on("data", (data: Buffer) => {
    hear(data);
    task.activity.addText(data.toString());
    output = Buffer.concat([output, data]).subarray(-MAX_OUTPUT_BYTES);
  });
  child.stderr.on("data", (data: Buffer) => {
    hear(data);
    errors = tail(errors + data, KEPT_ERROR_CHARS);
  });
  const briefing = execution.workspace && workspaceBriefing(execution.workspace);
  // A program may exit without reading its input.
  child.stdin.on("error", () => {}).end([launch.systemPrompt, briefing, launch.prompt].filter(Boolean).join("\n\n"));
  task.activity.phase = `running ${runner.command}`;

  const callOff = onAbort(task.signal, () => signalGroup(child, "SIGTERM"));
  try {
    await waitFor(once(child, "exit"), task.signal);
    await waitFor(closed, undefined, EXIT_GRACE_MS);
    if (child.exitCode !== 0)
      task.fail(`${runner.command} ended with ${child.signalCode ?? `exit code ${child.exitCode}`}. ${errors}`.trim());
  } catch (error) {
    task.fail(`Cannot run ${runner.command}: ${messageOf(error)}`);
  } finally {
    callOff();
    task.watchdog.stop();
    signalGroup(child, "SIGKILL");
    await waitFor(closed, undefined, EXIT_GRACE_MS);
    child.stdout.destroy();
    child.stderr.destroy();
    await new Promise((resolve) => (log ? log.end(resolve) : resolve(undefined)));
  }
  result.output = output.toString().trim();
}

function signalGroup({ pid, exitCode }: ChildProcess, signal: NodeJS.Signals): void {
  if (pid === undefined) return;
  if (process.platform === "win32") {
    if (exitCode === null)
      spawn("taskkill", ["/pid", String(pid), "/t", "/f"], { stdio: "ignore", windowsHide: true }).on(
        "error",
        () => {},
      );
    return;
  }
  try {
    process.kill(-pid, signal);
  } catch {
    // The whole group has exited already.
  }
}
