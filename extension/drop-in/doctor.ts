// What `/delegate doctor` says of the drop-in.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { DropIn } from "./install.ts";
import { resolveObstacle } from "./runner-imports.ts";
import { memoryObstacle } from "./runner-memory.ts";
import type { Spares } from "./spare/spares.ts";
import { FUNCTIONS, type Swapper } from "./swapper.ts";
import type { Shortcut, Tally } from "./tally.ts";
import { loadedUpstream } from "./upstream.ts";

export function dropInReport(pi: ExtensionAPI, { swapper, spares, nativeImports, problems }: DropIn): string[] {
  const loaded = loadedUpstream(pi);
  const found = new Map([...(swapper?.found ?? []), ...(loaded ? [[loaded.root, loaded.version] as const] : [])]);
  return [
    ...(found.size > 0
      ? [...found].map(([root, version]) => `pi-subagents: ${version} at ${root}`)
      : ["pi-subagents: not found"]),
    ...problems.map((problem) => `Drop-in: ${problem}`),
    ...(swapper && found.size > 0 ? [...functionLines(swapper), ...shortcutLines(swapper.tally, spares?.())] : []),
    ...(nativeImports && found.size > 0 ? nativeImports.report(pi) : []),
  ];
}

function functionLines(swapper: Swapper) {
  const lines = FUNCTIONS.map((name) => {
    const decision = swapper.decisions.get(name);
    const native = swapper.tally.count(name, "native");
    const fallback = swapper.tally.count(name, "fallback");
    const fellBack = fallback.here + fallback.background;
    const state = decision
      ? `${decision.swapped ? "swapped" : "not swapped"} (${decision.why})`
      : "no import of it has been seen";
    if (native.here + native.background + fellBack === 0) return `  ${name}: ${state}`;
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

function shortcutLines(tally: Tally, spares?: Spares) {
  const describe = (note?: { obstacle?: string }) => {
    if (!note) return "no launch has needed it";
    return note.obstacle ? `not in use (${note.obstacle})` : "in use";
  };
  const state = (shortcut: Shortcut) => describe(tally.latestNote(shortcut));
  // Each runner with our preload notes the compile cache. It has Pi's environment, which alone decides these shortcuts.
  const inRunners = (obstacle?: string) => describe(tally.latestNote("compileCache") && { obstacle });
  return [
    "Launch shortcuts:",
    `  One SDK in the foreground: ${state("hostSdk")}`,
    `  Compile cache in runners: ${state("compileCache")}`,
    `  Pi's bundle in runners: ${state("piBundle")}`,
    `  Quick resolving in runners: ${inRunners(resolveObstacle())}`,
    `  Less memory in runners: ${inRunners(memoryObstacle())}`,
    ...(spares ? [`  Spare runner: ${spares.describe()}`] : []),
  ];
}
