// The extensions whose children we can tell by name. Any other extension's children are recorded as well, but are
// matched to a tool call only by when they ran.

import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { piSubagents } from "./pi-subagents.ts";
import { tintinweb } from "./tintinweb.ts";

export const LAUNCHERS = [piSubagents, tintinweb];

/** The launcher that a session's tool belongs to, if any. */
export function launcherOf(session: AgentSession, tool: string) {
  const label = session.getToolDefinition(tool)?.label ?? "";
  return LAUNCHERS.find(({ tools, renamableTools }) => tools.includes(tool) || renamableTools?.includes(label));
}
