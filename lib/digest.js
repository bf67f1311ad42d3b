import { hash } from "node:crypto";
import { failure, raw } from "./binding.js";
import { digestWritten } from "./json-text.js";

const { definitionFields, bindingFields } = raw.digestRules();

/**
 * The hex SHA-256 of `value` as compact JSON with its keys in `localeCompare` order: what pi-subagents
 * 0.88.1 gives in an English locale, here in every locale. Cycles, BigInt, a top-level `undefined`
 * and nesting past 1,000 levels throw.
 * @param {unknown} value
 * @returns {string}
 */
export function stableJsonDigest(value) {
  if (typeof value === "string" && value.isWellFormed())
    return digestWritten(digestString, (writer) => writer.text(value));
  return digestWritten(digestJson, (writer) => {
    if (!writer.value(value, 0)) throw failure("ERR_INVALID_INPUT", `cannot digest a value of type ${typeof value}`);
  });
}

/**
 * Node's OpenSSL does the hashing, because on a processor without SHA instructions it is three times as fast as `sha2`.
 * @param {Uint8Array} buffer
 * @param {number} length
 */
const sha256 = (buffer, length) => hash("sha256", new Uint8Array(buffer.buffer, buffer.byteOffset, length));

/** @type {typeof sha256} */
function digestJson(buffer, length) {
  raw.sortJson(buffer, length);
  return sha256(buffer, length);
}

/** @type {typeof sha256} */
function digestString(buffer, length) {
  const quotedLength = raw.quoteString(buffer, length);
  if (quotedLength <= buffer.length) return sha256(buffer, quotedLength);
  return digestString(Buffer.concat([buffer.subarray(0, length)], quotedLength), length);
}

/**
 * The digest of the launch-affecting fields of a pi-subagents agent, and of the file at its `filePath`.
 * An agent that carries a `definitionDigest` gives that.
 * @param {object} agent
 * @returns {string}
 */
export function agentDefinitionDigest(agent) {
  const { definitionDigest } = /** @type {{ definitionDigest?: string }} */ (asObject(agent, "the agent"));
  return definitionDigest ?? digestWritten(raw.digestDefinition, (writer) => writer.object(agent, definitionFields, 1));
}

/**
 * The digest of the resolved inputs of a launch, under the field names of pi-subagents 0.88.1.
 * @param {object} input
 * @returns {string}
 */
export function launchBindingDigest(input) {
  return digestWritten(raw.digestBinding, (writer) => writer.object(asObject(input, "the launch"), bindingFields, 1));
}

/**
 * @param {object} value
 * @param {string} name
 */
function asObject(value, name) {
  if (typeof value !== "object" || value === null) throw failure("ERR_INVALID_INPUT", `${name} must be an object`);
  return value;
}
