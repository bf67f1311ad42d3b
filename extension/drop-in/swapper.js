// Decides which of a pi-subagents module's functions to replace, and keeps the record for the doctor.

import { DIGESTS } from "./digest-contract.js";
import { EVIDENCE } from "./evidence-contract.js";
import { EXTERNAL_CLI, wrappable } from "./external-cli.js";
import { contractHashes, upstreamOf } from "./upstream.js";

/** @typedef {typeof import("../../index.js")} Addon */
/** @typedef {import("../../index.js").ContractVerdict} Verdict */
/** @typedef {import("./tally.js").Tally} Tally */
/** @typedef {Record<string, any>} Module A module of pi-subagents. */

/**
 * Some functions of pi-subagents that we can stand in for.
 * @typedef {object} Contract
 * @property {string[]} functions
 * @property {string} source The file that defines them, in the package, without its extension.
 * @property {Record<string, Verdict>} known Verdicts by the hash of a released file.
 * @property {(theirs: Module, addon: Addon) => Promise<Verdict>} probe Compares theirs with ours.
 * @property {() => string | undefined} [obstacle] Why nothing may be swapped in this process.
 * @property {(theirs: Module, addon: Addon, verdict: Verdict, tally: Tally) => Module} replacements
 */

/** @typedef {{ swapped: boolean, why: string }} Decision */

const CONTRACTS = [EVIDENCE, DIGESTS];
export const FUNCTIONS = CONTRACTS.flatMap((contract) => contract.functions);
/** The exports of pi-subagents that its own modules may get from us. */
export const OVERLAID = [...FUNCTIONS, EXTERNAL_CLI];
const PROBE_TIME_LIMIT_MS = 5000;

export class Swapper {
  /** The versions of pi-subagents that the hooks met, by folder. @type {Map<string, string>} */
  found = new Map();
  /** @type {Map<string, Decision>} */
  decisions = new Map();
  tally;
  #addon;
  /** @type {WeakSet<Function>} */
  #ours = new WeakSet();
  /** By the hashes of a contract's files. @type {Map<string, { verdict: Verdict, basis: string }>} */
  #verdicts = new Map();

  /**
   * @param {Addon} addon
   * @param {Tally} tally
   */
  constructor(addon, tally) {
    this.#addon = addon;
    this.tally = tally;
  }

  /**
   * Whether `file` belongs to pi-subagents.
   * @param {string} file
   */
  meets(file) {
    const upstream = upstreamOf(file);
    if (upstream) this.found.set(upstream.root, upstream.version);
    return upstream !== undefined;
  }

  /**
   * The functions of ours that `module` exports and that are not replaced yet.
   * @param {Module} module
   */
  targets(module) {
    return OVERLAID.filter(
      (name) => name in module && typeof module[name] === "function" && !this.#ours.has(module[name]),
    );
  }

  /**
   * Whether `probe` must run before `overrides` can replace anything.
   * @param {string} file
   * @param {string[]} names
   */
  needsProbe(file, names) {
    return contractsWith(names).some((contract) => !this.#lookUp(contract, file).found);
  }

  /**
   * Tries an unknown module's functions against ours. It never rejects.
   * @param {Module} module
   * @param {string} file
   */
  async probe(module, file) {
    for (const contract of contractsWith(this.targets(module))) {
      /** @type {NodeJS.Timeout | undefined} */
      let timer;
      try {
        const { key, found } = this.#lookUp(contract, file);
        if (found) continue;
        const tooSlow = new Promise((_, reject) => {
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

  /**
   * The replacements for `module`'s functions. It never throws.
   * @param {Module} module
   * @param {string} file
   * @returns {Module}
   */
  overrides(module, file) {
    /** @type {Module} */
    const overrides = {};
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

  /**
   * @param {Contract} contract
   * @param {string} file
   */
  #lookUp(contract, file) {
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

  /**
   * @param {Contract} contract
   * @param {string} why
   */
  #refuse(contract, why) {
    for (const name of contract.functions) this.decisions.set(name, { swapped: false, why });
  }
}

/** @param {string[]} names */
function contractsWith(names) {
  return CONTRACTS.filter((contract) => contract.functions.some((name) => names.includes(name)));
}
