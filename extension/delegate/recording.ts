// Connects a task to the receipts: it opens the task's recording, and puts the receipt in the task's result.

import type { LateFacts, RecordOptions, TaskRecord } from "../../lib/internal.js";
import { warningsOf } from "../receipts/notices.ts";
import { Recording } from "../receipts/recording.ts";
import type { CallRecorder, WritingCall } from "../receipts/tool-calls.ts";
import type { Dispatch } from "./dispatch.ts";
import type { TaskResult } from "./result.ts";
import type { Task } from "./task.ts";
import { StrayWrites, type Workspace } from "./workspace.ts";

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
      ...lateFacts(result),
      transcript,
      ...parent.origin,
    },
  };
}

function lateFacts({ sessionFile, usage, model, output }: TaskResult): LateFacts {
  return { transcript: sessionFile, cost: usage.cost.total, model, answer: output || undefined };
}

/** Puts what a recorder found in the task's result. */
export function report(task: Task, record: TaskRecord): void {
  const { result } = task;
  result.receipt = record.receipt;
  result.receiptSummary = record.summary;
  result.attributedFiles = record.writtenFiles;
  result.touchedFiles = record.writtenFiles;
  result.lostWork = record.lostWork.length > 0 ? record.lostWork : undefined;
  result.warnings.push(...warningsOf(record));
}

/** A call that a task makes. */
export interface TaskCall extends WritingCall {
  /** Whether it runs behind the workspace's boundary, and so cannot write the user's files. */
  isConfined?: boolean;
}

/** Lasts for the whole task: each attempt's child, an external runner, and the commands that verify it. */
export class TaskRecording implements CallRecorder {
  /** Whether a tool that can write has run. */
  mayHaveWritten = false;
  readonly #task: Task;
  /** Unset for a task that cannot write, or when the settings turn its receipt off. */
  readonly #recording?: Recording;
  readonly #strayWrites?: StrayWrites;

  /** `transcript` is where the child's transcript will be, for the receipt of a task that is killed. */
  constructor(dispatch: Dispatch, task: Task, workspace?: Workspace, transcript?: string) {
    task.recorded = true;
    this.#task = task;
    if (!isRecorded(dispatch, task)) return;
    const { receipts } = dispatch.delegation;
    const options = recordOptions(dispatch, task, transcript);
    const cwd = workspace?.cwd ?? options.cwd;
    this.#recording = new Recording(receipts, {
      ...options,
      cwd,
      sourceCwd: workspace && options.cwd,
      workspaceId: workspace?.id,
    });
    this.#strayWrites = workspace && new StrayWrites(receipts, options, workspace);
  }

  async before({ isConfined, ...call }: TaskCall): Promise<string | undefined> {
    const { signal } = this.#task;
    this.mayHaveWritten = true;
    const [refusal] = await Promise.all([
      this.#recording?.before(call, signal),
      // The command runs in the workspace, so the guard of the user's folder has no say.
      call.paths || isConfined ? undefined : this.#strayWrites?.before({ ...call, awareness: undefined }, signal),
    ]);
    return refusal;
  }

  async after(id: string, succeeded?: boolean): Promise<string | undefined> {
    const [note] = await Promise.all([this.#recording?.after(id, succeeded), this.#strayWrites?.after(id, succeeded)]);
    return note;
  }

  /** Ends the recording, and puts what it found in the task's result. */
  async finish(): Promise<TaskRecord | undefined> {
    const { result, label } = this.#task;
    if (!this.#recording) return undefined;
    const record = await this.#recording.finish(lateFacts(result));
    if (record) report(this.#task, record);
    else result.warnings.push(`WARNING: ${label} has no receipt: ${this.#recording.failure}`);
    await this.#strayWrites?.finish(this.#task);
    return record;
  }
}
