// Decides which of a pi-subagents module's functions to replace, and keeps the record for the doctor.

import type { ContractVerdict as Verdict } from "../../lib/internal.js";
import { ACCEPTANCE } from "./acceptance-contract.ts";
import type { Addon, Contract, Module } from "./contract.ts";
import { DIGESTS } from "./digest-contract.ts";
import { EVIDENCE } from "./evidence-contract.ts";
import { EXTERNAL_CLI, wrappable } from "./external-cli.ts";
import type { Tally } from "./tally.ts";
import { contractHashes, upstreamOf } from "./upstream.ts";
import { WORKTREES } from "./worktree-contract.ts";

interface Decision {
  swapped: boolean;
  why: string;
}

const CONTRACTS = [EVIDENCE, DIGESTS, WORKTREES, ACCEPTANCE];
export const FUNCTIONS = CONTRACTS.flatMap((contract) => contract.functions);
/** The exports of pi-subagents that its own modules may get from us. */
export const OVERLAID = [...FUNCTIONS, EXTERNAL_CLI];
const PROBE_TIME_LIMIT_MS = 5000;

export class Swapper {
  /** The versions of pi-subagents that the hooks met, by folder. */
  found = new Map<string, string>();
  decisions = new Map<string, Decision>();
  readonly tally: Tally;
  readonly #addon: Addon;
  #ours = new WeakSet<object>();
  /** By the hashes of a contract's files. */
  #verdicts = new Map<string, { verdict: Verdict; basis: string }>();

  constructor(addon: Addon, tally: Tally) {
    this.#addon = addon;
    this.tally = tally;
  }

  /** Whether `file` belongs to pi-subagents. */
  meets(file: string) {
    const upstream = upstreamOf(file);
    if (upstream) this.found.set(upstream.root, upstream.version);
    return upstream !== undefined;
  }

  /** The functions of ours that `module` exports and that are not replaced yet. */
  targets(module: Module) {
    return OVERLAID.filter(
      (name) => name in module && typeof module[name] === "function" && !this.#ours.has(module[name]),
    );
  }

  /** Whether `probe` must run before `overrides` can replace anything. */
  needsProbe(file: string, names: string[]) {
    return contractsWith(names).some((contract) => !this.#lookUp(contract, file).found);
  }

  /** Tries an unknown module's functions against ours. It never rejects. */
  async probe(module: Module, file: string) {
    for (const contract of contractsWith(this.targets(module))) {
      let timer: NodeJS.Timeout | undefined;
      try {
        const { key, found } = this.#lookUp(contract, file);
        if (found) continue;
        const tooSlow = new Promise<never>((_, reject) => {
          timer = setTimeout(reject, PROBE_TIME_LIMIT_MS, new Error("it took too long"));
        });
        const verdict = await Promise.race([contract.probe(module, this.#addon), tooSlow]);
        this.#verdicts.set(key, { verdict, basis: "unknown release, probed" });
        this.#addon.rememberContractVerdict(this.#addon.defaultAgentDir(), key, verdict);
      } catch (error) {
        // Not remembered, because the cause may be this machine's: the next Pi tries again.
        this.#refuse(contract, `the probe failed: ${error}`);
      } finally {
        clearTimeout(timer);
      }
    }
  }

  /** The replacements for `module`'s functions. It never throws. */
  overrides(module: Module, file: string): Module {
    const overrides: Module = {};
    const names = this.targets(module);
    if (names.includes(EXTERNAL_CLI)) {
      overrides[EXTERNAL_CLI] = wrappable(module[EXTERNAL_CLI]);
      this.#ours.add(overrides[EXTERNAL_CLI]);
    }
    for (const contract of contractsWith(names)) {
      try {
        const { found } = this.#lookUp(contract, file);
        if (!found) continue;
        const obstacle = contract.obstacle?.();
        const replacements = contract.replacements(module, this.#addon, found.verdict, this.tally);
        for (const name of contract.functions.filter((candidate) => names.includes(candidate))) {
          const refusal = obstacle ?? found.verdict.refused[name];
          this.decisions.set(name, { swapped: !refusal, why: refusal ?? found.basis });
          if (refusal) continue;
          overrides[name] = replacements[name];
          this.#ours.add(replacements[name]);
        }
      } catch (error) {
        this.#refuse(contract, String(error));
      }
    }
    return overrides;
  }

  #lookUp(contract: Contract, file: string) {
    const hashes = contractHashes(file, contract.source);
    const key = `${contract.source} ${hashes.join(" ")}`;
    if (!this.#verdicts.has(key)) {
      const known = hashes.every((hash) => hash in contract.known) ? contract.known[String(hashes[0])] : undefined;
      const verdict = known ?? this.#addon.recallContractVerdict(this.#addon.defaultAgentDir(), key);
      if (verdict)
        this.#verdicts.set(key, { verdict, basis: known ? "known release" : "unknown release, probed earlier" });
    }
    return { key, found: this.#verdicts.get(key) };
  }

  #refuse(contract: Contract, why: string) {
    for (const name of contract.functions) this.decisions.set(name, { swapped: false, why });
  }
}

function contractsWith(names: string[]) {
  return CONTRACTS.filter((contract) => contract.functions.some((name) => names.includes(name)));
}
