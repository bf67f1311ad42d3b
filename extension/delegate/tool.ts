// The `delegate` tool: each call goes to its mode.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { agentRoster, type DelegateCall, type JsonValue, parseDelegateCall } from "../../lib/internal.js";
import { count } from "../text.ts";
import { admit, MAX_FILE_WARNINGS } from "./admit.ts";
import { type Answer, answer, type Invocation, withProgress } from "./answer.ts";
import { Batch } from "./batch.ts";
import type { Delegation } from "./delegation.ts";
import type { Dispatch } from "./dispatch.ts";
import { findAgents, type Parent, readParent } from "./parent.ts";
import { helpPage } from "./report/help.ts";
import { runTasks } from "./schedule.ts";
import { GOES_ON, isAsking, type TicketDesk, ticketAction, wait } from "./tickets.ts";
import { sumUsage } from "./usage.ts";
import { onAbort, waitUntil } from "./waiting.ts";

/** The list of agents is part of every request, so it is kept short. */
const ROSTER_CHARS = 4000;

interface Collaborators extends Omit<TicketDesk, "delegation"> {
  /** Runs a script to its end and sets the batch's `workflow`. It never rejects. */
  runWorkflow(dispatch: Dispatch, script: string): Promise<void>;
}

export class DelegateTool {
  readonly #delegation: Delegation;
  readonly #with: Collaborators & TicketDesk;
  /** Warnings about agent files are given once; the help page and the doctor always have them. */
  readonly #warnedOf = new Set<string>();

  constructor(delegation: Delegation, collaborators: Collaborators) {
    this.#delegation = delegation;
    this.#with = { ...collaborators, delegation };
  }

  async execute(args: unknown, invocation: Invocation): Promise<Answer> {
    // Parsed again, because another extension may have changed the arguments since they were prepared.
    const call = parseDelegateCall(args as JsonValue);
    if (call.ticketAction) return ticketAction(this.#with, call, invocation);
    if (call.sessionAction) return this.#sessionAction(call, invocation);
    const parent = await readParent(this.#delegation, invocation.ctx);
    if (!call.tasks && call.workflowScript === undefined) return answer(await helpPage(parent));
    parent.host.fast = call.fast;
    return this.#launch(call, parent, invocation);
  }

  /** Starts one task for the user, as a ticket whose result starts no turn of the model. */
  async run(agent: string, prompt: string, ctx: ExtensionContext): Promise<Batch> {
    const call = parseDelegateCall({ tasks: [{ agent, prompt }], async: true });
    const { batch } = await this.#start(call, await readParent(this.#delegation, ctx));
    batch.isUsers = true;
    return batch;
  }

  /** What the parent's system prompt says of the agents. A project that may yet be refused has no say in it. */
  async roster(): Promise<string> {
    const { places, project } = await findAgents(this.#delegation);
    const projectTrusted = places.projectTrusted && project?.trust !== "undecided";
    return `Agents for the delegate tool (call it with {} for more on them):\n${await agentRoster({ ...places, projectTrusted }, ROSTER_CHARS)}`;
  }

  async #launch(call: DelegateCall, parent: Parent, invocation: Invocation): Promise<Answer> {
    const { batch, done } = await this.#start(call, parent);
    // Waiting no time at all lets the answer show which tasks have started.
    if (batch.isTicket) {
      await this.#delegation.saved(batch);
      return wait(this.#with, batch, 0, { ctx: invocation.ctx });
    }
    const callOff = onAbort(invocation.signal, () => batch.cancel("Cancelled, because the call was aborted."));
    const needsAnswer = waitUntil(batch, () => !batch.isLive || isAsking(batch));
    await withProgress(batch, invocation, needsAnswer).finally(callOff);
    if (batch.isLive && !invocation.signal?.aborted) {
      // The model cannot answer while this call blocks it, so the call goes on as a ticket.
      batch.isTicket = true;
      const asked = this.#with.delivery.handOver(batch, GOES_ON);
      batch.changed();
      return asked;
    }
    await done;
    const usage = countsOnResult(batch) ? sumUsage(batch.tasks.map(({ result }) => result.usage)) : undefined;
    return { ...this.#with.delivery.handOver(batch), usage, isError: batch.workflow?.status === "failed" };
  }

  /** Admits a call's tasks and sets them going. `done` resolves once the batch has settled. */
  async #start(call: DelegateCall, parent: Parent): Promise<{ batch: Batch; done: Promise<void> }> {
    const delegation = this.#delegation;
    const { config, catalog } = parent.host;
    const batch = new Batch({ isTicket: call.async === true, isWorkflow: !call.tasks, config });
    if (batch.isTicket && delegation.liveTickets.length >= config.maxAsyncTickets) {
      throw new Error(
        `Too many async tickets: ${config.maxAsyncTickets} are running (maxAsyncTickets). Wait for one or cancel one.`,
      );
    }
    const dispatch = { delegation, batch, parent };
    delegation.slots.resize(config.maxConcurrent);
    delegation.add(batch);
    const tasks = await admit(dispatch, call.tasks ?? []).catch((error) => {
      delegation.remove(batch);
      batch.settle();
      throw error;
    });
    batch.dispatchWarnings.push(
      ...parent.configWarnings,
      ...catalog.warnings.filter((warning) => !this.#warnedOf.has(warning)).slice(0, MAX_FILE_WARNINGS),
    );
    for (const warning of catalog.warnings) this.#warnedOf.add(warning);
    delegation.record(batch);

    const work =
      call.workflowScript === undefined
        ? runTasks(dispatch, tasks)
        : this.#with.runWorkflow(dispatch, call.workflowScript);
    const done = work.finally(() => this.#settle(batch));
    batch.changed();
    done.catch((error) => batch.isTicket && console.error(`pi-native-subagents: ticket ${batch.id} failed:`, error));
    return { batch, done };
  }

  async #settle(batch: Batch): Promise<void> {
    const delegation = this.#delegation;
    delegation.ledger.close(batch.label);
    batch.settle();
    if (batch.isTicket) this.#with.delivery.add(batch);
    const recorded = delegation.endRecord(batch);
    if (!countsOnResult(batch) && !delegation.isClosed) this.#countUsage(batch);
    await recorded;
  }

  #countUsage(batch: Batch): void {
    for (const { result, label } of batch.tasks.filter((task) => task.result.tokens > 0)) {
      const [provider = "", ...id] = (result.model ?? "").split("/");
      this.#delegation.pi.appendUsage({
        kind: "subagent",
        provider,
        model: id.join("/"),
        usage: result.usage,
        note: `${batch.label}, ${label}`,
      });
    }
  }

  async #sessionAction({ sessionId }: DelegateCall, { signal }: Invocation): Promise<Answer> {
    const { pool, liveTickets } = this.#delegation;
    if (sessionId === undefined) {
      const lines = [...pool.sessions].map(
        ([id, { launch, child, uses }]) =>
          `${id}: ${launch.agent.name} on ${child.model.provider}/${child.model.id} in ${launch.cwd}, ${count(uses, "task")}`,
      );
      return answer(lines.join("\n") || "There are no open sessions.");
    }
    const holder = liveTickets.find((ticket) => ticket.holdsSession(sessionId));
    if (holder) throw new Error(`Session '${sessionId}' is in use by ${holder.label}. Wait for it or cancel it.`);
    if (!(await pool.close(sessionId, signal))) throw new Error(`Session '${sessionId}' not found.`);
    return answer(`Session '${sessionId}' closed.`);
  }
}

/** Usage is counted once: on the tool's result if there will be a complete one, else as entries of its own. */
function countsOnResult(batch: Batch): boolean {
  return !batch.isTicket && !batch.tasks.some(({ result }) => result.incomplete);
}
