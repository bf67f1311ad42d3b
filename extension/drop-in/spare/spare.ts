// One spare runner, as its Pi sees it.

import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { SPARE_FLAG } from "../runner-command.ts";
import { CHANNEL_FD, IDLE_LIMIT_MS, type Launch, lineOf, type Report } from "./protocol.ts";
import type { Recipe } from "./recipe.ts";

/** A spare gets no launch in its last seconds, so that it cannot exit while one is on its way. */
const USABLE_MS = IDLE_LIMIT_MS - 10_000;

export class Spare {
  readonly recipe: Recipe;
  isReady = false;
  #process;
  #channel;
  #startedAt = performance.now();

  /** Starts the process. Neither it nor its channel keeps Pi alive. */
  constructor(recipe: Recipe, onReport: (report: Report) => void) {
    this.recipe = recipe;
    const { args, cwd, env } = recipe;
    // This goes through the runner hook too, which adds the preload.
    this.#process = spawn(process.execPath, [...args, SPARE_FLAG], {
      cwd,
      env,
      detached: true,
      stdio: ["ignore", "ignore", "ignore", "pipe"],
    });
    // A spare that could not start, or has died, is found out by `isUsable`.
    this.#process.on("error", () => {}).unref();
    this.#channel = this.#process.stdio[CHANNEL_FD] as Socket;
    this.#channel.on("error", () => {}).unref();
    createInterface({ input: this.#channel })
      .on("error", () => {})
      .on("line", (line) => {
        const report = JSON.parse(line);
        this.isReady ||= report.kind === "ready";
        onReport(report);
      });
  }

  get pid() {
    return this.#process.pid;
  }

  get isUsable() {
    const isRunning = this.pid !== undefined && this.#process.exitCode === null && this.#process.signalCode === null;
    return isRunning && this.#channel.writable && performance.now() - this.#startedAt < USABLE_MS;
  }

  /** Makes the spare exit. */
  dismiss() {
    this.#channel.destroy();
  }

  /**
   * Gives the spare a launch, and makes `child`, which was never spawned, stand for the spare's process.
   * @returns False if the spare is dead. `child` is then untouched.
   */
  run(launch: Launch, child: ChildProcess): boolean {
    // Node tries a write at once, so this also finds a death that the event loop has not yet heard of.
    this.#channel.write(lineOf(launch));
    if (this.#channel.errored) return false;

    const spare = this.#process;
    Object.assign(child, {
      pid: spare.pid,
      spawnfile: spare.spawnfile,
      spawnargs: spare.spawnargs.with(-1, launch.config),
      stdin: null,
      stdout: null,
      stderr: null,
      stdio: [null, null, null],
      ref: () => spare.ref(),
      unref: () => spare.unref(),
      kill: (signal: NodeJS.Signals | number | undefined) => {
        const wasSent = spare.kill(signal);
        Object.assign(child, { killed: spare.killed });
        return wasSent;
      },
    });
    spare.ref();
    spare.once("exit", (exitCode, signalCode) => {
      Object.assign(child, { exitCode, signalCode });
      child.emit("exit", exitCode, signalCode);
      child.emit("close", exitCode, signalCode);
    });
    process.nextTick(() => child.emit("spawn"));
    return true;
  }
}
