// Recognising the files of an installed pi-subagents, and of Pi.

import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";

/** @typedef {{ name: string, root: string, version: string }} Package */

export const PI_PACKAGE = "@earendil-works/pi-coding-agent";

/** @type {Map<string, Package | undefined>} */
const byFolder = new Map();

/**
 * The package that holds `file`, if one does. Its folder may have any name.
 * @param {string} file
 * @returns {Package | undefined}
 */
export function packageOf(file) {
  const folder = dirname(file);
  if (folder === file || !isAbsolute(file)) return undefined;
  if (!byFolder.has(folder)) {
    const { name, version } = readManifest(join(folder, "package.json")) ?? {};
    byFolder.set(folder, name ? { name: String(name), root: folder, version: String(version) } : packageOf(folder));
  }
  return byFolder.get(folder);
}

/**
 * The pi-subagents package that holds `file`, if one does.
 * @param {string} file
 */
export function upstreamOf(file) {
  const found = packageOf(file);
  return found?.name === "pi-subagents" ? found : undefined;
}

/** @param {string} file */
export const isInPi = (file) => packageOf(file)?.name === PI_PACKAGE;

/**
 * The pi-subagents that this Pi has loaded, if any.
 * @param {import("@earendil-works/pi-coding-agent").ExtensionAPI} pi
 */
export function loadedUpstream(pi) {
  const sources = [...pi.getAllTools(), ...pi.getCommands()].map(({ sourceInfo }) => sourceInfo.path);
  return [...new Set(sources)].map(upstreamOf).find(Boolean);
}

/**
 * @param {string} path
 * @returns {{ name?: unknown, version?: unknown } | undefined}
 */
export function readManifest(path) {
  try {
    return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * The entries of a module's `export { … }` lists, such as `a` and `b as c`.
 * @param {string} source
 */
function exportClauses(source) {
  return [...source.matchAll(/^export \{([^}]*)\}/gm)]
    .flatMap((found) => String(found[1]).split(","))
    .map((clause) => clause.trim())
    .filter(Boolean);
}

/**
 * The names that a module's `export { … }` lists give its importers.
 * @param {string} source
 */
export const listedExports = (source) => exportClauses(source).map((clause) => clause.replace(/^.* as /, ""));

/**
 * Which of `names` a module both defines and exports, and whether it has a default export.
 * @param {string} file
 * @param {string[]} names
 */
export function exportsOf(file, names) {
  const source = readFileSync(file, "latin1");
  const defined = [...source.matchAll(new RegExp(`function (${names.join("|")})\\(`, "g"))].map((found) =>
    String(found[1]),
  );
  if (defined.length === 0) return { names: [], hasDefault: false };
  const listed = exportClauses(source);
  const isExported = (/** @type {string} */ name) =>
    listed.includes(name) || new RegExp(`^export (async )?function ${name}\\(`, "m").test(source);
  return {
    names: [...new Set(defined)].filter(isExported),
    hasDefault: /^export default /m.test(source) || listed.some((name) => name.endsWith(" as default")),
  };
}

/**
 * The hashes that identify a contract: of the file that runs, and of the source that ships beside a bundle.
 * @param {string} file
 * @param {string} source The source's path in the package, without its extension.
 * @returns {string[]}
 */
export function contractHashes(file, source) {
  const root = upstreamOf(file)?.root ?? dirname(file);
  const files = new Set([
    file,
    ...[".js", ".ts"].map((extension) => join(root, source + extension)).filter((path) => existsSync(path)),
  ]);
  return [...files].map((path) => createHash("sha256").update(readFileSync(path)).digest("hex"));
}
