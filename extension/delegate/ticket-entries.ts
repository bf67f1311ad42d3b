// What a session remembers of its calls, so that the model is given each one's ending once, whichever Pi ran it.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { ENDING_MESSAGE, RESULT_MESSAGE, RUN_MESSAGE } from "./definition.ts";

const TICKET_ENTRY = "delegate-ticket";
const VERSION = 1;

interface TicketEntry {
  version: number;
  id: string;
  /** Set once a tool's result has given the ending. A message that gives it is its own record. */
  told?: true;
}

/** For each open session, the calls that need no look at their record. A session's manager outlasts `/reload`. */
const settled = new WeakMap<object, Set<string>>();

/** The ids of the calls whose ending this process delivers by itself, or of which nothing is stored. */
export function seenTo({ sessionManager }: ExtensionContext): Set<string> {
  const ids = settled.get(sessionManager) ?? new Set();
  settled.set(sessionManager, ids);
  return ids;
}

/** Notes that this conversation is owed the ending of a call. */
export function noteOwed(pi: ExtensionAPI, id: string): void {
  pi.appendEntry<TicketEntry>(TICKET_ENTRY, { version: VERSION, id });
}

export function noteTold(pi: ExtensionAPI, id: string): void {
  pi.appendEntry<TicketEntry>(TICKET_ENTRY, { version: VERSION, id, told: true });
}

/** The calls of this session, oldest first, each with whether the model has been given its ending. */
export function callsOf({ sessionManager }: ExtensionContext): Map<string, boolean> {
  const calls = new Map<string, boolean>();
  for (const entry of sessionManager.getEntries()) {
    if (entry.type === "custom" && entry.customType === TICKET_ENTRY) {
      const { version, id, told = false } = (entry.data ?? {}) as Partial<TicketEntry>;
      if (version === VERSION && typeof id === "string") calls.set(id, told || calls.get(id) === true);
    } else if (
      entry.type === "custom_message" &&
      [RESULT_MESSAGE, RUN_MESSAGE, ENDING_MESSAGE].includes(entry.customType)
    ) {
      const { ticketId, ticketIds = [] } = (entry.details ?? {}) as { ticketId?: string; ticketIds?: string[] };
      for (const id of ticketId ? [ticketId] : ticketIds) calls.set(id, true);
    }
  }
  return calls;
}

/** The calls whose ending the model lacks, and which nothing in this process will deliver. */
export function owedEndings(ctx: ExtensionContext): string[] {
  return [...callsOf(ctx)].flatMap(([id, isTold]) => (isTold || seenTo(ctx).has(id) ? [] : id));
}
