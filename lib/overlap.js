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
  const numbers = new Map([[undefined, -1]]);
  const groups = Int32Array.from(results, (result) => {
    const group = result?.incomplete === undefined ? result?.serializedGroup : undefined;
    if (!numbers.has(group)) numbers.set(group, numbers.size);
    return Number(numbers.get(group));
  });
  const lists = results.map((result, index) => {
    const files = result?.attributedFiles ?? [];
    if (Array.isArray(files) && files.every((file) => typeof file === "string")) return files;
    throw failure("ERR_INVALID_INPUT", `results[${index}].attributedFiles must be an array of strings`);
  });

  // A name with NUL or a lone surrogate cannot cross as it is; as JSON it can.
  const quoted = () => lists.map((files) => files.map((file) => JSON.stringify(file)));
  return (overlaps(lists, groups) ?? overlaps(quoted(), groups)?.map((file) => JSON.parse(file)) ?? []).sort();
}

/** Kept between calls while it is small, because fresh pages cost more than the analysis does. */
let scratch = Buffer.alloc(0);
const MAX_KEPT_BYTES = 16 << 20;

/**
 * @param {string[][]} lists
 * @param {Int32Array} groups
 * @returns {string[] | undefined}
 */
function overlaps(lists, groups) {
  const joined = lists.filter((files) => files.length > 0).map((files) => files.join("\0"));
  if (!joined.every((text) => text.isWellFormed())) return undefined;
  const most = joined.reduce((bytes, text) => bytes + text.length * 3 + 1, 0);
  const buffer = most <= scratch.length ? scratch : Buffer.allocUnsafeSlow(most);
  if (most <= MAX_KEPT_BYTES) scratch = buffer;
  let length = 0;
  for (const text of joined) length = buffer.writeUInt8(0, length + buffer.write(text, length));
  const counts = Uint32Array.from(lists, (files) => files.length);
  return raw.joinedOverlaps(buffer.subarray(0, length), counts, groups)?.split("\0").slice(0, -1);
}
