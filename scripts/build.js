// Builds the extension and the release addon with Node and cargo alone: `prepare` runs this without devDependencies.
// Usage: node scripts/build.js [--target <Rust triple>]

import { copyFileSync, mkdirSync, renameSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { binaryName, TARGETS, targetNames } from "../lib/targets.js";
import { libraryName, strippingFor } from "./platforms.js";
import { useNewEnoughNode } from "./setup.js";
import { ask, ROOT, run, stop } from "./shell.js";

const { target } = parseArgs({ options: { target: { type: "string" } } }).values;
const host =
  ask("rustc", ["-vV"])?.match(/^host: (.+)$/m)?.[1] ??
  stop("Building pi-native-subagents needs Rust 1.95 or newer and a C compiler. Install Rust from https://rustup.rs.");
const triple = target ?? host;
const targetDir = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target");

run(useNewEnoughNode(), ["--disable-warning=ExperimentalWarning", "scripts/build-extension.js"]);

// napi writes the exports' types here as it compiles, for scripts/generate.js.
const typeDefs = join(targetDir, "type-defs");
mkdirSync(typeDefs, { recursive: true });
/** @type {NodeJS.ProcessEnv} */
const env = {
  ...process.env,
  ...strippingFor(host, triple),
  CARGO_TARGET_DIR: targetDir,
  NAPI_TYPE_DEF_TMP_FOLDER: typeDefs,
};
// A shared library cannot hold musl; on Windows the C runtime goes in, so that users need no redistributable.
if (triple.endsWith("musl")) env.RUSTFLAGS = `${env.RUSTFLAGS ?? ""} -C target-feature=-crt-static`;
if (triple.endsWith("msvc")) env.RUSTFLAGS = `${env.RUSTFLAGS ?? ""} -C target-feature=+crt-static`;
run("cargo", ["build", "--release", "--locked", "-p", "subagents-addon", ...(target ? ["--target", target] : [])], {
  env,
});

const name = TARGETS.find((known) => known.triple === triple)?.name ?? targetNames(process.platform, process.arch)[0];
const binary = join(ROOT, binaryName(String(name)));
// Renamed into place: writing over a library that a running Pi has loaded would crash that Pi.
copyFileSync(join(targetDir, target ?? "", "release", libraryName(triple)), `${binary}.${process.pid}`);
renameSync(`${binary}.${process.pid}`, binary);
