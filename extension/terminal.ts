// Putting text that others wrote on a terminal.

import { stripVTControlCharacters } from "node:util";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

/** Terminal strings (OSC, DCS and the like), which Node's own stripping leaves the bodies of. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it removes
const STRINGS = /\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?/g;
/** Control characters but the newline, and those that reorder text. */
const CONTROLS = /(?!\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** `text` with nothing in it that a terminal would act on. */
export function plain(text: string) {
  return stripVTControlCharacters(text.replace(STRINGS, "")).replaceAll("\t", "  ").replace(CONTROLS, "");
}

/** Tells the user something, with or without a UI. */
export function say(ctx: ExtensionContext, text: string, level: "info" | "warning" | "error" = "info") {
  if (ctx.hasUI) ctx.ui.notify(plain(text), level);
  else console.error(plain(text));
}
