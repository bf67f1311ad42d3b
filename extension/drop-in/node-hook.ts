// Reaches modules that Node imports. It only resolves: a `load` hook crashes the runner on Node 22.19.

import module from "node:module";
import { fileURLToPath } from "node:url";
import type { HostSdk } from "./host-sdk.ts";
import { expressionFor, isImport, isOverlay, type Overlay, overlayExporting, overlayOf } from "./overlay-module.ts";
import { announceSdk } from "./sdk-copies.ts";
import { OVERLAID, type Swapper } from "./swapper.ts";
import { exportsOf, isInPi } from "./upstream.ts";

export function hookNode(swapper: Swapper, host?: HostSdk) {
  // Bun has no such hooks; the jiti hook covers it.
  if (process.versions.bun) return;
  const overlays = new Map<string, Overlay | undefined>();

  module.registerHooks({
    resolve(specifier, context, next) {
      const resolved = next(specifier, context);
      const { url } = resolved;
      try {
        // An overlay's own import gets the real module.
        if (!url.startsWith("file:") || isOverlay(context.parentURL) || !isImport(context)) return resolved;
        const isSdk = url.endsWith("/dist/index.js") && isInPi(fileURLToPath(url));
        // Pi's own files import the SDK by a relative path, in a circle that an overlay must stay out of.
        if (isSdk && specifier.startsWith(".")) return resolved;
        if (!overlays.has(url)) overlays.set(url, isSdk ? sdkOverlay(url, host) : swapOverlay(url, swapper));
        return overlays.get(url) ?? resolved;
      } catch {
        return resolved;
      }
    },
  });
}

/** The running Pi's SDK if it can stand in for the one at `url`, or else that one, announced. */
function sdkOverlay(url: string, host?: HostSdk) {
  const running = host?.insteadOf(fileURLToPath(url));
  if (running) return overlayExporting(running);
  return overlayOf(`
    import * as sdk from ${JSON.stringify(url)};
    export * from ${JSON.stringify(url)};
    ${expressionFor(announceSdk)}(sdk);`);
}

/** A module that exports all that `url` does, with our functions in place of theirs. */
function swapOverlay(url: string, swapper: Swapper) {
  const file = fileURLToPath(url);
  if (!/\.m?[jt]s$/.test(file) || !swapper.meets(file)) return undefined;
  const { names, hasDefault } = exportsOf(file, OVERLAID);
  if (names.length === 0) return undefined;
  const [from, path] = [JSON.stringify(url), JSON.stringify(file)];
  return overlayOf(`
    import * as real from ${from};
    export * from ${from};
    ${hasDefault ? `export { default } from ${from};` : ""}
    const swapper = ${expressionFor(swapper)};
    ${swapper.needsProbe(file, names) ? `await swapper.probe(real, ${path});` : ""}
    const ours = swapper.overrides(real, ${path});
    ${names.map((name) => `export const ${name} = ours.${name} ?? real.${name};`).join("\n")}`);
}
