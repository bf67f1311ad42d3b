// Decides what kind of agent a session is.

import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { ChildSession } from "./child-session.ts";
import { state } from "./process-state.ts";
import { Conversation } from "./prompt.ts";
import { SessionWatcher } from "./session-watcher.ts";

export function watch(session: AgentSession) {
  const isMain = state.hosts.has(session.sessionManager);
  return new SessionWatcher(session, isMain ? new Conversation(session) : new ChildSession(session));
}
