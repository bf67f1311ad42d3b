// The subcommands of `/receipts`.

import { Syntax } from "../../arguments.ts";

export const FLAGS: Record<string, string> = {
  yes: "Do not ask first",
  all: "Every receipt of this conversation, in place of a name",
  ambiguous: "Include changes that someone else may have made",
  "skip-damaged": "Go ahead without the receipts that cannot be read",
};
const flags = ["yes", "ambiguous"];

export const SYNTAX = new Syntax("/receipts", {
  diff: { operands: ["[receipts]", "[file…]"], flags: ["all"], purpose: "Show what tasks changed" },
  undo: { operands: ["<receipt>", "[file…]"], flags, purpose: "Take a task's changes back" },
  redo: { operands: ["<receipt>", "[file…]"], flags, purpose: "Make them again" },
  stage: { operands: ["[receipts]", "[file…]"], flags: ["all", ...flags], purpose: "Stage only their lines" },
  commit: {
    operands: ["[receipts]", "[file…]"],
    flags: ["all", ...flags],
    takesMessage: true,
    purpose: "Commit only their lines",
  },
  rewind: {
    operands: ["<receipt>"],
    flags: [...flags, "skip-damaged"],
    purpose: "Undo it and all that followed in its conversation",
  },
  unrewind: { operands: ["[rewind]"], flags: ["yes"], purpose: "Take the last rewind back" },
});
export type SubcommandName = keyof typeof SYNTAX.subcommands;
