// Running programs from the project's scripts. It imports nothing outside Node, and runs on Node 18.

import { spawn, spawnSync } from "node:child_process";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));
/** Downloads and other things that the scripts can make again. Git ignores it. */
export const CACHE = join(ROOT, ".cache");

/**
 * @param {string} message
 * @returns {never}
 */
export function stop(message) {
  console.error(message);
  process.exit(1);
}

/**
 * Runs a program with its output shown, and ends the script if it fails.
 * @param {string} program
 * @param {string[]} args
 * @param {import("node:child_process").SpawnSyncOptions} [options]
 */
export function run(program, args, options = {}) {
  // On Windows npm is a batch file.
  const shell = process.platform === "win32" && program === "npm";
  const { status, error } = spawnSync(program, args, { cwd: ROOT, stdio: "inherit", shell, ...options });
  if (status !== 0) stop(`\`${program} ${args.join(" ")}\` failed: ${error?.message ?? `exit status ${status}`}`);
}

/**
 * Starts a program beside the script. Gives a function that waits for it and tells whether it succeeded. If it
 * failed, the script goes on, and fails when it ends.
 * @param {string} program
 * @param {string[]} args
 * @param {{ env?: Record<string, string>, holdOutput?: boolean }} [options] `holdOutput` shows its output only at the wait.
 */
export function start(program, args, { env, holdOutput } = {}) {
  const stdio = holdOutput ? "pipe" : "inherit";
  const child = spawn(program, args, { cwd: ROOT, env: { ...process.env, ...env }, stdio: ["ignore", stdio, stdio] });
  process.on("exit", () => child.kill());
  /** @type {Buffer[]} */
  const held = [];
  for (const stream of [child.stdout, child.stderr]) stream?.on("data", (bytes) => held.push(bytes));
  /** @type {Promise<string | undefined>} */
  const ended = new Promise((resolve) => {
    child.on("error", (error) => resolve(error.message));
    child.on("close", (status, signal) => resolve(status === 0 ? undefined : (signal ?? `exit status ${status}`)));
  });
  return async () => {
    const failure = await ended;
    process.stdout.write(Buffer.concat(held));
    if (!failure) return true;
    console.error(`\`${program} ${args.join(" ")}\` failed: ${failure}`);
    process.exitCode = 1;
    return false;
  };
}

/**
 * What a program prints, or `undefined` if it is missing or fails.
 * @param {string} program
 * @param {string[]} args
 */
export function ask(program, args) {
  const { status, stdout } = spawnSync(program, args, { cwd: ROOT, encoding: "utf8", maxBuffer: 1 << 28 });
  return status === 0 ? stdout : undefined;
}
