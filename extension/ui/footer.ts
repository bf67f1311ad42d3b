// What the footer says while tickets live.

import type { Batch } from "../delegate/batch.ts";
import type { Delegation } from "../delegate/delegation.ts";
import { say } from "../terminal.ts";
import { count } from "../text.ts";

const KEY = "delegate";

export function showStatus(delegation: Delegation): void {
  const { pi, ctx } = delegation;
  if (!ctx.hasUI) return;
  const ours = pi.getCommands().find(({ name }) => name === "delegate")?.sourceInfo.path;
  const isOurs = pi.getCommands().some(({ name, sourceInfo }) => name === "subagents" && sourceInfo.path === ours);
  const command = isOurs ? "/subagents" : "/delegate";

  let shown: string | undefined;
  delegation.watch(() => {
    const status = statusOf(delegation.liveTickets);
    if (status !== shown) ctx.ui.setStatus(KEY, status && `${status} · ${command}`);
    shown = status;
  });
  pi.on("session_shutdown", () => ctx.ui.setStatus(KEY, undefined));

  const warned = new WeakSet<Batch>();
  pi.on("agent_settled", () => {
    for (const ticket of delegation.liveTickets.filter((candidate) => !warned.has(candidate))) {
      warned.add(ticket);
      say(
        ctx,
        `Ticket ${ticket.id} is still running in the background; quitting Pi cancels it. ${command} shows it.`,
        "warning",
      );
    }
  });
}

function statusOf(tickets: Batch[]): string | undefined {
  const asking = tickets.flatMap(({ tasks }) => tasks).filter(({ question }) => question).length;
  if (asking > 0) return `? ${count(asking, "subagent")} waiting for an answer`;
  const held = tickets.find(({ status, pause }) => status === "running" && pause.state !== "running");
  if (held) return `Ⅱ ${held.id} ${held.pause.state}`;
  if (tickets.length === 0) return undefined;
  const active = tickets.flatMap(({ tasks }) => tasks).filter(({ hasEnded }) => !hasEnded).length;
  const which = tickets.length === 1 ? tickets[0]?.id : count(tickets.length, "ticket");
  return active === 0 ? `⏳ ${which} settling…` : `⏳ ${count(active, "subagent")} · ${which}`;
}
