// Putting text that others wrote on a terminal. Plain JavaScript, because it loads at Pi's start.

import { stripVTControlCharacters } from "node:util";

/** Terminal strings (OSC, DCS and the like), which Node's own stripping leaves the bodies of. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it removes
const STRINGS = /\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?/g;
/** Control characters but the newline, and those that reorder text. */
const CONTROLS = /(?!\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/**
 * `text` with nothing in it that a terminal would act on.
 * @param {string} text
 */
export function plain(text) {
  return stripVTControlCharacters(text.replace(STRINGS, "")).replaceAll("\t", "  ").replace(CONTROLS, "");
}

/**
 * Tells the user something, with or without a UI.
 * @param {import("@earendil-works/pi-coding-agent").ExtensionContext} ctx
 * @param {string} text
 * @param {"info" | "warning" | "error"} [level]
 */
export function say(ctx, text, level = "info") {
  if (ctx.hasUI) ctx.ui.notify(plain(text), level);
  else console.error(plain(text));
}
