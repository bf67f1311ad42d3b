// Registers `/receipts`, its key, and the offer to rewind.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { defaultAgentDir, ReceiptHistory, Receipts } from "../../../lib/internal.js";
import type { ReceiptService } from "../service.ts";
import type { ReceiptCommands } from "./commands.ts";

/**
 * The entries that the fork now being made leaves behind. Pi loads extensions anew for the forked session, but Node
 * keeps this module.
 */
let forking: { sessionFile?: string; entries: string[] } | undefined;

export function registerReceipts(pi: ReceiptService["pi"]): ReceiptService {
  const agentDir = defaultAgentDir();
  const service = { pi, receipts: new Receipts(agentDir), history: new ReceiptHistory(agentDir) };
  let loading: Promise<ReceiptCommands> | undefined;
  const commands = () =>
    (loading ??= import("./commands.ts").then(({ ReceiptCommands }) => new ReceiptCommands(service)));
  /** Pi gives completions no context. */
  let session: ExtensionContext | undefined;

  const run = async (line: string, ctx: ExtensionContext): Promise<void> => (await commands()).run(line, ctx);

  pi.registerCommand("receipts", {
    description: "See what each agent changed; review, undo or rewind it",
    handler: run,
    getArgumentCompletions: async (prefix) => (session ? (await commands()).complete(prefix, session) : null),
  });
  pi.registerShortcut("ctrl+alt+r", {
    description: "Browse receipts",
    handler: (ctx) => run("", ctx),
  });

  // Whoever undoes a conversation's work, in any Pi, leaves a message. A model at work gets it before its next step.
  const takeMessage = async ({ sessionManager }: ExtensionContext) => {
    const content = (await service.history.takeMessages(sessionManager.getSessionId())).join("\n\n");
    return content ? { customType: "delegate_restore", content, display: false } : undefined;
  };
  pi.on("before_agent_start", async (_event, ctx) => ({ message: await takeMessage(ctx) }));
  pi.on("turn_end", async ({ toolResults }, ctx) => {
    const message = toolResults.length > 0 && !ctx.signal?.aborted && (await takeMessage(ctx));
    if (message) pi.sendMessage(message, { deliverAs: "steer" });
  });

  const offerRewind = async (ctx: ExtensionContext, entries: string[]): Promise<void> => {
    if (!ctx.hasUI || entries.length === 0) return;
    const { total } = await service.history.list({ cwd: ctx.cwd, entries, most: 0 });
    if (total > 0) await (await commands()).offerRewind(entries, ctx);
  };
  // Both offers come after the move, which another extension or the user can still cancel before it.
  pi.on("session_tree", ({ oldLeafId, newLeafId }, ctx) => offerRewind(ctx, leftBehind(ctx, oldLeafId, newLeafId)));
  pi.on("session_before_fork", ({ entryId, position }, ctx) => {
    const { sessionManager } = ctx;
    const leaf = position === "at" ? entryId : (sessionManager.getEntry(entryId)?.parentId ?? null);
    forking = {
      sessionFile: sessionManager.getSessionFile(),
      entries: leftBehind(ctx, sessionManager.getLeafId(), leaf),
    };
  });
  pi.on("session_start", async ({ reason, previousSessionFile }, ctx) => {
    const fork = forking;
    [session, forking] = [ctx, undefined];
    if (reason === "fork" && fork && fork.sessionFile === previousSessionFile) await offerRewind(ctx, fork.entries);
  });
  return service;
}

/** The entries on the way to one leaf that are not on the way to another. */
function leftBehind({ sessionManager }: ExtensionContext, from: string | null, to: string | null): string[] {
  const branch = (leaf: string | null) => (leaf ? sessionManager.getBranch(leaf).map(({ id }) => id) : []);
  const kept = new Set(branch(to));
  return branch(from).filter((id) => !kept.has(id));
}
