// The addon. `index.d.ts` documents each export.

import { binding } from "./lib/binding.js";

export { createIsolatedWorkspaces, createScratchWorkspace, snapshotTrackedMutationsAsync } from "./lib/abortable.js";
export { normalizeExtensionBindings } from "./lib/bindings.js";
export { agentDefinitionDigest, launchBindingDigest, stableJsonDigest } from "./lib/digest.js";
export { findTouchedOverlaps } from "./lib/overlap.js";
export { PauseController } from "./lib/pause.js";
export { addonPath, defaultAgentDir } from "./lib/places.js";

export const {
  acceptanceInstructions,
  addonVersion,
  agentRoster,
  batchOverlapWarning,
  beginRun,
  buildTimeoutRecoverySummary,
  checkCapabilityCeiling,
  checkFastMode,
  checkPoolReuse,
  checkThinkingCeiling,
  collectTrackedMutationEvidence,
  collectTrackedMutationEvidenceSync,
  createProbeRepository,
  decideAfterFailure,
  discoverAgents,
  exceedsToolBudget,
  excludeModel,
  formatTouchedOverlapWarning,
  IsolatedWorkspace,
  inspectAgents,
  isInWriteScope,
  judgeAcceptance,
  judgeCompletion,
  LiveRun,
  leftoverProcesses,
  loadDelegateConfig,
  locateAgents,
  monitorStatus,
  newId,
  parentAllowsTool,
  parseDelegateCall,
  parseWorkflowLaunches,
  placeInWorkspace,
  Proposals,
  pruneRuns,
  ReceiptHistory,
  Receipts,
  reachedLimit,
  readRecoveryDescriptor,
  recallContractVerdict,
  recoverAfterCrash,
  rememberContractVerdict,
  resolveLaunches,
  resolveModelName,
  ScratchWorkspace,
  snapshotTrackedMutations,
  stagedFiles,
  structuredOutputParameters,
  TaskRecorder,
  toolCanWrite,
  verifyModel,
  WriteLedger,
} = binding;
