// Reaches modules that Node imports. It only resolves: a `load` hook crashes the runner on Node 22.19.

import module from "node:module";
import { fileURLToPath } from "node:url";
import { OVERLAID } from "./swapper.js";
import { exportsOf, isInPi } from "./upstream.js";

const SWAPPER = "pi-native-subagents.swapper";
const OVERLAY = "data:text/javascript;pi-native-subagents,";

/** @param {import("./swapper.js").Swapper} swapper */
export function hookNode(swapper) {
  // Bun has no such hooks; the jiti hook covers it.
  if (process.versions.bun) return;
  Reflect.set(globalThis, Symbol.for(SWAPPER), swapper);
  /** @type {Map<string, string | undefined>} */
  const overlays = new Map();

  module.registerHooks({
    resolve(specifier, context, next) {
      const resolved = next(specifier, context);
      const { url } = resolved;
      try {
        // An overlay's own import gets the real module, and `require` cannot load an overlay.
        if (
          !url.startsWith("file:") ||
          context.parentURL?.startsWith(OVERLAY) ||
          ![...context.conditions].includes("import")
        ) {
          return resolved;
        }
        if (!overlays.has(url)) overlays.set(url, overlayFor(url, swapper));
        const overlay = overlays.get(url) ?? sdkOverlay(specifier, url);
        return overlay ? { url: overlay, format: "module", shortCircuit: true } : resolved;
      } catch {
        return resolved;
      }
    },
  });
}

/**
 * For an import of Pi's SDK from outside it, a module that exports the same and announces it. The importer is not
 * checked, because jiti imports on pi-subagents' behalf.
 * @param {string} specifier
 * @param {string} url
 */
function sdkOverlay(specifier, url) {
  if (specifier.startsWith(".") || !url.endsWith("/dist/index.js") || !isInPi(fileURLToPath(url))) return undefined;
  const source = `
    import * as sdk from ${JSON.stringify(url)};
    import { announceSdk } from ${JSON.stringify(new URL("sdk-copies.js", import.meta.url))};
    export * from ${JSON.stringify(url)};
    announceSdk(sdk);`;
  return OVERLAY + encodeURIComponent(source);
}

/**
 * A module that exports all that `url` does, with our functions in place of theirs.
 * @param {string} url
 * @param {import("./swapper.js").Swapper} swapper
 */
function overlayFor(url, swapper) {
  const file = fileURLToPath(url);
  if (!/\.m?[jt]s$/.test(file) || !swapper.meets(file)) return undefined;
  const { names, hasDefault } = exportsOf(file, OVERLAID);
  if (names.length === 0) return undefined;
  const [from, path] = [JSON.stringify(url), JSON.stringify(file)];
  const source = `
    import * as real from ${from};
    export * from ${from};
    ${hasDefault ? `export { default } from ${from};` : ""}
    const swapper = globalThis[Symbol.for("${SWAPPER}")];
    ${swapper.needsProbe(file, names) ? `await swapper.probe(real, ${path});` : ""}
    const ours = swapper.overrides(real, ${path});
    ${names.map((name) => `export const ${name} = ours.${name} ?? real.${name};`).join("\n")}`;
  return OVERLAY + encodeURIComponent(source);
}
