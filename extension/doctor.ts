// The text of `/delegate doctor`.

import { addonPath, addonVersion, inspectAgents, monitorStatus } from "../lib/internal.js";
import type { Parent } from "./delegate/parent.ts";
import type { Start } from "./delegate/register.ts";
import { agentDiagnosis } from "./delegate/report/agents.ts";
import { count, messageOf } from "./text.ts";

export async function doctorReport({ toolStatus, otherReports }: Start, parent: Promise<Parent>): Promise<string> {
  const agents = await parent.then(diagnose).catch((error) => [`Agents: ${messageOf(error)}`]);
  return [
    `pi-native-subagents ${addonVersion()}`,
    `Addon: ${addonPath()}`,
    `delegate tool: ${toolStatus}`,
    ...monitorLines(),
    ...otherReports(),
    ...agents,
  ].join("\n");
}

function monitorLines(): string[] {
  const { unavailable, trees } = monitorStatus();
  if (unavailable) return [`File monitor: not in use, because ${unavailable}`];
  if (trees.length === 0) return ["File monitor: starts after the first scan"];
  return trees.map(({ root, watchedFolders, failure }) => {
    const state = watchedFolders > 0 ? `watches ${count(watchedFolders, "folder")}` : "is starting";
    return `File monitor for ${root}: ${failure ? `not in use, because ${failure}` : state}`;
  });
}

async function diagnose({ host, configWarnings }: Parent): Promise<string[]> {
  return [...configWarnings, ...agentDiagnosis(await inspectAgents(host), host.catalog)];
}
