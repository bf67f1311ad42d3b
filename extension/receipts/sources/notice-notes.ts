// Adds receipts to the notices of background children, in each request rather than in the stored message.
//
// A notice must read the same in every later request, or the provider's prompt cache is lost. So what was added is
// kept in the session, where /resume and /fork find it.

import { hash } from "node:crypto";
import type { ContextEvent } from "@earendil-works/pi-coding-agent";
import type { Inbox } from "./inbox.ts";
import { type Entries, NOTE_ENTRY, noteEntry, storedNotes } from "./session-entries.ts";

type Messages = ContextEvent["messages"];
type Message = Messages[number];

export class NoticeNotes {
  readonly #sessionManager: Entries;
  readonly #inbox: Inbox;
  readonly #append: (type: string, data: unknown) => void;
  /** By the key of the message that each goes with. */
  #notes: Map<string, string> | undefined;

  /** @param append Adds an entry to the session. */
  constructor(sessionManager: Entries, inbox: Inbox, append: (type: string, data: unknown) => void) {
    this.#sessionManager = sessionManager;
    this.#inbox = inbox;
    this.#append = append;
  }

  /** Gives a request's messages with their notes, or nothing if none has one. */
  async addTo(messages: Messages) {
    this.#notes ??= storedNotes(this.#sessionManager);
    const notes = this.#notes;
    const unanswered = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
    const annotate = async (message: Message, take: () => Promise<string>): Promise<void> => {
      const key = keyOf(message);
      const text = key && !notes.has(key) && (await take());
      if (!text) return;
      notes.set(key, text);
      this.#append(NOTE_ENTRY, noteEntry(key, text));
    };
    for (const message of unanswered) {
      if (message.role === "custom") await annotate(message, () => this.#inbox.takeForNotice(message));
    }
    const prompt = unanswered.findLast(({ role }) => role === "user");
    if (prompt) await annotate(prompt, () => this.#inbox.takeRest());
    return notes.size > 0 ? messages.flatMap((message) => withNote(message, notes.get(keyOf(message)))) : undefined;
  }
}

/**
 * A message has no id. A notice is known by its content, because its timestamp changes when the session is read back.
 */
function keyOf(message: Message) {
  if (message.role === "user") return `prompt ${message.timestamp}`;
  if (message.role !== "custom") return "";
  return `notice ${hash("sha256", JSON.stringify([message.customType, message.content, message.details]))}`;
}

function withNote(message: Message, text: string | undefined): Messages {
  if (!text) return [message];
  // Nothing is added to the user's own words.
  if (message.role !== "custom")
    return [
      message,
      { role: "custom", customType: NOTE_ENTRY, content: text, display: false, timestamp: message.timestamp },
    ];
  const { content } = message;
  return [
    {
      ...message,
      content: typeof content === "string" ? `${content}\n\n${text}` : [...content, { type: "text", text }],
    },
  ];
}
