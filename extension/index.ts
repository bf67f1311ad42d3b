// The entry point, and the only file that Pi transpiles. That is how it gets the running Pi's own modules, which it
// hands to the built files in `dist/`. Keep it short: Pi's start waits for it whenever the transpiler's cache is cold.

import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import * as agentCore from "@earendil-works/pi-agent-core";
import * as ai from "@earendil-works/pi-ai";
import * as sdk from "@earendil-works/pi-coding-agent";
import * as tui from "@earendil-works/pi-tui";
import * as typebox from "typebox";
import * as typeboxCompile from "typebox/compile";
import * as typeboxValue from "typebox/value";

export default function piNativeSubagents(pi: sdk.ExtensionAPI): void {
  const root = fileURLToPath(new URL("..", import.meta.url));
  if (!existsSync(`${root}dist/main.js`)) {
    // An error thrown from here would keep Pi from starting.
    const message = `pi-native-subagents is not built. Run \`npm run build\` in ${root}, then restart Pi.`;
    pi.on("session_start", (_event, ctx) => (ctx.hasUI ? ctx.ui.notify(message, "error") : console.error(message)));
    return;
  }
  // Node loads this itself. An `import` would take it through Pi's transpiler.
  const { start }: typeof import("./main.ts") = createRequire(import.meta.url)("../dist/main.js");
  const ours = { "@earendil-works/pi-ai": ai, "@earendil-works/pi-coding-agent": sdk, "@earendil-works/pi-tui": tui };
  const upstream = {
    ...ours,
    "@earendil-works/pi-agent-core": agentCore,
    typebox,
    "typebox/compile": typeboxCompile,
    "typebox/value": typeboxValue,
  };
  start(pi, { ours, upstream });
}
