// The extensions whose children we can tell by name. Any other extension's children are recorded as well, but are
// matched to a tool call only by when they ran.

import { piSubagents } from "./pi-subagents.js";
import { tintinweb } from "./tintinweb.js";

/**
 * @typedef {object} Identity
 * @property {string} label Names the child in its receipt and in alerts.
 * @property {string} [agent]
 * @property {string} [runId] What the launcher's results and notices call the child's run.
 */

/**
 * @typedef {object} Launcher
 * @property {string[]} tools Its tools. They write nothing themselves, and may stay open while a child writes.
 * @property {string[]} [renamableTools] The labels of those of its tools whose names are a setting.
 * @property {string[]} notices The types of the messages that tell a parent that a background child has ended.
 * @property {RegExp} worktree Matches a folder in a worktree that it made for one child.
 * @property {string} [promptPrefix] What it puts before the task in a child's prompt.
 * @property {(session: import("@earendil-works/pi-coding-agent").AgentSession) => Identity | undefined} identify
 */

export const LAUNCHERS = [piSubagents, tintinweb];

/**
 * The launcher that a session's tool belongs to, if any.
 * @param {import("@earendil-works/pi-coding-agent").AgentSession} session
 * @param {string} tool
 */
export function launcherOf(session, tool) {
  const label = session.getToolDefinition(tool)?.label ?? "";
  return LAUNCHERS.find(({ tools, renamableTools }) => tools.includes(tool) || renamableTools?.includes(label));
}
