// One stretch of an agent's work, which gets one receipt. Nothing is opened until a tool that can write is called.

import {
  defaultAgentDir,
  type LateFacts,
  loadDelegateConfig,
  Receipts,
  type RecordOptions,
} from "../../../lib/internal.js";
import { Recording } from "../recording.ts";
import type { CallRecorder, WritingCall } from "../tool-calls.ts";
import { noteProblem, state } from "./process-state.ts";

export type Subject = RecordOptions & { about: RecordOptions["about"] & { source: "prompt" | "subagent" } };

/** The word for each source in the setting `receipts.record`. */
const SETTING = { prompt: "prompts", subagent: "subagents" } as const;

let store: Receipts | undefined;
export const receipts = () => (store ??= new Receipts(defaultAgentDir()));

export class Work implements CallRecorder {
  readonly #describe: () => Subject;
  #opened: Promise<{ recording: Recording; subject: Subject } | undefined> | undefined;

  /** @param describe Asked once, when the recording opens. */
  constructor(describe: () => Subject) {
    this.#describe = describe;
  }

  /** Whether a tool that can write has been called. */
  get isOpen() {
    return this.#opened !== undefined;
  }

  /** Opens the recording, unless the settings leave this kind of work out. */
  open() {
    this.#opened ??= this.#open().catch((error) => void noteProblem("Recording failed", error));
    return this.#opened;
  }

  async #open() {
    if (state.isUnloaded) return undefined;
    const subject = this.#describe();
    const { config } = await loadDelegateConfig(defaultAgentDir(), state.config);
    state.config = config;
    if (!config.receipts.record.includes(SETTING[subject.about.source])) return undefined;
    return { subject, recording: new Recording(receipts(), { ...subject, limits: config.receipts }) };
  }

  async before(call: WritingCall, signal?: AbortSignal) {
    return (await this.open())?.recording.before(call, signal);
  }

  async after(id: string, succeeded?: boolean) {
    return (await this.#opened)?.recording.after(id, succeeded);
  }

  /**
   * Gives what was found, or nothing if the recording never opened or failed. It never rejects.
   * @param late What is known only at the end.
   */
  async finish(late?: LateFacts) {
    const opened = await this.#opened;
    if (!opened) return undefined;
    const { recording, subject } = opened;
    const record = await recording.finish(late);
    if (record?.receipt) state.stored[subject.about.source]++;
    else if (!record) noteProblem(`${subject.label} has no receipt`, recording.failure);
    else if (record.warnings.length > 0) noteProblem(subject.label, record.warnings.join(" "));
    return record;
  }
}
