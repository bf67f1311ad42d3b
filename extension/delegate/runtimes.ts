// The model runtimes of children, which keep their extensions from altering the parent's.

import { getSupportedThinkingLevels } from "@earendil-works/pi-ai";
import { type ModelRegistry, ModelRuntime } from "@earendil-works/pi-coding-agent";

export class Runtimes {
  /** Those that we made, until they have been disposed of. */
  readonly #own = new Set<ModelRuntime>();

  /**
   * The parent's own runtime, with its in-memory keys, where that is safe and Pi still keeps it there.
   * An extension could register a provider, so a child that loads any gets a runtime of its own.
   */
  async forChild(registry: ModelRegistry, hasExtensions: boolean): Promise<ModelRuntime> {
    const parents: unknown = Reflect.get(registry, "runtime");
    if (!hasExtensions && parents instanceof ModelRuntime) return parents;
    const runtime = await ModelRuntime.create();
    this.#own.add(runtime);
    await copyProviders(registry, parents, runtime);
    return runtime;
  }

  /**
   * Disposes of a runtime, unless it is the parent's. Resolves once any login that it is refreshing has been saved: the
   * provider has revoked the old token by then, so quitting sooner would log the user out. It never rejects.
   */
  async release(runtime: ModelRuntime): Promise<void> {
    if (!this.#own.has(runtime)) return;
    // Pi 1.10 can only wait.
    await (runtime.dispose?.() ?? runtime.settleCredentialWrites()).catch(() => {});
    this.#own.delete(runtime);
  }

  /** Releases those that are left, such as the runtime of a child that would not stop. */
  async releaseAll(): Promise<void> {
    await Promise.all([...this.#own].map((runtime) => this.release(runtime)));
  }
}

async function copyProviders(registry: ModelRegistry, parents: unknown, runtime: ModelRuntime): Promise<void> {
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
}
