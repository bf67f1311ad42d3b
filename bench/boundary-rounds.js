// Times `true` in a scratch workspace of the current folder, with and without its boundary, and prints that as JSON.
// Usage: node boundary-rounds.js <agent folder> [--busy]

import { mkdtempSync } from "node:fs";
import { createLocalBashOperations } from "@earendil-works/pi-coding-agent";
import { confinedOperations } from "../extension/delegate/child/shell.ts";
import { confinementOf, createScratchWorkspace } from "../lib/internal.js";
import { interleave, time } from "./measure.js";

const ROUNDS = 100;

const [agentDir = "", busy] = process.argv.slice(2);
const workspace = await createScratchWorkspace(agentDir, process.cwd());
const confinement = confinementOf(workspace);

/** @param {import("@earendil-works/pi-coding-agent").BashOperations} operations */
const rival = (operations) => () => {
  if (busy) mkdtempSync("../new");
  return time(() => operations.exec("true", workspace.cwd, { onData() {}, env: process.env }));
};
const took = await interleave(ROUNDS, {
  ours: rival(confinedOperations(workspace, confinement)),
  theirs: rival(createLocalBashOperations()),
});
await workspace.remove();
console.log(JSON.stringify({ kind: confinement.boundary, ...took }));
