// Decides whether a loaded copy of Pi's SDK can stand in for the one in a file.

import { readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import type { Sdk } from "./sdk-copies.ts";
import { listedExports, PI_PACKAGE, packageOf, readManifest } from "./upstream.ts";

/** The folder of the npm package that this Pi runs from. A compiled Pi, or a program that embeds Pi, has none. */
export function runningPiRoot() {
  try {
    const found = packageOf(realpathSync(process.argv[1] ?? ""));
    return found?.name === PI_PACKAGE ? found.root : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Why `sdk`, which was loaded from the package in `root`, cannot stand in for the module `entry`. Unset if it can.
 */
export function sdkMismatch(sdk: Sdk, root: string | undefined, entry: string) {
  if (!root || packageOf(entry)?.root !== root) return `${entry} is not part of the running Pi`;
  const installed = readManifest(join(root, "package.json"))?.version;
  if (installed !== sdk.VERSION) return `Pi ${sdk.VERSION} is running, but ${installed} is installed`;
  const source = readFileSync(entry, "utf8").replaceAll(/^\s*\/\/.*$/gm, "");
  if (/^export (?!\{)/m.test(source)) return `${entry} does not list its exports`;
  const missing = listedExports(source).find((name) => !(name in sdk));
  return missing && `the running Pi does not export ${missing}`;
}
