// Decides what kind of agent a session is.

import { ChildSession } from "./child-session.js";
import { state } from "./process-state.js";
import { Conversation } from "./prompt.js";
import { SessionWatcher } from "./session-watcher.js";

/** @param {import("@earendil-works/pi-coding-agent").AgentSession} session */
export function watch(session) {
  const isMain = state.hosts.has(session.sessionManager);
  return new SessionWatcher(session, isMain ? new Conversation(session) : new ChildSession(session));
}
