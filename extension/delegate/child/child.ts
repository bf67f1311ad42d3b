// A real Pi agent session, in this process, with only what its launch gives it.

import type {
  AgentSession,
  ExtensionUIContext,
  ToolCallEvent,
  ToolCallEventResult,
  ToolResultEvent,
  ToolResultEventResult,
} from "@earendil-works/pi-coding-agent";
import type { ModelCandidate } from "../../../lib/internal.js";
import type { CallRecorder } from "../../receipts/tool-calls.ts";
import { waitFor } from "../waiting.ts";

/** How long a child's extensions get to shut down. */
const SHUTDOWN_WAIT_MS = 2000;

/** What a task does around each of its child's tool calls. */
export interface ToolHooks {
  /** Runs before the tool. It may block the call, and a throw blocks it too. */
  beforeTool(call: ToolCallEvent): Promise<ToolCallEventResult | undefined>;
  /** Takes the calls that can write, from the session watcher. */
  recording: CallRecorder;
  /** Runs when a call has passed every check, and its scan is over. */
  toolRuns(id: string, tool: string): void;
  filterResult(result: ToolResultEvent): Promise<ToolResultEventResult | undefined>;
  /** Runs at the end of every call, blocked ones included. */
  afterTool(id: string): void;
  /** The UI that the parent's tools get, which names the task. */
  ui: ExtensionUIContext;
}

/** What the task that is using a child does at its events. A pooled child outlives any one task. */
export interface ChildHooks extends ToolHooks {
  fast: boolean;
  /** Whether the child has given its last response, so that compacting would only cost another request. */
  isFinished(): boolean;
  /** Runs before anything that sends a request, and waits while the batch is paused. */
  checkpoint(): Promise<void>;
  /** Puts a question to the parent, and gives what the child is to read. */
  ask(question: string): Promise<string>;
  showProgress(text: string): void;
  submit(result: { value: unknown; acceptanceReport?: unknown }): void;
}

/** Leads from a session to the hooks of whichever task is using it. */
export interface ChildLink {
  hooks?: ChildHooks;
}

export class Child {
  readonly session: AgentSession;
  readonly model: ModelCandidate;
  readonly #link: ChildLink;
  readonly #releaseRuntime: () => Promise<void>;

  constructor(session: AgentSession, model: ModelCandidate, link: ChildLink, releaseRuntime: () => Promise<void>) {
    this.#releaseRuntime = releaseRuntime;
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
    await this.#releaseRuntime();
  }
}
