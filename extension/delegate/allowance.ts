// What a task has spent against its limits, over all its attempts.

import type { Usage } from "@earendil-works/pi-ai";
import { exceedsToolBudget, type Launch, reachedLimit, type Spending } from "../../lib/internal.js";

export class Allowance {
  /** The limit at which the child was asked to wrap up, in words. */
  reached?: string;
  readonly #launch: Launch;
  readonly #spent: Spending = { turns: 0, tokens: 0, cost: 0 };
  #toolCalls = 0;

  constructor(launch: Launch) {
    this.#launch = launch;
  }

  /** Counts one response of the model, with what it and its tools used. */
  addTurn({ totalTokens, cost }: Usage): void {
    this.#spent.turns++;
    this.#spent.tokens += totalTokens;
    this.#spent.cost += cost.total;
  }

  /** Call it when the child would go on. If a limit has been reached, gives the request to wrap up. */
  wrapUpRequest(): string | undefined {
    const { limits } = this.#launch;
    this.reached = (limits && reachedLimit(limits, this.#spent)) ?? undefined;
    return (
      this.reached &&
      `You have reached this task's limit of ${this.reached}. Your next response is your last, and no tool will run. Say what you did, what you found and what is left to do.`
    );
  }

  /** Counts a tool call, and gives the reason that it may not run, if there is one. */
  refuseCall(tool: string): string | undefined {
    if (this.reached) return `The task has reached its limit of ${this.reached}.`;
    const budget = this.#launch.rules?.toolBudget;
    return budget && exceedsToolBudget(budget, tool, this.#toolCalls++)
      ? `The task has used its budget of ${budget.hard} tool calls. Answer with what you have.`
      : undefined;
  }
}
