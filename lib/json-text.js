// Writes a value as the UTF-8 of the JSON text whose keys the addon sorts and digests.
//
// Keys are in property order. Unlike `JSON.stringify`, it ignores `toJSON` and leaves `undefined` in an
// array empty, as pi-subagents does. Writing bytes directly is also faster than making a string.

import { failure, raw } from "./binding.js";

const { maxDepth } = raw.digestRules();
const MAX_BYTES = 512 << 20;
/** A buffer that has grown past this is not kept for the next call. */
const MAX_KEPT_BYTES = 4 << 20;
/** Up to this length, copying a string by hand beats calling into the engine. */
const SHORT_STRING = 96;
const [QUOTE, COMMA, COLON, BACKSLASH, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = /** @type {const} */ ([
  0x22, 0x2c, 0x3a, 0x5c, 0x5b, 0x5d, 0x7b, 0x7d,
]);

// V8 has a hidden class for each way of storing a string (sliced, joined, one or two bytes wide, and so on). Once a
// line has seen more than four of them, each `text.length` or `text.charCodeAt` on it is a slow lookup. So the loops
// below read the length once, and call this function directly.
const { charCodeAt } = String.prototype;

/** Unset while it is in use, because a getter in the value may ask for a digest of its own. @type {Buffer | undefined} */
let spare;

class Writer {
  buffer = spare ?? Buffer.allocUnsafeSlow(1 << 16);
  length = 0;

  /** @param {number} bytes */
  reserve(bytes) {
    const needed = this.length + bytes;
    if (needed <= this.buffer.length) return;
    if (this.length + bytes / 3 > MAX_BYTES)
      throw failure("ERR_LIMIT", `the value takes more than ${MAX_BYTES} bytes as JSON`);
    const larger = Buffer.allocUnsafeSlow(Math.max(needed, 2 * this.buffer.length));
    this.buffer.copy(larger, 0, 0, this.length);
    this.buffer = larger;
  }

  /** @param {number} byte */
  byte(byte) {
    this.reserve(1);
    this.buffer[this.length++] = byte;
  }

  /** @param {string} text Written as it is. */
  text(text) {
    // A UTF-16 unit takes at most three bytes.
    this.reserve(3 * text.length);
    this.length += this.buffer.write(text, this.length);
  }

  /** @param {string} text ASCII, written as it is. */
  word(text) {
    const units = text.length;
    this.reserve(units);
    for (let at = 0; at < units; at++) this.buffer[this.length++] = charCodeAt.call(text, at);
  }

  /** @param {string} text */
  string(text) {
    const units = text.length;
    if (units > SHORT_STRING) return this.text(JSON.stringify(text));
    this.reserve(units + 2);
    const { buffer } = this;
    let end = this.length;
    buffer[end++] = QUOTE;
    for (let at = 0; at < units; at++) {
      const unit = charCodeAt.call(text, at);
      if (unit < 0x20 || unit > 0x7e || unit === QUOTE || unit === BACKSLASH) return this.text(JSON.stringify(text));
      buffer[end++] = unit;
    }
    buffer[end++] = QUOTE;
    this.length = end;
  }

  /**
   * Tells whether the value has any text: `undefined`, functions and symbols have none.
   * @param {any} value
   * @param {number} depth
   * @returns {boolean}
   */
  value(value, depth) {
    if (typeof value === "string") this.string(value);
    else if (typeof value === "number") this.word(Number.isFinite(value) ? `${value}` : "null");
    else if (typeof value === "boolean" || value === null) this.word(`${value}`);
    else if (typeof value === "bigint") throw failure("ERR_INVALID_INPUT", "cannot digest a BigInt");
    else if (typeof value !== "object") return false;
    else if (depth > maxDepth)
      throw failure("ERR_LIMIT", `the value has a cycle, or nests more than ${maxDepth} levels deep`);
    else if (Array.isArray(value)) this.array(value, depth + 1);
    else this.object(value, Object.keys(value), depth + 1);
    return true;
  }

  /**
   * @param {unknown[]} items
   * @param {number} depth
   */
  array(items, depth) {
    this.byte(OPEN_ARRAY);
    for (let index = 0; index < items.length; index++) {
      if (index > 0) this.byte(COMMA);
      this.value(items[index], depth);
    }
    this.byte(CLOSE_ARRAY);
  }

  /**
   * @param {any} source
   * @param {string[]} keys
   * @param {number} depth
   */
  object(source, keys, depth) {
    this.byte(OPEN_OBJECT);
    const start = this.length;
    for (const key of keys) {
      const member = source[key];
      if (member === undefined) continue;
      if (this.length > start) this.byte(COMMA);
      this.string(key);
      this.byte(COLON);
      if (!this.value(member, depth)) this.word("undefined");
    }
    this.byte(CLOSE_OBJECT);
  }
}

/**
 * Hands `digest` what `write` writes.
 * @param {(buffer: Uint8Array, length: number) => string} digest
 * @param {(writer: Writer) => void} write
 */
export function digestWritten(digest, write) {
  const writer = new Writer();
  spare = undefined;
  write(writer);
  if (writer.buffer.length <= MAX_KEPT_BYTES) spare = writer.buffer;
  return digest(writer.buffer, writer.length);
}
