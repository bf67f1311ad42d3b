// Has the background runner load Pi's bundle, which is some twenty files, in place of its thousands of modules.
//
// The bundle has a chunk that gives extensions Pi's packages by name. That chunk is private to Pi, so it is probed.

import { readdirSync } from "node:fs";
import module from "node:module";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { isImport, overlayExporting } from "./overlay-module.js";
import { announceSdk } from "./sdk-copies.js";
import { sdkMismatch } from "./sdk-probe.js";
import { turnedOff } from "./switches.js";
import { PI_PACKAGE, packageOf } from "./upstream.js";

/**
 * Answers the runner's imports of Pi's packages from the bundle. It never rejects.
 * @returns {Promise<string | undefined>} Why the bundle is not used.
 */
export async function usePiBundle() {
  const off = turnedOff("PI_NATIVE_SUBAGENTS_BUNDLE");
  if (off) return off;
  try {
    /** pi-subagents' list of the packages that it takes from Pi, with the file of each. @type {Record<string, string>} */
    const aliases = JSON.parse(process.env.JITI_ALIAS ?? "{}");
    const entry = aliases[PI_PACKAGE];
    if (!entry || process.env.PI_ASYNC_NATIVE_RUNNER !== "1") return "this runner does not import Pi through Node";
    const chunks = join(dirname(entry), "bundle/chunks");
    const [chunk, ...others] = readdirSync(chunks).filter((name) => /^virtual-modules-.*\.js$/.test(name));
    if (!chunk || others.length > 0) return `${chunks} has no single virtual-modules chunk`;

    const { VIRTUAL_MODULES: bundled } = await import(pathToFileURL(join(chunks, chunk)).href);
    // All or nothing: a package from outside the bundle would bring second copies of those inside it.
    const missing = Object.keys(aliases).find((specifier) => !bundled?.[specifier]);
    if (missing) return `the bundle does not hold ${missing}`;
    const mismatch = sdkMismatch(bundled[PI_PACKAGE], packageOf(chunks)?.root, entry);
    if (mismatch) return mismatch;

    announceSdk(bundled[PI_PACKAGE]);
    answerImports(aliases, bundled);
    return undefined;
  } catch (error) {
    return String(error);
  }
}

/**
 * @param {Record<string, string>} aliases
 * @param {Record<string, object>} bundled
 */
function answerImports(aliases, bundled) {
  /** By a package's name, and by the URL of its file. @type {Map<string, object | undefined>} */
  const namespaces = new Map();
  for (const [name, file] of Object.entries(aliases)) {
    namespaces.set(name, bundled[name]).set(pathToFileURL(file).href, bundled[name]);
  }
  /** @type {Map<object, import("./overlay-module.js").Overlay>} */
  const overlays = new Map();
  module.registerHooks({
    resolve(specifier, context, next) {
      const namespace = namespaces.get(specifier);
      if (!namespace || !isImport(context)) return next(specifier, context);
      const overlay = overlays.get(namespace) ?? overlayExporting(namespace);
      overlays.set(namespace, overlay);
      return overlay;
    },
  });
}
