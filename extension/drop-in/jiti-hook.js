// Reaches the modules of pi-subagents that jiti transpiles, by overlaying our functions on what they import.

import { fileURLToPath } from "node:url";
import { interceptJitiImports } from "./jiti-imports.js";
import { announceSdk } from "./sdk-copies.js";

/** @typedef {import("./swapper.js").Module} Module */

/** @param {import("./swapper.js").Swapper} swapper */
export function hookJiti(swapper) {
  interceptJitiImports(
    (file) => swapper.meets(file),
    async (load, locate) => {
      const imported = await load();
      announceSdk(imported);
      return overlay(imported, locate, swapper).catch(() => imported);
    },
  );
}

/**
 * @param {Module} imported
 * @param {() => string} locate
 * @param {import("./swapper.js").Swapper} swapper
 * @returns {Promise<Module>}
 */
async function overlay(imported, locate, swapper) {
  if (swapper.targets(imported).length === 0) return imported;
  const place = locate();
  const file = place.startsWith("file:") ? fileURLToPath(place) : place;
  await swapper.probe(imported, file);
  const ours = swapper.overrides(imported, file);
  return new Proxy(imported, { get: (target, name) => Reflect.get(Object.hasOwn(ours, name) ? ours : target, name) });
}
