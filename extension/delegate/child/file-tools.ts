// Keeping a child's `edit` and `write` within its write scope and its workspace.

import { constants } from "node:fs";
import { access, mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { ToolCallEvent, ToolDefinition } from "@earendil-works/pi-coding-agent";
import * as sdk from "@earendil-works/pi-coding-agent";
import { isInWriteScope, toolTraits } from "../../../lib/internal.js";
import { type Input, toolPath } from "../../receipts/tool-paths.ts";
import type { Execution } from "../execution.ts";
import { refuseEscape } from "../workspace.ts";

/**
 * Why a call may not write its file, if it may not. Rejects if that matters and the file is unknown.
 * An isolated workspace is told of each file that may be written.
 */
export async function refuseWrite(
  { task, cwd, workspace }: Execution,
  { toolName, input }: ToolCallEvent,
): Promise<string | undefined> {
  const { writes } = task.launch;
  const { kind, takesPath, isRecorded } = toolTraits(toolName);
  if (!takesPath || !isRecorded || !(writes || workspace)) return undefined;
  const file = await toolPath(sdk, kind, input as Input, cwd);
  const refusal = workspace && (await refuseEscape(workspace, file));
  if (refusal) return refusal;
  if (writes && !(await isInWriteScope(cwd, writes, file)))
    return `${(input as Input).path} is outside this task's write scope (${writes.join(", ")}). Leave it alone, and say in your answer what it needs.`;
  if (workspace && "noteWrite" in workspace) await workspace.noteWrite(file);
  return undefined;
}

/**
 * Pi's own `edit` and `write`, each of whose calls can write only the file that the checks were made on. Another
 * spelling of the path may have come to exist since then, and the tool would otherwise take that.
 */
export function confinedFileTools(cwd: string): ToolDefinition[] {
  return [sdk.createEditToolDefinition, sdk.createWriteToolDefinition].map((create): ToolDefinition => {
    const tool = create(cwd) as ToolDefinition;
    const { kind } = toolTraits(tool.name);
    return {
      ...tool,
      async execute(id, input, ...rest) {
        const file = await toolPath(sdk, kind, input as Input, cwd);
        return create(cwd, { operations: operationsOn(file) }).execute(id, input as never, ...rest);
      },
    };
  });
}

function operationsOn(file: string): sdk.EditOperations & sdk.WriteOperations {
  const only = (allowed: string, path: string) => {
    if (path === allowed) return path;
    throw new Error(`The call was checked for ${file}, so it may not write ${path}. Name the file exactly.`);
  };
  return {
    access: (path) => access(path, constants.R_OK | constants.W_OK),
    readFile: (path) => readFile(path),
    mkdir: async (folder) => void (await mkdir(only(dirname(file), folder), { recursive: true })),
    writeFile: async (path, content) => writeFile(only(file, path), content),
  };
}
