// Follows one session's agent: where each stretch of its work begins and ends, and the tool calls in between.

import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { type RecordedCall, toolCanWrite } from "../../../lib/internal.js";
import { describeCall, isDescribed } from "../tool-calls.ts";
import type { Inbox } from "./inbox.ts";
import { launcherOf } from "./launchers.ts";
import { leaveOrigin, type Origin } from "./origin.ts";
import { harmless, state } from "./process-state.ts";
import type { Work } from "./work.ts";

interface ToolCall {
  id: string;
  tool: string;
  input: Record<string, unknown>;
}

/** A stretch of work that has begun. */
export interface Stretch {
  work: Work;
  /** Awaited before each call that can write. */
  beforeWriting?: () => Promise<void>;
  /** `cost` is in dollars. */
  finish: (cost: number) => Promise<void>;
}

/** What differs between the main agent and a child. */
interface Source {
  /** The receipts of the agent's own children. */
  inbox: Inbox;
  isMain: boolean;
  begin: (prompt: string) => Stretch;
  /** Where the agent's own children come from. */
  origin: () => Origin;
}

/** Pi's tools that write by themselves, and so are never waiting for a child in this process. */
const PI_WRITERS = new Set(["bash", "powershell", "edit", "write"]);
/** Tools that write nothing themselves, although they are not marked as read-only. */
const READERS = new Set(["delegate", "structured_output", "tool_search"]);
/** The usual names of tools that put a question to the user, who may well edit files before answering. */
const QUESTION = /^(ask_?user(_?question)?|question(naire)?)$/i;

/** An open call that can write. */
interface OpenCall {
  call: RecordedCall;
  tool: string;
  /** When it began, by `performance.now()`. */
  since: number;
  /** How many children or dialogs it is waiting for. It is credited only while there are none. */
  waits: number;
}

type Resume = () => Promise<void>;

export class SessionWatcher {
  readonly session: AgentSession;
  readonly source: Source;
  #stretch: Stretch | undefined;
  #cost = 0;
  #ending: Promise<unknown> = Promise.resolve();
  #calls = new Map<string, OpenCall>();
  /** Set while the extensions' gates decide on a call. */
  #gate: { standingAside?: Promise<Resume> } | undefined;

  constructor(session: AgentSession, source: Source) {
    this.session = session;
    this.source = source;
    const { agent, dispose } = session;
    const { beforeToolCall, afterToolCall } = agent;
    // The agent awaits its listeners, and the session does not. Only the session knows when retries are over.
    agent.subscribe((event) => harmless(() => this.#onEvent(event)));
    session.subscribe((event) => void (event.type === "agent_settled" && this.end()));
    session.dispose = () => {
      this.end();
      dispose.call(session);
    };
    // The scan comes after the extensions' gates, so what the user edits while one asks for approval stays theirs.
    agent.beforeToolCall = async (context, signal) => {
      const verdict = await this.#throughGates(() => beforeToolCall?.(context, signal));
      const call = { id: context.toolCall.id, tool: context.toolCall.name, input: Object(context.args) };
      if (!verdict?.block) await harmless(() => this.#beforeOwnCall(call, signal));
      return verdict;
    };
    agent.afterToolCall = async (context, signal) => {
      const changes = await afterToolCall?.(context, signal);
      const { id, name } = context.toolCall;
      const text = await harmless(() =>
        source.inbox.takeForResult({ id, name, launcher: launcherOf(session, name) }, context.result),
      );
      // Ahead of the `tool_execution_end` event, on which a launcher may write its own logs into the project.
      await harmless(() => this.after(id));
      if (!text) return changes;
      const { content, structuredContent } = changes?.content ? changes : { ...context.result, ...changes };
      // Pi drops the structured content of a result whose content is replaced without it.
      return { ...changes, content: [...(content ?? []), { type: "text", text }], structuredContent };
    };
  }

  async #throughGates<Verdict>(askGates: () => Verdict) {
    this.#gate = {};
    try {
      return await askGates();
    } finally {
      const { standingAside } = this.#gate;
      this.#gate = undefined;
      if (standingAside) await harmless(async () => (await standingAside)());
    }
  }

  /**
   * An extension has opened a dialog. If a gate is asking, no call is running: Pi takes all the calls of a message
   * through the gates before it runs the first.
   */
  async dialogOpened() {
    if (!this.#gate) return;
    this.#gate.standingAside ??= this.#suspend([...this.#calls.values()]);
    await this.#gate.standingAside;
  }

  /** @param text What the session was given, which may be a command that launches a child. */
  prompted(text: string) {
    if (this.source.isMain && text.startsWith("/")) leaveOrigin(this.session.sessionId, this.source.origin());
  }

  async #onEvent(event: Parameters<Parameters<AgentSession["agent"]["subscribe"]>[0]>[0]) {
    // A call that is stopped before it runs ends here.
    if (event.type === "tool_execution_end") await this.after(event.toolCallId);
    if (event.type !== "message_end") return;
    const { message } = event;
    if (message.role === "assistant") this.#cost += message.usage.cost.total;
    if (message.role !== "user" && message.role !== "custom") return;
    // Each of the user's messages gets its own receipt, also one that steers a running agent.
    if (message.role === "user" && this.source.isMain) await this.end();
    if (!this.#stretch) this.#begin(textOf(message));
  }

  #begin(prompt: string) {
    this.#stretch = this.source.begin(prompt);
    state.running.add(this);
    return this.#stretch;
  }

  /** A call that the model made itself, rather than through another tool. */
  async #beforeOwnCall(call: ToolCall, signal?: AbortSignal) {
    if (!PI_WRITERS.has(call.tool)) this.source.inbox.callBegan(call.id);
    // In the main session we hear of each call that a script makes, which says more than the script as a whole.
    if (call.tool !== "codemode" || !this.source.isMain) await this.before(call, signal);
  }

  async before(toolCall: ToolCall, signal?: AbortSignal) {
    const { session } = this;
    const { id, tool, input } = toolCall;
    if (launcherOf(session, tool)) return leaveOrigin(session.sessionId, this.source.origin());
    // The children of `delegate` come through here too, after their own recording has taken the call.
    if (isDescribed(input) || !mayWrite(session, tool)) return;
    const call = describeCall(toolCall, session.sessionManager.getCwd());
    if (!call) return;
    const stretch = this.#stretch ?? this.#begin("");
    this.#calls.set(id, { call, tool, since: performance.now(), waits: 0 });
    await stretch.beforeWriting?.();
    await stretch.work.before(call, signal);
  }

  async after(id: string) {
    this.source.inbox.callEnded(id);
    if (this.#calls.delete(id)) await this.#stretch?.work.after(id);
  }

  /**
   * Stops crediting this agent's calls that may be waiting for a child, which began at `time`. They would
   * otherwise make all of the child's changes ambiguous. Gives the function to call when the child has ended.
   */
  standAside(time: number) {
    return this.#suspend([...this.#calls.values()].filter(({ tool, since }) => !PI_WRITERS.has(tool) && since <= time));
  }

  async #suspend(waiting: OpenCall[]): Promise<Resume> {
    const work = this.#stretch?.work;
    for (const open of waiting) open.waits++;
    for (const open of waiting) await work?.after(open.call.id);
    return async () => {
      for (const open of waiting) {
        if (--open.waits === 0 && this.#calls.get(open.call.id) === open) await work?.before(open.call);
      }
    };
  }

  /** Ends the current stretch, if there is one, and resolves once its receipt is stored. It never rejects. */
  end() {
    const [stretch, cost] = [this.#stretch, this.#cost];
    this.#stretch = undefined;
    this.#cost = 0;
    this.#calls.clear();
    state.running.delete(this);
    if (stretch) this.#ending = harmless(() => stretch.finish(cost));
    return this.#ending;
  }
}

export function mayWrite(session: AgentSession, tool: string) {
  if (READERS.has(tool) || QUESTION.test(tool) || launcherOf(session, tool) || !toolCanWrite(tool)) return false;
  return session.getToolDefinition(tool)?.annotations?.readOnlyHint !== true;
}

export function textOf({ content }: { content: string | { type: string; text?: string }[] }) {
  return typeof content === "string" ? content : content.map(({ text }) => text ?? "").join("");
}
