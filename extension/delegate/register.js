// Registers the `delegate` tool and its command. Plain JavaScript, because it loads at Pi's start.

import { homedir } from "node:os";
import { sayAfterStart } from "../ui/start-notices.js";
import { DEFINITION, decideOffer, RESULT_MESSAGE, RUN_MESSAGE } from "./definition.js";

/** @typedef {import("@earendil-works/pi-coding-agent").ExtensionContext} ExtensionContext */

/**
 * What start-up hands to the code that is loaded on first use.
 * @typedef {object} Start
 * @property {import("@earendil-works/pi-coding-agent").ExtensionAPI} pi
 * @property {() => string[]} otherReports What the doctor says of the package's other parts.
 * @property {string} toolStatus
 * @property {import("../../index.js").InterruptedRun[]} interrupted
 * @property {ExtensionContext} [ctx]
 * @property {import("@earendil-works/pi-coding-agent").BuildSystemPromptOptions} [promptParts] The parts of the parent's latest system prompt.
 */

/**
 * Only the entry point can import TypeScript, because only it runs under Pi's loader.
 * @typedef {object} Loaders
 * @property {(start: Start) => Promise<LoadedApp>} app
 * @property {() => Promise<Renderers>} renderers
 */

/**
 * @typedef {object} LoadedApp
 * @property {Pick<import("./tool.ts").DelegateTool, "execute" | "roster">} tool
 * @property {Pick<import("../ui/commands.ts").Commands, "run" | "complete">} commands
 */

/** @typedef {typeof import("../ui/render.ts")} Renderers */

export const DESCRIPTION = "Run, watch, pause, steer and undo subagents";

/**
 * Set once a TUI session of this process has offered the tool. After /fork, /resume and /reload, Pi draws
 * the conversation before `session_start`, which is too early to load them anew. Node keeps this module.
 * @type {Renderers | undefined}
 */
let renderers;

/** @param {Start["pi"]} pi @param {Renderers} render */
function registerRenderers(pi, { renderCall, renderResult, renderMessage }) {
  pi.registerToolRenderer(
    (name, next) => next() ?? (name === DEFINITION.name ? { renderCall, renderResult } : undefined),
  );
  for (const type of [RESULT_MESSAGE, RUN_MESSAGE]) pi.registerMessageRenderer(type, renderMessage);
}

/**
 * @param {Start["pi"]} pi
 * @param {typeof import("../../index.js")} addon
 * @param {Loaders} load
 * @param {Start["otherReports"]} otherReports
 */
export function registerDelegate(pi, addon, load, otherReports) {
  /** @type {Start} */
  const start = { pi, otherReports, toolStatus: "not offered to the model", interrupted: [] };
  /** @type {Promise<LoadedApp> | undefined} */
  let loading;
  const app = () => (loading ??= load.app(start));
  const command = {
    description: DESCRIPTION,
    /** @type {(args: string, ctx: ExtensionContext) => Promise<void>} */
    handler: async (args, ctx) => (await app()).commands.run(args, ctx),
    getArgumentCompletions: async (/** @type {string} */ prefix) => (await app()).commands.complete(prefix),
  };
  pi.registerCommand("delegate", command);
  if (renderers) registerRenderers(pi, renderers);

  pi.on("session_start", async (_event, ctx) => {
    start.ctx = ctx;
    // A child of pi-subagents gets no second way to launch children, and must not take its user's notices.
    if (process.env.PI_SUBAGENT_CHILD === "1") return;
    const agentDir = addon.defaultAgentDir();
    const [{ config }, interrupted] = await Promise.all([
      addon.loadDelegateConfig(agentDir),
      addon.recoverAfterCrash(agentDir, ctx.cwd),
    ]);
    addon.pruneRuns(agentDir, config.runs.maxAgeDays).catch(() => {});
    const offer = decideOffer(pi, config.tool);
    Object.assign(start, { toolStatus: offer.status, interrupted });
    for (const { message } of interrupted) {
      sayAfterStart(pi, ctx, message, "warning");
      if (offer.offered)
        pi.sendMessage(
          { customType: "delegate_recovery", content: message, display: false },
          { deliverAs: "nextTurn" },
        );
    }
    if (!offer.offered) return;

    const render = ctx.mode === "tui" ? await load.renderers() : undefined;
    pi.registerTool({
      ...DEFINITION,
      prepareArguments: (args) => addon.parseDelegateCall(/** @type {never} */ (args)),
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
