// Showing a launch's extension bindings to its child's extensions, and to nobody else.
//
// Extensions read them from `process.env`, which the parent and all children share. Setting the real
// variable would hand it to any sibling that starts a shell meanwhile. So while a child's extensions
// load, `process.env` is a view that has the variable only for code that this launch is running.

import { AsyncLocalStorage } from "node:async_hooks";
import { DefaultResourceLoader, SettingsManager } from "@earendil-works/pi-coding-agent";
import { normalizeExtensionBindings } from "../../../lib/internal.js";
import { Slots } from "../waiting.ts";

export const BINDINGS_VARIABLE = "PI_SUBAGENT_EXTENSION_BINDINGS";

const turns = new Slots(1);

export async function withBindings<T>(
  bindings: unknown,
  place: { cwd: string; agentDir: string },
  load: () => Promise<T>,
): Promise<T> {
  const json = normalizeExtensionBindings(bindings)?.json;
  const endTurn = await turns.take();
  const real = process.env;
  const launch = new AsyncLocalStorage<true>();
  const isOurs = (key: PropertyKey) => key === BINDINGS_VARIABLE && launch.getStore();
  const described =
    json === undefined ? undefined : { value: json, enumerable: true, configurable: true, writable: true };
  try {
    await forgetLoadedExtensions(place);
    process.env = new Proxy(real, {
      get: (env, key) => (isOurs(key) ? json : Reflect.get(env, key)),
      set: (env, key, value) => Reflect.set(env, key, value),
      has: (env, key) => (isOurs(key) ? json !== undefined : key in env),
      ownKeys: (env) => [
        ...new Set([...Reflect.ownKeys(env), ...(launch.getStore() && described ? [BINDINGS_VARIABLE] : [])]),
      ],
      getOwnPropertyDescriptor: (env, key) => (isOurs(key) ? described : Reflect.getOwnPropertyDescriptor(env, key)),
    });
    return await launch.run(true, load);
  } finally {
    process.env = real;
    launch.disable();
    endTurn();
  }
}

/**
 * Pi keeps each extension module that it has run, so one that reads its bindings at the top level would
 * keep the first child's. A loader's second `reload` is the public way to make Pi forget them.
 */
async function forgetLoadedExtensions(place: { cwd: string; agentDir: string }): Promise<void> {
  const nothing = { noExtensions: true, noSkills: true, noPromptTemplates: true, noThemes: true, noContextFiles: true };
  const loader = new DefaultResourceLoader({ ...place, ...nothing, settingsManager: SettingsManager.inMemory() });
  await loader.reload();
  await loader.reload();
}
