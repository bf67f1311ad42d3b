// Counts the calls that ran natively, here and in background runners.

import { appendFileSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** @typedef {"native" | "fallback"} Route */

export class Tally {
  /** By `<function> <route>`. @type {Map<string, number>} */
  #counts = new Map();
  /** In a runner, the file that its Pi reads. */
  #reportTo;
  /** In Pi, the file that its runners write. @type {string | undefined} */
  #runnersFile;

  /** @param {string} [reportTo] */
  constructor(reportTo) {
    this.#reportTo = reportTo;
  }

  /**
   * @param {string} name
   * @param {Route} route
   */
  add(name, route) {
    const key = `${name} ${route}`;
    this.#counts.set(key, (this.#counts.get(key) ?? 0) + 1);
    try {
      if (this.#reportTo) appendFileSync(this.#reportTo, `${key}\n`);
    } catch {
      // The Pi that started this runner has quit, and removed the file's folder.
    }
  }

  /** The file that background runners report to, made on first use and removed at exit. */
  runnersFile() {
    if (this.#reportTo) return this.#reportTo;
    if (!this.#runnersFile) {
      const file = join(mkdtempSync(join(tmpdir(), "pi-native-subagents-")), "calls");
      writeFileSync(file, "");
      process.once("exit", () => rmSync(dirname(file), { recursive: true, force: true }));
      this.#runnersFile = file;
    }
    return this.#runnersFile;
  }

  /**
   * @param {string} name
   * @param {Route} route
   */
  count(name, route) {
    const key = `${name} ${route}`;
    const reported =
      this.#runnersFile && existsSync(this.#runnersFile) ? readFileSync(this.#runnersFile, "utf8").split("\n") : [];
    return { here: this.#counts.get(key) ?? 0, background: reported.filter((line) => line === key).length };
  }
}
