// Which file a call to one of Pi's file tools means.
//
// Each release of Pi reads a path in its own way, and none exports the rule. So we hold no copy of it: we run Pi's own
// tool with file operations that only look, and see where it goes.

import { lstat } from "node:fs/promises";
import type { ToolKind } from "../../lib/internal.js";
import type { Sdk } from "../drop-in/sdk-copies.ts";

/** A call's arguments. Pi gives the same object to each hook of one call, and then to the tool. */
export type Input = Record<string, unknown>;

/** An answer may depend on which files exist, so it is kept: every check of one call is then of the same file. */
const answers = new WeakMap<Input, { question: string; answer: Promise<string> }>();

/**
 * The absolute path that Pi's tool of this kind would work on, whether or not anything is there. It changes nothing.
 * Rejects if the tool fails before it gets to any path, as it does on a malformed URL.
 */
export function toolPath(sdk: Sdk, kind: ToolKind, input: Input, cwd: string): Promise<string> {
  const question = JSON.stringify([kind, input.path, cwd]);
  const known = answers.get(input);
  if (known?.question === question) return known.answer;
  const answer = rehearse(sdk, kind, input.path as string, cwd);
  answers.set(input, { question, answer });
  return answer;
}

async function rehearse(sdk: Sdk, kind: ToolKind, path: string, cwd: string): Promise<string> {
  let [firstTried, reached]: (string | undefined)[] = [];
  const reach = async (file: string): Promise<never> => {
    reached ??= file;
    throw new Error("The rehearsal has reached its file.");
  };
  // A tool may try several spellings, and takes the first that names an entry.
  const exists = async (file: string) => {
    firstTried ??= file;
    const isAbsent = await lstat(file).then(
      () => false,
      ({ code }) => code === "ENOENT",
    );
    return isAbsent ? false : reach(file);
  };
  const access = async (file: string) => {
    await exists(file);
    throw Object.assign(new Error(`${file} does not exist.`), { code: "ENOENT" });
  };
  const operations = {
    access,
    exists,
    readFile: reach,
    writeFile: reach,
    stat: reach,
    readdir: reach,
    async mkdir() {},
  };

  // Should a later Pi ignore `operations`, it still could not write: there is no content, and the edit is invalid.
  const input = { path, edits: [{ oldText: "", newText: "" }] };
  const tool = creatorOf(sdk, kind)(cwd, { operations });
  const failure = await tool.execute("rehearsal", input as never, undefined, undefined, { cwd } as never).then(
    () => "it used no file",
    (error) => (error instanceof Error ? error.message : String(error)),
  );
  const found = reached ?? firstTried;
  if (found === undefined) throw new Error(`Pi's ${tool.name} tool does not say which file ${path} is: ${failure}`);
  return found;
}

function creatorOf(sdk: Sdk, kind: ToolKind) {
  if (kind === "write") return sdk.createWriteToolDefinition;
  if (kind === "edit") return sdk.createEditToolDefinition;
  // `grep` and `find` read a path as `ls` does. They are not asked, because they may first download their programs.
  return kind === "read" ? sdk.createReadToolDefinition : sdk.createLsToolDefinition;
}
