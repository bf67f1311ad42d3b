// The entry point that Pi loads. It registers, and leaves everything else to be loaded on first use.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as sdk from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import type { Loaders } from "./delegate/register.js";

// Node loads these itself, in one go. An `import` would take each through Pi's loader, and slow Pi's start.
const load = createRequire(import.meta.url);
const { DESCRIPTION, registerDelegate }: typeof import("./delegate/register.js") = load("./delegate/register.js");
const { dropInReport }: typeof import("./drop-in/doctor.js") = load("./drop-in/doctor.js");
const { expectLaunches, installDropIn }: typeof import("./drop-in/install.js") = load("./drop-in/install.js");
const { announceSdk }: typeof import("./drop-in/sdk-copies.js") = load("./drop-in/sdk-copies.js");
const { say }: typeof import("./terminal.js") = load("./terminal.js");
const gentle = (): typeof import("./gentle-import.js") => load("./gentle-import.js");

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
    const { message } = error as Error;
    const { sayAfterStart }: typeof import("./ui/start-notices.js") = load("./ui/start-notices.js");
    const explain = async (_: unknown, ctx: ExtensionContext) => say(ctx, message, "error");
    pi.on("session_start", (_event, ctx) => sayAfterStart(pi, ctx, message, "error"));
    pi.registerCommand("delegate", { description: DESCRIPTION, handler: explain });
    pi.registerCommand("receipts", { description: "See what each agent changed", handler: explain });
    return;
  }

  announceSdk(sdk);
  const dropIn = installDropIn(addon, { sdk });
  expectLaunches(pi, dropIn);
  const sources: typeof import("./receipts/sources/install.js") = load("./receipts/sources/install.js");
  sources.installSources(pi, { tally: dropIn.swapper?.tally, Text });
  const { registerReceipts }: typeof import("./receipts/ui/register.js") = load("./receipts/ui/register.js");
  const receipts = registerReceipts(sources.outsideChildren(pi), addon, () =>
    gentle().importGently(() => import("./receipts/ui/commands.ts")),
  );
  const loaders: Loaders = {
    app: async (start) => new (await gentle().importGently(() => import("./app.ts"))).App(start, receipts),
    renderers: () => import("./ui/render.ts"),
  };
  const reports = () => [gentle().transpileReport(), ...sources.sourcesReport(), ...dropInReport(pi, dropIn)];
  registerDelegate(sources.outsideChildren(pi), addon, loaders, reports);
}
