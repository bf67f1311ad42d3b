// Lets Node import pi-subagents as it is, so that Pi does not transpile it.
//
// Pi transpiles each file that Node fails to import, which is each one that leads to one of Pi's packages. So those
// are provided. If pi-subagents was loaded before us, jiti has already run its first files, and Node must not run them
// again. The files that it loads later then get jiti's copies, and until those are found nothing is provided.

import { readFileSync, realpathSync } from "node:fs";
import module from "node:module";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { findJitiModules, type JitiModules } from "./jiti-modules.ts";
import { isImport, overlayExporting } from "./overlay-module.ts";
import { type Modules, provideModules } from "./provided-modules.ts";
import { runningPiRoot } from "./sdk-probe.ts";
import { turnedOff } from "./switches.ts";
import { loadedUpstream, upstreamOf } from "./upstream.ts";

/** One installed pi-subagents. */
interface Installation {
  /** The file that Pi loads. Unset if that is not JavaScript, which Pi transpiles whatever we do. */
  entry?: string;
  /** Unset until it is loaded. */
  order?: "before us" | "after us";
  /** Whether its files get Pi's packages. */
  isServed?: boolean;
  jitiModules?: JitiModules;
  /** Why Pi transpiles files that we could have spared it. */
  obstacle?: string;
}

const ADVICE =
  'Pi would start quicker with this package listed before pi-subagents, under "packages" in settings.json.';

export class NativeImports {
  readonly #obstacle = turnedOff("PI_NATIVE_SUBAGENTS_IMPORTS") ?? runtimeObstacle();
  /** By folder. */
  readonly #installations = new Map<string, Installation>();
  #entryLoads = 0;

  /** Call it after `hookNode`, so that the swap sees a file before this answers with jiti's copy of it. */
  hook(piModules: Modules): void {
    if (this.#obstacle) return;
    provideModules(piModules, (importer) => this.#installationAt(importer)?.isServed === true);
    module.registerHooks({
      resolve: (specifier, context, next) => {
        const resolved = next(specifier, context);
        const installation = isImport(context) && this.#installationAt(resolved.url);
        if (!installation) return resolved;
        const file = fileURLToPath(resolved.url);
        if (file === installation.entry && !this.#installationAt(context.parentURL)) {
          if (!installation.order) Object.assign(installation, { order: "after us", isServed: true });
          // The entry runs anew at each load, as it does under jiti, so that /reload takes up an update.
          return installation.isServed ? { ...resolved, url: `${resolved.url}?load=${++this.#entryLoads}` } : resolved;
        }
        const exports = installation.jitiModules?.(file);
        return exports ? overlayExporting(exports) : resolved;
      },
    });
  }

  /** Takes on a pi-subagents that was loaded before us. Pi names its extensions only once a session has started. */
  catchUp(pi: ExtensionAPI): void {
    const installation = this.#obstacle ? undefined : this.#loadedIn(pi);
    if (!installation?.entry || installation.order) return;
    installation.order = "before us";
    findJitiModules(installation.entry, (jitiModules) => {
      if (jitiModules) Object.assign(installation, { jitiModules, isServed: true });
      else installation.obstacle = "pi-subagents was imported again before its own modules were found";
    });
  }

  /** Notes for the doctor that jiti has run a file of pi-subagents. */
  noteTranspiled(file: string): void {
    const installation = this.#installationOf(file);
    if (installation?.entry) installation.obstacle ??= `Pi transpiled ${basename(file)}`;
  }

  /** The doctor's line for this shortcut, and its advice if another order in the settings would be quicker. */
  report(pi: ExtensionAPI): string[] {
    const installation = this.#loadedIn(pi) ?? {};
    const state = this.#obstacle ? `not in use (${this.#obstacle})` : stateOf(installation);
    return [`  No transpiling: ${state}`, ...(installation.order === "before us" ? [ADVICE] : [])];
  }

  #loadedIn(pi: ExtensionAPI) {
    const root = loadedUpstream(pi)?.root;
    return root ? this.#installationIn(root) : undefined;
  }

  #installationAt(url = "") {
    return url.startsWith("file:") ? this.#installationOf(fileURLToPath(url)) : undefined;
  }

  #installationOf(file: string) {
    const root = upstreamOf(file)?.root;
    return root ? this.#installationIn(root) : undefined;
  }

  #installationIn(root: string): Installation {
    let installation = this.#installations.get(root);
    if (!installation) {
      const entry = builtEntry(root);
      // Pi names a package by the path in the settings, and Node by its real path.
      installation = [...this.#installations.values()].find((known) => known.entry === entry) ?? { entry };
      this.#installations.set(root, installation);
    }
    return installation;
  }
}

function stateOf({ entry, order, obstacle, isServed }: Installation) {
  if (!entry) return "not in use (Pi has loaded no pi-subagents that is built to JavaScript)";
  if (obstacle) return `not in use (${obstacle})`;
  if (!isServed) return "no launch has needed it";
  return order === "after us" ? "in use" : "in use for the files that pi-subagents loads after its start";
}

function runtimeObstacle() {
  if (process.versions.bun) return "under Bun the swap needs the transpiler";
  // There pi-subagents may look for Pi's folder by resolving its name, which a provided module would hide.
  return runningPiRoot() ? undefined : "this Pi does not run from its npm package";
}

/** The real path of the package's extension, if it has just one and that is JavaScript. It never throws. */
function builtEntry(root: string) {
  try {
    const [entry, ...others] = JSON.parse(readFileSync(join(root, "package.json"), "utf8")).pi.extensions;
    return others.length === 0 && /\.m?js$/.test(entry) ? realpathSync(join(root, entry)) : undefined;
  } catch {
    return undefined;
  }
}
