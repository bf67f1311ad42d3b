// Tells listeners of each copy of Pi's SDK that children are built from in this process.
//
// There can be two: the running Pi's, and one that pi-subagents imports by path.

import { onePerProcess } from "./one-per-process.ts";

export type Sdk = typeof import("@earendil-works/pi-coding-agent");
type Listener = (sdk: Sdk) => void;

const { copies, listeners } = onePerProcess("sdk-copies", () => ({
  /** By `AgentSession` class, because one copy can come as several namespace objects. */
  copies: new Map<unknown, Sdk>(),
  listeners: new Set<Listener>(),
}));

/**
 * Calls `listener` once for each copy of the SDK: at once for those that are loaded, and for a later one before
 * pi-subagents gets it. Adding the same function again, as /reload does, changes nothing.
 */
export function onSdkLoaded(listener: Listener) {
  if (listeners.has(listener)) return;
  listeners.add(listener);
  for (const sdk of copies.values()) tell(listener, sdk);
}

/** Tells the listeners of `module`, if it is a copy of the SDK that they have not seen. It never throws. */
export function announceSdk(module: unknown) {
  if (!isSdk(module) || copies.has(module.AgentSession)) return;
  copies.set(module.AgentSession, module);
  for (const listener of listeners) tell(listener, module);
}

const isSdk = (module: unknown): module is Sdk => "AgentSession" in Object(module);

function tell(listener: Listener, sdk: Sdk) {
  try {
    listener(sdk);
  } catch {
    // A listener reports its own failures. None may fail the import that pi-subagents is waiting for.
  }
}
