// Resolves the imports between pi-subagents' own files with less work than Node does.
//
// A runner has some 300 such files, most of which are imported many times. For each import Node looks up the real path
// and parses the package's manifest, although both answers are the same for all plain files of a folder.

import { lstatSync } from "node:fs";
import module from "node:module";
import { pathToFileURL } from "node:url";
import { isImport } from "./overlay-module.ts";
import { turnedOff } from "./switches.ts";

const RELATIVE_SCRIPT = /^\.\.?\/[\w./-]+\.js$/;

/** Why Node must resolve every import itself. Unset if it need not. */
export function resolveObstacle() {
  const off = turnedOff("PI_NATIVE_SUBAGENTS_RESOLVE");
  if (off) return off;
  // A hook that was installed earlier would not see the imports that this one answers.
  if (/(^|[\s"])(-r|--import|--require|--(experimental[-_])?loader)\b/.test(process.env.NODE_OPTIONS ?? ""))
    return "NODE_OPTIONS loads code that may resolve imports itself";
  return undefined;
}

/**
 * Lets Node resolve the first import into each folder, and answers the others if they name a plain file.
 * Call it before the hooks that swap modules are installed, so that those still see each answer.
 * @param root The folder whose files' imports are resolved this way.
 */
export function resolveByFolder(root: string) {
  const rootUrl = `${pathToFileURL(root).href}/`;
  /** The folders in which Node found an ES module just where it was asked for, and so behind no link. */
  const folders = new Set<string>();
  const files = new Set<string>();
  module.registerHooks({
    resolve(specifier, context, next) {
      if (!context.parentURL?.startsWith(rootUrl) || !RELATIVE_SCRIPT.test(specifier) || !isImport(context))
        return next(specifier, context);
      const file = new URL(specifier, context.parentURL);
      const url = file.href;
      const folder = url.slice(0, url.lastIndexOf("/"));
      if (files.has(url) || (folders.has(folder) && lstatSync(file, { throwIfNoEntry: false })?.isFile())) {
        files.add(url);
        return { url, format: "module", shortCircuit: true };
      }
      const resolved = next(specifier, context);
      if (resolved.url === url && resolved.format === "module") folders.add(folder);
      return resolved;
    },
  });
}
