// Registers each part of the extension with Pi. Whatever a part can leave until its first use, it loads then.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import * as sdk from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import * as addon from "../lib/internal.js";
import { registerDelegate } from "./delegate/register.ts";
import { dropInReport } from "./drop-in/doctor.ts";
import { expectLaunches, installDropIn } from "./drop-in/install.ts";
import type { Modules } from "./drop-in/provided-modules.ts";
import { announceSdk } from "./drop-in/sdk-copies.ts";
import { loadInSteps } from "./load-in-steps.ts";
import { installSources, outsideChildren, sourcesReport } from "./receipts/sources/install.ts";
import { registerReceipts } from "./receipts/ui/register.ts";

/** @param piModules The modules of the running Pi that pi-subagents imports. */
export function register(pi: ExtensionAPI, piModules: Modules): void {
  announceSdk(sdk);
  const dropIn = installDropIn(addon, { sdk, piModules });
  pi.on("session_start", () => dropIn.nativeImports?.catchUp(pi));
  expectLaunches(pi, dropIn);
  installSources(pi, { tally: dropIn.swapper?.tally, Text });
  const receipts = registerReceipts(outsideChildren(pi));
  registerDelegate(
    outsideChildren(pi),
    async (start) => new (await loadApp()).App(start, receipts),
    () => [...sourcesReport(), ...dropInReport(pi, dropIn)],
  );
}

async function loadApp(): Promise<typeof import("./app.ts")> {
  await loadInSteps(new URL("./app.ts", import.meta.url));
  return import("./app.ts");
}
