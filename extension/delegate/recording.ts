// Connects a task to the receipts: it keeps the child's file tools in scope, and puts the receipt in the task's result.

import { isInWriteScope, type RecordedCall, type RecordOptions, type TaskRecord } from "../../index.js";
import { Recording } from "../receipts/recording.js";
import { describeCall } from "../receipts/tool-calls.js";
import type { Dispatch } from "./dispatch.ts";
import type { Task } from "./task.ts";

/** The tool through which a child returns its result. It writes nothing. */
export const STRUCTURED_OUTPUT = "structured_output";

export class TaskRecording {
  /** Whether a tool that can write has run. */
  mayHaveWritten = false;
  readonly #task: Task;
  readonly #cwd: string;
  /** Unset for a task that cannot write, or when the settings turn its receipt off. */
  readonly #recording?: Recording;

  constructor({ delegation, parent }: Dispatch, task: Task, cwd: string) {
    const { launch, label } = task;
    task.recorded = true;
    this.#task = task;
    this.#cwd = cwd;
    const options: RecordOptions = {
      cwd,
      label,
      writes: launch.writes,
      limits: parent.host.config.receipts,
      sourceCwd: cwd === launch.cwd ? undefined : launch.cwd,
      about: {
        source: "delegate",
        name: launch.id,
        agent: launch.agent.name,
        prompt: launch.task,
        runId: task.result.runId,
        ...parent.origin,
      },
    };
    if (launch.canWrite && parent.host.config.receipts.record.includes("delegate"))
      this.#recording = new Recording(delegation.receipts, options);
  }

  /** Prepares for a child's tool call, or gives the reason that it may not run. */
  async beforeTool(id: string, tool: string, input: Record<string, unknown>): Promise<string | undefined> {
    const call = tool === STRUCTURED_OUTPUT ? undefined : describeCall({ id, tool, input }, this.#cwd);
    if (!call) return undefined;
    const { writes } = this.#task.launch;
    const path = call.paths?.[0];
    if (path && writes && !(await isInWriteScope(this.#cwd, writes, path))) {
      return `${input.path} is outside this task's write scope (${writes.join(", ")}). Leave it alone, and say in your answer what it needs.`;
    }
    await this.before(call);
    return undefined;
  }

  async before(call: RecordedCall): Promise<void> {
    this.mayHaveWritten = true;
    await this.#recording?.before(call, this.#task.signal);
  }

  async after(id: string): Promise<void> {
    await this.#recording?.after(id);
  }

  /** Ends the recording, and unless told otherwise puts what it found in the task's result. */
  async finish({ report } = { report: true }): Promise<TaskRecord | undefined> {
    const { result, label } = this.#task;
    const record = await this.#recording?.finish({ transcript: result.sessionFile, cost: result.usage.cost.total });
    if (!report || !this.#recording) return record;
    if (!record) {
      result.warnings.push(`WARNING: ${label} has no receipt: ${this.#recording.failure}`);
      return undefined;
    }
    result.receipt = record.receipt;
    result.receiptSummary = record.summary;
    result.attributedFiles = record.writtenFiles;
    result.touchedFiles = record.writtenFiles;
    result.lostWork = record.lostWork.length > 0 ? record.lostWork : undefined;
    result.warnings.push(...record.warnings);
    this.#task.notices = record.notices;
    return record;
  }
}
