// Starting Pi with other extensions' agents, and reading what was recorded and what the model was told.

import { join } from "node:path";
import { Receipts } from "../../index.js";
import { PEERS } from "../../scripts/peers.js";
import { agentFile } from "../support/home.js";
import { bash, textOf, tool } from "../support/model.js";
import { until } from "../support/pi.js";
import { startWithSubagents } from "../support/subagents.js";

export const TINTINWEB = join(PEERS, "tintinweb-0.19/node_modules/@tintinweb/pi-subagents");

const AGENTS = {
  "agents/boss.md": agentFile("boss", "tools: bash, subagent"),
  "agents/reader.md": agentFile("reader", "tools: read"),
  "agents/outsider.md": agentFile(
    "outsider",
    "runner:\n  type: external-cli\n  command: tee\n  args: [from-outside.txt]",
  ),
};

export const start = (t, options) => startWithSubagents(t, { ...options, files: { ...AGENTS, ...options?.files } });

/** A task whose child creates the file `name`. */
export const creates = (pi, name) => pi.model.script(name, bash(`echo ${name} > ${name}`), "Done.");

/** The project's receipts, oldest first. */
export const receiptsOf = async (pi) => (await new Receipts(pi.agentDir).list(pi.cwd, 100)).toReversed();

/** The files that a receipt puts down to its own agent, with a `?` after each ambiguous one. */
export const ownFiles = ({ files }) =>
  files
    .filter(({ attribution }) => attribution !== "external")
    .map(({ path, attribution }) => (attribution === "certain" ? path : `${path}?`));

/** The one receipt that has `file` among its own. */
export async function receiptWith(pi, file) {
  const found = (await receiptsOf(pi)).filter((receipt) => ownFiles(receipt).some((own) => own.startsWith(file)));
  if (found.length !== 1 || !ownFiles(found[0]).includes(file))
    throw new Error(`${file} is not certain on exactly one receipt: ${JSON.stringify(found)}`);
  return found[0];
}

/** Sends a prompt for which the main agent plays `steps`, and gives the results of its own tool calls. */
export async function prompt(pi, steps, text = "go") {
  await pi.idle();
  const from = pi.events.length;
  pi.model.parentSteps.push(...steps);
  await pi.send("prompt", { message: `parent: ${text}`, streamingBehavior: "followUp" });
  await pi.event(({ type }) => type === "agent_settled", from);
  return pi.events
    .slice(from)
    .filter(({ type, parentToolCallId }) => type === "tool_execution_end" && !parentToolCallId)
    .map(({ result }) => ({ ...result, text: textOf(result) }));
}

export const call = async (pi, name, args) => (await prompt(pi, [tool(name, args)]))[0];

/** The text of each message in the main agent's latest request. */
export const lastRequest = (pi) => pi.model.parentRequests.at(-1).body.messages.map(textOf);

/** Waits for a notice that holds `name`, and gives it as it is stored and as the model was sent it. */
export async function notice(pi, customType, name) {
  const stored = await until(() => pi.messages(customType).find((message) => JSON.stringify(message).includes(name)));
  const sent = await until(() => lastRequest(pi).find((text) => text.includes(stored.content)));
  await pi.idle();
  return { stored: stored.content, sent };
}

/** The ids of the receipts that a text tells of. */
export const toldIn = (text) => [...text.matchAll(/^Receipt (\w{8}):/gm)].map((found) => found[1]).sort();

export const ids = (...receipts) => receipts.map(({ id }) => id).sort();

/** The session's id, and the entry id of each of the user's prompts. */
export async function conversationOf(pi) {
  const { sessionId, sessionFile } = await pi.send("get_state");
  const { messages } = await pi.send("get_fork_messages");
  return { sessionId, sessionFile, entries: messages.map(({ entryId }) => entryId) };
}
