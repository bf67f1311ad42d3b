// The tools that build every platform's binary on one Linux x64 machine, at fixed versions.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { condaPrefix } from "../setup.js";
import { run } from "../shell.js";

const PACKAGES = ["rust=1.95.0", "rust-src=1.95.0", "zig=0.15.2", "llvm-tools=20", "pip"];
/** It makes zig cargo's C compiler and linker. Its authors publish its binary on PyPI. */
const ZIGBUILD = "cargo-zigbuild==0.24.1";

/** Fetches the tools on first use, and gives an environment whose PATH starts with them. */
export function toolchainEnv() {
  const bin = join(condaPrefix("cross", PACKAGES), "bin");
  if (!existsSync(join(bin, "cargo-zigbuild"))) {
    run(join(bin, "python"), ["-m", "pip", "install", "--quiet", "--no-deps", "--root-user-action=ignore", ZIGBUILD]);
  }
  return { ...process.env, PATH: bin + delimiter + process.env.PATH };
}
