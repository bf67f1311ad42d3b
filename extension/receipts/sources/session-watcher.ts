// Follows one session's agent: where each stretch of its work begins and ends, and the tool calls in between.

import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { type LateFacts, type ToolTraits, toolTraits } from "../../../lib/internal.js";
import type { Sdk } from "../../drop-in/sdk-copies.ts";
import { Awareness } from "../awareness.ts";
import { type CallRecorder, describeCall, type ToolCall, type WritingCall } from "../tool-calls.ts";
import type { Inbox } from "./inbox.ts";
import { launcherOf } from "./launchers.ts";
import { leaveOrigin, type Origin } from "./origin.ts";
import { harmless, state } from "./process-state.ts";

/** A stretch of work that has begun. */
export interface Stretch {
  work: CallRecorder;
  /** Awaited before each call that can write. */
  beforeWriting?: () => Promise<void>;
  finish: (late: LateFacts) => Promise<void>;
}

/** What differs between the main agent, a child of `delegate`, and another extension's child. */
export interface Source {
  /** The receipts of the agent's own children. */
  inbox: Inbox;
  isMain: boolean;
  begin: (prompt: string) => Stretch;
  /** Where the agent's own children come from. */
  origin: () => Origin;
  /** Told of each call, of any tool, once nothing more stands in its way. */
  callRuns?: (call: ToolCall) => void;
}

type Agent = AgentSession["agent"];
type BeforeToolCall = NonNullable<Agent["beforeToolCall"]>;
type AfterToolCall = NonNullable<Agent["afterToolCall"]>;
type CallContext = Parameters<BeforeToolCall>[0];

/** The session's private hooks, which alone come after the gates of a call that one tool makes to another. */
interface SessionHooks {
  _beforeToolCall?(context: CallContext, callerId?: string): ReturnType<BeforeToolCall>;
  _afterToolCall?(context: Parameters<AfterToolCall>[0], callerId?: string): ReturnType<AfterToolCall>;
}

/** An open call that can write. */
interface OpenCall {
  call: WritingCall;
  /** Whether it may be waiting for a child in this process, as none of Pi's own tools is. */
  mayWait: boolean;
  /** When it began, by `performance.now()`. */
  since: number;
  /** How many children or dialogs it is waiting for. It is credited only while there are none. */
  waits: number;
}

type Resume = () => Promise<void>;

export class SessionWatcher {
  readonly session: AgentSession;
  readonly source: Source;
  readonly #sdk: Sdk;
  readonly #awareness: Awareness;
  /** If not, a script counts as one call that can change anything. */
  readonly #seesNestedCalls: boolean;
  #stretch: Stretch | undefined;
  /** What the stretch has cost so far, and its latest model and answer. */
  #late: LateFacts = {};
  #ending: Promise<unknown> = Promise.resolve();
  #calls = new Map<string, OpenCall>();
  /** Set while the extensions' gates decide on a call. */
  #gate: { standingAside?: Promise<Resume> } | undefined;

  /** @param sdk The copy of Pi that `session` was built from. */
  constructor(sdk: Sdk, session: AgentSession, source: Source) {
    this.#sdk = sdk;
    this.#awareness = new Awareness(session);
    this.session = session;
    this.source = source;
    const { agent, dispose } = session;
    const { beforeToolCall, afterToolCall } = agent;
    // The agent awaits its listeners, and the session does not. Only the session knows when retries are over.
    agent.subscribe((event) => harmless(() => this.#onEvent(event)));
    session.subscribe((event) => {
      if (event.type === "agent_settled") this.end();
      // A nested call that is stopped before it runs ends here.
      if (event.type === "tool_execution_end" && event.parentToolCallId) harmless(() => this.#after(event.toolCallId));
    });
    session.dispose = () => {
      this.end();
      dispose.call(session);
    };
    // The scan comes after the extensions' gates, so what the user edits while one asks for approval stays theirs.
    agent.beforeToolCall = async (context, signal) => {
      const verdict = await this.#throughGates(() => beforeToolCall?.(context, signal));
      return verdict?.block ? verdict : ((await this.#admit(context, { isNested: false, signal })) ?? verdict);
    };
    agent.afterToolCall = async (context, signal) => {
      const changes = await afterToolCall?.(context, signal);
      const { id, name } = context.toolCall;
      const reports = await harmless(() =>
        source.inbox.takeForResult({ id, name, launcher: launcherOf(session, name) }, context.result),
      );
      // Ahead of the `tool_execution_end` event, on which a launcher may write its own logs into the project.
      const note = await harmless(() => this.#after(id, !context.isError));
      const text = [reports, note].filter(Boolean).join("\n");
      if (!text) return changes;
      const { content, structuredContent } = changes?.content ? changes : { ...context.result, ...changes };
      // Pi drops the structured content of a result whose content is replaced without it.
      return { ...changes, content: [...(content ?? []), { type: "text", text }], structuredContent };
    };
    this.#seesNestedCalls = this.#watchNestedCalls();
  }

  /** Follows the calls that tools make, as a script's are, which bypass the agent's hooks. Tells whether it can. */
  #watchNestedCalls() {
    const { session } = this;
    const hooks = session as unknown as SessionHooks;
    const { _beforeToolCall: before, _afterToolCall: after } = hooks;
    if (!before || !after) return false;
    hooks._beforeToolCall = async (context, callerId) => {
      const verdict = await before.call(session, context, callerId);
      if (callerId === undefined || verdict?.block) return verdict;
      return (await this.#admit(context, { isNested: true, signal: session.agent.signal })) ?? verdict;
    };
    hooks._afterToolCall = async (context, callerId) => {
      const changes = await after.call(session, context, callerId);
      if (callerId === undefined) return changes;
      this.#awareness.noteNestedResult(context.args, context.result.content);
      await harmless(() => this.#after(context.toolCall.id, !context.isError));
      return changes;
    };
    return true;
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

  async #onEvent(event: Parameters<Parameters<Agent["subscribe"]>[0]>[0]) {
    // A call that is stopped before it runs ends here.
    if (event.type === "tool_execution_end") await this.#after(event.toolCallId);
    if (event.type !== "message_end") return;
    const { message } = event;
    if (message.role === "assistant") {
      const { cost = 0, answer } = this.#late;
      this.#late = {
        cost: cost + message.usage.cost.total,
        model: `${message.provider}/${message.model}`,
        answer: textOf(message).trim() || answer,
      };
    }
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

  /** Every call that has passed the gates comes through here. It goes ahead unless its recorder gives a reason. */
  async #admit({ toolCall, args }: CallContext, { isNested, signal }: { isNested: boolean; signal?: AbortSignal }) {
    const call = { id: toolCall.id, tool: toolCall.name, input: Object(args) };
    const reason = await harmless(() => this.#before(call, isNested, signal));
    if (reason !== undefined) return { block: true, reason };
    this.source.callRuns?.(call);
    return undefined;
  }

  async #before(toolCall: ToolCall, isNested: boolean, signal?: AbortSignal) {
    const { session, source } = this;
    const { id, tool } = toolCall;
    const traits = traitsOf(session, tool);
    const mayWait = !(traits.isNative && traits.isRecorded);
    if (mayWait && !isNested) source.inbox.callBegan(id);
    if (launcherOf(session, tool)) leaveOrigin(session.sessionId, source.origin());
    // Each call that a script makes says more than the script as a whole.
    if (!traits.isRecorded || (traits.kind === "script" && this.#seesNestedCalls)) return undefined;

    const call = await describeCall(this.#sdk, toolCall, traits, session.sessionManager.getCwd());
    call.awareness = this.#awareness;
    const stretch = this.#stretch ?? this.#begin("");
    this.#calls.set(id, { call, mayWait, since: performance.now(), waits: 0 });
    await stretch.beforeWriting?.();
    return stretch.work.before(call, signal);
  }

  async #after(id: string, succeeded?: boolean) {
    this.source.inbox.callEnded(id);
    return this.#calls.delete(id) ? this.#stretch?.work.after(id, succeeded) : undefined;
  }

  /**
   * Stops crediting this agent's calls that may be waiting for a child, which began at `time`. They would
   * otherwise make all of the child's changes ambiguous. Gives the function to call when the child has ended.
   */
  standAside(time: number) {
    return this.#suspend([...this.#calls.values()].filter(({ mayWait, since }) => mayWait && since <= time));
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
    const [stretch, late] = [this.#stretch, { cost: 0, ...this.#late }];
    this.#stretch = undefined;
    this.#late = {};
    this.#calls.clear();
    state.running.delete(this);
    if (stretch) this.#ending = harmless(() => stretch.finish(late));
    return this.#ending;
  }
}

/** The traits of one of a session's tools. */
export function traitsOf(session: AgentSession, tool: string): ToolTraits {
  const isMarkedReadOnly = session.getToolDefinition(tool)?.annotations?.readOnlyHint === true;
  // The tools of a launcher that we know write nothing themselves.
  return toolTraits(tool, isMarkedReadOnly || launcherOf(session, tool) !== undefined);
}

export function textOf({ content }: { content: string | { type: string; text?: string }[] }) {
  return typeof content === "string" ? content : content.map(({ text }) => text ?? "").join("");
}
