// Has the background runner load Pi's bundle, which is some twenty files, in place of its thousands of modules.
//
// The bundle has a chunk that gives extensions Pi's packages by name. That chunk is private to Pi, so it is probed.

import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { provideModules } from "./provided-modules.ts";
import { announceSdk } from "./sdk-copies.ts";
import { sdkMismatch } from "./sdk-probe.ts";
import { turnedOff } from "./switches.ts";
import { PI_PACKAGE, packageOf } from "./upstream.ts";

/**
 * Answers the runner's imports of Pi's packages from the bundle. It never rejects.
 * @returns Why the bundle is not used.
 */
export async function usePiBundle(): Promise<string | undefined> {
  const off = turnedOff("PI_NATIVE_SUBAGENTS_BUNDLE");
  if (off) return off;
  try {
    /** pi-subagents' list of the packages that it takes from Pi, with the file of each. */
    const aliases: Record<string, string> = JSON.parse(process.env.JITI_ALIAS ?? "{}");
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
    // pi-subagents imports a package by its name, and by the URL of its file.
    const specifiers = Object.entries(aliases).flatMap(([name, file]) => [
      [name, bundled[name]],
      [pathToFileURL(file).href, bundled[name]],
    ]);
    provideModules(Object.fromEntries(specifiers));
    return undefined;
  } catch (error) {
    return String(error);
  }
}
