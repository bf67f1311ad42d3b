// Starts the extension, or tells the user why it cannot start. Nothing that this file imports needs the addon or Pi.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Modules, provideModulesIn } from "./drop-in/provided-modules.ts";
import { say } from "./terminal.ts";
import { sayAfterStart } from "./ui/start-notices.ts";

const load = createRequire(import.meta.url);

let parts: typeof import("./register.ts") | undefined;

/**
 * Runs for each session, and again after /reload. Node keeps the modules that the first run loaded.
 * @param piModules The running Pi's modules: those that we import, and those that pi-subagents does.
 */
export function start(pi: ExtensionAPI, piModules: { ours: Modules; upstream: Modules }): void {
  try {
    checkVersion();
    if (!parts) provideModulesIn(new URL(".", import.meta.url), piModules.ours);
    parts ??= load("./register.ts") as typeof import("./register.ts");
  } catch (error) {
    // An error thrown from here would keep Pi from starting.
    explainFailure(pi, (error as Error).message);
    return;
  }
  parts.register(pi, piModules.upstream);
}

function checkVersion(): void {
  const { binding }: typeof import("../lib/binding.js") = load("../lib/binding.js");
  const { version } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));
  if (version !== binding.addonVersion())
    throw new Error(`pi-native-subagents was updated to ${version}. Restart Pi to load it.`);
}

function explainFailure(pi: ExtensionAPI, message: string): void {
  pi.on("session_start", (_event, ctx) => sayAfterStart(pi, ctx, message, "error"));
  const handler = async (_: unknown, ctx: ExtensionContext) => say(ctx, message, "error");
  for (const name of ["delegate", "receipts"])
    pi.registerCommand(name, { description: "Say why pi-native-subagents did not start", handler });
}
