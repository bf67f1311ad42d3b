// The text of `/delegate doctor`.

import {
  addonPath,
  addonVersion,
  availableBoundary,
  defaultAgentDir,
  idleWorkspaces,
  inspectAgents,
  monitorStatus,
} from "../lib/internal.js";
import { type Parent, shellReplacer } from "./delegate/parent.ts";
import type { Start } from "./delegate/register.ts";
import { agentDiagnosis } from "./delegate/report/agents.ts";
import { count, messageOf, someOf } from "./text.ts";

export async function doctorReport({ toolStatus, otherReports }: Start, parent: Promise<Parent>): Promise<string> {
  const agents = await parent.then(diagnose).catch((error) => [`Agents: ${messageOf(error)}`]);
  const boundary = await parent.then(boundaryLine).catch(() => []);
  return [
    `pi-native-subagents ${addonVersion()}`,
    `Addon: ${addonPath()}`,
    `delegate tool: ${toolStatus}`,
    ...monitorLines(),
    ...scanLines(),
    ...boundary,
    await reuseLine(),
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

function scanLines(): string[] {
  const { hasShortcuts, trees } = monitorStatus();
  if (!hasShortcuts) return ["Scan shortcuts: turned off by PI_NATIVE_SUBAGENTS_SCAN_SHORTCUTS=off"];
  const readInFull = trees.filter(({ readsEveryFile }) => readsEveryFile).map(({ root }) => root);
  return [
    "Scan shortcuts:",
    "  A command that only reads: needs no scan",
    "  The scan after a command: runs while the model thinks, on a local disk without a file monitor",
    "  A receipt's full scan: runs after the result, except in a workspace",
    readInFull.length > 0
      ? `  Line-ending rules and filters: every file is read in ${someOf(readInFull, 5)}, whose blobs only git can read`
      : "  Line-ending rules and filters: only files that they may have converted are read",
  ];
}

const BOUNDARIES = { mount: "a read-only mount", landlock: "Landlock" };

async function boundaryLine({ host, cwd }: Parent): Promise<string[]> {
  const none = (cause: string) =>
    `none, because ${cause}. A workspace's shell can write your files, so they are scanned around each command, and what links lead to is copied`;
  const replacer = shellReplacer(host);
  const state = replacer
    ? none(`${replacer} replaces the bash tool`)
    : host.config.workspaces.confine
      ? await availableBoundary(cwd).then(
          (kind) => `${BOUNDARIES[kind]} keeps a workspace's shell from writing your files`,
          (error) => none(messageOf(error)),
        )
      : none("workspaces.confine is false");
  return [`Workspace boundary: ${state}`];
}

async function reuseLine(): Promise<string> {
  const { unavailable, copies, bytes, reused, lastRefusal } = await idleWorkspaces(defaultAgentDir());
  if (unavailable) return `Workspace reuse: not in use, because ${unavailable}`;
  const idle = `${copies} idle (${Math.ceil(bytes / 2 ** 20)} MiB), ${reused} reused by this Pi`;
  return `Workspace reuse: ${idle}${lastRefusal ? `. The last copy was not kept: ${lastRefusal}` : ""}`;
}

async function diagnose({ host, configWarnings }: Parent): Promise<string[]> {
  return [...configWarnings, ...agentDiagnosis(await inspectAgents(host), host.catalog)];
}
