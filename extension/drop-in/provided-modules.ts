// Answers imports with modules that are already loaded.
//
// Pi installs a package without its peers, so Node cannot import a file that names one of Pi's packages, and Pi then
// transpiles that file on its main thread. With Pi's own modules provided, Node imports the file as it is.

import module from "node:module";
import { isImport, type Overlay, overlayExporting } from "./overlay-module.ts";

/** Loaded modules, by the specifier that imports each. */
export type Modules = Record<string, object>;

interface BunPlugins {
  module(specifier: string, load: () => { loader: "object"; exports: object }): void;
}

/**
 * Answers the imports of `modules` from now on, even where `node_modules` has another copy of one.
 * @param isServed Chooses the importers by their URL. Bun cannot choose, and serves them all.
 */
export function provideModules(modules: Modules, isServed: (importer: string) => boolean = () => true): void {
  const namespaces = new Map(Object.entries(modules));
  if (process.versions.bun) {
    const setup = (plugins: BunPlugins) => {
      for (const [specifier, namespace] of namespaces)
        plugins.module(specifier, () => ({ loader: "object", exports: { ...namespace } }));
    };
    Reflect.get(globalThis, "Bun").plugin({ name: "pi-native-subagents provided modules", setup });
    return;
  }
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
