// The loaded binary. Importing this module throws ERR_ADDON_UNAVAILABLE if there is none.

import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { loadAddon } from "./loader.js";

/**
 * The exports that only this folder calls.
 * @typedef {object} Raw
 * @property {new () => { cancel(): void }} Canceller
 * @property {(cwd: string, canceller: unknown) => Promise<import("../index.js").TrackedMutationSnapshot>} snapshotLater
 * @property {() => DigestRules} digestRules
 * @property {(buffer: Uint8Array, length: number) => void} sortJson
 * @property {(buffer: Uint8Array, length: number) => number} quoteString
 * @property {(buffer: Uint8Array, length: number) => string} digestDefinition
 * @property {(buffer: Uint8Array, length: number) => string} digestBinding
 * @property {(json: string) => string} canonicalBindings
 * @property {(text: Uint8Array, counts: Uint32Array, groups: Int32Array) => string | null} joinedOverlaps
 * @property {(agentDir: string, cwd: string, options: object, canceller: unknown) => Promise<import("../index.js").ScratchWorkspace>} createScratch
 * @property {(agentDir: string, cwds: string[], options: object, canceller: unknown) => Promise<import("../index.js").IsolatedWorkspace[]>} createIsolated
 * @property {(input: object) => Promise<import("../index.js").PreflightResult>} preflight
 * @property {new () => PauseMachine} PauseMachine
 * @property {() => string} recordDeclarations
 */

/**
 * @typedef {object} DigestRules
 * @property {string[]} definitionFields
 * @property {string[]} bindingFields
 * @property {number} maxDepth
 * @property {number} maxBindingsDepth
 * @property {number} maxBindingsBytes
 */

/**
 * @typedef {object} PauseMachine
 * @property {() => import("../index.js").PauseState} state
 * @property {(paused: boolean) => boolean} request
 * @property {(participant: number) => void} enter
 * @property {(participant: number) => void} leave
 * @property {(participant: number) => boolean} park
 * @property {(participant: number) => void} unpark
 * @property {(participant: number) => boolean} isParked
 */

const loaded = loadAddon(dirname(dirname(fileURLToPath(import.meta.url))));

export const binding = /** @type {typeof import("./internal.js") & { raw: Raw }} */ (loaded.exports);
export const { raw } = binding;
export const binaryPath = loaded.path;

/**
 * An error like those that the binary throws.
 * @param {"ERR_INVALID_INPUT" | "ERR_LIMIT" | "ABORT_ERR"} code
 * @param {string} message
 */
export function failure(code, message) {
  return Object.assign(new Error(message), { code });
}
