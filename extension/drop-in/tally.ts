// Counts the calls that ran natively and notes which shortcuts were taken, here and in background runners.

import { appendFileSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

type Route = "native" | "fallback";
export type Shortcut = "hostSdk" | "compileCache" | "piBundle";
interface Note {
  shortcut: Shortcut;
  obstacle?: string;
}

export class Tally {
  /** By `<function> <route>`. */
  #counts = new Map<string, number>();
  #notes: Note[] = [];
  /** In a runner, the file that its Pi reads. */
  readonly #reportTo: string | undefined;
  /** In Pi, the file that its runners write. */
  #runnersFile: string | undefined;

  constructor(reportTo?: string) {
    this.#reportTo = reportTo;
  }

  get isInRunner() {
    return this.#reportTo !== undefined;
  }

  add(name: string, route: Route) {
    const key = `${name} ${route}`;
    this.#counts.set(key, (this.#counts.get(key) ?? 0) + 1);
    this.#report(key);
  }

  /** @param obstacle Why it was not taken. Unset if it was. */
  noteShortcut(shortcut: Shortcut, obstacle: string | undefined) {
    this.#notes.push({ shortcut, obstacle });
    this.#report(JSON.stringify({ shortcut, obstacle }));
  }

  #report(line: string) {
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

  count(name: string, route: Route) {
    const key = `${name} ${route}`;
    return { here: this.#counts.get(key) ?? 0, background: this.#reported().filter((line) => line === key).length };
  }

  /** The latest note on a shortcut. Unset if nothing has needed it yet. */
  latestNote(shortcut: Shortcut): Note | undefined {
    const reported = this.#reported().flatMap((line) => (line.startsWith("{") ? [JSON.parse(line)] : []));
    return [...this.#notes, ...reported].findLast((note) => note.shortcut === shortcut);
  }

  /** The whole lines that runners have written. */
  #reported() {
    const file = this.#runnersFile;
    return file && existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
  }
}
