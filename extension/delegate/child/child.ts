// A real Pi agent session, in this process, with only what its launch gives it.

import type { AgentSession, ToolCallEvent } from "@earendil-works/pi-coding-agent";
import type { ModelCandidate } from "../../../index.js";
import { waitFor } from "../waiting.ts";

/** How long a child's extensions get to shut down. */
const SHUTDOWN_WAIT_MS = 2000;

/** What the task that is using a child does at its events. A pooled child outlives any one task. */
export interface ChildHooks {
  fast: boolean;
  /** Gives a reason to block the call. */
  beforeTool(call: ToolCallEvent): Promise<string | undefined>;
  afterTool(id: string): Promise<void>;
  /** Runs before anything that sends a request, and waits while the batch is paused. */
  checkpoint(): Promise<void>;
  submit(result: { value: unknown; acceptanceReport?: unknown }): void;
}

export class Child {
  readonly session: AgentSession;
  readonly model: ModelCandidate;
  readonly #link: { hooks?: ChildHooks };

  constructor(session: AgentSession, model: ModelCandidate, link: { hooks?: ChildHooks }) {
    this.session = session;
    this.model = model;
    this.#link = link;
  }

  set hooks(hooks: ChildHooks | undefined) {
    this.#link.hooks = hooks;
  }

  /** It never rejects. */
  async close(): Promise<void> {
    const farewell = this.session.extensionRunner.emit({ type: "session_shutdown", reason: "quit" });
    await waitFor(farewell, undefined, SHUTDOWN_WAIT_MS).catch(() => {});
    this.session.dispose();
  }
}
