// The names that a pi-subagents workflow gives its children, which the children themselves are never told.
//
// The main session hears them as each child is launched. They go through the runners' folder, since the child may be
// in another process.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { harmless, state } from "./process-state.ts";

export function noteWorkflowKeys(pi: ExtensionAPI) {
  // A background workflow announces each child, and one in the foreground lists them in its tool's progress.
  pi.events.on("subagent:child-status", (event) => {
    const { childRunId, workflowKey } = (event ?? {}) as Record<string, unknown>;
    harmless(() => leaveKey(childRunId, workflowKey));
  });
  pi.on("tool_execution_update", ({ partialResult }) => {
    harmless(() => {
      for (const { runId, childId } of partialResult?.details?.workflowChildren?.children ?? [])
        leaveKey(runId, childId);
    });
  });
}

/** The name of the run `runId` in its workflow, if it is in one. */
export function workflowKey(runId: string | undefined): string | undefined {
  const file = keyFile(runId);
  return file && existsSync(file) ? readFileSync(file, "utf8") : undefined;
}

function leaveKey(runId: unknown, key: unknown) {
  const file = keyFile(runId);
  if (file && typeof key === "string" && !existsSync(file)) writeFileSync(file, key);
}

function keyFile(runId: unknown) {
  if (typeof runId !== "string" || !state.runnersFolder) return undefined;
  return join(state.runnersFolder(), `workflow-key-${encodeURIComponent(runId)}`);
}
