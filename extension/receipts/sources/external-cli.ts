// The receipt of a pi-subagents child that is another program. We see none of its tool calls, so its whole run
// counts as one shell call.

import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { Launch, RunExternalCli } from "../../drop-in/external-cli.ts";
import { shellWord } from "../../text.ts";
import { childSubject, currentOrigin } from "./origin.ts";
import { childLabel, piSubagents } from "./pi-subagents.ts";
import { Work } from "./work.ts";

export async function recordExternalCli(run: RunExternalCli, launch: Launch) {
  const work = new Work(() => describe(launch));
  await work.before({ id: "run", command: [launch.command, ...(launch.args ?? [])].map(shellWord).join(" ") });
  let result: unknown;
  try {
    result = await run(launch);
    return result;
  } finally {
    const { output } = Object(result);
    await work.finish({ answer: typeof output === "string" ? output : undefined });
  }
}

function describe(launch: Launch) {
  const runId = basename(launch.asyncDir);
  const agent = agentOf(launch);
  return childSubject({
    identity: { label: childLabel(agent, runId, launch.stepIndex + 1), agent, runId },
    origin: currentOrigin(runId),
    cwd: launch.cwd,
    // The task comes last, after the agent's instructions.
    prompt: launch.prompt.split("<Task>\n").at(-1) ?? "",
    worktree: piSubagents.worktree,
  });
}

/** The launch does not name its agent, but the run's status file does. */
function agentOf({ asyncDir, stepIndex, command }: Launch): string {
  try {
    return JSON.parse(readFileSync(join(asyncDir, "status.json"), "utf8")).steps[stepIndex].agent ?? basename(command);
  } catch {
    return basename(command);
  }
}
