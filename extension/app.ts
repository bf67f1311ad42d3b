// Everything that start-up leaves for first use, put together.

import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { Delegation } from "./delegate/delegation.ts";
import { DelegateTool } from "./delegate/tool.ts";
import { doctorReport } from "./doctor.ts";
import type { Start } from "./index.ts";
import { Commands } from "./ui/commands.ts";
import { showStatus } from "./ui/footer.ts";
import { guardSession } from "./ui/guards.ts";
import { runWorkflow } from "./workflow/run.ts";

export class App {
  readonly tool: DelegateTool;
  readonly commands: Commands;

  constructor(start: Start) {
    const { pi, ctx } = start;
    if (!ctx) throw new Error("pi-native-subagents is not ready until the session has started.");
    const delegation = new Delegation(pi, ctx, getAgentDir());
    this.tool = new DelegateTool(delegation, {
      runWorkflow,
      interrupted: start.interrupted,
      promptParts: () => start.promptParts,
    });
    this.commands = new Commands(delegation, () => doctorReport(pi, start.dropIn, start.toolStatus));
    showStatus(delegation);
    guardSession(delegation);
  }
}
