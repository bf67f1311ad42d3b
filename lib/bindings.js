// The part of normalizing bindings that needs the live JavaScript value: refusing what JSON would hide.

import { failure, raw } from "./binding.js";

const { maxBindingsDepth, maxBindingsBytes } = raw.digestRules();

/**
 * Checks extension bindings and gives their canonical form: a deeply frozen copy, and its JSON.
 * `undefined` gives `undefined`. Anything that is not plain JSON, or is past a limit, throws.
 * @param {unknown} input
 * @returns {{ value: Readonly<Record<string, unknown>>, json: string } | undefined}
 */
export function normalizeExtensionBindings(input) {
  if (input === undefined) return undefined;
  const json = raw.canonicalBindings(write(input, "extensionBindings", []));
  return { value: JSON.parse(json, (_key, value) => Object.freeze(value)), json };
}

/**
 * @param {unknown} value
 * @param {string} path
 * @param {object[]} holders The containers that `value` lies in.
 * @returns {string}
 */
function write(value, path, holders) {
  const refuse = (/** @type {string} */ what) =>
    failure("ERR_INVALID_INPUT", `${path} must be plain JSON, but is ${what}`);
  if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) {
    return JSON.stringify(value);
  }
  if (typeof value !== "object")
    throw refuse(typeof value === "number" ? "not a finite number" : `of type ${typeof value}`);
  if (holders.includes(value)) throw refuse("a cycle");
  if (holders.length > maxBindingsDepth)
    throw failure("ERR_LIMIT", `${path} is past the nesting depth of ${maxBindingsDepth}`);

  const inside = [...holders, value];
  let text = "";
  // Checked as the text grows, so that a huge or much-shared value is refused quickly.
  const add = (/** @type {string} */ part) => {
    text += text === "" ? part : `,${part}`;
    if (text.length > maxBindingsBytes)
      throw failure("ERR_LIMIT", `${path} is past the limit of ${maxBindingsBytes} bytes`);
  };
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      if (!Object.hasOwn(value, index)) throw refuse("a sparse array");
      add(write(item, `${path}[${index}]`, inside));
    }
    return `[${text}]`;
  }
  if (![Object.prototype, null].includes(Object.getPrototypeOf(value))) throw refuse("an instance of a class");
  for (const key of Reflect.ownKeys(value)) {
    if (typeof key === "symbol") throw refuse("an object with a symbol key");
    const member = Object.getOwnPropertyDescriptor(value, key);
    if (!member?.enumerable || !("value" in member))
      throw refuse(`an object whose '${key}' is an accessor or is hidden`);
    add(`${JSON.stringify(key)}:${write(member.value, `${path}.${key}`, inside)}`);
  }
  return `{${text}}`;
}
