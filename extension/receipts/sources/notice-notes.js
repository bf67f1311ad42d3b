// Adds receipts to the notices of background children, in each request rather than in the stored message.
//
// A notice must read the same in every later request, or the provider's prompt cache is lost. So what was added is
// kept in the session, where /resume and /fork find it.

import { hash } from "node:crypto";
import { NOTE_ENTRY, noteEntry, storedNotes } from "./session-entries.js";

/** @typedef {import("@earendil-works/pi-coding-agent").ContextEvent["messages"]} Messages */
/** @typedef {Messages[number]} Message */

export class NoticeNotes {
  #sessionManager;
  #inbox;
  #append;
  /** By the key of the message that each goes with. @type {Map<string, string> | undefined} */
  #notes;

  /**
   * @param {import("./session-entries.js").Entries} sessionManager
   * @param {import("./inbox.js").Inbox} inbox
   * @param {(type: string, data: unknown) => void} append Adds an entry to the session.
   */
  constructor(sessionManager, inbox, append) {
    this.#sessionManager = sessionManager;
    this.#inbox = inbox;
    this.#append = append;
  }

  /**
   * Gives a request's messages with their notes, or nothing if none has one.
   * @param {Messages} messages
   */
  async addTo(messages) {
    this.#notes ??= storedNotes(this.#sessionManager);
    const notes = this.#notes;
    const unanswered = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
    /** @type {(message: Message, take: () => Promise<string>) => Promise<void>} */
    const annotate = async (message, take) => {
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
 * @param {Message} message
 */
function keyOf(message) {
  if (message.role === "user") return `prompt ${message.timestamp}`;
  if (message.role !== "custom") return "";
  return `notice ${hash("sha256", JSON.stringify([message.customType, message.content, message.details]))}`;
}

/**
 * @param {Message} message
 * @param {string | undefined} text
 * @returns {Messages}
 */
function withNote(message, text) {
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
