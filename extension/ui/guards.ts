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
    for (const ticket of choice === CANCEL ? delegation.liveTickets : []) {
      ticket.leftBehind = true;
      ticket.cancel("Cancelled, because the user left its branch.");
    }
    return { cancel: choice !== HOLD && choice !== CANCEL };
  });
  pi.on("session_tree", () => {
    for (const ticket of delegation.liveTickets) ticket.leftBehind = true;
  });

  pi.on("session_shutdown", async ({ reason }, ctx) => {
    // After any other reason a session starts at once, and gives the endings.
    if (reason === "quit" && delegation.liveTickets.length > 0) {
      const notice = `Aborted by quit:\n${roster()}\nThe next Pi in this project says what had finished, and how to go on.`;
      // The screen is about to go, and what is printed stays in the terminal.
      say(ctx.mode === "tui" ? { ...ctx, hasUI: false } : ctx, notice, "warning");
    }
    await delegation.close(reason);
  });
}
