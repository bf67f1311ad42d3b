import { failure, raw } from "./binding.js";

/**
 * The files, sorted, that two different results both name. Two results that have the same
 * `serializedGroup`, and of which neither is `incomplete`, ran in order and do not count.
 * @param {readonly { attributedFiles?: readonly string[], serializedGroup?: number, incomplete?: unknown }[]} results
 * @returns {string[]}
 */
export function findTouchedOverlaps(results) {
  if (!Array.isArray(results)) throw failure("ERR_INVALID_INPUT", "the results must be an array");
  /** Numbers the groups, whatever values name them. @type {Map<unknown, number>} */
  const groups = new Map();
  const joined = [];
  for (const [index, result] of results.entries()) {
    const files = result?.attributedFiles ?? [];
    if (!Array.isArray(files) || !files.every((file) => typeof file === "string")) {
      throw failure("ERR_INVALID_INPUT", `results[${index}].attributedFiles must be an array of strings`);
    }
    if (files.length === 0) continue;
    const group = result.incomplete === undefined ? result.serializedGroup : undefined;
    if (group !== undefined && !groups.has(group)) groups.set(group, groups.size);
    joined.push({ files: files.join("\0"), count: files.length, orderedIn: groups.get(group) });
  }
  return raw.joinedOverlaps(joined).split("\0").slice(0, -1);
}
