// Records the files that a spare's loading depends on, so that it can tell later whether a new runner would differ.

import fs from "node:fs";
import module from "node:module";
import { fileURLToPath } from "node:url";

const { existsSync, statSync } = fs;

/**
 * Changes whenever the file is written or replaced. npm gives every file the same modification time, so that is no use.
 */
function stamp(path: string) {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats && `${stats.ino} ${stats.ctimeMs} ${stats.size}`;
}

export class Inputs {
  #stamps = new Map<string, string | undefined>();
  /** Paths of which only the existence was asked. */
  #existence = new Map<string, boolean>();

  add(file: unknown) {
    const path = file instanceof URL ? fileURLToPath(file) : file;
    // The kernel's own files have no lasting stamp.
    if (typeof path !== "string" || /^\/(proc|sys|dev)\//.test(path) || this.#stamps.has(path)) return;
    try {
      this.#stamps.set(path, stamp(path));
    } catch {
      // The caller's own read fails the same way, and says so.
    }
  }

  /** Runs `load`, and adds every module that it imports and every file that those read as they load. */
  async record(load: () => Promise<void>) {
    let isRecording = true;
    const hooks = module.registerHooks({
      resolve: (specifier, context, next) => {
        const resolved = next(specifier, context);
        // An overlay imports the file that it stands for, so that comes by here too.
        if (resolved.url.startsWith("file:")) this.add(new URL(resolved.url));
        return resolved;
      },
    });
    const originals = { readFileSync: fs.readFileSync, readdirSync: fs.readdirSync, existsSync };
    for (const [name, original] of Object.entries(originals)) {
      Reflect.set(fs, name, (...args: [path: string, ...unknown[]]) => {
        // A module may keep this function after the recording has ended.
        if (isRecording && original === existsSync) this.#existence.set(args[0], existsSync(args[0]));
        else if (isRecording) this.add(args[0]);
        return Reflect.apply(original, fs, args);
      });
    }
    module.syncBuiltinESMExports();
    try {
      await load();
    } finally {
      isRecording = false;
      hooks.deregister();
      Object.assign(fs, originals);
      module.syncBuiltinESMExports();
    }
  }

  /** The first file that is no longer as it was. */
  firstChanged() {
    for (const [path, existed] of this.#existence) if (existsSync(path) !== existed) return path;
    for (const [path, before] of this.#stamps) if (stamp(path) !== before) return path;
    return undefined;
  }
}
