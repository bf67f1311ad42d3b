// Registers the `delegate` tool and its command.

import { homedir } from "node:os";
import type { BuildSystemPromptOptions, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as addon from "../../lib/internal.js";
import { count } from "../text.ts";
import type { Commands } from "../ui/commands.ts";
import { sayAfterStart } from "../ui/start-notices.ts";
import {
  DEFINITION,
  decideOffer,
  ENDING_MESSAGE,
  QUESTION_MESSAGE,
  RESULT_MESSAGE,
  RUN_MESSAGE,
} from "./definition.ts";
import { describeInterruption } from "./interruption.ts";
import { owedEndings } from "./ticket-entries.ts";
import type { DelegateTool } from "./tool.ts";

/** What start-up hands to the code that is loaded on first use. */
export interface Start {
  pi: ExtensionAPI;
  /** What the doctor says of the package's other parts. */
  otherReports: () => string[];
  toolStatus: string;
  ctx?: ExtensionContext;
  /** The parts of the parent's latest system prompt. */
  promptParts?: BuildSystemPromptOptions;
}

interface LoadedApp {
  tool: Pick<DelegateTool, "execute" | "roster">;
  commands: Pick<Commands, "run" | "complete">;
}

type Renderers = typeof import("../ui/render.ts");

const DESCRIPTION = "Run, watch, pause and steer subagents";

/**
 * Set once a TUI session of this process has offered the tool. After /fork, /resume and /reload, Pi draws
 * the conversation before `session_start`, which is too early to load them anew. Node keeps this module.
 */
let renderers: Renderers | undefined;

function registerRenderers(pi: Start["pi"], { renderCall, renderResult, renderMessage }: Renderers) {
  pi.registerToolRenderer(
    (name, next) => next() ?? (name === DEFINITION.name ? { renderCall, renderResult } : undefined),
  );
  for (const type of [RESULT_MESSAGE, RUN_MESSAGE, QUESTION_MESSAGE]) pi.registerMessageRenderer(type, renderMessage);
}

export function registerDelegate(
  pi: ExtensionAPI,
  loadApp: (start: Start) => Promise<LoadedApp>,
  otherReports: Start["otherReports"],
) {
  const start: Start = { pi, otherReports, toolStatus: "not offered to the model" };
  let loading: Promise<LoadedApp> | undefined;
  const app = () => (loading ??= loadApp(start));
  const command = {
    description: DESCRIPTION,
    handler: async (args: string, ctx: ExtensionContext): Promise<void> => (await app()).commands.run(args, ctx),
    getArgumentCompletions: async (prefix: string) => (await app()).commands.complete(prefix),
  };
  pi.registerCommand("delegate", command);
  if (renderers) registerRenderers(pi, renderers);

  pi.on("session_start", async (_event, ctx) => {
    start.ctx = ctx;
    // A child of pi-subagents gets no second way to launch children, and must not take its user's notices.
    if (process.env.PI_SUBAGENT_CHILD === "1") return;
    const agentDir = addon.defaultAgentDir();
    const tickets = new addon.Tickets(agentDir);
    const [{ config, warnings }, { notices, others }] = await Promise.all([
      addon.loadDelegateConfig(agentDir),
      recover(pi, ctx, agentDir, tickets),
    ]);
    if (warnings.length > 0) sayAfterStart(pi, ctx, warnings.join("\n"), "warning");
    const { maxAgeDays } = config.runs;
    if (config.mayCleanUp) void Promise.allSettled([addon.pruneRuns(agentDir, maxAgeDays), tickets.prune(maxAgeDays)]);
    mentionOldProposals(pi, ctx, agentDir, config.receipts.maxAgeDays).catch(() => {});
    const offer = decideOffer(pi, config.tool);
    start.toolStatus = offer.status;
    for (const message of others.map(describeInterruption)) {
      sayAfterStart(pi, ctx, message, "warning");
      if (offer.offered)
        pi.sendMessage({ customType: ENDING_MESSAGE, content: message, display: false }, { deliverAs: "nextTurn" });
    }
    for (const notice of notices) sayAfterStart(pi, ctx, notice, "warning");
    pi.on("before_agent_start", async () => {
      const owed = owedEndings(ctx);
      return owed.length > 0 ? { message: await (await loadEndings(pi, ctx, agentDir)).messageFor(owed) } : undefined;
    });
    if (!offer.offered) return;

    const render = ctx.mode === "tui" ? await import("../ui/render.ts") : undefined;
    pi.registerTool({
      ...DEFINITION,
      prepareArguments: (args) => addon.parseDelegateCall(args as never),
      execute: async (_id, args, signal, onUpdate, toolContext) =>
        (await app()).tool.execute(args, { ctx: toolContext, signal, onUpdate }),
      renderCall: render?.renderCall,
      renderResult: render?.renderResult,
    });
    if (render && !renderers) registerRenderers(pi, render);
    renderers = render;
    pi.registerShortcut("ctrl+shift+b", {
      description: "Browse subagents",
      handler: (keyContext) => command.handler("", keyContext),
    });
    if (!pi.getCommands().some(({ name }) => name === "subagents")) pi.registerCommand("subagents", command);
    pi.on("before_agent_start", async ({ systemPromptOptions }) => {
      start.promptParts = systemPromptOptions;
      if (!pi.getActiveTools().includes(DEFINITION.name)) return;
      // The tool's definition names the built-in agents, so without agent files nothing more is loaded.
      const { hasFiles } = await addon.locateAgents({
        cwd: ctx.cwd,
        agentDir,
        homeDir: homedir(),
        projectTrusted: true,
      });
      if (hasFiles) systemPromptOptions.sections.delegate_agents = await (await app()).tool.roster();
    });
  });
}

async function loadEndings(pi: ExtensionAPI, ctx: ExtensionContext, agentDir: string) {
  return new (await import("./endings.ts")).Endings(pi, ctx, agentDir);
}

/** Cleans up after earlier Pis. Gives a notice for each ticket that was cut off, and what else was interrupted. */
async function recover(pi: ExtensionAPI, ctx: ExtensionContext, agentDir: string, tickets: addon.Tickets) {
  // Tickets come first: recovery then finds the runs of every Pi whose tickets were taken.
  const untold = await tickets.takeUntold(ctx.cwd);
  const others = await addon.recoverAfterCrash(agentDir, ctx.cwd);
  return untold.length > 0 ? (await loadEndings(pi, ctx, agentDir)).conclude(untold, others) : { notices: [], others };
}

/** Held work never expires, so the user is reminded of what has waited longer than a receipt is kept. */
async function mentionOldProposals(pi: ExtensionAPI, ctx: ExtensionContext, agentDir: string, days: number) {
  const held = await new addon.Proposals(agentDir).list(ctx.cwd);
  const old = held.filter(({ createdAt }) => Date.now() - createdAt > days * 86_400_000);
  if (old.length === 0) return;
  const waiting = `${count(old.length, "proposal")} held for more than ${count(days, "day")}`;
  sayAfterStart(pi, ctx, `${waiting}. To review: /delegate proposals`, "warning");
}
