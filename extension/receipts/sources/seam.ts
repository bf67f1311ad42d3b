// Finds the sessions of every agent in this process, whoever built them, by wrapping Pi's `AgentSession`.

import { createRequire } from "node:module";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { Sdk } from "../../drop-in/sdk-copies.ts";
import { harmless, noteProblem, state } from "./process-state.ts";

const load = createRequire(import.meta.url);
const WRAPPED_METHODS = ["bindExtensions", "executeBash", "prompt", "sendCustomMessage"] as const;

/** Wraps one copy of the SDK. The wrappers pass arguments, results and errors through unchanged. */
export function watchSessions(sdk: Sdk) {
  const { prototype } = sdk.AgentSession;
  if (state.wrapped.has(prototype)) return;
  state.wrapped.add(prototype);
  const missing = WRAPPED_METHODS.filter((method) => typeof prototype[method] !== "function");
  if (missing.length > 0)
    return noteProblem(
      `The agents of Pi ${sdk.VERSION} are not recorded`,
      `AgentSession has no ${missing.join(" or ")}`,
    );

  const { bindExtensions, executeBash, prompt, sendCustomMessage } = prototype;
  prototype.bindExtensions = function (...args) {
    // Only Pi's own modes (the TUI, print and RPC) let a session's commands switch and fork sessions.
    if (args[0]?.commandContextActions) markHosted(this.sessionManager);
    return bindExtensions.apply(this, args);
  };
  prototype.executeBash = function (...args) {
    const run = () => executeBash.apply(this, args);
    if (state.running.size === 0 || !state.hosts.has(this.sessionManager)) return run();
    const { asUsersCommand }: typeof import("./user-commands.ts") = load("./user-commands.ts");
    return asUsersCommand(args[0], this.sessionManager.getCwd(), run);
  };
  prototype.prompt = async function (...args) {
    const watcher = watcherOf(sdk, this);
    harmless(() => watcher?.prompted(args[0]));
    try {
      return await prompt.apply(this, args);
    } finally {
      // The receipt is then stored before the launcher reports the child's end, or its process exits.
      if (!this.isStreaming) await watcher?.end();
    }
  };
  prototype.sendCustomMessage = function (message, options) {
    if (options?.triggerTurn) watcherOf(sdk, this);
    return sendCustomMessage.call(this, message, options);
  };
}

/** @param sessionManager That of a session which Pi itself started. */
export function markHosted(sessionManager: object) {
  state.hasHost = true;
  state.hosted.add(sessionManager);
}

/** Starts to watch a session when it is first given work. Until then Pi loads none of the recording code. */
function watcherOf(sdk: Sdk, session: AgentSession) {
  const known = state.watchers.get(session.sessionManager);
  if (known?.session === session) return known;
  try {
    const { watch }: typeof import("./watch.ts") = load("./watch.ts");
    return watch(sdk, session);
  } catch (error) {
    noteProblem("A session cannot be watched", error);
    return undefined;
  }
}
