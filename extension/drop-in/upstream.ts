// Recognising the files of an installed pi-subagents, and of Pi.

import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

interface Package {
  name: string;
  root: string;
  version: string;
}

export const PI_PACKAGE = "@earendil-works/pi-coding-agent";

const byFolder = new Map<string, Package | undefined>();

/** The package that holds `file`, if one does. Its folder may have any name. */
export function packageOf(file: string): Package | undefined {
  const folder = dirname(file);
  if (folder === file || !isAbsolute(file)) return undefined;
  if (!byFolder.has(folder)) {
    const { name, version } = readManifest(join(folder, "package.json")) ?? {};
    byFolder.set(folder, name ? { name: String(name), root: folder, version: String(version) } : packageOf(folder));
  }
  return byFolder.get(folder);
}

/** The pi-subagents package that holds `file`, if one does. */
export function upstreamOf(file: string) {
  const found = packageOf(file);
  return found?.name === "pi-subagents" ? found : undefined;
}

export const isInPi = (file: string) => packageOf(file)?.name === PI_PACKAGE;

/** The pi-subagents that this Pi has loaded, if any. */
export function loadedUpstream(pi: ExtensionAPI) {
  const sources = [...pi.getAllTools(), ...pi.getCommands()].map(({ sourceInfo }) => sourceInfo.path);
  return [...new Set(sources)].map(upstreamOf).find(Boolean);
}

export function readManifest(path: string): { name?: unknown; version?: unknown } | undefined {
  try {
    return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;
  } catch {
    return undefined;
  }
}

/** The entries of a module's `export { … }` lists, such as `a` and `b as c`. */
function exportClauses(source: string) {
  return [...source.matchAll(/^export \{([^}]*)\}/gm)]
    .flatMap((found) => String(found[1]).split(","))
    .map((clause) => clause.trim())
    .filter(Boolean);
}

/** The names that a module's `export { … }` lists give its importers. */
export const listedExports = (source: string) => exportClauses(source).map((clause) => clause.replace(/^.* as /, ""));

/** Which of `names` a module both defines and exports, and whether it has a default export. */
export function exportsOf(file: string, names: string[]) {
  const source = readFileSync(file, "latin1");
  const defined = [...source.matchAll(new RegExp(`function (${names.join("|")})\\(`, "g"))].map((found) =>
    String(found[1]),
  );
  if (defined.length === 0) return { names: [], hasDefault: false };
  const listed = exportClauses(source);
  const isExported = (name: string) =>
    listed.includes(name) || new RegExp(`^export (async )?function ${name}\\(`, "m").test(source);
  return {
    names: [...new Set(defined)].filter(isExported),
    hasDefault: /^export default /m.test(source) || listed.some((name) => name.endsWith(" as default")),
  };
}

/**
 * The hashes that identify a contract: of the file that runs, and of the source that ships beside a bundle.
 * @param source The source's path in the package, without its extension.
 */
export function contractHashes(file: string, source: string): string[] {
  const root = upstreamOf(file)?.root ?? dirname(file);
  const files = new Set([
    file,
    ...[".js", ".ts"].map((extension) => join(root, source + extension)).filter((path) => existsSync(path)),
  ]);
  return [...files].map((path) => createHash("sha256").update(readFileSync(path)).digest("hex"));
}
