// Giving an ending to the tickets that this session does not run: those of an earlier Pi, or of another.

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import {
  type InterruptedRun,
  type JsonValue,
  loadDelegateConfig,
  type Proposal,
  Proposals,
  recoverAfterCrash,
  type TicketRecord,
  Tickets,
} from "../../lib/internal.js";
import { say } from "../terminal.ts";
import { messageOf } from "../text.ts";
import { ENDING_MESSAGE } from "./definition.ts";
import { describeInterruption } from "./interruption.ts";
import { endingForModel, endingForUser } from "./report/ending-text.ts";
import { isUnderWay, type TaskResult } from "./result.ts";
import { callsOf, noteOwed, seenTo } from "./ticket-entries.ts";
import type { TicketState } from "./ticket-recorder.ts";

const LOST_SCRIPT = "unsupported-continuation: the script was lost with its Pi, and later steps never ran.";

export interface FoundTicket {
  state: TicketState;
  /** Whether a live process still runs it. */
  isRunning: boolean;
}

export class Endings {
  readonly #pi: ExtensionAPI;
  readonly #ctx: ExtensionContext;
  readonly #agentDir: string;
  readonly #tickets: Tickets;
  readonly #proposals: Proposals;

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, agentDir: string) {
    this.#pi = pi;
    this.#ctx = ctx;
    this.#agentDir = agentDir;
    this.#tickets = new Tickets(agentDir);
    this.#proposals = new Proposals(agentDir);
  }

  /**
   * Completes the records of tickets that were cut off, with what recovery found of their tasks. Gives a notice for
   * each ticket, and the findings that belong to none.
   */
  async conclude(
    untold: TicketRecord[],
    interrupted: InterruptedRun[],
  ): Promise<{ notices: string[]; others: InterruptedRun[] }> {
    const [notices, others] = [[] as string[], new Set(interrupted)];
    for (const record of untold) {
      try {
        const state = await this.#complete(stateIn(record), others);
        notices.push(endingForUser(state));
        // What a killed task left half done matters to any model that now works in the project.
        if (state.cutOffBy === "kill" && !callsOf(this.#ctx).has(record.id)) noteOwed(this.#pi, record.id);
        await this.#tickets.save({ ...record, state: state as unknown as JsonValue });
      } catch (error) {
        notices.push(`The ending of ticket ${record.id} could not be stored: ${messageOf(error)}`);
      }
    }
    return { notices, others: [...others] };
  }

  /** The stored ticket with this id. If its Pi has died since this one started, the user is told now. */
  async find(id: string): Promise<FoundTicket | undefined> {
    let found = await this.#tickets.read(id);
    if (!found) return undefined;
    if (found.isRunning && isUnderWay(stateIn(found.record).details)) {
      return { state: stateIn(found.record), isRunning: true };
    }
    const untold = await this.#tickets.takeUntold(this.#ctx.cwd);
    if (untold.length > 0) {
      const { notices, others } = await this.conclude(untold, await recoverAfterCrash(this.#agentDir, this.#ctx.cwd));
      for (const notice of [...others.map(describeInterruption), ...notices]) say(this.#ctx, notice, "warning");
      found = (await this.#tickets.read(id)) ?? found;
    }
    const state = await this.#complete(stateIn(found.record), new Set());
    await Promise.all(state.details.results.map((result) => this.#dropSettledProposal(result)));
    return { state, isRunning: false };
  }

  /** The message that gives the model the endings of those of these calls that have ended. */
  async messageFor(ids: string[]) {
    const endings = new Map<string, string>();
    for (const id of ids) {
      const found = await this.find(id).catch((error) => {
        say(this.#ctx, `The ending of ticket ${id} cannot be read: ${messageOf(error)}`, "warning");
      });
      if (!found) seenTo(this.#ctx).add(id);
      if (!found || found.isRunning) continue;
      endings.set(id, endingForModel(found.state, (await loadDelegateConfig(this.#agentDir)).config.output));
      // The user has had a notice of each ticket that was cut off, but not of one whose result went astray.
      if (!found.state.cutOffBy) say(this.#ctx, endingForUser(found.state));
    }
    if (endings.size === 0) return undefined;
    const content = [...endings.values()].join("\n\n");
    return { customType: ENDING_MESSAGE, content, details: { ticketIds: [...endings.keys()] }, display: false };
  }

  /** The final state of a ticket that nobody runs. It takes from `findings` those that are about its tasks. */
  async #complete(state: TicketState, findings: Set<InterruptedRun>): Promise<TicketState> {
    const { details, isWorkflow } = state;
    if (!isUnderWay(details) && !state.cutOffBy) return state;
    const cutOffBy = state.cutOffBy ?? "kill";
    const results = [...details.results];
    for (const task of state.unended) results.push(await this.#lastResult(task, state, findings));
    results.sort((a, b) => a.index - b.index);
    const progress = details.progress.map((task) => {
      const status = results[task.index]?.ok ? ("done" as const) : ("failed" as const);
      return { ...task, status, phase: status, paused: false, question: undefined };
    });
    const lost = { status: "failed" as const, text: "", error: LOST_SCRIPT };
    const workflow = details.workflow ?? (isWorkflow ? lost : undefined);
    const succeeded = workflow ? workflow.status === "complete" : results.every(({ ok }) => ok);
    const status = succeeded ? "done" : cutOffBy === "kill" ? "failed" : "cancelled";
    return {
      ...state,
      cutOffBy,
      unended: [],
      details: { ...details, results, progress, workflow, status, pauseState: "running" },
    };
  }

  /** The result of a task whose Pi died before it could give one. */
  async #lastResult(
    { result: known, workspaceId }: TicketState["unended"][number],
    { stages, details }: TicketState,
    findings: Set<InterruptedRun>,
  ): Promise<TaskResult> {
    const take = (matches: (finding: InterruptedRun) => boolean) => {
      const finding = [...findings].find(matches);
      if (finding) findings.delete(finding);
      return finding;
    };
    const run = known.runId ? take(({ runId }) => runId === known.runId) : undefined;
    if (workspaceId) take(({ proposalId }) => proposalId === workspaceId);
    const proposal = workspaceId ? await this.#proposal(workspaceId) : undefined;
    const { durationMs = 0, tokens = 0 } = details.progress[known.index] ?? {};
    const result: TaskResult = {
      ...known,
      durationMs: known.durationMs || durationMs,
      tokens: known.usage.totalTokens || tokens,
      integration: known.integration ?? (proposal && heldAs(proposal)),
    };
    const stage = stages[known.index] ?? "queued";
    if (stage === "finished") {
      const unsure =
        "Pi stopped before it reported this task's changes, and none are held. See /receipts for any that were applied.";
      const warnings = workspaceId && !result.integration ? [...result.warnings, unsure] : result.warnings;
      return { ...result, ok: result.error === undefined, warnings };
    }
    if (stage === "queued") return { ...result, error: "It had not started when its Pi stopped." };
    const error = "It was cut off when its Pi stopped.";
    if (run)
      return {
        ...result,
        error,
        receipt: run.receipt,
        receiptSummary: describeInterruption(run),
        sessionFile: undefined,
      };
    return { ...result, error, sessionFile: result.sessionFile ?? transcriptOf(result) };
  }

  /** A stored result must not call work held that the user has since applied or discarded. */
  async #dropSettledProposal(result: TaskResult): Promise<void> {
    const { integration } = result;
    if (!integration?.proposalId || (await this.#proposal(integration.proposalId))) return;
    result.warnings.push(`Proposal ${integration.proposalId} is no longer held: the user has applied or discarded it.`);
    integration.proposalId = undefined;
  }

  async #proposal(id: string): Promise<Proposal | undefined> {
    return this.#proposals.get(id).catch((error) => {
      if (error.code === "ERR_NOT_FOUND") return undefined;
      throw error;
    });
  }
}

function stateIn({ state }: TicketRecord): TicketState {
  return state as unknown as TicketState;
}

function heldAs({ id, files, patchPath }: Proposal): TaskResult["integration"] {
  const proposedFiles = files.map(({ path }) => path);
  return { status: "retained", proposalId: id, proposedFiles, appliedFiles: [], conflicts: [], patchPath };
}

/** The transcript beside a run's descriptor, if the child got as far as writing one. */
function transcriptOf({ artifactPaths }: TaskResult): string | undefined {
  const file = artifactPaths?.descriptorPath && join(dirname(artifactPaths.descriptorPath), "session.jsonl");
  return file && existsSync(file) ? file : undefined;
}
