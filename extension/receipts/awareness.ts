// What one agent knows, as the guard needs it: what its conversation has shown it, and which of its calls were stopped.
// It lasts as long as the session, so a call that the user approves in the next prompt is not stopped again.

import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { GuardedCall, SeenText } from "../../lib/internal.js";

/** How many stopped calls are remembered, and how many results of the calls that scripts made. */
const REMEMBERED = 32;

type Action = Pick<GuardedCall, "command" | "write">;

export class Awareness {
  readonly #session: AgentSession;
  #stopped: string[] = [];
  /** The conversation does not hold these. */
  #nestedResults: { input: unknown; content: unknown }[] = [];

  constructor(session: AgentSession) {
    this.#session = session;
  }

  noteStop(action: Action) {
    this.#stopped = [...this.#stopped, keyOf(action)].slice(-REMEMBERED);
  }

  /** Whether this very call was stopped. That lets it through once. */
  takeStop(action: Action) {
    const position = this.#stopped.length > 0 ? this.#stopped.indexOf(keyOf(action)) : -1;
    if (position >= 0) this.#stopped.splice(position, 1);
    return position >= 0;
  }

  /** Takes note of what a call that a script made has returned. */
  noteNestedResult(input: unknown, content: unknown) {
    this.#nestedResults = [...this.#nestedResults, { input, content }].slice(-REMEMBERED);
  }

  /** All that the agent was shown or has written on this branch, except in the call with this id. */
  seen(callId: string): SeenText[] {
    const texts = this.#nestedResults.map(({ input, content }) => seenText(content, input));
    const inputs = new Map<string, unknown>();
    for (const entry of this.#session.sessionManager.getBranch()) {
      if (entry.type === "custom_message") texts.push(seenText(entry.content));
      if (entry.type !== "message") continue;
      const { message } = entry;
      if (message.role === "user") texts.push(seenText(message.content));
      if (message.role === "bashExecution" && !message.excludeFromContext) texts.push(seenText(message.output));
      if (message.role === "toolResult") texts.push(seenText(message.content, inputs.get(message.toolCallId)));
      if (message.role !== "assistant") continue;
      for (const part of message.content) {
        if (part.type !== "toolCall" || part.id === callId) continue;
        inputs.set(part.id, part.arguments);
        texts.push(seenText(part.arguments, part.arguments));
      }
    }
    return texts;
  }
}

const keyOf = ({ command, write }: Action) => JSON.stringify([command?.trim(), write]);

/** @param input The arguments of the call that `value` belongs to. */
function seenText(value: unknown, input?: unknown): SeenText {
  const { path, pattern } = Object(input);
  // A search is given a folder, and shows lines of any file in it.
  const isOfOneFile = typeof path === "string" && pattern === undefined;
  return { text: stringsIn(value).join("\n").toWellFormed(), path: isOfOneFile ? path.toWellFormed() : undefined };
}

function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  const { type, text } = Object(value);
  if (type === "image") return [];
  return type === "text" ? stringsIn(text) : Object.values(Object(value)).flatMap(stringsIn);
}
