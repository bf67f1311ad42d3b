// Answers pi-subagents' import of Pi's SDK with the running Pi.
//
// pi-subagents imports `<pi>/dist/index.js` by path, while the running Pi is a bundle of the same code. Left alone,
// its first foreground launch loads the whole SDK a second time, with Pi frozen.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { announceSdk } from "./sdk-copies.js";
import { runningPiRoot, sdkMismatch } from "./sdk-probe.js";
import { turnedOff } from "./switches.js";

/** @typedef {import("./sdk-copies.js").Sdk} Sdk */

export class HostSdk {
  #sdk;
  #swapper;

  /**
   * @param {Sdk} sdk The running Pi's SDK.
   * @param {import("./swapper.js").Swapper} swapper
   */
  constructor(sdk, swapper) {
    this.#sdk = sdk;
    this.#swapper = swapper;
  }

  /**
   * The running Pi's SDK, if it can stand in for the module `entry`.
   * @param {string} entry
   */
  insteadOf(entry) {
    // jiti hides who is importing, so this is as close as a hook can tell that it is pi-subagents.
    if (this.#swapper.found.size === 0) return undefined;
    const mismatch = turnedOff("PI_NATIVE_SUBAGENTS_SDK") ?? sdkMismatch(this.#sdk, runningPiRoot(), entry);
    this.#swapper.tally.noteShortcut("hostSdk", mismatch);
    return mismatch ? undefined : this.#sdk;
  }
}

/**
 * Does under Bun what the resolve hook does under Node.
 * @param {HostSdk} host
 */
export function hookBun(host) {
  const root = process.versions.bun && runningPiRoot();
  if (!root) return;
  const entry = join(root, "dist/index.js");
  const load = () => {
    const sdk = host.insteadOf(entry);
    if (sdk) return { loader: "object", exports: { ...sdk } };
    // A plugin cannot decline a file, so it gives the file's own source, and then announces that copy.
    import(entry).then(announceSdk, () => {});
    return { loader: "js", contents: readFileSync(entry, "utf8") };
  };
  const filter = new RegExp(`^${Reflect.get(RegExp, "escape")(entry)}$`);
  Reflect.get(globalThis, "Bun").plugin({
    name: "pi-native-subagents",
    setup: (/** @type {{ onLoad(which: object, load: () => object): void }} */ build) => build.onLoad({ filter }, load),
  });
}
