// What `/delegate doctor` says of the drop-in.

import { FUNCTIONS } from "./swapper.js";
import { loadedUpstream } from "./upstream.js";

/**
 * @param {import("@earendil-works/pi-coding-agent").ExtensionAPI} pi
 * @param {import("./install.js").DropIn} dropIn
 * @returns {string[]}
 */
export function dropInReport(pi, { swapper, spares, problems }) {
  const loaded = loadedUpstream(pi);
  const found = new Map([
    ...(swapper?.found ?? []),
    ...(loaded ? [/** @type {const} */ ([loaded.root, loaded.version])] : []),
  ]);
  return [
    ...(found.size > 0
      ? [...found].map(([root, version]) => `pi-subagents: ${version} at ${root}`)
      : ["pi-subagents: not found"]),
    ...problems.map((problem) => `Drop-in: ${problem}`),
    ...(swapper && found.size > 0 ? [...functionLines(swapper), ...shortcutLines(swapper.tally, spares?.())] : []),
  ];
}

/** @param {import("./swapper.js").Swapper} swapper */
function functionLines(swapper) {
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

/**
 * @param {import("./tally.js").Tally} tally
 * @param {import("./spare/spares.js").Spares} [spares]
 */
function shortcutLines(tally, spares) {
  const state = (/** @type {import("./tally.js").Shortcut} */ shortcut) => {
    const note = tally.latestNote(shortcut);
    if (!note) return "no launch has needed it";
    return note.obstacle ? `not in use (${note.obstacle})` : "in use";
  };
  return [
    "Launch shortcuts:",
    `  One SDK in the foreground: ${state("hostSdk")}`,
    `  Compile cache in runners: ${state("compileCache")}`,
    `  Pi's bundle in runners: ${state("piBundle")}`,
    ...(spares ? [`  Spare runner: ${spares.describe()}`] : []),
  ];
}
