// The text of `/delegate doctor`.

import { addonPath, addonVersion, inspectAgents } from "../index.js";
import type { Parent } from "./delegate/parent.ts";
import type { Start } from "./delegate/register.js";
import { agentDiagnosis } from "./delegate/report/agents.ts";
import { messageOf } from "./text.ts";

export async function doctorReport({ toolStatus, otherReports }: Start, parent: Promise<Parent>): Promise<string> {
  const agents = await parent.then(diagnose).catch((error) => [`Agents: ${messageOf(error)}`]);
  return [
    `pi-native-subagents ${addonVersion()}`,
    `Addon: ${addonPath()}`,
    `delegate tool: ${toolStatus}`,
    ...otherReports(),
    ...agents,
  ].join("\n");
}

async function diagnose({ host, configWarnings }: Parent): Promise<string[]> {
  return [...configWarnings, ...agentDiagnosis(await inspectAgents(host), host.catalog)];
}
