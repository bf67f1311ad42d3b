// What it takes to stand in for some functions of pi-subagents.

import { mkdirSync, mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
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

/** The verdict that none of `functions` may be swapped. */
export function refuseAll(functions: string[], why: string): Verdict {
  return { refused: Object.fromEntries(functions.map((name) => [name, why])) };
}

/**
 * Runs a probe in a temporary folder.
 * @param probe Gets a repository with one commit of the files `clean`, `dirty` and `edited`, and the folder that holds it.
 */
export async function inProbeFolder(addon: Addon, probe: (repository: string, folder: string) => Promise<Verdict>) {
  const folder = mkdtempSync(join(tmpdir(), "pi-native-subagents-probe-"));
  try {
    const repository = join(folder, "repository");
    mkdirSync(repository);
    await addon.createProbeRepository(repository);
    return await probe(repository, folder);
  } finally {
    await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
