// Modules that exist only in memory, which the resolve hooks give Node in place of a file.

import { onePerProcess } from "./one-per-process.js";

const PREFIX = "data:text/javascript;pi-native-subagents,";
const VALUES = "overlay-values";

/** What the source of an overlay can reach, by index. */
const values = onePerProcess(VALUES, () => /** @type {unknown[]} */ ([]));

/** @param {string | undefined} url */
export const isOverlay = (url) => url?.startsWith(PREFIX) === true;

/**
 * What a resolve hook returns to have Node run `source`.
 * @param {string} source
 */
export function overlayOf(source) {
  return { url: PREFIX + encodeURIComponent(source), format: "module", shortCircuit: true };
}

/** @typedef {ReturnType<typeof overlayOf>} Overlay */

/**
 * An expression that gives `value` inside an overlay.
 * @param {unknown} value
 */
export function expressionFor(value) {
  if (!values.includes(value)) values.push(value);
  return `globalThis[Symbol.for("pi-native-subagents.${VALUES}")][${values.indexOf(value)}]`;
}

/**
 * An overlay that exports the members of a module that is already loaded.
 * @param {object} namespace
 */
export function overlayExporting(namespace) {
  const names = Object.keys(namespace).map((name) => JSON.stringify(name));
  return overlayOf(`
    const { ${names.map((name, index) => `${name}: _${index}`)} } = ${expressionFor(namespace)};
    export { ${names.map((name, index) => `_${index} as ${name}`)} };`);
}

/**
 * Whether a resolve hook was called for an `import`. `require` cannot load an overlay.
 * @param {{ conditions: Iterable<string> }} context
 */
export const isImport = (context) => [...context.conditions].includes("import");
