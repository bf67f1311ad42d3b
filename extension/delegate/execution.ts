import type { LiveRun } from "../../lib/internal.js";
import type { Dispatch } from "./dispatch.ts";
import type { TaskRecording } from "./recording.ts";
import type { Task } from "./task.ts";
import type { Workspace } from "./workspace.ts";

/** One task that has left the queue, with all that running it takes. */
export interface Execution extends Dispatch {
  task: Task;
  /** Where it works: its own folder, or its workspace's. */
  cwd: string;
  workspace?: Workspace;
  /** Unset if its descriptor could not be written. */
  run?: LiveRun;
  /** Must be awaited before the child starts. */
  ready?: Promise<unknown>;
  recording: TaskRecording;
  /** The acceptance report, if it came through `structured_output`. */
  report?: unknown;
  /** Set if the child was given up on. Resolves when it does stop. */
  straggler?: Promise<unknown>;
}
