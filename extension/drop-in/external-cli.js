// Lets other parts of this package wrap `runExternalCli`, with which pi-subagents runs a child that is another program.

import { onePerProcess } from "./one-per-process.js";

/** @typedef {(input: any) => Promise<any>} RunExternalCli */
/** @typedef {(run: RunExternalCli) => RunExternalCli} Wrap */

export const EXTERNAL_CLI = "runExternalCli";

const wraps = onePerProcess("external-cli", () => /** @type {Set<Wrap>} */ (new Set()));

/**
 * Has every later call of `runExternalCli` go to `wrap(run)`. Adding the same function again changes nothing.
 * @param {Wrap} wrap
 */
export function onExternalCli(wrap) {
  wraps.add(wrap);
}

/**
 * What pi-subagents' modules import in place of `run`.
 * @param {RunExternalCli} run
 * @returns {RunExternalCli}
 */
export function wrappable(run) {
  return (input) => [...wraps].reduce((inner, wrap) => wrap(inner), run)(input);
}
