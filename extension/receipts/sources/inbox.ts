// The receipts of an agent's children that its model has not seen yet, and which message each one goes with.
//
// A receipt is told once, with the first tool result or notice that names the child's run. One that nothing names
// goes with the result of the call during which the child ran, or else with the next notice or prompt.

import type { TaskRecord } from "../../../lib/internal.js";
import { warningsOf } from "../notices.ts";
import type { Launcher } from "./launcher.ts";
import { LAUNCHERS } from "./launchers.ts";
import { piSubagents } from "./pi-subagents.ts";

/** A child in this process. */
export interface Child {
  label: string;
  runId?: string;
  launcher?: Launcher;
  /** When it began, by `performance.now()`. */
  since: number;
  /** Set when it ends. */
  record?: Promise<TaskRecord | undefined>;
}

export type Report = Pick<TaskRecord, "receipt" | "summary" | "notices"> & { label: string };

/** Whether a message holds a run's id or a path. */
export type Names = (name: string | undefined) => boolean;

/** What only the main session has. */
interface MainSession {
  /** The untold receipts of its children in other processes. */
  runnersReports: (isWanted: Names) => Promise<Report[]>;
  /** Shows the user those that are still untold, and gives them. */
  tell: (reports: Report[]) => Report[];
}

/** How many children's files one message lists. The others get their totals and their warnings. */
const FULL_SUMMARIES = 8;

export class Inbox {
  readonly #main: MainSession | undefined;
  #children = new Set<Child>();
  /** When each open call that may launch a child began. */
  #calls = new Map<string, number>();
  #hasRunners = false;

  constructor(main?: MainSession) {
    this.#main = main;
  }

  /** @param child It may be this agent's. The main agent is told of every child, however deep. */
  expect(child: Child) {
    if (this.#main || this.#calls.size > 0) this.#children.add(child);
  }

  callBegan(id: string) {
    this.#calls.set(id, performance.now());
  }

  callEnded(id: string) {
    this.#calls.delete(id);
  }

  /** The text to add to a tool's result. */
  async takeForResult(
    { id, name, launcher }: { id: string; name: string; launcher?: Launcher },
    { content, details }: { content?: unknown; details?: unknown },
  ) {
    const since = this.#calls.get(id);
    this.#calls.delete(id);
    const mayNameRunners = launcher === piSubagents || name === "codemode";
    if (since === undefined || (!mayNameRunners && ![...this.#children].some(({ record }) => record))) return undefined;
    this.#hasRunners ||= launcher === piSubagents;

    const names = namer(content, details);
    const ranInThisCall = (child: Child) =>
      child.since >= since &&
      // Another call that was open when the child began may still name it.
      ![...this.#calls.values()].some((other) => other <= child.since) &&
      // A child's siblings also run during its calls, so it is told only of the children that no launcher names.
      (this.#main !== undefined || !child.launcher);
    return this.#take((child) => names(child.runId) || ranInThisCall(child), mayNameRunners ? names : undefined);
  }

  /** The text to add to a message from an extension. */
  takeForNotice({ customType, content, details }: { customType: string; content: unknown; details?: unknown }) {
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
   * @param isWanted Chooses among the children in this process.
   * @param isWantedRun Chooses among those in runners.
   */
  async #take(isWanted: (child: Child) => boolean, isWantedRun?: Names) {
    const ended = [...this.#children].filter((child) => child.record && isWanted(child));
    for (const child of ended) this.#children.delete(child);
    const reports: Report[] = [];
    for (const { label, record } of ended) {
      const found = await record;
      if (found && (found.receipt || found.lostWork.length > 0))
        reports.push({ ...found, label: found.receipt?.label ?? label });
    }
    if (isWantedRun && this.#main) reports.push(...(await this.#main.runnersReports(isWantedRun)));
    return (this.#main?.tell(reports) ?? reports).map(describe).join("\n\n");
  }
}

function namer(content: unknown, details: unknown): Names {
  const text = JSON.stringify([content, details]);
  return (name) => name !== undefined && text.includes(JSON.stringify(name).slice(1, -1));
}

function describe(report: Report, index: number) {
  const { label, summary } = report;
  return [
    `Changes by ${label}:`,
    index < FULL_SUMMARIES ? summary : summary.split("\n", 1)[0],
    ...warningsOf(report),
  ].join("\n");
}
