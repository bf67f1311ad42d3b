import { failure, raw } from "./binding.js";
import { jsonText } from "./json-text.js";

const { definitionFields, bindingFields } = raw.digestRules();

/** Text crosses as bytes in this buffer, in one pass; N-API would measure a string and then copy it. */
const scratch = Buffer.allocUnsafeSlow(256 * 1024);

/**
 * The hex SHA-256 of `value` as compact JSON with its keys in `localeCompare` order: what pi-subagents
 * 0.88.1 gives in an English locale, here in every locale. Cycles, BigInt, a top-level `undefined`
 * and nesting past 1,000 levels throw.
 * @param {unknown} value
 * @returns {string}
 */
export function stableJsonDigest(value) {
  if (typeof value === "string" && value.isWellFormed()) return digestWith(raw.digestString, value);
  return digestWith(raw.digestJson, jsonText(value));
}

/**
 * The digest of the launch-affecting fields of a pi-subagents agent, and of the file at its `filePath`.
 * An agent that carries a `definitionDigest` gives that.
 * @param {object} agent
 * @returns {string}
 */
export function agentDefinitionDigest(agent) {
  const { definitionDigest } = /** @type {{ definitionDigest?: string }} */ (asObject(agent, "the agent"));
  return definitionDigest ?? raw.digestDefinition(pick(agent, definitionFields));
}

/**
 * The digest of the resolved inputs of a launch, under the field names of pi-subagents 0.88.1.
 * @param {object} input
 * @returns {string}
 */
export function launchBindingDigest(input) {
  return raw.digestBinding(pick(asObject(input, "the launch"), bindingFields));
}

/**
 * @param {(buffer: Uint8Array, length: number) => string} digest
 * @param {string} text
 */
function digestWith(digest, text) {
  // A UTF-16 unit takes at most three bytes. Pages that are never written cost nothing.
  const buffer = text.length * 3 <= scratch.length ? scratch : Buffer.allocUnsafeSlow(text.length * 3);
  return digest(buffer, buffer.write(text));
}

/**
 * @param {object} value
 * @param {string} name
 */
function asObject(value, name) {
  if (typeof value !== "object" || value === null) throw failure("ERR_INVALID_INPUT", `${name} must be an object`);
  return value;
}

/**
 * @param {object} source
 * @param {string[]} fields
 */
function pick(source, fields) {
  /** @type {Record<string, unknown>} */
  const picked = {};
  for (const field of fields) {
    const value = Reflect.get(source, field);
    if (value !== undefined) picked[field] = value;
  }
  return jsonText(picked);
}
