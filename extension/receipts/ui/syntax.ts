// The subcommands of `/receipts`.

import { Syntax } from "../../arguments.ts";

export const FLAGS: Record<string, string> = {
  yes: "Do not ask first",
  ambiguous: "Include changes that someone else may have made",
  "skip-damaged": "Go ahead without the receipts that cannot be read",
};
const flags = ["yes", "ambiguous"];

export const SYNTAX = new Syntax("/receipts", {
  diff: { operands: ["[receipt]", "[file…]"], purpose: "Show what a task changed" },
  undo: { operands: ["<receipt>", "[file…]"], flags, purpose: "Take a task's changes back" },
  redo: { operands: ["<receipt>", "[file…]"], flags, purpose: "Make them again" },
  rewind: {
    operands: ["<receipt>"],
    flags: [...flags, "skip-damaged"],
    purpose: "Undo it and all that followed in its conversation",
  },
  unrewind: { operands: ["[rewind]"], flags: ["yes"], purpose: "Take the last rewind back" },
});
export type SubcommandName = keyof typeof SYNTAX.subcommands;
