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
    return digestWritten(raw.digestString, (writer) => writer.text(value));
  return digestWritten(raw.digestJson, (writer) => {
    if (!writer.value(value, 0)) throw failure("ERR_INVALID_INPUT", `cannot digest a value of type ${typeof value}`);
  });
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
