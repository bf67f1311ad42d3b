import { duration } from "../text.ts";
import type { Execution } from "./execution.ts";
import { after } from "./waiting.ts";

/** Stops a task whose child has been silent for too long. */
export class Watchdog {
  readonly #execution: Execution;
  #timer?: NodeJS.Timeout;

  constructor(execution: Execution) {
    this.#execution = execution;
    this.wake();
  }

  /** Starts the wait anew, unless the watchdog sleeps. */
  feed(): void {
    this.#timer?.refresh();
  }

  wake(): void {
    const { task, parent } = this.#execution;
    const limit = parent.host.config.stallTimeoutMs;
    if (limit > 0)
      this.#timer ??= after(limit, () =>
        task.stop("stalled", `Stalled: the child did nothing for ${duration(limit)}.`),
      );
  }

  sleep(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}
