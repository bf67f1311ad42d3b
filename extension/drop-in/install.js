// Puts the addon under pi-subagents, once per process. This folder is plain JavaScript, because Node
// loads it directly in the background runner, and so that Pi keeps one copy of it across /reload.

import { hookJiti } from "./jiti-hook.js";
import { hookNode } from "./node-hook.js";
import { hookRunner } from "./runner-hook.js";
import { Swapper } from "./swapper.js";

/**
 * @typedef {object} DropIn
 * @property {Swapper} [swapper] Unset when nothing is hooked.
 * @property {string[]} problems Why a hook, or all of them, is missing.
 */

const INSTALLED = Symbol.for("pi-native-subagents.drop-in");

/**
 * Installs the hooks. It never throws: whatever fails, pi-subagents runs on its own code.
 * @param {import("./swapper.js").Addon} addon
 * @param {string} [tallyFile] Where a background runner reports its calls.
 * @returns {DropIn}
 */
export function installDropIn(addon, tallyFile) {
  const shared = /** @type {{ [INSTALLED]?: DropIn }} */ (globalThis);
  shared[INSTALLED] ??= install(addon, tallyFile);
  return shared[INSTALLED];
}

/** @type {typeof installDropIn} */
function install(addon, tallyFile) {
  if (process.env.PI_NATIVE_SUBAGENTS?.trim().toLowerCase() === "off") {
    return { problems: ["turned off by PI_NATIVE_SUBAGENTS=off"] };
  }
  const swapper = new Swapper(addon, tallyFile);
  const problems = [];
  for (const hook of [hookNode, hookJiti, hookRunner]) {
    try {
      hook(swapper);
    } catch (error) {
      problems.push(`${hook.name} failed: ${error}`);
    }
  }
  return { swapper, problems };
}
