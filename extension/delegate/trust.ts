// Whether a project's agent files may load, and whether they may run the project's own code.
//
// Pi decides on trust only for the folder that it starts in, and only if that has resources which Pi
// itself loads. Agent files are not among those, and may lie in a folder above. So Pi's "trusted"
// can mean that nobody was asked, and the rest of its answer is read from its flag, store and setting.

import { realpathSync } from "node:fs";
import { dirname } from "node:path";
import { hasTrustRequiringProjectResources, ProjectTrustStore, parseArgs } from "@earendil-works/pi-coding-agent";
import { judgeTrust, type Launch, type ProjectTrust } from "../../lib/internal.js";
import { plain } from "../terminal.ts";
import type { Delegation } from "./delegation.ts";
import { isWithin } from "./folders.ts";

export interface Project {
  root: string;
  trust: ProjectTrust;
}

export function trustOf({ pi, ctx, agentDir }: Delegation, root: string): ProjectTrust {
  if (!ctx.isProjectTrusted()) return "untrusted";
  const hasResources = hasTrustRequiringProjectResources(root);
  if (parseArgs(process.argv.slice(2)).projectTrustOverride || (hasResources && root === realpathSync.native(ctx.cwd)))
    return "trusted";
  const byDefault = { always: true, never: false, ask: null }[pi.getSettings().defaultProjectTrust ?? "ask"];
  const decision = new ProjectTrustStore(agentDir).get(root) ?? byDefault;
  if (typeof decision === "boolean") return decision ? "trusted" : "untrusted";
  if (!hasResources) return "unasked";
  return ctx.hasUI ? "undecided" : "untrusted";
}

/** Why a project's agent may not be launched, if it may not. The user is asked once for each version of an agent. */
export async function distrust(
  delegation: Delegation,
  project: Project | undefined,
  launch: Launch,
): Promise<string | undefined> {
  const { ctx, approvedAgents } = delegation;
  const { agent } = launch;
  if (agent.source !== "project" || !agent.path) return undefined;
  // A resumed run can bring the agent of another project.
  const trust =
    project && isWithin(project.root, agent.path) ? project.trust : trustOf(delegation, dirname(agent.path));
  const { action, code } = judgeTrust(launch, trust, ctx.hasUI);
  if (action === "allow") return undefined;
  if (action === "refuse")
    return `${agent.path} belongs to a project that is not trusted to run code. Pi's --approve trusts it for one run.`;

  const [title, detail] =
    code.length > 0
      ? ["Run this project's code?", `${agent.path} runs:\n${code.join("\n")}`]
      : ["Use this project's agent?", `${agent.path} belongs to a project that you have not trusted yet.`];
  const isApproved = () => approvedAgents.has(agent.definitionDigest);
  // Another call may get the same yes while this one waits for its turn.
  const ask = async () => isApproved() || ctx.ui.confirm(title, plain(detail));
  if (!isApproved() && !(await delegation.questions.run(ask))) return "the user declined to run the project's agent.";
  approvedAgents.add(agent.definitionDigest);
  return undefined;
}
