// Starting a program for a task, in a process group of its own: behind its workspace's boundary, if that has one.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import type { ConfinedProcess, Confinement } from "../../lib/internal.js";

export interface ProgramOptions {
  command: string;
  args: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  input?: string;
  onOutput(data: Buffer, stream: "stdout" | "stderr"): void;
}

/** One of the two is set. */
export interface Exit {
  code?: number;
  signal?: NodeJS.Signals;
}

export interface RunningProgram {
  exited: Promise<Exit>;
  /** Resolves once it has exited and its output has ended. */
  closed: Promise<unknown>;
  /** Signals its whole group. */
  kill(signal: NodeJS.Signals): void;
  /** Stops listening to the processes that it has left behind. */
  stopReading(): void;
}

/** Starts a program with no boundary. It rejects if the program cannot be run. */
export async function startUnconfined({
  command,
  args,
  cwd,
  env,
  input,
  onOutput,
}: ProgramOptions): Promise<RunningProgram> {
  const child = spawn(command, args, { cwd, env, detached: process.platform !== "win32", windowsHide: true });
  await once(child, "spawn");
  child.stdout.on("data", (data: Buffer) => onOutput(data, "stdout"));
  child.stderr.on("data", (data: Buffer) => onOutput(data, "stderr"));
  // A program may exit without reading its input.
  child.stdin.on("error", () => {}).end(input);
  return {
    exited: once(child, "exit").then(([code, signal]) => ({ code: code ?? undefined, signal: signal ?? undefined })),
    closed: once(child, "close").catch(() => {}),
    kill(signal) {
      if (process.platform !== "win32") return signalGroup(child.pid as number, signal);
      if (child.exitCode !== null) return;
      const options = { stdio: "ignore", windowsHide: true } as const;
      spawn("taskkill", ["/pid", String(child.pid), "/t", "/f"], options).on("error", () => {});
    },
    stopReading() {
      child.stdout.destroy();
      child.stderr.destroy();
    },
  };
}

/**
 * Starts a program behind a boundary. It rejects if the boundary does not come up, and the program has then not run.
 * @param lingerMs How long the processes that it leaves behind may be silent before its output counts as ended.
 */
export async function startConfined(
  confinement: Confinement,
  { command, args, cwd, env, input, onOutput }: ProgramOptions,
  lingerMs: number,
): Promise<RunningProgram> {
  const program = { command, args, cwd, env: env as Record<string, string>, input, lingerMs };
  const child = await confinement.spawn(program);
  const exit = Promise.withResolvers<Exit>();
  let isReading = true;
  const follow = async () => {
    for (let event = await child.nextEvent(); event && isReading; event = await child.nextEvent()) {
      if (event.stdout) onOutput(Buffer.from(event.stdout), "stdout");
      else if (event.stderr) onOutput(Buffer.from(event.stderr), "stderr");
      else exit.resolve(event.signal ? { signal: signalNamed(event.signal) } : { code: event.exitCode });
    }
  };
  const release = killWithPi(child);
  const closed = follow().finally(() => child.close().finally(release));
  closed.catch(exit.reject);
  return {
    exited: exit.promise,
    closed,
    kill: (signal) => signalGroup(child.pid, signal),
    stopReading() {
      isReading = false;
    },
  };
}

const running = new Set<ConfinedProcess>();

function killAll(): void {
  for (const { pid } of running) signalGroup(pid, "SIGKILL");
}

/** Has the group killed if Pi exits, as Pi does with its own shells. Gives the function that calls that off. */
function killWithPi(child: ConfinedProcess): () => void {
  if (running.size === 0) process.on("exit", killAll);
  running.add(child);
  return () => {
    running.delete(child);
    if (running.size === 0) process.off("exit", killAll);
  };
}

function signalNamed(number: number): NodeJS.Signals | undefined {
  return Object.entries(constants.signals).find(([, known]) => known === number)?.[0] as NodeJS.Signals | undefined;
}

function signalGroup(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(-pid, signal);
  } catch {
    // The whole group has exited already.
  }
}
