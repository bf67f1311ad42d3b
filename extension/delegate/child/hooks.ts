// What stands between a child and each of its tool calls.

import { duration } from "../../text.ts";
import type { Execution } from "../execution.ts";
import { filterResult, judgeCall } from "../gates.ts";
import { uiOnBehalfOf } from "../questions.ts";
import { STRUCTURED_OUTPUT } from "../recording.ts";
import { after } from "../waiting.ts";
import { isAskTool } from "./ask-tools.ts";
import type { ToolHooks } from "./child.ts";
import { refuseWrite } from "./file-tools.ts";
import { permissionCheck } from "./permissions.ts";

/** The task's limits come first, then the parent's gates, and last its agent's rules and its write scope. The scan follows all of them. */
export function toolHooks(execution: Execution): ToolHooks & { close(): void } {
  const { task, recording } = execution;
  const timeoutMs = task.launch.rules?.toolTimeoutMs;
  const timers = new Map<string, NodeJS.Timeout>();
  const refuseByRules = permissionCheck(execution);
  return {
    async beforeTool(call) {
      const { toolName } = call;
      if (toolName === STRUCTURED_OUTPUT) return undefined;
      const spent = task.allowance.refuseCall(toolName);
      const verdict = spent ? { block: true, reason: spent } : await judgeCall(execution, call);
      if (verdict?.block) return verdict;
      // A gate may have rewritten the input, so the rules and the scope are checked only now.
      const reason = (await refuseByRules(call)) ?? (await refuseWrite(execution, call));
      return reason === undefined ? undefined : { block: true, reason };
    },
    recording,
    toolRuns(id, tool) {
      if (timeoutMs === undefined || tool === STRUCTURED_OUTPUT || isAskTool(tool)) return;
      const message = `A call to ${tool} ran for more than ${duration(timeoutMs)} (toolTimeoutMs).`;
      timers.set(
        id,
        after(timeoutMs, () => task.stop("deadline_exceeded", message)),
      );
    },
    filterResult: async (result) =>
      result.toolName === STRUCTURED_OUTPUT ? undefined : filterResult(execution, result),
    afterTool(id) {
      clearTimeout(timers.get(id));
      timers.delete(id);
    },
    ui: uiOnBehalfOf(execution),
    close: () => timers.forEach(clearTimeout),
  };
}
