// What all of one Pi session's calls share.

import type { BuildSystemPromptOptions, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type DelegateConfig, Proposals, Receipts, Tickets, WriteLedger } from "../../lib/internal.js";
import type { Batch } from "./batch.ts";
import { Pool } from "./pool.ts";
import { Runtimes } from "./runtimes.ts";
import { noteOwed, seenTo } from "./ticket-entries.ts";
import { type CutOffCause, TicketRecorder } from "./ticket-recorder.ts";
import { Slots, waitFor } from "./waiting.ts";

const TICKET_RETENTION_MS = 30 * 60_000;
const KEPT_CALLS = 20;
/** How long quitting waits for cancelled children, so that their receipts get written. */
const SHUTDOWN_WAIT_MS = 10_000;

export class Delegation {
  readonly pi: ExtensionAPI;
  readonly ctx: ExtensionContext;
  readonly agentDir: string;
  readonly receipts: Receipts;
  readonly proposals: Proposals;
  readonly ledger = new WriteLedger();
  readonly pool = new Pool();
  readonly runtimes = new Runtimes();
  /** The one queue of all calls. Each call sets its size from the configuration. */
  readonly slots = new Slots(1);
  /** The user is asked one question at a time, whichever child it is for. */
  readonly questions = new Slots(1);
  /** The parts of the parent's latest system prompt. */
  readonly promptParts: () => BuildSystemPromptOptions | undefined;
  lastGoodConfig?: DelegateConfig;
  /** The digests of the project agents whose code the user has agreed to run. */
  readonly approvedAgents = new Set<string>();
  /** Set at shutdown, after which Pi must not be spoken to. */
  isClosed = false;
  #batches: Batch[] = [];
  readonly #tickets: Tickets;
  readonly #recorders = new Map<Batch, TicketRecorder>();
  readonly #listeners = new Set<() => void>();

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, agentDir: string, promptParts: Delegation["promptParts"]) {
    this.promptParts = promptParts;
    this.pi = pi;
    this.ctx = ctx;
    this.agentDir = agentDir;
    this.receipts = new Receipts(agentDir);
    this.proposals = new Proposals(agentDir);
    this.#tickets = new Tickets(agentDir);
  }

  /** The live batches and the recent ones, oldest first. */
  get batches(): Batch[] {
    this.#forgetOld();
    return this.#batches;
  }

  get live(): Batch[] {
    return this.#batches.filter((batch) => batch.isLive);
  }

  get liveTickets(): Batch[] {
    return this.live.filter((batch) => batch.isTicket);
  }

  add(batch: Batch): void {
    this.#batches = [...this.batches, batch];
    batch.watch(() => this.#changed());
  }

  /** Takes back a batch that was refused. */
  remove(batch: Batch): void {
    this.#batches = this.#batches.filter((other) => other !== batch);
    this.#changed();
  }

  /** Starts to keep an admitted batch's state on disk, and notes in the session that its ending is owed. */
  record(batch: Batch): void {
    this.#recorders.set(batch, new TicketRecorder(this.#tickets, batch, this.ctx.cwd));
    seenTo(this.ctx).add(batch.id);
    noteOwed(this.pi, batch.id);
  }

  /** Resolves once the batch's record is up to date. */
  async saved(batch: Batch): Promise<void> {
    await this.#recorders.get(batch)?.saved;
  }

  /** Ends the record of a batch that has settled. */
  async endRecord(batch: Batch): Promise<void> {
    await this.#recorders.get(batch)?.end();
    this.#recorders.delete(batch);
  }

  /** Calls `listener` whenever a batch changes, until shutdown. Gives the function that ends that sooner. */
  watch(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  async close(cause: CutOffCause): Promise<void> {
    const { live } = this;
    this.#listeners.clear();
    for (const batch of live) {
      this.#recorders.get(batch)?.cutOff(cause);
      seenTo(this.ctx).delete(batch.id);
      batch.abandon("Cancelled, because the Pi session ended.");
    }
    await waitFor(Promise.all(live.map((batch) => batch.settled)), undefined, SHUTDOWN_WAIT_MS);
    await Promise.all([...this.#recorders.values()].map(({ saved }) => saved));
    await this.pool.closeAll();
    await this.runtimes.releaseAll();
    this.isClosed = true;
    this.#batches = [];
  }

  #changed(): void {
    this.#forgetOld();
    for (const listener of this.#listeners) listener();
  }

  #forgetOld(): void {
    const calls = this.#batches.filter((batch) => !batch.isLive && !batch.isTicket).slice(-KEPT_CALLS);
    const isRecent = (batch: Batch) => Date.now() - (batch.endedAt ?? Date.now()) < TICKET_RETENTION_MS;
    this.#batches = this.#batches.filter((batch) =>
      batch.isTicket ? isRecent(batch) : batch.isLive || calls.includes(batch),
    );
  }
}
