// Keeping the user from losing running tickets by accident. Without a UI nothing ever blocks.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Delegation } from "../delegate/delegation.ts";
import { rosterLine } from "../delegate/tickets.ts";
import { say } from "../terminal.ts";

const HOLD = "Hold: go there, and keep the results for my next message";
const CANCEL = "Cancel the subagents, and go there";
const STAY = "Stay here";

export function guardSession(delegation: Delegation): void {
  const { pi } = delegation;
  const mayAsk = (ctx: ExtensionContext) => ctx.hasUI && delegation.liveTickets.length > 0;
  const roster = () => delegation.liveTickets.map(rosterLine).join("\n");
  const confirmLeaving = async (_event: unknown, ctx: ExtensionContext) =>
    mayAsk(ctx)
      ? {
          cancel: !(await ctx.ui.confirm(
            "Cancel the running subagents?",
            `Leaving this session cancels:\n${roster()}`,
          )),
        }
      : undefined;

  pi.on("session_before_switch", confirmLeaving);
  pi.on("session_before_fork", confirmLeaving);

  pi.on("session_before_tree", async (_event, ctx) => {
    if (!mayAsk(ctx)) return undefined;
    const choice = await ctx.ui.select("Subagents are still running on this branch", [HOLD, CANCEL, STAY]);
    if (choice === CANCEL)
      for (const ticket of delegation.liveTickets) ticket.abandon("Cancelled, because the user left its branch.");
    return { cancel: choice !== HOLD && choice !== CANCEL };
  });
  pi.on("session_tree", () => {
    for (const ticket of delegation.liveTickets) ticket.leftBehind = true;
  });

  pi.on("session_shutdown", async ({ reason }, ctx) => {
    const aborted = delegation.liveTickets.length > 0 ? `Aborted by ${reason}:\n${roster()}` : undefined;
    // At quit the screen is about to go, and what is printed stays in the terminal.
    if (aborted) say(reason === "quit" && ctx.mode === "tui" ? { ...ctx, hasUI: false } : ctx, aborted, "warning");
    await delegation.close();
  });
}
