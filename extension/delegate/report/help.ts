// The page that a call without arguments gets.

import { agentRoster } from "../../../lib/internal.js";
import type { Parent } from "../parent.ts";

const MANUAL = `## Tasks
delegate({ tasks: [{ prompt, agent?, ... }] }) waits for all tasks. One bad task refuses the whole call.
- id: 1-64 of A-Za-z0-9._-, unique. cwd: default yours. systemPrompt: replaces the agent's.
- context: "with-parent-transcript" adds this conversation's text; by default the child sees only its prompt.
- model: provider/id[:level]. fallbackModels: tried in turn if the provider fails before any tool call.
- thinking: off to max. tools: names, "*" (read write edit bash) or "ro" (read grep find ls).
  Your extension and MCP tools can be named too. A child gets no tool that you lack, and your gates judge its calls.
- deadlineMs: counted from leaving the queue. fast (also on the call): priority tier, for allowed models.
- sessionId: keeps the child after its first success; a later task with the same id, cwd, tools and thinking continues it.
  sessionAction "list" shows such sessions, and "close" with sessionId ends one.
- resumeFrom: continues the transcript that a failed or interrupted task names, under the same contract.
- completionGuard: fail if no file changed and nothing was committed (on for coder).
- outputSchema: the child must return a value that meets it, as structuredOutput.
- acceptance: attested (a report), checked (a full report, nothing staged), verified (the user's commands pass), auto (recorded only).
- extensionBindings: { "name/1": json } for the extensions that the agent loads.

## Writers
A task with any tool beyond read, grep, find and ls is a writer, unless its agent is read-only, as reviewer is:
that starts at once, so review a change in a later call than the one that makes it. Writers in one repository run in task order,
and are refused while another call writes there. To run them in parallel:
- writes: globs from the task's cwd ("src/api/**"; * does not cross /). Disjoint scopes run together. edit and write outside are blocked.
- workspace "isolated": a copy of the current files, dependencies included; on success its changes are merged in whole, else held as a proposal for the user.
- review: true holds an isolated task's changes for the user even on success.
- workspace "scratch": a copy that is thrown away. Neither goes with sessionId or resumeFrom, and neither is a sandbox.
Each writer's result has a receipt of what changed on disk, and a patch file that a read-only reviewer can read.
Only the user can undo one, with /receipts undo <receipt>.

## Tickets
async: true returns a ticket, and the result arrives by itself. ticketAction, with ticket:
- poll: a snapshot, or without ticket the list. wait: blocks, up to timeoutMs; a timeout does not stop the ticket.
- pause: running responses and tools finish, then nothing more is sent. resume goes on. Deadlines keep running.
- steer: sends message to the task named by taskId, which it reads before its next request.
- cancel: previews; with force: true it stops the ticket, or with taskId only that task. Nothing is rolled back.
A reload, a quit or a kill cuts a ticket off. You are then told what had finished and how to go on, and poll still answers.

## Questions
A child whose tools name ask_parent can ask you a question, and waits. A blocking call or a wait then returns at once with a ticket
and the question. Answer with steer, then wait. If only the user can decide, ask them. A child that gets no answer is told so and goes on.

## Workflows
workflowScript is JavaScript with top-level await and return, and no I/O:
  const plan = await runs.run("plan", { agent: "scout", prompt: "..." });   // rejects if the child fails
  const [a, b] = await runs.all([{ key: "a", prompt: \`Do: \${plan}\` }, { key: "b", prompt: "..." }]);   // check a.ok
  return \`\${a}\\n\${b}\`;
A result has key, ok, output, error, runId, structuredOutput and artifactPaths. Every launch must be awaited.`;

const AGENT_LIST_CHARS = 30_000;
const LISTED_WARNINGS = 30;

export async function helpPage({ host, places, configWarnings }: Parent): Promise<string> {
  const warnings = [...configWarnings, ...host.catalog.warnings.slice(0, LISTED_WARNINGS)].map(
    (warning) => `- ${warning}`,
  );
  return [
    "# delegate",
    `## Agents\n${await agentRoster(places, AGENT_LIST_CHARS)}`,
    ...(warnings.length > 0 ? [`## Warnings\n${warnings.join("\n")}`] : []),
    MANUAL,
  ].join("\n\n");
}
