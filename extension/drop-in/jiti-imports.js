// Intercepts the imports of modules that jiti transpiles: TypeScript sources, and all importers under Bun.
//
// jiti compiles each one with `vm.runInThisContext`, after its cache, into a function that takes `jitiImport`.

import vm from "node:vm";

const WRAPPER = "(async function (exports, require, module, __filename, __dirname, jitiImport, jitiESMResolve)";

/**
 * Sends each import made by a file that `matches` through `intercept`, which gives what the importer gets.
 * @param {(file: string) => boolean} matches
 * @param {(load: () => Promise<any>, locate: () => string) => Promise<unknown>} intercept
 */
export function interceptJitiImports(matches, intercept) {
  const runInThisContext = vm.runInThisContext;
  vm.runInThisContext = (code, options) => {
    const compiled = runInThisContext(code, options);
    const file = typeof options === "object" ? options?.filename : undefined;
    if (!file || typeof code !== "string" || !code.startsWith(WRAPPER) || !matches(file)) return compiled;

    return (/** @type {any[]} */ ...args) => {
      const [jitiImport, resolve] = args.slice(5);
      args[5] = (/** @type {string} */ id, /** @type {unknown} */ importOptions) =>
        intercept(
          () => jitiImport(id, importOptions),
          () => resolve(id),
        );
      return compiled(...args);
    };
  };
}
