// What a recorder needs to know of a call to one of Pi's tools.

import type { RecordedCall, ToolTraits } from "../../lib/internal.js";
import type { Sdk } from "../drop-in/sdk-copies.ts";
import type { Awareness } from "./awareness.ts";
import { type Input, toolPath } from "./tool-paths.ts";

/** A call as an agent makes it. */
export interface ToolCall {
  id: string;
  tool: string;
  input: Input;
}

/** A call that can change files. */
export interface WritingCall extends RecordedCall {
  /** The text of a shell's command. */
  command?: string;
  /** The text that a `write` puts in its file. */
  content?: string;
  /** What the agent that makes the call knows. A call without it is recorded, but not guarded. */
  awareness?: Awareness;
}

/** Takes the calls of one agent that can change files. */
export interface CallRecorder {
  /**
   * Await this before the call runs. It gives a reason if the call must not run.
   * @param signal Stops the scan, when the user stops the agent.
   */
  before(call: WritingCall, signal?: AbortSignal): Promise<string | undefined>;
  /**
   * Await this once the call has ended, however it did. It gives a note if the agent should be told something.
   * @param succeeded Whether the tool reports that it did its work.
   */
  after(id: string, succeeded?: boolean): Promise<string | undefined>;
}

/** @param cwd The agent's folder. */
export async function describeCall(
  sdk: Sdk,
  { id, tool, input }: ToolCall,
  { kind, takesPath }: ToolTraits,
  cwd: string,
): Promise<WritingCall> {
  if (kind === "shell") return typeof input.command === "string" ? { id, command: input.command } : { id, tool };
  // A call whose file is unknown may change any.
  const file = takesPath ? await toolPath(sdk, kind, input, cwd).catch(() => undefined) : undefined;
  if (file === undefined) return { id, tool };
  const content = kind === "write" && typeof input.content === "string" ? input.content : undefined;
  return { id, paths: [file], isEdit: kind === "edit", content };
}
