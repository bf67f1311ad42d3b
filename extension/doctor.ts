// The text of `/delegate doctor`.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { addonPath, addonVersion } from "../index.js";
import type { DropIn } from "./drop-in/install.js";
import { FUNCTIONS, type Swapper } from "./drop-in/swapper.js";
import { loadedUpstream } from "./drop-in/upstream.js";

export function doctorReport(pi: ExtensionAPI, { swapper, problems }: DropIn, toolStatus: string): string {
  const loaded = loadedUpstream(pi);
  const found = new Map([...(swapper?.found ?? []), ...(loaded ? [[loaded.root, loaded.version] as const] : [])]);
  return [
    `pi-native-subagents ${addonVersion()}`,
    `Addon: ${addonPath()}`,
    `delegate tool: ${toolStatus}`,
    ...(found.size > 0
      ? [...found].map(([root, version]) => `pi-subagents: ${version} at ${root}`)
      : ["pi-subagents: not found"]),
    ...problems.map((problem) => `Drop-in: ${problem}`),
    ...(swapper && found.size > 0 ? functionLines(swapper) : []),
  ].join("\n");
}

function functionLines(swapper: Swapper): string[] {
  const lines = FUNCTIONS.map((name) => {
    const decision = swapper.decisions.get(name);
    const native = swapper.tally.count(name, "native");
    const fallback = swapper.tally.count(name, "fallback");
    const fellBack = fallback.here + fallback.background;
    const state = decision
      ? `${decision.swapped ? "swapped" : "not swapped"} (${decision.why})`
      : "not imported through our hooks";
    const calls = `${native.here + native.background} native calls (${native.background} in background runners)`;
    return `  ${name}: ${state}; ${calls}${fellBack > 0 ? `, ${fellBack} left to pi-subagents` : ""}`;
  });
  if (swapper.decisions.size === 0) {
    lines.push(
      "pi-subagents imports these at its first launch. If it loaded them before our package (0.67 does), run /reload.",
    );
  }
  return lines;
}
