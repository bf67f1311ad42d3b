// Messages that come up while a session starts.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { plain, say } from "../terminal.ts";

/**
 * Tells the user something from a `session_start` handler. Under `pi --continue`, the TUI draws the conversation after
 * those handlers, which would push the message off the top of the screen.
 */
export function sayAfterStart(pi: ExtensionAPI, ctx: ExtensionContext, text: string, level: "warning" | "error") {
  if (ctx.mode !== "tui") return say(ctx, text, level);
  // This event follows every extension's `session_start`, and is the last thing that Pi waits for before it draws.
  const { ui } = ctx;
  let isSaid = false;
  pi.on("resources_discover", () => {
    if (!isSaid) setImmediate(() => ui.notify(plain(text), level));
    isSaid = true;
  });
}
