// What we need to know of an extension that launches children.

import type { AgentSession } from "@earendil-works/pi-coding-agent";

export interface Identity {
  /** Names the child in its receipt and in alerts. */
  label: string;
  agent?: string;
  /** What the launcher's results and notices call the child's run. */
  runId?: string;
}

export interface Launcher {
  /** Its tools. They write nothing themselves, and may stay open while a child writes. */
  tools: string[];
  /** The labels of those of its tools whose names are a setting. */
  renamableTools?: string[];
  /** The types of the messages that tell a parent that a background child has ended. */
  notices: string[];
  /** Matches a folder in a worktree that it made for one child. */
  worktree: RegExp;
  /** What it puts before the task in a child's prompt. */
  promptPrefix?: string;
  identify: (session: AgentSession) => Identity | undefined;
}
