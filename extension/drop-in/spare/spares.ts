// Keeps at most one spare runner for this Pi, and hands pi-subagents' background launches to it.

import type { ChildProcess } from "node:child_process";
import { existsSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { SpawnOptions } from "../runner-command.ts";
import { turnedOff } from "../switches.ts";
import { loadedUpstream } from "../upstream.ts";
import { type Call, needsRunner, watchCalls } from "./calls.ts";
import { difference, forecast, type Recipe, readSpawn } from "./recipe.ts";
import { Spare } from "./spare.ts";

/** The next spare starts this long after a launch, so that its loading does not slow that launch. */
const REPLACEMENT_DELAY_MS = { afterReadySpare: 500, otherwise: 2500 };

export class Spares {
  #spare: Spare | undefined;
  /** The forecast at the latest `subagent` call. */
  #forecast: Recipe | undefined;
  /** Runs from the latest launch until the next spare may start. */
  #delay: NodeJS.Timeout | undefined;
  /** The recipe of the latest launch, until a spare has been started with it. */
  #wanted: Recipe | undefined;
  /** The latest runners that were launched with no pause between them. */
  #fanOut: ChildProcess[] = [];
  /** Why a spare could not load. No other is started, because it would fail alike. */
  #failure: string | undefined;
  #watched = new WeakSet<ExtensionAPI>();
  #launches = 0;
  #served = 0;
  /** Why the latest launch that had no spare had none. */
  #lastMiss: string | undefined;

  /** Why no spare can be used in this Pi. */
  get #obstacle() {
    const off = turnedOff("PI_NATIVE_SUBAGENTS_SPARE");
    if (off) return off;
    if (process.versions.bun) return "Pi runs under Bun";
    if (process.platform === "win32") return "Windows cannot hand a launch to a running process";
    // Without the preload, a spare would be a runner with no config.
    if (!existsSync(new URL("../preload.ts", import.meta.url))) return "this package was removed";
    return this.#failure;
  }

  /** Follows the `subagent` call that the model has begun, and the session's later ones, to see which need a spare. */
  expectLaunch(pi: ExtensionAPI) {
    if (this.#watched.has(pi)) return;
    this.#watched.add(pi);
    watchCalls(pi, (call, ctx) => this.#expect(call, pi, ctx));
  }

  /** Starts a spare if the call that the model is making can use one, and none is waiting. It never rejects. */
  async #expect(call: Call, pi: ExtensionAPI, ctx: ExtensionContext) {
    try {
      const upstream = this.#obstacle ? undefined : loadedUpstream(pi);
      if (!upstream || !(await needsRunner(call, ctx.cwd))) return;
      const expected = forecast(upstream.root, ctx);
      // A spare made from a real launch is a better guess than the forecast, for as long as Pi has not changed.
      const hasChanged = this.#forecast && difference(this.#forecast, expected);
      this.#forecast = expected;
      if (hasChanged || !this.#spare?.isUsable) this.#start(expected);
    } catch (error) {
      this.#lastMiss = (error as Error).message;
    }
  }

  /**
   * Runs a launch in the spare, if that is as good as the new process that `options` asks for.
   * @param child The object that pi-subagents gets.
   */
  handOver(options: SpawnOptions, child: ChildProcess): boolean {
    if (this.#obstacle) return false;
    this.#launches++;
    try {
      const { recipe, launch } = readSpawn(options);
      const spare = this.#spare;
      this.#spare = undefined;
      this.#planReplacement(recipe, child, REPLACEMENT_DELAY_MS[spare?.isReady ? "afterReadySpare" : "otherwise"]);

      if (!spare) throw new Error("no spare was waiting");
      const changed = difference(spare.recipe, recipe);
      if (changed || !spare.isUsable || !spare.run(launch, child)) {
        spare.dismiss();
        throw new Error(changed ? `${changed} had changed` : "the spare had exited");
      }
      this.#served++;
      return true;
    } catch (error) {
      this.#lastMiss = (error as Error).message;
      return false;
    }
  }

  /** The doctor's line. */
  describe() {
    if (this.#obstacle) return `not in use (${this.#obstacle})`;
    const spare = this.#spare?.isUsable ? this.#spare : undefined;
    const state = spare ? `process ${spare.pid} is ${spare.isReady ? "ready" : "loading"}` : "none is waiting";
    const miss = this.#lastMiss ? ` (last miss: ${this.#lastMiss})` : "";
    return `${state}; served ${this.#served} of ${this.#launches} launches${miss}`;
  }

  #planReplacement(recipe: Recipe, runner: ChildProcess, delayMs: number) {
    this.#wanted = recipe;
    this.#fanOut = this.#delay ? [...this.#fanOut, runner] : [runner];
    runner.once("exit", () => this.#replace());
    clearTimeout(this.#delay);
    this.#delay = setTimeout(() => {
      this.#delay = undefined;
      this.#replace();
    }, delayMs).unref();
  }

  /** Starts the next spare, but not beside a fan-out, which needs the processor and the memory more. */
  #replace() {
    const recipe = this.#wanted;
    const running = this.#fanOut.filter(({ pid, exitCode, signalCode }) => pid && (exitCode ?? signalCode) === null);
    if (!recipe || this.#delay || running.length > 1) return;
    this.#wanted = undefined;
    try {
      if (!this.#obstacle && !this.#spare?.isUsable) this.#start(recipe);
    } catch {
      // The system has no room for another process. The next launch says that no spare was waiting.
    }
  }

  #start(recipe: Recipe) {
    this.#spare?.dismiss();
    this.#spare = undefined;
    const spare = new Spare(recipe, (report) => {
      if (report.kind === "stale") {
        this.#served--;
        this.#lastMiss = report.why;
      } else if (report.kind === "failed") {
        this.#failure = `a spare could not load: ${report.why}`;
        if (this.#spare === spare) spare.dismiss();
      }
    });
    this.#spare = spare;
  }
}
