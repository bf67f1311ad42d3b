// Puts the addon under pi-subagents, once per process.

import { createRequire } from "node:module";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Addon } from "./contract.ts";
import { HostSdk, hookBun } from "./host-sdk.ts";
import { hookJiti } from "./jiti-hook.ts";
import { NativeImports } from "./native-imports.ts";
import { hookNode } from "./node-hook.ts";
import { onePerProcess } from "./one-per-process.ts";
import type { Modules } from "./provided-modules.ts";
import { hookRunner } from "./runner-hook.ts";
import type { Sdk } from "./sdk-copies.ts";
import type { Spares } from "./spare/spares.ts";
import { Swapper } from "./swapper.ts";
import { turnedOff } from "./switches.ts";
import { hookSpawnSync } from "./sync-git.ts";
import { Tally } from "./tally.ts";

export interface DropIn {
  /** Unset when nothing is hooked. */
  swapper?: Swapper;
  /** Unset in a runner, which keeps no spare of its own. */
  spares?: () => Spares;
  /** Unset in a runner, where pi-subagents provides Pi's packages itself. */
  nativeImports?: NativeImports;
  /** Why a hook, or all of them, is missing. */
  problems: string[];
}

/**
 * Installs the hooks. It never throws: whatever fails, pi-subagents runs on its own code.
 * @param host Pi gives its SDK and modules; a runner gives the tally that reports to its Pi.
 */
export function installDropIn(
  addon: Addon,
  { sdk, piModules, tally = new Tally() }: { sdk?: Sdk; piModules?: Modules; tally?: Tally },
): DropIn {
  return onePerProcess("drop-in", () => {
    const off = turnedOff("PI_NATIVE_SUBAGENTS");
    if (off) return { problems: [off] };
    const swapper = new Swapper(addon, tally);
    const host = sdk && new HostSdk(sdk, swapper);
    const spares = sdk && lazySpares();
    const nativeImports = piModules && new NativeImports();
    const hooks = {
      hookNode: () => hookNode(swapper, host),
      hookImports: () => piModules && nativeImports?.hook(piModules),
      hookBun: () => host && hookBun(host),
      hookJiti: () => hookJiti(swapper, (file) => nativeImports?.noteTranspiled(file)),
      hookSpawnSync,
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
    return { swapper, spares, nativeImports, problems };
  });
}

/** Leaves the code for spares unloaded until it is needed, to keep Pi's start quick. */
function lazySpares() {
  let spares: Spares | undefined;
  const load = (): typeof import("./spare/spares.ts") => createRequire(import.meta.url)("./spare/spares.ts");
  return () => (spares ??= new (load().Spares)());
}

/**
 * Loads the code for spares when the model begins a `subagent` call, and has it watch for calls that can use one.
 */
export function expectLaunches(pi: ExtensionAPI, { spares }: DropIn) {
  if (!spares) return;
  pi.on("message_update", ({ assistantMessageEvent: event }) => {
    if (event.type !== "toolcall_start") return;
    const call = event.partial.content[event.contentIndex];
    if (call?.type === "toolCall" && call.name === "subagent") spares().expectLaunch(pi);
  });
}
