// The text of `/delegate doctor`.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { DropIn } from "./drop-in/install.js";
import { type Addon, FUNCTIONS, type Swapper } from "./drop-in/swapper.js";
import { type Upstream, upstreamOf } from "./drop-in/upstream.js";

/** The pi-subagents that this Pi has loaded, if any. */
export function findUpstream(pi: ExtensionAPI): Upstream | undefined {
  const sources = [...pi.getAllTools(), ...pi.getCommands()].map(({ sourceInfo }) => sourceInfo.path);
  return [...new Set(sources)].map(upstreamOf).find(Boolean);
}

export function doctorReport(
  pi: ExtensionAPI,
  addon: Addon,
  { swapper, problems }: DropIn,
  toolStatus: string,
): string {
  const loaded = findUpstream(pi);
  const found = new Map([...(swapper?.found ?? []), ...(loaded ? [[loaded.root, loaded.version] as const] : [])]);
  return [
    `pi-native-subagents ${addon.addonVersion()}`,
    `Addon: ${addon.addonPath()}`,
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
