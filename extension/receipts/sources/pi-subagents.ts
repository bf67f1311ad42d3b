// How pi-subagents names its children and reports on them.

import type { Launcher } from "./launcher.ts";

const RUN_ID = "[0-9a-f]{8}(?:(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})?";
const SESSION_NAME = new RegExp(`^subagent-(.+?)-(${RUN_ID})-(\\d+)$`);
const SESSION_FILE = new RegExp(`[\\\\/](${RUN_ID})[\\\\/]run-\\d+[\\\\/][^\\\\/]+$`);

export const piSubagents: Launcher = {
  tools: [
    "subagent",
    "subagent_launch",
    "subagent_supervisor",
    "subagents_enable",
    "bg_wait",
    "contact_supervisor",
    "intercom",
    "watchdog_diff",
  ],
  renamableTools: ["Background Wait"],
  notices: ["subagent-notify", "subagent-slash-result", "subagent-wait-subscription"],
  worktree: /[\\/]pi-worktree-[^\\/]+-\d+(?=[\\/]|$)/,
  promptPrefix: "Task: ",

  identify({ sessionName = "", sessionFile = "", resourceLoader }) {
    const [, agent, runId, number] = SESSION_NAME.exec(sessionName) ?? [];
    if (agent) return { label: childLabel(agent, runId, Number(number)), agent, runId };
    // Without its intercom bridge, it names the session "<agent>: <the start of the task>".
    const { extensions } = resourceLoader.getExtensions();
    if (!extensions.some(({ path }) => path.startsWith("<inline:pi-subagents:"))) return undefined;
    const named = { agent: sessionName.split(":")[0] || "subagent", runId: SESSION_FILE.exec(sessionFile)?.[1] };
    return { ...named, label: childLabel(named.agent, named.runId, 1) };
  },
};

/** @param number The child's place in its run, from 1. */
export function childLabel(agent: string, runId: string | undefined, number: number) {
  return runId ? `${agent}#${runId.slice(0, 8)}${number > 1 ? `-${number}` : ""}` : agent;
}

/** The run that this background runner was started for. */
export function runnersRunId() {
  return /[\\/]async-cfg-([^\\/]+)\.json$/.exec(process.argv.at(-1) ?? "")?.[1];
}
