// Puts the addon under pi-subagents, once per process. This folder is plain JavaScript, because Node
// loads it directly in the background runner, and so that Pi keeps one copy of it across /reload.

import { createRequire } from "node:module";
import { HostSdk, hookBun } from "./host-sdk.js";
import { hookJiti } from "./jiti-hook.js";
import { hookNode } from "./node-hook.js";
import { onePerProcess } from "./one-per-process.js";
import { hookRunner } from "./runner-hook.js";
import { Swapper } from "./swapper.js";
import { turnedOff } from "./switches.js";
import { Tally } from "./tally.js";

/**
 * @typedef {object} DropIn
 * @property {Swapper} [swapper] Unset when nothing is hooked.
 * @property {() => import("./spare/spares.js").Spares} [spares] Unset in a runner, which keeps no spare of its own.
 * @property {string[]} problems Why a hook, or all of them, is missing.
 */

/**
 * Installs the hooks. It never throws: whatever fails, pi-subagents runs on its own code.
 * @param {import("./swapper.js").Addon} addon
 * @param {{ sdk?: import("./sdk-copies.js").Sdk, tally?: Tally }} host Pi gives its SDK; a runner gives the tally
 *   that reports to its Pi.
 * @returns {DropIn}
 */
export function installDropIn(addon, { sdk, tally = new Tally() }) {
  return onePerProcess("drop-in", () => {
    const off = turnedOff("PI_NATIVE_SUBAGENTS");
    if (off) return { problems: [off] };
    const swapper = new Swapper(addon, tally);
    const host = sdk && new HostSdk(sdk, swapper);
    const spares = sdk && lazySpares();
    const hooks = {
      hookNode: () => hookNode(swapper, host),
      hookBun: () => host && hookBun(host),
      hookJiti: () => hookJiti(swapper),
      hookRunner: () => hookRunner(swapper, spares),
    };
    const problems = [];
    for (const [name, hook] of Object.entries(hooks)) {
      try {
        hook();
      } catch (error) {
        problems.push(`${name} failed: ${error}`);
      }
    }
    return { swapper, spares, problems };
  });
}

/** Leaves the code for spares unloaded until it is needed, to keep Pi's start quick. */
function lazySpares() {
  /** @type {import("./spare/spares.js").Spares | undefined} */
  let spares;
  return () => (spares ??= /** @type {never} */ (new (createRequire(import.meta.url)("./spare/spares.js").Spares)()));
}

/**
 * Has a spare runner started when the model begins a `subagent` call, so that it loads while the model is writing.
 * @param {import("@earendil-works/pi-coding-agent").ExtensionAPI} pi
 * @param {DropIn} dropIn
 */
export function expectLaunches(pi, { spares }) {
  if (!spares) return;
  pi.on("message_update", ({ assistantMessageEvent: event }, ctx) => {
    if (event.type !== "toolcall_start") return;
    const call = event.partial.content[event.contentIndex];
    if (call?.type === "toolCall" && call.name === "subagent") spares().expectLaunch(pi, ctx);
  });
}
