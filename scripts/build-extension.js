// Builds `extension/` into `dist/`, which is what Pi and pi-subagents' runners load.
//
// Pi installs a git URL without devDependencies, so there may be no `tsc`. Node's own type stripping needs nothing, and
// keeps every line and column, so a stack trace points into the source.

import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import module from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { ROOT } from "./shell.js";

const [SOURCE, BUILT] = [join(ROOT, "extension"), join(ROOT, "dist")];
/** Pi transpiles the entry point itself. */
const ENTRY = "index.ts";
/** A string that is a relative path to a TypeScript file, as in an import, a `require` or a `new URL`. */
const SOURCE_PATH = /("\.\.?\/[\w./-]+)\.ts"/g;

/**
 * The files of a folder that end in `suffix`, as relative paths without it.
 * @param {string} folder
 * @param {string} suffix
 */
const stems = (folder, suffix) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(suffix) && name !== ENTRY)
    .map((name) => name.slice(0, -suffix.length));

/** @param {string} path */
const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.ctimeMs ?? 0;

mkdirSync(BUILT, { recursive: true });
const sources = stems(SOURCE, ".ts");
for (const stem of stems(BUILT, ".js")) if (!sources.includes(stem)) rmSync(join(BUILT, `${stem}.js`), { force: true });

const scriptChangedAt = changedAt(fileURLToPath(import.meta.url));
for (const stem of sources) {
  const [source, built] = [join(SOURCE, `${stem}.ts`), join(BUILT, `${stem}.js`)];
  if (changedAt(built) > Math.max(changedAt(source), scriptChangedAt)) continue;
  mkdirSync(dirname(built), { recursive: true });
  // Renamed into place, because a running Pi or another test may import the file at any moment.
  writeFileSync(`${built}.${process.pid}`, toJavaScript(source));
  renameSync(`${built}.${process.pid}`, built);
}

/** @param {string} source */
function toJavaScript(source) {
  try {
    const text = readFileSync(source, "utf8");
    // On a machine without Node, `bun install` runs this script itself.
    const Bun = Reflect.get(globalThis, "Bun");
    const stripped = Bun ? new Bun.Transpiler({ loader: "ts" }).transformSync(text) : module.stripTypeScriptTypes(text);
    return stripped.replaceAll(SOURCE_PATH, '$1.js"');
  } catch (cause) {
    throw new Error(`${source} cannot be built`, { cause });
  }
}
