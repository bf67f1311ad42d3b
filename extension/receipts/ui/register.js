// Registers `/receipts`, its key, and the offer to rewind. Plain JavaScript, because it loads at Pi's start.

import { RECEIPTS_ENTRY } from "../sources/session-entries.js";

/** @typedef {import("@earendil-works/pi-coding-agent").ExtensionContext} ExtensionContext */
/** @typedef {import("../service.ts").ReceiptService} ReceiptService */

/**
 * The entries that the fork now being made leaves behind. Pi loads extensions anew for the forked session, but Node
 * keeps this module.
 * @type {{ sessionFile?: string, entries: string[] } | undefined}
 */
let forking;

/**
 * @param {ReceiptService["pi"]} pi
 * @param {typeof import("../../../index.js")} addon
 * @param {() => Promise<typeof import("./commands.ts")>} load Only the entry point can import TypeScript.
 * @returns {ReceiptService}
 */
export function registerReceipts(pi, addon, load) {
  const agentDir = addon.defaultAgentDir();
  const service = { pi, receipts: new addon.Receipts(agentDir), history: new addon.ReceiptHistory(agentDir) };
  /** @type {Promise<import("./commands.ts").ReceiptCommands> | undefined} */
  let loading;
  const commands = () => (loading ??= load().then(({ ReceiptCommands }) => new ReceiptCommands(service)));
  /** Pi gives completions no context. @type {ExtensionContext | undefined} */
  let session;

  /** @type {(line: string, ctx: ExtensionContext) => Promise<void>} */
  const run = async (line, ctx) => {
    // The first load after an install or an update takes seconds, since the screens have to be transpiled.
    const setStatus = (/** @type {string=} */ text) => ctx.mode === "tui" && ctx.ui.setStatus("receipts", text);
    setStatus("Opening receipts…");
    const loaded = await commands().finally(() => setStatus(undefined));
    await loaded.run(line, ctx);
  };
  // Once the user has been shown a receipt, they may open it next.
  pi.on("agent_settled", (_event, ctx) => {
    if (loading || ctx.mode !== "tui") return;
    const branch = ctx.sessionManager.getBranch();
    if (branch.some((entry) => entry.type === "custom" && entry.customType === RECEIPTS_ENTRY))
      commands().catch(() => {});
  });

  pi.registerCommand("receipts", {
    description: "See what each agent changed; review, undo or rewind it",
    handler: run,
    getArgumentCompletions: async (prefix) => (session ? (await commands()).complete(prefix, session) : null),
  });
  pi.registerShortcut("ctrl+alt+r", {
    description: "Browse receipts",
    handler: (ctx) => run("", ctx),
  });

  /** @type {(ctx: ExtensionContext, entries: string[]) => Promise<void>} */
  const offerRewind = async (ctx, entries) => {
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

/**
 * The entries on the way to one leaf that are not on the way to another.
 * @type {(ctx: ExtensionContext, from: string | null, to: string | null) => string[]}
 */
function leftBehind({ sessionManager }, from, to) {
  /** @param {string | null} leaf */
  const branch = (leaf) => (leaf ? sessionManager.getBranch(leaf).map(({ id }) => id) : []);
  const kept = new Set(branch(to));
  return branch(from).filter((id) => !kept.has(id));
}
