// How @tintinweb/pi-subagents names its children and reports on them.

import type { Launcher } from "./launcher.ts";

/** The agent's type, and the first eight characters of its id. */
export const SESSION_NAME = /^(.+)#([0-9a-f]{8})$/;

export const tintinweb: Launcher = {
  tools: ["Agent", "SubagentWorkflow", "get_subagent_result", "steer_subagent", "StructuredOutput"],
  notices: ["subagent-notification"],
  worktree: /[\\/]pi-agent-[0-9a-f]{8}-[0-9a-f-]+(?=[\\/]|$)/,

  identify({ sessionName = "" }) {
    const [label, agent, runId] = SESSION_NAME.exec(sessionName) ?? [];
    return label ? { label, agent, runId } : undefined;
  },
};
