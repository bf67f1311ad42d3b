// The core's notices in words. The core names the undo that puts something right, and here it becomes a command.

import type { Notice, Remedy } from "../../lib/internal.js";
import { quote } from "../arguments.ts";

export function undoCommand({ id, paths = [], ambiguous }: Remedy): string {
  return ["/receipts undo", id, ...paths.map(quote), ...(ambiguous ? ["--ambiguous"] : [])].join(" ");
}

export const bringsItBack = (undo: Remedy) => `This command, typed in Pi, brings it back: ${undoCommand(undo)}`;

/** One line for each notice. */
export function warningsOf({ notices }: { notices: Notice[] }): string[] {
  return notices.map(({ message, undo }) => (undo ? `${message} ${bringsItBack(undo)}` : message));
}
