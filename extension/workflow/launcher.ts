// The host's side of `runs.run` and `runs.all`.

import { type JsonValue, parseWorkflowLaunches } from "../../lib/internal.js";
import { admit } from "../delegate/admit.ts";
import type { Dispatch } from "../delegate/dispatch.ts";
import { runTasks } from "../delegate/schedule.ts";
import type { Task } from "../delegate/task.ts";
import { Slots } from "../delegate/waiting.ts";

export class Launcher {
  readonly #dispatch: Dispatch;
  readonly #runs = new Map<string, { fingerprint: string; task: Task }>();
  /** Launches are admitted in the order that the script made them. */
  readonly #admission = new Slots(1);
  readonly #groups: Promise<void>[] = [];
  #isClosed = false;

  constructor(dispatch: Dispatch) {
    this.#dispatch = dispatch;
  }

  /** Starts the launches that are new, and gives every one's result once all have ended. */
  async launch(requests: unknown): Promise<object[]> {
    const endTurn = await this.#admission.take();
    const tasks = await this.#start(requests).finally(endTurn);
    await Promise.all(tasks.map((task) => task.ended));
    return tasks.map(({ name, result }) => {
      const { ok, output, error, runId, structuredOutput, artifactPaths, failureKind, sessionFile, receipt } = result;
      return {
        key: name,
        ok,
        output,
        error,
        runId,
        structuredOutput,
        artifactPaths,
        failureKind,
        sessionFile,
        receipt,
      };
    });
  }

  /** Lets nothing more start, and waits for all that has. With a `reason`, stops it first. */
  async close(reason?: string): Promise<void> {
    this.#isClosed = reason !== undefined;
    const endTurn = await this.#admission.take();
    this.#isClosed = true;
    endTurn();
    if (reason) for (const task of this.#dispatch.batch.tasks) task.stop("cancelled", reason);
    await Promise.all(this.#groups);
  }

  async #start(requests: unknown): Promise<Task[]> {
    if (this.#isClosed) throw new Error("The workflow has ended.");
    const launches = parseWorkflowLaunches(requests as JsonValue);
    const changed = launches.find(
      ({ key, fingerprint }) => (this.#runs.get(key)?.fingerprint ?? fingerprint) !== fingerprint,
    );
    if (changed) throw new Error(`The key '${changed.key}' was already used with other parameters.`);
    const fresh = launches.filter(({ key }) => !this.#runs.has(key));
    const { maxLaunches } = this.#dispatch.batch.config.workflow;
    if (this.#runs.size + fresh.length > maxLaunches)
      throw new Error(`A workflow may launch ${maxLaunches} runs (workflow.maxLaunches).`);

    const tasks = await admit(
      this.#dispatch,
      fresh.map(({ task }) => task),
    );
    for (const [position, { key, fingerprint }] of fresh.entries())
      this.#runs.set(key, { fingerprint, task: tasks[position] as Task });
    this.#groups.push(runTasks(this.#dispatch, tasks));
    return launches.flatMap(({ key }) => this.#runs.get(key)?.task ?? []);
  }
}
