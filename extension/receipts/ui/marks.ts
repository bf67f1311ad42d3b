// Which lines of a diff are undone, and which the user has marked for the next key.

import type { DiffHunk, HistoryEntry, Hunk } from "../../../lib/internal.js";

const keyOf = ({ oldStart, oldLines, newStart, newLines }: Hunk) => `${oldStart},${oldLines} ${newStart},${newLines}`;

/** Gives a test of whether one of a file's single lines is undone. */
export function undoneIn({ undoneFiles, undoneHunks = {} }: HistoryEntry, path: string): (line: Hunk) => boolean {
  if (undoneFiles.includes(path)) return () => true;
  const keys = new Set(new Map(Object.entries(undoneHunks)).get(path)?.map(keyOf));
  return (line) => keys.has(keyOf(line));
}

export function hunkState({ singleLines }: DiffHunk, isUndone: (line: Hunk) => boolean): string {
  if (!singleLines.some(isUndone)) return "";
  return singleLines.every(isUndone) ? "undone" : "partly undone";
}

export class Marks {
  readonly #byFile = new Map<string, Map<string, Hunk>>();

  get size(): number {
    return [...this.#byFile.values()].reduce((total, lines) => total + lines.size, 0);
  }

  has(path: string, line: Hunk): boolean {
    return this.#byFile.get(path)?.has(keyOf(line)) ?? false;
  }

  /** Marks the lines, or unmarks them if they all are marked. */
  toggle(path: string, lines: Hunk[]): void {
    const marked = this.#byFile.get(path) ?? new Map<string, Hunk>();
    const areMarked = lines.every((line) => marked.has(keyOf(line)));
    for (const line of lines) areMarked ? marked.delete(keyOf(line)) : marked.set(keyOf(line), line);
    marked.size > 0 ? this.#byFile.set(path, marked) : this.#byFile.delete(path);
  }

  /** The marked lines, as a request names them. */
  get hunks(): Record<string, Hunk[]> {
    return Object.fromEntries([...this.#byFile].map(([path, lines]) => [path, [...lines.values()]]));
  }

  clear(): void {
    this.#byFile.clear();
  }
}
