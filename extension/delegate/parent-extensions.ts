// Reaching the parent's other extensions, whose gates and tools a child must obey and use.

import { type ExtensionAPI, type ExtensionContext, ExtensionRunner, parseArgs } from "@earendil-works/pi-coding-agent";
import type { ParentTool, ToolAccess } from "../../lib/internal.js";

/**
 * The object that runs the parent's extensions. Pi gives an extension no reference to it, but
 * `ctx.hasUI` calls one of its public methods, which is borrowed here for that one synchronous read.
 */
export function runnerOf(ctx: ExtensionContext): ExtensionRunner {
  const { hasUI } = ExtensionRunner.prototype;
  let runner: ExtensionRunner | undefined;
  ExtensionRunner.prototype.hasUI = function (this: ExtensionRunner) {
    runner = this;
    return hasUI.call(this);
  };
  try {
    void ctx.hasUI;
  } finally {
    ExtensionRunner.prototype.hasUI = hasUI;
  }
  if (runner) return runner;
  throw new Error("This version of Pi does not let children obey the parent's extensions, so none is started.");
}

/** The parent's runner as it would be if `context` were what its handlers get. */
export function withContext(runner: ExtensionRunner, context: Partial<ExtensionContext>): ExtensionRunner {
  return overlay(runner, { createContext: () => overlay(runner.createContext(), context) });
}

/** `base` with some members replaced. The others stay live, which a spread of Pi's getters would not. */
export function overlay<T extends object>(base: T, members: Partial<T>): T {
  return Object.create(base, Object.getOwnPropertyDescriptors(members));
}

/** The parent's tools as they are now, with whether it can call each and which extension provides it. */
export function describeTools(pi: ExtensionAPI, runner: ExtensionRunner): ParentTool[] {
  const [listed, active] = [pi.getAllTools(), new Set(pi.getActiveTools())];
  // Pi still has the registration of an extension's tool that a flag has taken off its list.
  const registered = new Map(
    runner.getAllRegisteredTools().map((tool) => [tool.definition.name, tool.sourceInfo.path]),
  );
  // Most MCP tools are never active. The parent calls them through codemode or tool_search.
  const hasGateway = listed.some(({ name, reachesTools }) => reachesTools && active.has(name));
  const tools = listed.map(({ name, exposure, reachesTools, sourceInfo }): ParentTool => {
    const isReachable = active.has(name) || (hasGateway && (exposure === "codemode" || exposure === "deferred"));
    // A gateway would open all of the parent's tools to a child.
    const access: ToolAccess = reachesTools ? "excluded" : isReachable ? "usable" : "inactive";
    const extension = registered.get(name) ?? (sourceInfo.source === "builtin" ? undefined : sourceInfo.path);
    return { name, access, extension };
  });
  const names = new Set(tools.map(({ name }) => name));
  // The flag may also name a tool that only an agent's own extension has.
  const flagged = parseArgs(process.argv.slice(2)).excludeTools ?? [];
  const excluded = [...new Set([...registered.keys(), ...flagged])].filter((name) => !names.has(name));
  return [
    ...tools,
    ...excluded.map((name): ParentTool => ({ name, access: "excluded", extension: registered.get(name) })),
  ];
}
