// Starts to watch a session, as the kind of agent that it is.

import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { Sdk } from "../../drop-in/sdk-copies.ts";
import { ChildSession } from "./child-session.ts";
import { state } from "./process-state.ts";
import { Conversation } from "./prompt.ts";
import { SessionWatcher, type Source } from "./session-watcher.ts";

/** @param source Given by whoever built the session, if that was us. */
export function watch(sdk: Sdk, session: AgentSession, source: Source = sourceOf(session)) {
  const watcher = new SessionWatcher(sdk, session, source);
  state.watchers.set(session.sessionManager, watcher);
  return watcher;
}

function sourceOf(session: AgentSession) {
  return state.hosts.has(session.sessionManager) ? new Conversation(session) : new ChildSession(session);
}
