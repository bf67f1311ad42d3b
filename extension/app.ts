// Everything that start-up leaves for first use, put together.

import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { Delegation } from "./delegate/delegation.ts";
import { Delivery } from "./delegate/delivery.ts";
import { Endings } from "./delegate/endings.ts";
import { readParent } from "./delegate/parent.ts";
import type { Start } from "./delegate/register.ts";
import { DelegateTool } from "./delegate/tool.ts";
import { doctorReport } from "./doctor.ts";
import type { ReceiptService } from "./receipts/service.ts";
import { Commands } from "./ui/commands.ts";
import { showStatus } from "./ui/footer.ts";
import { guardSession } from "./ui/guards.ts";
import { runWorkflow } from "./workflow/run.ts";

export class App {
  readonly tool: DelegateTool;
  readonly commands: Commands;

  constructor(start: Start, receipts: ReceiptService) {
    const { pi, ctx } = start;
    if (!ctx) throw new Error("pi-native-subagents is not ready until the session has started.");
    const delegation = new Delegation(pi, ctx, getAgentDir(), () => start.promptParts);
    this.tool = new DelegateTool(delegation, {
      runWorkflow,
      delivery: new Delivery(delegation),
      endings: new Endings(pi, ctx, delegation.agentDir),
    });
    receipts.delegation = {
      holdingQuestions: (show) => delegation.questions.run(show),
    };
    this.commands = new Commands(delegation, this.tool, receipts, () =>
      doctorReport(start, readParent(delegation, ctx)),
    );
    showStatus(delegation);
    guardSession(delegation);
  }
}
