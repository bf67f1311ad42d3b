// Registers the `delegate` tool and its command.

import { homedir } from "node:os";
import type { BuildSystemPromptOptions, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { InterruptedRun } from "../../lib/internal.js";
import * as addon from "../../lib/internal.js";
import { bringsItBack } from "../receipts/notices.ts";
import { count } from "../text.ts";
import type { Commands } from "../ui/commands.ts";
import { sayAfterStart } from "../ui/start-notices.ts";
import { DEFINITION, decideOffer, RESULT_MESSAGE, RUN_MESSAGE } from "./definition.ts";
import type { DelegateTool } from "./tool.ts";

/** What start-up hands to the code that is loaded on first use. */
export interface Start {
  pi: ExtensionAPI;
  /** What the doctor says of the package's other parts. */
  otherReports: () => string[];
  toolStatus: string;
  interrupted: InterruptedRun[];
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
  for (const type of [RESULT_MESSAGE, RUN_MESSAGE]) pi.registerMessageRenderer(type, renderMessage);
}

export function registerDelegate(
  pi: ExtensionAPI,
  loadApp: (start: Start) => Promise<LoadedApp>,
  otherReports: Start["otherReports"],
) {
  const start: Start = { pi, otherReports, toolStatus: "not offered to the model", interrupted: [] };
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
    const [{ config, warnings }, interrupted] = await Promise.all([
      addon.loadDelegateConfig(agentDir),
      addon.recoverAfterCrash(agentDir, ctx.cwd),
    ]);
    if (warnings.length > 0) sayAfterStart(pi, ctx, warnings.join("\n"), "warning");
    if (config.mayCleanUp) addon.pruneRuns(agentDir, config.runs.maxAgeDays).catch(() => {});
    mentionOldProposals(pi, ctx, agentDir, config.receipts.maxAgeDays).catch(() => {});
    const offer = decideOffer(pi, config.tool);
    Object.assign(start, { toolStatus: offer.status, interrupted });
    for (const run of interrupted) {
      const lines = [
        run.message,
        run.lostWorkUndo && bringsItBack(run.lostWorkUndo),
        run.canUndo && `To take its changes back: /receipts undo ${run.receipt?.id}`,
        run.proposalId && `To review it: /delegate proposals ${run.proposalId}`,
      ];
      const message = lines.filter(Boolean).join("\n");
      sayAfterStart(pi, ctx, message, "warning");
      if (offer.offered)
        pi.sendMessage(
          { customType: "delegate_recovery", content: message, display: false },
          { deliverAs: "nextTurn" },
        );
    }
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

/** Held work never expires, so the user is reminded of what has waited longer than a receipt is kept. */
async function mentionOldProposals(pi: ExtensionAPI, ctx: ExtensionContext, agentDir: string, days: number) {
  const held = await new addon.Proposals(agentDir).list(ctx.cwd);
  const old = held.filter(({ createdAt }) => Date.now() - createdAt > days * 86_400_000);
  if (old.length === 0) return;
  const waiting = `${count(old.length, "proposal")} held for more than ${count(days, "day")}`;
  sayAfterStart(pi, ctx, `${waiting}. To review: /delegate proposals`, "warning");
}
