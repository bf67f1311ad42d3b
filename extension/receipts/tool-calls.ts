// What a recorder needs to know of a call to one of Pi's tools.

import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { type RecordedCall, toolCanWrite } from "../../lib/internal.js";
import { onePerProcess } from "../drop-in/one-per-process.ts";

/** The arguments of the calls that were described. Pi gives the same object to each hook of one call. */
const described = onePerProcess("described-calls", () => new WeakSet());

/**
 * Whether a recording has taken the call already. The first to describe a call records it, so none is recorded twice.
 * @param input The call's arguments.
 */
export const isDescribed = (input: object) => described.has(input);

/**
 * The call as the recorder takes it, or `undefined` if the tool cannot write.
 * @param cwd The agent's folder.
 */
export function describeCall(
  { id, tool, input }: { id: string; tool: string; input: Record<string, unknown> },
  cwd: string,
): RecordedCall | undefined {
  if (!toolCanWrite(tool)) return undefined;
  described.add(input);
  const { path } = input;
  const namesFile = (tool === "edit" || tool === "write") && typeof path === "string";
  return { id, paths: namesFile ? [resolveToolPath(path, cwd)] : undefined, isEdit: tool === "edit" };
}

/** The file that Pi's `edit` and `write` take a `path` argument to mean. Pi does not export its own resolver. */
function resolveToolPath(path: string, cwd: string) {
  const name = path.replace(/[\u00a0\u2000-\u200a\u202f\u205f\u3000]/g, " ").replace(/^@/, "");
  // On Windows, Pi also takes the spellings of Git Bash, Cygwin and WSL.
  const native = process.platform === "win32" ? name.replace(/^\/(?:mnt\/|cygdrive\/)?([a-z])(?:\/|$)/i, "$1:/") : name;
  return resolve(cwd, native.startsWith("file://") ? fileURLToPath(native) : native.replace(/^~(?=$|[\\/])/, homedir));
}
