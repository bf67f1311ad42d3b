// The entry point that Pi loads. It registers, and leaves everything else to be loaded on first use.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { BuildSystemPromptOptions, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { App } from "./app.ts";

// Node loads these itself, in one go. An `import` would take each through Pi's loader, and slow Pi's start.
const load = createRequire(import.meta.url);
const { DEFINITION, decideOffer, RESULT_MESSAGE }: typeof import("./delegate/definition.js") =
  load("./delegate/definition.js");
const { installDropIn }: typeof import("./drop-in/install.js") = load("./drop-in/install.js");
const { say }: typeof import("./terminal.js") = load("./terminal.js");

const DESCRIPTION = "Watch, pause, steer and undo subagents";

export default function piNativeSubagents(pi: ExtensionAPI): void {
  let addon: typeof import("../index.js");
  try {
    addon = load("../index.js");
    // /reload runs this file anew, but Node keeps the addon that it first loaded.
    const { version } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));
    if (version !== addon.addonVersion())
      throw new Error(`pi-native-subagents was updated to ${version}. Restart Pi to load it.`);
  } catch (error) {
    // An error thrown from here would keep Pi from starting.
    const explain = async (_: unknown, ctx: ExtensionContext) => say(ctx, (error as Error).message, "error");
    pi.on("session_start", explain);
    pi.registerCommand("delegate", { description: DESCRIPTION, handler: explain });
    return;
  }

  const start: Start = { pi, dropIn: installDropIn(addon), toolStatus: "not offered to the model", interrupted: [] };
  let loading: Promise<App> | undefined;
  const app = () => (loading ??= import("./app.ts").then(({ App }) => new App(start)));
  const command = {
    description: DESCRIPTION,
    handler: async (args: string, ctx: ExtensionContext) => (await app()).commands.run(args, ctx),
    getArgumentCompletions: async (prefix: string) => (await app()).commands.complete(prefix),
  };
  pi.registerCommand("delegate", command);

  pi.on("session_start", async (_event, ctx) => {
    start.ctx = ctx;
    // A child of pi-subagents gets no second way to launch children, and must not take its user's notices.
    if (process.env.PI_SUBAGENT_CHILD === "1") return;
    const agentDir = addon.defaultAgentDir();
    const [{ config }, interrupted] = await Promise.all([
      addon.loadDelegateConfig(agentDir),
      addon.recoverAfterCrash(agentDir, ctx.cwd),
    ]);
    const offer = decideOffer(pi, config.tool);
    Object.assign(start, { toolStatus: offer.status, interrupted });
    for (const { message } of interrupted) {
      say(ctx, message, "warning");
      if (offer.offered)
        pi.sendMessage(
          { customType: "delegate_recovery", content: message, display: false },
          { deliverAs: "nextTurn" },
        );
    }
    if (!offer.offered) return;

    const render = ctx.mode === "tui" ? await import("./ui/render.ts") : undefined;
    pi.registerTool({
      ...DEFINITION,
      prepareArguments: (args) => addon.parseDelegateCall(args as never),
      execute: async (_id, args, signal, onUpdate, toolContext) =>
        (await app()).tool.execute(args, { ctx: toolContext, signal, onUpdate }),
      renderCall: render?.renderCall,
      renderResult: render?.renderResult,
    });
    if (render) pi.registerMessageRenderer(RESULT_MESSAGE, render.renderMessage);
    pi.registerShortcut("ctrl+shift+b", {
      description: "Browse subagents",
      handler: (keyContext) => command.handler("", keyContext),
    });
    if (!pi.getCommands().some(({ name }) => name === "subagents")) pi.registerCommand("subagents", command);
    pi.on("before_agent_start", (event) => {
      start.promptParts = event.systemPromptOptions;
    });
  });
}

/** What start-up hands to the rest. */
export interface Start {
  pi: ExtensionAPI;
  dropIn: import("./drop-in/install.js").DropIn;
  toolStatus: string;
  interrupted: import("../index.js").InterruptedRun[];
  ctx?: ExtensionContext;
  /** The parts of the parent's latest system prompt. */
  promptParts?: BuildSystemPromptOptions;
}
