// Modules that exist only in memory, which the resolve hooks give Node in place of a file.

import { onePerProcess } from "./one-per-process.ts";

const PREFIX = "data:text/javascript;pi-native-subagents,";
const VALUES = "overlay-values";

/** What the source of an overlay can reach, by index. */
const values = onePerProcess(VALUES, (): unknown[] => []);

export const isOverlay = (url: string | undefined) => url?.startsWith(PREFIX) === true;

/** What a resolve hook returns to have Node run `source`. */
export function overlayOf(source: string) {
  return { url: PREFIX + encodeURIComponent(source), format: "module", shortCircuit: true };
}

export type Overlay = ReturnType<typeof overlayOf>;

/** An expression that gives `value` inside an overlay. */
export function expressionFor(value: unknown) {
  if (!values.includes(value)) values.push(value);
  return `globalThis[Symbol.for("pi-native-subagents.${VALUES}")][${values.indexOf(value)}]`;
}

/** An overlay that exports the members of a module that is already loaded. */
export function overlayExporting(namespace: object) {
  const names = Object.keys(namespace).map((name) => JSON.stringify(name));
  return overlayOf(`
    const { ${names.map((name, index) => `${name}: _${index}`)} } = ${expressionFor(namespace)};
    export { ${names.map((name, index) => `_${index} as ${name}`)} };`);
}

/** Whether a resolve hook was called for an `import`. `require` cannot load an overlay. */
export const isImport = (context: { conditions: Iterable<string> }) => [...context.conditions].includes("import");
