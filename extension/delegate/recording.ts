// Connects a task to the receipts: it keeps the child's file tools in scope, and puts the receipt in the task's result.

import { isInWriteScope, type RecordedCall, type RecordOptions, type TaskRecord } from "../../lib/internal.js";
import { Recording } from "../receipts/recording.ts";
import { describeCall } from "../receipts/tool-calls.ts";
import type { Dispatch } from "./dispatch.ts";
import type { Task } from "./task.ts";
import { refuseEscape, StrayWrites, type Workspace } from "./workspace.ts";

/** The tool through which a child returns its result. It writes nothing. */
export const STRUCTURED_OUTPUT = "structured_output";

/** Whether the task can write, and the settings give it a receipt. */
export function isRecorded({ parent }: Dispatch, { launch }: Task): boolean {
  return launch.canWrite && parent.host.config.receipts.record.includes("delegate");
}

/** The task as a recorder of the user's folder takes it. */
export function recordOptions(
  { parent }: Dispatch,
  { launch, label, result }: Task,
  transcript = result.sessionFile,
): RecordOptions {
  return {
    cwd: launch.cwd,
    label,
    writes: launch.writes,
    limits: parent.host.config.receipts,
    about: {
      source: "delegate",
      name: launch.id,
      agent: launch.agent.name,
      prompt: launch.task,
      runId: result.runId,
      transcript,
      cost: result.usage.cost.total,
      ...parent.origin,
    },
  };
}

/** Puts what a recorder found in the task's result. */
export function report(task: Task, record: TaskRecord): void {
  const { result } = task;
  result.receipt = record.receipt;
  result.receiptSummary = record.summary;
  result.attributedFiles = record.writtenFiles;
  result.touchedFiles = record.writtenFiles;
  result.lostWork = record.lostWork.length > 0 ? record.lostWork : undefined;
  result.warnings.push(...record.warnings);
  task.notices = record.notices;
}

export class TaskRecording {
  /** Whether a tool that can write has run. */
  mayHaveWritten = false;
  readonly #task: Task;
  readonly #cwd: string;
  readonly #workspace?: Workspace;
  /** Unset for a task that cannot write, or when the settings turn its receipt off. */
  readonly #recording?: Recording;
  readonly #strayWrites?: StrayWrites;

  /** `transcript` is where the child's transcript will be, for the receipt of a task that is killed. */
  constructor(dispatch: Dispatch, task: Task, workspace?: Workspace, transcript?: string) {
    task.recorded = true;
    this.#task = task;
    this.#cwd = workspace?.cwd ?? task.launch.cwd;
    this.#workspace = workspace;
    if (!isRecorded(dispatch, task)) return;
    const { receipts } = dispatch.delegation;
    const options = recordOptions(dispatch, task, transcript);
    this.#recording = new Recording(receipts, { ...options, cwd: this.#cwd, sourceCwd: workspace && options.cwd });
    this.#strayWrites = workspace && new StrayWrites(receipts, options, workspace);
  }

  /** Prepares for a child's tool call, or gives the reason that it may not run. */
  async beforeTool(id: string, tool: string, input: Record<string, unknown>): Promise<string | undefined> {
    const call = tool === STRUCTURED_OUTPUT ? undefined : describeCall({ id, tool, input }, this.#cwd);
    if (!call) return undefined;
    const { writes } = this.#task.launch;
    const path = call.paths?.[0];
    const refusal = path && this.#workspace && (await refuseEscape(this.#workspace, path));
    if (refusal) return refusal;
    if (path && writes && !(await isInWriteScope(this.#cwd, writes, path))) {
      return `${input.path} is outside this task's write scope (${writes.join(", ")}). Leave it alone, and say in your answer what it needs.`;
    }
    await this.before(call, input.command);
    return undefined;
  }

  async before(call: RecordedCall, command?: unknown): Promise<void> {
    const { signal } = this.#task;
    this.mayHaveWritten = true;
    await Promise.all([
      this.#recording?.before(call, signal),
      call.paths ? undefined : this.#strayWrites?.before(call, command, signal),
    ]);
  }

  async after(id: string): Promise<void> {
    await Promise.all([this.#recording?.after(id), this.#strayWrites?.after(id)]);
  }

  /** Ends the recording, and puts what it found in the task's result. */
  async finish(): Promise<TaskRecord | undefined> {
    const { result, label } = this.#task;
    if (!this.#recording) return undefined;
    const record = await this.#recording.finish({ transcript: result.sessionFile, cost: result.usage.cost.total });
    if (record) report(this.#task, record);
    else result.warnings.push(`WARNING: ${label} has no receipt: ${this.#recording.failure}`);
    await this.#strayWrites?.finish(this.#task);
    return record;
  }
}
