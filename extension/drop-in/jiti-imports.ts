// Intercepts the imports of modules that jiti transpiles: TypeScript sources, and all importers under Bun.
//
// jiti compiles each one with `vm.runInThisContext`, after its cache, into a function that takes `jitiImport`.

import vm from "node:vm";
import type { Module } from "./contract.ts";

type JitiImport = (id: string, options: unknown) => Promise<Module>;
type JitiResolve = (id: string) => string;

const WRAPPER = "(async function (exports, require, module, __filename, __dirname, jitiImport, jitiESMResolve)";

/** Sends each import made by a file that `matches` through `intercept`, which gives what the importer gets. */
export function interceptJitiImports(
  matches: (file: string) => boolean,
  intercept: (load: () => Promise<Module>, locate: () => string) => Promise<unknown>,
) {
  const runInThisContext = vm.runInThisContext;
  vm.runInThisContext = (code, options) => {
    const compiled = runInThisContext(code, options);
    const file = typeof options === "object" ? options?.filename : undefined;
    if (!file || typeof code !== "string" || !code.startsWith(WRAPPER) || !matches(file)) return compiled;

    return (...args: unknown[]) => {
      const [jitiImport, resolve] = args.slice(5) as [JitiImport, JitiResolve];
      args[5] = (id: string, importOptions: unknown) =>
        intercept(
          () => jitiImport(id, importOptions),
          () => resolve(id),
        );
      return compiled(...args);
    };
  };
}
