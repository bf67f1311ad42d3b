// Reaches pi-subagents' background runner, another process: it adds our preload to the runner's command line, or
// hands the launch to a spare.

import { ChildProcess } from "node:child_process";
import { adaptSpawn, RUNNER, SPARE_FLAG, type SpawnOptions } from "./runner-command.ts";
import type { Spares } from "./spare/spares.ts";
import type { Swapper } from "./swapper.ts";

export function hookRunner(swapper: Swapper, spares?: () => Spares) {
  // Every `spawn` ends in this method, whichever way its caller imported the function.
  const prototype = ChildProcess.prototype as unknown as { spawn(this: ChildProcess, options: SpawnOptions): unknown };
  const { spawn } = prototype;
  prototype.spawn = function (options) {
    try {
      if (options.args.some((arg) => RUNNER.test(arg) && swapper.meets(arg))) {
        if (options.args.at(-1) !== SPARE_FLAG && spares?.().handOver(options, this)) return 0;
        adaptSpawn(options, swapper.tally);
      }
    } catch {
      // The runner starts as pi-subagents meant it to.
    }
    return spawn.call(this, options);
  };
}
