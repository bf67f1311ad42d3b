// Counts the calls that ran natively and notes which shortcuts were taken, here and in background runners.

import { appendFileSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** @typedef {"native" | "fallback"} Route */
/** @typedef {"hostSdk" | "compileCache" | "piBundle"} Shortcut */
/** @typedef {{ shortcut: Shortcut, obstacle?: string }} Note */

export class Tally {
  /** By `<function> <route>`. @type {Map<string, number>} */
  #counts = new Map();
  /** @type {Note[]} */
  #notes = [];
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
    this.#report(key);
  }

  /**
   * @param {Shortcut} shortcut
   * @param {string | undefined} obstacle Why it was not taken. Unset if it was.
   */
  noteShortcut(shortcut, obstacle) {
    this.#notes.push({ shortcut, obstacle });
    this.#report(JSON.stringify({ shortcut, obstacle }));
  }

  /** @param {string} line */
  #report(line) {
    try {
      if (this.#reportTo) appendFileSync(this.#reportTo, `${line}\n`);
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
    return { here: this.#counts.get(key) ?? 0, background: this.#reported().filter((line) => line === key).length };
  }

  /**
   * The latest note on a shortcut. Unset if nothing has needed it yet.
   * @param {Shortcut} shortcut
   * @returns {Note | undefined}
   */
  latestNote(shortcut) {
    const reported = this.#reported().flatMap((line) => (line.startsWith("{") ? [JSON.parse(line)] : []));
    return [...this.#notes, ...reported].findLast((note) => note.shortcut === shortcut);
  }

  /** The whole lines that runners have written. */
  #reported() {
    const file = this.#runnersFile;
    return file && existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
  }
}
