// The subcommands of `/receipts`.

import { Syntax } from "../../arguments.ts";

export const FLAGS: Record<string, string> = {
  yes: "Do not ask first",
  all: "Every receipt of this conversation, in place of a name",
  ambiguous: "Include changes that someone else may have made",
  markers: "Write clashing lines between conflict markers",
  clean: "Take only the files that do not conflict",
  "skip-damaged": "Go ahead without the receipts that cannot be read",
};
const flags = ["yes", "ambiguous"];
const restoring = { operands: ["<receipt>", "[file…]"], flags: [...flags, "markers", "clean"] };

export const SYNTAX = new Syntax("/receipts", {
  diff: { operands: ["[receipts]", "[file…]"], flags: ["all"], purpose: "Show what tasks changed" },
  undo: { ...restoring, purpose: "Take a task's changes back" },
  redo: { ...restoring, purpose: "Make them again" },
  stage: { operands: ["[receipts]", "[file…]"], flags: ["all", ...flags], purpose: "Stage only their lines" },
  commit: {
    operands: ["[receipts]", "[file…]"],
    flags: ["all", ...flags],
    takesMessage: true,
    purpose: "Commit only their lines",
  },
  disown: { operands: ["<receipt>", "<file…>"], flags: ["yes"], purpose: "Say that a change was not this agent's" },
  rewind: {
    operands: ["<receipt>"],
    flags: [...flags, "skip-damaged"],
    purpose: "Undo it and all that followed in its conversation",
  },
  unrewind: { operands: ["[rewind]"], flags: ["yes"], purpose: "Take the last rewind back" },
});
export type SubcommandName = keyof typeof SYNTAX.subcommands;
