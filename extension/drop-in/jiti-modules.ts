// Finds the modules that jiti ran for an extension before our package was loaded.
//
// jiti keeps them by path in a plain object that it shows to nobody, and looks there before each import. A getter on
// `Object.prototype`, named after a file that is yet to be imported, is therefore called with that object as `this`.
// The getters are not enumerable, and the first use of one removes them all. If jiti ever keeps its modules in another
// way, no getter is called and nothing is found.

import { readdirSync } from "node:fs";
import { dirname, join, sep } from "node:path";

type JitiCache = Record<string, { loaded?: boolean; exports: object } | undefined>;

/** Gives the exports of a file that jiti has run to its end, and nothing for any other file. */
export type JitiModules = (file: string) => object | undefined;

/**
 * A bundler's private file, which only the files beside it import, by a relative path. No other file may have a
 * getter: jiti would take an import of its absolute path for one of Pi's packages, since it tests for those with `in`.
 */
const CHUNK = /^chunk-\w+\.js$/;

/** jiti writes paths with forward slashes on Windows too. */
const keyOf = (file: string) => file.replaceAll(sep, "/");

/**
 * Calls `settle` once, just before jiti next imports a chunk beside `entry`. It gets no modules if that import is not
 * made by the extension as it was loaded: after an early /reload, say, or by another extension.
 */
export function findJitiModules(entry: string, settle: (modules?: JitiModules) => void): void {
  const folder = dirname(entry);
  const keys = readdirSync(folder)
    .filter((name) => CHUNK.test(name))
    .map((name) => keyOf(join(folder, name)));

  const finish = (cache: JitiCache) => {
    for (const key of keys) Reflect.deleteProperty(Object.prototype, key);
    const isAtRest = cache[keyOf(entry)] && Object.values(cache).every((module) => module?.loaded);
    settle(isAtRest ? (file) => exportsIn(cache, file) : undefined);
  };
  for (const key of keys) {
    Reflect.defineProperty(Object.prototype, key, {
      configurable: true,
      get(this: JitiCache) {
        finish(this);
        return undefined;
      },
      // jiti stores a module without a look-up if that import was already under way.
      set(this: JitiCache, module: JitiCache[string]) {
        finish({});
        this[key] = module;
      },
    });
  }
}

function exportsIn(cache: JitiCache, file: string) {
  const module = cache[keyOf(file)];
  return module?.loaded ? module.exports : undefined;
}
