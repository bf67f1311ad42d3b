// One task's side of the receipts: telling the recorder of its tool calls, and keeping them in scope.

import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { isInWriteScope, type RecordedCall, type TaskRecord, type TaskRecorder, toolCanWrite } from "../../index.js";
import type { Dispatch } from "./dispatch.ts";
import type { Task } from "./task.ts";
import { messageOf } from "./text.ts";

/** The tool through which a child returns its result. It writes nothing. */
export const STRUCTURED_OUTPUT = "structured_output";

export class Recording {
  /** Whether a tool that can write has run. */
  mayHaveWritten = false;
  readonly #task: Task;
  readonly #cwd: string;
  readonly #open = new Set<string>();
  /** Each use waits for the one before. It gives no recorder once anything has failed. */
  #recorder: Promise<TaskRecorder | undefined>;
  #failure = "the task cannot write";

  constructor({ delegation, parent }: Dispatch, task: Task, cwd: string) {
    const { launch, label } = task;
    task.recorded = true;
    this.#task = task;
    this.#cwd = cwd;
    const options = {
      cwd,
      label,
      writes: launch.writes,
      limits: parent.host.config.receipts,
      sourceCwd: cwd === launch.cwd ? undefined : launch.cwd,
    };
    this.#recorder = launch.canWrite
      ? delegation.receipts.record(options).catch((error) => this.#giveUp(error))
      : Promise.resolve(undefined);
  }

  /** Prepares for a child's tool call, or gives the reason that it may not run. */
  async beforeTool(id: string, tool: string, input: Record<string, unknown>): Promise<string | undefined> {
    if (tool === STRUCTURED_OUTPUT || !toolCanWrite(tool)) return undefined;
    const { writes } = this.#task.launch;
    const path =
      (tool === "edit" || tool === "write") && typeof input.path === "string"
        ? targetOf(input.path, this.#cwd)
        : undefined;
    if (path && writes && !(await isInWriteScope(this.#cwd, writes, path))) {
      return `${input.path} is outside this task's write scope (${writes.join(", ")}). Leave it alone, and say in your answer what it needs.`;
    }
    await this.before({ id, paths: path ? [path] : undefined, isEdit: tool === "edit" });
    return undefined;
  }

  before(call: RecordedCall): Promise<unknown> {
    this.mayHaveWritten = true;
    this.#open.add(call.id);
    return this.#use((recorder) => recorder.before(call));
  }

  async after(id: string): Promise<void> {
    if (this.#open.delete(id)) await this.#use((recorder) => recorder.after(id));
  }

  /** Ends the recording, and unless told otherwise puts what it found in the task's result. */
  async finish({ report } = { report: true }): Promise<TaskRecord | undefined> {
    const { result, launch, label } = this.#task;
    const recorder = await this.#recorder;
    this.#recorder = Promise.resolve(undefined);
    const record = await recorder?.finish().catch((error) => this.#giveUp(error));
    if (!report || !launch.canWrite) return record;
    if (!record) {
      result.warnings.push(`WARNING: ${label} has no receipt: ${this.#failure}`);
      return undefined;
    }
    result.receipt = record.receipt;
    result.receiptSummary = record.summary;
    result.attributedFiles = record.writtenFiles;
    result.touchedFiles = record.writtenFiles;
    result.lostWork = record.lostWork.length > 0 ? record.lostWork : undefined;
    result.warnings.push(...record.warnings);
    return record;
  }

  #use(work: (recorder: TaskRecorder) => Promise<unknown>): Promise<unknown> {
    this.#recorder = this.#recorder.then(async (recorder) => {
      try {
        if (recorder) await work(recorder);
        return recorder;
      } catch (error) {
        // Finishing frees its hold on the tree.
        await recorder?.finish().catch(() => {});
        return this.#giveUp(error);
      }
    });
    return this.#recorder;
  }

  /** Trouble costs the receipt, never the task. */
  #giveUp(error: unknown): undefined {
    this.#failure = messageOf(error);
    return undefined;
  }
}

/** The file that Pi's `edit` and `write` take a `path` argument to mean. Pi does not export its own resolver. */
function targetOf(path: string, cwd: string): string {
  const name = path.replace(/[\u00a0\u2000-\u200a\u202f\u205f\u3000]/g, " ").replace(/^@/, "");
  // On Windows, Pi also takes the spellings of Git Bash, Cygwin and WSL.
  const native = process.platform === "win32" ? name.replace(/^\/(?:mnt\/|cygdrive\/)?([a-z])(?:\/|$)/i, "$1:/") : name;
  return resolve(cwd, native.startsWith("file://") ? fileURLToPath(native) : native.replace(/^~(?=$|[\\/])/, homedir));
}
