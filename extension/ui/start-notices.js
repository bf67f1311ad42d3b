// Messages that come up while a session starts. Plain JavaScript, because it loads at Pi's start.

import { plain, say } from "../terminal.js";

/**
 * Tells the user something from a `session_start` handler. Under `pi --continue`, the TUI draws the conversation after
 * those handlers, which would push the message off the top of the screen.
 * @param {import("@earendil-works/pi-coding-agent").ExtensionAPI} pi
 * @param {import("@earendil-works/pi-coding-agent").ExtensionContext} ctx
 * @param {string} text
 * @param {"warning" | "error"} level
 */
export function sayAfterStart(pi, ctx, text, level) {
  if (ctx.mode !== "tui") return say(ctx, text, level);
  // This event follows every extension's `session_start`, and is the last thing that Pi waits for before it draws.
  const { ui } = ctx;
  let isSaid = false;
  pi.on("resources_discover", () => {
    if (!isSaid) setImmediate(() => ui.notify(plain(text), level));
    isSaid = true;
  });
}
