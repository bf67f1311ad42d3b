// Reaches pi-subagents' background runner, another process, by adding our preload to its command line.

import { ChildProcess } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";

const RUNNER = /[\\/]runs[\\/]background[\\/](subagent-runner(-bootstrap)?|binary-bootstrap)\.[jt]s$/;

/** @param {import("./swapper.js").Swapper} swapper */
export function hookRunner(swapper) {
  // Every `spawn` ends in this method, whichever way its caller imported the function.
  const prototype = /** @type {{ spawn(options: { args?: string[] }): unknown }} */ (
    /** @type {unknown} */ (ChildProcess.prototype)
  );
  const { spawn } = prototype;
  prototype.spawn = function (options) {
    try {
      if (options.args) addPreload(options.args, swapper);
    } catch {
      // The runner starts as pi-subagents meant it to.
    }
    return spawn.call(this, options);
  };
}

/**
 * @param {string[]} args The command line, program first. Changed in place.
 * @param {import("./swapper.js").Swapper} swapper
 */
function addPreload(args, swapper) {
  const runner = args.findIndex((arg) => RUNNER.test(arg) && swapper.meets(arg));
  const preload = new URL("preload.js", import.meta.url);
  // Our package may have been removed since Pi started.
  if (runner < 0 || !existsSync(preload)) return;

  // Any other first argument is a user's launcher's, which may run where our files are not.
  if (args[1] === "--no-extensions" && args[runner - 1] === "--extension") {
    args.splice(runner - 1, 0, "--extension", fileURLToPath(preload));
  } else if (args[1] === "--import" || runner === 1) {
    preload.searchParams.set("tally", swapper.tally.runnersFile());
    args.splice(runner === 1 ? 1 : 3, 0, "--import", preload.href);
  }
}
