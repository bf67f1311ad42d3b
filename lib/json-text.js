// Writes a value as the JSON text whose keys the addon sorts and digests.

import { failure, raw } from "./binding.js";

const { maxDepth } = raw.digestRules();

/**
 * The text of `value`, keys in property order. Unlike `JSON.stringify`, it ignores `toJSON` and leaves
 * `undefined` in an array empty, as pi-subagents does.
 * @param {unknown} value
 * @returns {string}
 */
export function jsonText(value) {
  const text = isPlain(value, 0) ? JSON.stringify(value) : spell(value, 0);
  if (text === undefined) throw failure("ERR_INVALID_INPUT", `cannot digest a value of type ${typeof value}`);
  return text;
}

/**
 * Whether `JSON.stringify`, which is several times faster than `spell`, gives the same text.
 * @param {any} value
 * @param {number} depth
 * @returns {boolean}
 */
function isPlain(value, depth) {
  if (typeof value !== "object")
    return typeof value === "string" || typeof value === "number" || typeof value === "boolean";
  if (value === null) return true;
  if (depth > maxDepth || value.toJSON !== undefined) return false;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) {
      const item = value[index];
      if (typeof item !== "string" && !isPlain(item, depth + 1)) return false;
    }
    return true;
  }
  if (Object.getPrototypeOf(value) !== Object.prototype) return false;
  for (const key in value) {
    const member = value[key];
    if (typeof member !== "string" && member !== undefined && !isPlain(member, depth + 1)) return false;
  }
  return true;
}

/**
 * @param {unknown} value
 * @param {number} depth
 * @returns {string | undefined}
 */
function spell(value, depth) {
  if (typeof value === "bigint") throw failure("ERR_INVALID_INPUT", "cannot digest a BigInt");
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (depth > maxDepth) throw failure("ERR_LIMIT", `the value has a cycle, or nests more than ${maxDepth} levels deep`);
  const parts = [];
  if (Array.isArray(value)) {
    for (const item of value) parts.push(spell(item, depth + 1) ?? "");
    return `[${parts.join()}]`;
  }
  for (const [key, member] of Object.entries(value)) {
    if (member !== undefined) parts.push(`${JSON.stringify(key)}:${spell(member, depth + 1)}`);
  }
  return `{${parts.join()}}`;
}
