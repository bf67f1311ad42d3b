// The receipts of an agent's children that its model has not seen yet, and which message each one goes with.
//
// A receipt is told once, with the first tool result or notice that names the child's run. One that nothing names
// goes with the result of the call during which the child ran, or else with the next notice or prompt.

import { LAUNCHERS } from "./launchers.js";
import { piSubagents } from "./pi-subagents.js";

/** @typedef {import("../../../index.js").TaskRecord} TaskRecord */

/**
 * A child in this process.
 * @typedef {object} Child
 * @property {string} label
 * @property {string} [runId]
 * @property {import("./launchers.js").Launcher} [launcher]
 * @property {number} since When it began, by `performance.now()`.
 * @property {Promise<TaskRecord | undefined>} [record] Set when it ends.
 */

/** @typedef {Pick<TaskRecord, "receipt" | "summary" | "warnings"> & { label: string }} Report */

/** @typedef {(name: string | undefined) => boolean} Names Whether a message holds a run's id or a path. */

/**
 * What only the main session has.
 * @typedef {object} MainSession
 * @property {(isWanted: Names) => Promise<Report[]>} runnersReports
 *   The untold receipts of its children in other processes.
 * @property {(reports: Report[]) => Report[]} tell Shows the user those that are still untold, and gives them.
 */

/** How many children's files one message lists. The others get their totals and their warnings. */
const FULL_SUMMARIES = 8;

export class Inbox {
  #main;
  /** @type {Set<Child>} */
  #children = new Set();
  /** When each open call that may launch a child began. @type {Map<string, number>} */
  #calls = new Map();
  #hasRunners = false;

  /** @param {MainSession} [main] */
  constructor(main) {
    this.#main = main;
  }

  /** @param {Child} child It may be this agent's. The main agent is told of every child, however deep. */
  expect(child) {
    if (this.#main || this.#calls.size > 0) this.#children.add(child);
  }

  /** @param {string} id */
  callBegan(id) {
    this.#calls.set(id, performance.now());
  }

  /** @param {string} id */
  callEnded(id) {
    this.#calls.delete(id);
  }

  /**
   * The text to add to a tool's result.
   * @param {{ id: string, name: string, launcher?: import("./launchers.js").Launcher }} call
   * @param {{ content?: unknown, details?: unknown }} result
   */
  async takeForResult({ id, name, launcher }, { content, details }) {
    const since = this.#calls.get(id);
    this.#calls.delete(id);
    const mayNameRunners = launcher === piSubagents || name === "codemode";
    if (since === undefined || (!mayNameRunners && ![...this.#children].some(({ record }) => record))) return undefined;
    this.#hasRunners ||= launcher === piSubagents;

    const names = namer(content, details);
    /** @param {Child} child */
    const ranInThisCall = (child) =>
      child.since >= since &&
      // Another call that was open when the child began may still name it.
      ![...this.#calls.values()].some((other) => other <= child.since) &&
      // A child's siblings also run during its calls, so it is told only of the children that no launcher names.
      (this.#main !== undefined || !child.launcher);
    return this.#take((child) => names(child.runId) || ranInThisCall(child), mayNameRunners ? names : undefined);
  }

  /**
   * The text to add to a message from an extension.
   * @param {{ customType: string, content: unknown, details?: unknown }} message
   */
  takeForNotice({ customType, content, details }) {
    const launcher = LAUNCHERS.find(({ notices }) => notices.includes(customType));
    if (!launcher) return this.#take((child) => !child.launcher);
    const names = namer(content, details);
    // The notice of a workflow may name none of its children.
    const namesOne = [...this.#children].some(({ runId }) => names(runId));
    return this.#take(
      (child) => (namesOne ? names(child.runId) : child.launcher === launcher),
      launcher === piSubagents ? names : undefined,
    );
  }

  /** The text for the receipts that no result or notice has carried. */
  takeRest() {
    return this.#take(() => true, this.#hasRunners ? () => true : undefined);
  }

  /**
   * @param {(child: Child) => boolean} isWanted Chooses among the children in this process.
   * @param {Names} [isWantedRun] Chooses among those in runners.
   */
  async #take(isWanted, isWantedRun) {
    const ended = [...this.#children].filter((child) => child.record && isWanted(child));
    for (const child of ended) this.#children.delete(child);
    /** @type {Report[]} */
    const reports = [];
    for (const { label, record } of ended) {
      const found = await record;
      if (found && (found.receipt || found.lostWork.length > 0)) reports.push({ ...found, label });
    }
    if (isWantedRun && this.#main) reports.push(...(await this.#main.runnersReports(isWantedRun)));
    return (this.#main?.tell(reports) ?? reports).map(describe).join("\n\n");
  }
}

/**
 * @param {unknown} content
 * @param {unknown} details
 * @returns {Names}
 */
function namer(content, details) {
  const text = JSON.stringify([content, details]);
  return (name) => name !== undefined && text.includes(JSON.stringify(name).slice(1, -1));
}

/**
 * @param {Report} report
 * @param {number} index
 */
function describe({ label, summary, warnings }, index) {
  return [`Changes by ${label}:`, index < FULL_SUMMARIES ? summary : summary.split("\n", 1)[0], ...warnings].join("\n");
}
