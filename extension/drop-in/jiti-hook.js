// Reaches modules that jiti transpiles: TypeScript sources, and all importers under Bun.
//
// jiti compiles each one with `vm.runInThisContext`, after its cache, into a function that takes
// `jitiImport`. For pi-subagents' files, that argument is replaced by one that overlays our functions.

import { fileURLToPath } from "node:url";
import vm from "node:vm";
import { announceSdk } from "./sdk-copies.js";

/** @typedef {import("./swapper.js").Module} Module */

const WRAPPER = "(async function (exports, require, module, __filename, __dirname, jitiImport, jitiESMResolve)";

/** @param {import("./swapper.js").Swapper} swapper */
export function hookJiti(swapper) {
  const runInThisContext = vm.runInThisContext;
  vm.runInThisContext = (code, options) => {
    const compiled = runInThisContext(code, options);
    const file = typeof options === "object" ? options?.filename : undefined;
    if (!file || typeof code !== "string" || !code.startsWith(WRAPPER) || !swapper.meets(file)) return compiled;

    return (/** @type {any[]} */ ...args) => {
      const [jitiImport, resolve] = args.slice(5);
      args[5] = async (/** @type {string} */ id, /** @type {unknown} */ importOptions) => {
        const imported = await jitiImport(id, importOptions);
        announceSdk(imported);
        return overlay(imported, () => resolve(id), swapper).catch(() => imported);
      };
      return compiled(...args);
    };
  };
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
