// Reaches pi-subagents' background runner, another process: it adds our preload to the runner's command line, or
// hands the launch to a spare.

import { ChildProcess } from "node:child_process";
import { addPreload, RUNNER, SPARE_FLAG } from "./runner-command.js";

/**
 * What `child_process.spawn` makes of its arguments.
 * @typedef {object} SpawnOptions
 * @property {string} file
 * @property {string[]} args The command line, program first.
 * @property {string[]} envPairs
 * @property {string} [cwd]
 * @property {unknown} [stdio]
 * @property {boolean} [detached]
 * @property {number} [uid]
 * @property {number} [gid]
 */

/**
 * @param {import("./swapper.js").Swapper} swapper
 * @param {() => import("./spare/spares.js").Spares} [spares]
 */
export function hookRunner(swapper, spares) {
  // Every `spawn` ends in this method, whichever way its caller imported the function.
  const prototype = /** @type {{ spawn(this: ChildProcess, options: SpawnOptions): unknown }} */ (
    /** @type {unknown} */ (ChildProcess.prototype)
  );
  const { spawn } = prototype;
  prototype.spawn = function (options) {
    try {
      if (options.args.some((arg) => RUNNER.test(arg) && swapper.meets(arg))) {
        if (options.args.at(-1) !== SPARE_FLAG && spares?.().handOver(options, this)) return 0;
        addPreload(options.args, swapper.tally);
      }
    } catch {
      // The runner starts as pi-subagents meant it to.
    }
    return spawn.call(this, options);
  };
}
