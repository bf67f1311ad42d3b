// How a child's folder relates to its parent's.

import { isAbsolute, relative, resolve, sep } from "node:path";

/** Whether `path` is `folder` or lies below it. */
export function isWithin(folder: string, path: string): boolean {
  const route = relative(folder, path);
  return route !== ".." && !route.startsWith(`..${sep}`) && !isAbsolute(route);
}

/** The absolute form of a file tool's `path` argument if that depends on the folder, else `undefined`. */
export function anchorPath(path: unknown, cwd: string): string | undefined {
  // The search tools take a missing path as the folder itself, and Pi drops a leading `@`.
  const name = String(path ?? ".").replace(/^@/, "");
  return isAbsolute(name) || /^(~($|[\\/])|file:\/\/)/.test(name) ? undefined : resolve(cwd, name);
}

/** A word that a POSIX shell reads as exactly `text`. */
export function shellWord(text: string): string {
  return /^[\w./:=@+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** Pi's tools that take a `path` from the current folder. */
export const PATH_TOOLS = ["read", "write", "edit", "grep", "find", "ls"];
