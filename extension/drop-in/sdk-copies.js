// Tells listeners of each copy of Pi's SDK that children are built from in this process.
//
// There can be two: the running Pi's, and one that pi-subagents imports by path.

import { onePerProcess } from "./one-per-process.js";

/** @typedef {typeof import("@earendil-works/pi-coding-agent")} Sdk */
/** @typedef {(sdk: Sdk) => void} Listener */

const { copies, listeners } = onePerProcess("sdk-copies", () => ({
  /** By `AgentSession` class, because one copy can come as several namespace objects. @type {Map<Function, Sdk>} */
  copies: new Map(),
  /** @type {Set<Listener>} */
  listeners: new Set(),
}));

/**
 * Calls `listener` once for each copy of the SDK: at once for those that are loaded, and for a later one before
 * pi-subagents gets it. Adding the same function again, as /reload does, changes nothing.
 * @param {Listener} listener
 */
export function onSdkLoaded(listener) {
  if (listeners.has(listener)) return;
  listeners.add(listener);
  for (const sdk of copies.values()) tell(listener, sdk);
}

/**
 * Tells the listeners of `module`, if it is a copy of the SDK that they have not seen. It never throws.
 * @param {any} module
 */
export function announceSdk(module) {
  if (!("AgentSession" in Object(module)) || copies.has(module.AgentSession)) return;
  copies.set(module.AgentSession, module);
  for (const listener of listeners) tell(listener, module);
}

/**
 * @param {Listener} listener
 * @param {Sdk} sdk
 */
function tell(listener, sdk) {
  try {
    listener(sdk);
  } catch {
    // A listener reports its own failures. None may fail the import that pi-subagents is waiting for.
  }
}
