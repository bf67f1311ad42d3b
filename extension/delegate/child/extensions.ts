// The extensions that a child loads.

import { DefaultPackageManager, SettingsManager } from "@earendil-works/pi-coding-agent";
import type { ModelCandidate } from "../../../lib/internal.js";
import type { Execution } from "../execution.ts";

/** The agent's own extensions, and its provider's. Those must be installed already: a launch never installs. */
export function extensionPaths({ delegation: { agentDir }, task }: Execution, model: ModelCandidate): string[] {
  const installed = model.extensions.map((source) => {
    const packages = new DefaultPackageManager({
      cwd: agentDir,
      agentDir,
      settingsManager: SettingsManager.inMemory(),
    });
    const path = packages.getInstalledPath(source, "user");
    if (!path)
      throw new Error(`providerExtensions names '${source}', which is not installed. Run: pi install ${source}`);
    return path;
  });
  return [...task.launch.extensions, ...installed];
}
