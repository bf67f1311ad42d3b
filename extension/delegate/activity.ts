// What a child has been doing, kept within bounds for the browser and for live snapshots.

import type { AgentSessionEvent } from "@earendil-works/pi-coding-agent";
import { oneLine, tail, textOf } from "../text.ts";

const MAX_CALLS = 100;
const MAX_CALL_CHARS = 4096;
const MAX_TOOL_CHARS = 65_536;
const MAX_RESPONSE_CHARS = 32_768;

export interface ToolActivity {
  id: string;
  name: string;
  /** Its arguments, on one line. */
  args: string;
  path?: string;
  status: "RUNNING" | "DONE" | "FAILED";
  output: string;
}

export class Activity {
  readonly calls: ToolActivity[] = [];
  toolUses = 0;
  tokens = 0;
  /** In dollars. */
  cost = 0;
  phase = "starting";
  lastEventAt = Date.now();
  /** Grows with each change. */
  revision = 0;
  #responses = "";

  /** The end of all that the child has said, without its thinking. */
  get responses(): string {
    return tail(this.#responses, MAX_RESPONSE_CHARS).trim();
  }

  get unfinishedCall(): ToolActivity | undefined {
    return this.calls.findLast((call) => call.status === "RUNNING");
  }

  addText(text: string): void {
    this.#touch();
    this.#responses += text;
    // Cut only now and then, so that a stream of small deltas costs linear time.
    if (this.#responses.length > 2 * MAX_RESPONSE_CHARS) this.#responses = tail(this.#responses, MAX_RESPONSE_CHARS);
  }

  note(event: AgentSessionEvent): void {
    this.#touch();
    switch (event.type) {
      case "turn_start":
        this.phase = "waiting for the model";
        break;
      case "message_update": {
        const update = event.assistantMessageEvent;
        this.phase = update.type.startsWith("thinking") ? "thinking" : "responding";
        if (update.type === "text_start") this.addText("\n\n");
        if (update.type === "text_delta") this.addText(update.delta);
        break;
      }
      case "message_end":
        if (event.message.role !== "assistant") break;
        this.tokens += event.message.usage.totalTokens;
        this.cost += event.message.usage.cost.total;
        break;
      case "tool_execution_start":
        this.#startCall(event.toolCallId, event.toolName, event.args ?? {});
        break;
      case "tool_execution_update":
        this.#updateCall(event.toolCallId, "RUNNING", textOf(event.partialResult?.content));
        break;
      case "tool_execution_end":
        this.#updateCall(event.toolCallId, event.isError ? "FAILED" : "DONE", textOf(event.result?.content));
        break;
      case "compaction_start":
        this.phase = "compacting";
        break;
      case "auto_retry_start":
        this.phase = "waiting to retry";
        break;
    }
  }

  #touch(): void {
    this.lastEventAt = Date.now();
    this.revision++;
  }

  #startCall(id: string, name: string, input: Record<string, unknown>): void {
    const path = typeof input.path === "string" ? input.path : undefined;
    const main = input.command ?? input.pattern ?? path;
    const args = oneLine(typeof main === "string" ? main : JSON.stringify(input), 300);
    this.toolUses++;
    this.phase = `${name} ${args}`;
    if (this.calls.push({ id, name, args, path, status: "RUNNING", output: "" }) > MAX_CALLS) this.calls.shift();
  }

  #updateCall(id: string, status: ToolActivity["status"], output: string): void {
    const call = this.calls.findLast((candidate) => candidate.id === id);
    if (!call) return;
    Object.assign(call, { status, output: tail(output, MAX_CALL_CHARS) });
    let kept = 0;
    for (const older of this.calls.toReversed()) {
      kept += older.output.length;
      if (kept > MAX_TOOL_CHARS) older.output = "";
    }
  }
}
