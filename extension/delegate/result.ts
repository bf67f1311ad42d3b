// What a call reports in `details`. It is stored in the session, so it is plain data.

import type { Usage } from "@earendil-works/pi-ai";
import type {
  AcceptanceVerdict,
  DelegateTask,
  FileMutationEffect,
  Integration,
  LeftOut,
  LeftoverProcess,
  LostWork,
  PauseState,
  Receipt,
  TimeoutRecoverySummary,
  WorkspaceKind,
} from "../../lib/internal.js";

export type FailureKind = "cancelled" | "stalled" | "model_error" | "deadline_exceeded" | "limit_reached";
export type TaskStatus = "pending" | "running" | "done" | "failed";
export type BatchStatus = "running" | "cancelling" | "done" | "failed" | "cancelled";

export interface TaskResult {
  index: number;
  id?: string;
  agent: string;
  ok: boolean;
  output: string;
  error?: string;
  failureKind?: FailureKind;
  /** The child did not stop when told to, and may still be writing. */
  incomplete?: "quiescence_abandoned";
  durationMs: number;
  tokens: number;
  usage: Usage;
  model?: string;
  attemptedModels?: string[];
  runId?: string;
  sessionFile?: string;
  artifactPaths?: Record<string, string>;
  /** Holds the whole output, when the model gets only its end. */
  outputFile?: string;
  launchContractDigest: string;
  workspace: WorkspaceKind;
  serializedGroup?: number;
  attributedFiles: string[];
  touchedFiles: string[];
  structuredOutput?: unknown;
  acceptance?: AcceptanceVerdict;
  effects?: { fileMutation: FileMutationEffect };
  timeoutRecovery?: TimeoutRecoverySummary;
  integration?: Integration;
  /** What its workspace lacked. */
  leftOut?: LeftOut[];
  /** What changed in the user's files while its shell ran in a workspace with no boundary. */
  strayReceipts?: Receipt[];
  receipt?: Receipt;
  receiptSummary?: string;
  /** What its shell calls started that was still running when it ended. */
  leftoverProcesses?: LeftoverProcess[];
  lostWork?: LostWork[];
  warnings: string[];
}

export interface TaskProgress {
  index: number;
  id?: string;
  agent: string;
  /** The start of its prompt. */
  task: string;
  status: TaskStatus;
  paused: boolean;
  waitingFor?: number;
  /** What it has asked its parent, while it waits for the answer. */
  question?: string;
  /** What it is doing, or why it waits. */
  phase: string;
  model?: string;
  durationMs: number;
  tokens: number;
  /** In dollars. Results stored by earlier releases lack it. */
  cost?: number;
  toolUses: number;
  /** The end of its latest text. */
  preview: string;
}

export interface WorkflowOutcome {
  status: "complete" | "failed";
  /** What the script returned, and that as text. */
  value?: unknown;
  text: string;
  error?: string;
  resolution?: "failed-child" | "interrupted-child" | "settled-awaiting-resume";
}

export interface DelegateDetails {
  tasks: DelegateTask[];
  /** Those of the tasks that have ended. */
  results: TaskResult[];
  progress: TaskProgress[];
  ticketId?: string;
  status?: BatchStatus;
  pauseState?: PauseState;
  elapsedMs?: number;
  overlapWarning?: string;
  dispatchWarning?: string;
  serializedNotice?: string;
  crossLeafDelivery?: boolean;
  workflow?: WorkflowOutcome;
}

/** Whether the batch had yet to end when these details were taken. */
export function isUnderWay({ status }: DelegateDetails): boolean {
  return status === "running" || status === "cancelling";
}
