// The addon. `index.d.ts` documents each export.

import { binding } from "./lib/binding.js";

export { normalizeExtensionBindings } from "./lib/bindings.js";
export { agentDefinitionDigest, launchBindingDigest, stableJsonDigest } from "./lib/digest.js";
export { findTouchedOverlaps } from "./lib/overlap.js";
export { PauseController } from "./lib/pause.js";
export { addonPath, defaultAgentDir } from "./lib/places.js";
export { snapshotTrackedMutationsAsync } from "./lib/snapshot.js";

export const {
  addonVersion,
  buildTimeoutRecoverySummary,
  collectTrackedMutationEvidence,
  collectTrackedMutationEvidenceSync,
  createProbeRepository,
  formatTouchedOverlapWarning,
  recallContractVerdict,
  rememberContractVerdict,
  snapshotTrackedMutations,
} = binding;
