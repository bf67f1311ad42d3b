// Holding a child's tool calls to the permission rules of its agent's file.

import type { ToolCallEvent } from "@earendil-works/pi-coding-agent";
import * as sdk from "@earendil-works/pi-coding-agent";
import { refuseByPermissions, toolTraits } from "../../../lib/internal.js";
import { type Input, toolPath } from "../../receipts/tool-paths.ts";
import type { Execution } from "../execution.ts";

/** The arguments of an extension's tool that a rule's pattern is matched against. */
const SUBJECTS = ["command", "url", "query", "pattern"];

/** A function that says why the child may not make a call, if it may not. It counts the calls that repeat. */
export function permissionCheck({ task, cwd }: Execution) {
  const lists = task.launch.rules?.permissions;
  let [last, repeats] = ["", 0];
  return async ({ toolName: tool, input }: ToolCallEvent): Promise<string | undefined> => {
    if (!lists) return undefined;
    const call = JSON.stringify([tool, input]);
    [last, repeats] = [call, call === last ? repeats + 1 : 1];
    const { kind, takesPath } = toolTraits(tool);
    const given = input as Input;
    const subjects = ["grep", "find"].includes(tool) ? ["pattern"] : takesPath ? [] : SUBJECTS;
    const text = subjects.map((name) => given[name]).find((value) => typeof value === "string");
    const request = { tool, cwd, origin: task.launch.cwd, text, repeats };
    const path = takesPath ? await toolPath(sdk, kind, given, cwd) : undefined;
    return (await refuseByPermissions(lists, { ...request, path })) ?? undefined;
  };
}
