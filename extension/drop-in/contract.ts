// What it takes to stand in for some functions of pi-subagents.

import type { ContractVerdict as Verdict } from "../../lib/internal.js";
import type { Tally } from "./tally.ts";

export type Addon = typeof import("../../lib/internal.js");

/** A module of pi-subagents. */
// biome-ignore lint/suspicious/noExplicitAny: pi-subagents publishes no types for these, so a probe checks them
export type Module = Record<string, any>;

/** Some functions of pi-subagents that we can stand in for. */
export interface Contract {
  functions: string[];
  /** The file that defines them, in the package, without its extension. */
  source: string;
  /** Verdicts by the hash of a released file. */
  known: Record<string, Verdict>;
  /** Compares theirs with ours. */
  probe: (theirs: Module, addon: Addon) => Promise<Verdict>;
  /** Why nothing may be swapped in this process. */
  obstacle?: () => string | undefined;
  replacements: (theirs: Module, addon: Addon, verdict: Verdict, tally: Tally) => Module;
}
