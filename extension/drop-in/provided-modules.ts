// Answers imports with modules that are already loaded.
//
// Pi installs a package without its peers, so Node cannot import a file that names one of Pi's packages, and Pi then
// transpiles that file on its main thread. With Pi's own modules provided, Node imports the file as it is.

import { readFileSync } from "node:fs";
import module from "node:module";
import { fileURLToPath } from "node:url";
import { isImport, type Overlay, overlayExporting } from "./overlay-module.ts";

/** Loaded modules, by the specifier that imports each. */
export type Modules = Record<string, object>;

interface BunPlugins {
  module(specifier: string, load: () => { loader: "object"; exports: object }): void;
  onLoad(which: { filter: RegExp }, load: (file: { path: string }) => { loader: "js"; contents: string }): void;
}

/**
 * Answers Node's imports of `modules` from now on, even where `node_modules` has another copy of one.
 * @param isServed Chooses the importers by their URL.
 */
export function provideModules(modules: Modules, isServed: (importer: string) => boolean = () => true): void {
  const namespaces = new Map(Object.entries(modules));
  const overlays = new Map<object, Overlay>();
  module.registerHooks({
    resolve(specifier, context, next) {
      const namespace = namespaces.get(specifier);
      if (!namespace || !isImport(context) || !isServed(context.parentURL ?? "")) return next(specifier, context);
      const overlay = overlays.get(namespace) ?? overlayExporting(namespace);
      overlays.set(namespace, overlay);
      return overlay;
    },
  });
}

/** Answers the imports of `modules` by the files in `folder` alone, under Node or Bun. */
export function provideModulesIn(folder: URL, modules: Modules): void {
  if (process.versions.bun) provideModulesUnderBun(fileURLToPath(folder), modules);
  else provideModules(modules, (importer) => importer.startsWith(folder.href));
}

/**
 * Bun gives a provided module to every importer, and would then run second copies of files that jiti has run for other
 * extensions. So the modules get private names, which the files in `folder` are made to import as they load.
 */
function provideModulesUnderBun(folder: string, modules: Modules): void {
  const privateName = (specifier: string) => `pi-native-subagents:${specifier}`;
  const rename = (clause: string, specifier: string) =>
    Object.hasOwn(modules, specifier) ? `from "${privateName(specifier)}"` : clause;
  const setup = (plugins: BunPlugins) => {
    for (const [specifier, namespace] of Object.entries(modules))
      plugins.module(privateName(specifier), () => ({ loader: "object", exports: { ...namespace } }));
    plugins.onLoad({ filter: new RegExp(`^${Reflect.get(RegExp, "escape")(folder)}.*\\.js$`) }, ({ path }) => ({
      loader: "js",
      contents: readFileSync(path, "utf8").replaceAll(/\bfrom "([^"\n]+)"(?=;$)/gm, rename),
    }));
  };
  Reflect.get(globalThis, "Bun").plugin({ name: "pi-native-subagents provided modules", setup });
}
