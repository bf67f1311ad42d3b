// Asking before a project's agent file runs the project's own code.
//
// Pi asks whether to trust a project only if it has resources that Pi itself loads. One that has nothing
// but agent files counts as trusted without anyone having said so.

import { hasTrustRequiringProjectResources, ProjectTrustStore } from "@earendil-works/pi-coding-agent";
import type { Launch } from "../../index.js";
import { plain } from "../terminal.js";
import type { Dispatch } from "./dispatch.ts";

/** Whether the launch may go ahead. Only the TUI asks, and once for each version of an agent. */
export async function confirmProjectCode({ delegation, parent }: Dispatch, launch: Launch): Promise<boolean> {
  const { ctx, agentDir, approvedAgents } = delegation;
  const { agent, runner, extensions, acceptance } = launch;
  const code = [
    ...(runner ? [[runner.command, ...runner.args].join(" ")] : []),
    ...extensions,
    ...(acceptance?.verify ?? []),
  ];
  if (
    ctx.mode !== "tui" ||
    agent.source !== "project" ||
    code.length === 0 ||
    approvedAgents.has(agent.definitionDigest)
  )
    return true;
  const wasDecided =
    hasTrustRequiringProjectResources(ctx.cwd) || new ProjectTrustStore(agentDir).get(ctx.cwd) === true;
  if (wasDecided || parent.settings.defaultProjectTrust === "always") return true;

  const approved = await ctx.ui.confirm("Run this project's code?", plain(`${agent.path} runs:\n${code.join("\n")}`));
  if (approved) approvedAgents.add(agent.definitionDigest);
  return approved;
}
