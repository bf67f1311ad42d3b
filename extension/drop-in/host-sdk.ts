// Answers pi-subagents' import of Pi's SDK with the running Pi.
//
// pi-subagents imports `<pi>/dist/index.js` by path, while the running Pi is a bundle of the same code. Left alone,
// its first foreground launch loads the whole SDK a second time, with Pi frozen.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { announceSdk, type Sdk } from "./sdk-copies.ts";
import { runningPiRoot, sdkMismatch } from "./sdk-probe.ts";
import type { Swapper } from "./swapper.ts";
import { turnedOff } from "./switches.ts";

export class HostSdk {
  readonly #sdk: Sdk;
  readonly #swapper: Swapper;

  /** @param sdk The running Pi's SDK. */
  constructor(sdk: Sdk, swapper: Swapper) {
    this.#sdk = sdk;
    this.#swapper = swapper;
  }

  /** The running Pi's SDK, if it can stand in for the module `entry`. */
  insteadOf(entry: string) {
    // jiti hides who is importing, so this is as close as a hook can tell that it is pi-subagents.
    if (this.#swapper.found.size === 0) return undefined;
    const mismatch = turnedOff("PI_NATIVE_SUBAGENTS_SDK") ?? sdkMismatch(this.#sdk, runningPiRoot(), entry);
    this.#swapper.tally.noteShortcut("hostSdk", mismatch);
    return mismatch ? undefined : this.#sdk;
  }
}

/** Does under Bun what the resolve hook does under Node. */
export function hookBun(host: HostSdk) {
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
    setup: (build: { onLoad(which: object, load: () => object): void }) => build.onLoad({ filter }, load),
  });
}
