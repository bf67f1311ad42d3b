// The extensions that a child loads, and the model runtime that keeps them from altering the parent's.

import { getSupportedThinkingLevels } from "@earendil-works/pi-ai";
import {
  DefaultPackageManager,
  type ModelRegistry,
  ModelRuntime,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";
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

/**
 * The parent's own runtime, with its in-memory keys, where that is safe and Pi still keeps it there.
 * An extension could register a provider, so a child that loads any gets a runtime of its own.
 */
export async function modelRuntimeFor(registry: ModelRegistry, hasExtensions: boolean): Promise<ModelRuntime> {
  const parents: unknown = Reflect.get(registry, "runtime");
  if (!hasExtensions && parents instanceof ModelRuntime) return parents;
  const runtime = await ModelRuntime.create();
  for (const id of registry.getRegisteredProviderIds()) {
    const [native, config] = [registry.getRegisteredNativeProvider(id), registry.getRegisteredProviderConfig(id)];
    if (native) runtime.registerNativeProvider(native);
    else if (config) runtime.registerProvider(id, config);
  }
  // Pi has no public way to list the routes of virtual models. Without them, only those models are missing.
  const virtual: unknown = parents instanceof ModelRuntime && Reflect.get(parents, "virtualModels");
  for (const ofProvider of virtual instanceof Map ? virtual.values() : []) {
    for (const { model, route } of ofProvider.values())
      runtime.registerVirtualModel({ ...model, thinkingLevels: getSupportedThinkingLevels(model), route });
  }
  await runtime.refresh({ allowNetwork: false });
  return runtime;
}
