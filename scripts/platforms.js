// The npm packages that each hold one platform's binary.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { binaryName, TARGETS } from "../lib/targets.js";
import { ROOT, stop } from "./shell.js";

/** The text of each platform package's manifest, by its path. */
export function platformManifests() {
  const { name, version, license, engines } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  const manifests = TARGETS.map((target) => {
    const manifest = {
      name: `${name}-${target.name}`,
      version,
      description: `The binary of ${name} for ${target.triple}`,
      license,
      engines,
      os: [target.os],
      cpu: [target.cpu],
      libc: target.libc && [target.libc],
      main: binaryName(target.name),
      files: [binaryName(target.name)],
    };
    return [`npm/${target.name}/package.json`, `${JSON.stringify(manifest, null, 2)}\n`];
  });
  return Object.fromEntries(manifests);
}

/**
 * The name that cargo gives the addon's library.
 * @param {string} triple
 */
export function libraryName(triple) {
  if (triple.includes("windows")) return "subagents_addon.dll";
  return `libsubagents_addon.${triple.includes("apple") ? "dylib" : "so"}`;
}

/**
 * The environment that keeps cargo from stripping, if one of these platforms is Apple's.
 *
 * There rustc strips with `rust-objcopy`, which can leave a library's string table off an 8-byte boundary. macOS 27
 * refuses to load such a library, whether it is the addon or a macro that the build needs. A cargo profile cannot
 * differ by platform.
 * @param {string[]} triples
 */
export function strippingFor(...triples) {
  return triples.some((triple) => triple.includes("apple")) ? { CARGO_PROFILE_RELEASE_STRIP: "none" } : {};
}

/** @param {string} name */
export function targetNamed(name) {
  const known = TARGETS.map((target) => target.name).join(", ");
  return TARGETS.find((target) => target.name === name) ?? stop(`'${name}' is not one of the platforms: ${known}.`);
}

/**
 * Where `npm run dist` puts a platform's binary. An unoptimized one stays out of `npm/`, so that it is never published.
 * @param {string} name
 * @param {"dist" | "quick"} profile
 */
export function distPath(name, profile) {
  return join(profile === "dist" ? join(ROOT, "npm", name) : join(ROOT, "target", "quick-dist"), binaryName(name));
}
