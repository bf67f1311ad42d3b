// The check of `npm run dist`, on small libraries that each have one fault. It needs that command's toolchain.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { faultsOf } from "../../scripts/dist/inspect.js";
import { toolchainEnv } from "../../scripts/dist/toolchain.js";
import { targetNamed } from "../../scripts/platforms.js";
import { scratch, sh, write } from "../support/repo.js";

const folder = write(scratch(), {
  "addon.c": "int pthread_detach(long); int napi_register_module_v1(void) { return pthread_detach(0); }",
  // With an odd number of imports, only padding aligns the string table.
  "odd.c":
    "extern int optind, opterr; int getpid(); int napi_register_module_v1(void) { return getpid() + optind + opterr; }",
  "other.c": "int pthread_detach(long thread) { return 0; }",
});
// With its sanitizer, zig would first compile a runtime for each target.
const CC = "zig cc -shared -fno-sanitize=undefined";
const linux = (glibc) => `${CC} -target x86_64-linux-gnu.${glibc}`;
const KEPT = "-Wl,-z,nodelete";

for (const [name, platform, build, expected] of [
  ["no fault", "linux-x64-gnu", `${linux("2.28")} ${KEPT} addon.c`, /^$/],
  ["another processor", "linux-arm64-gnu", `${linux("2.28")} ${KEPT} addon.c`, /^its format is elf64-x86-64, not/],
  ["no entry", "linux-x64-gnu", `${linux("2.28")} ${KEPT} other.c`, /^it does not export napi_register_module_v1$/],
  ["a newer glibc", "linux-x64-gnu", `${linux("2.34")} ${KEPT} addon.c`, /^it needs glibc 2\.34, and Node only 2\.28$/],
  ["code that can be unloaded", "linux-x64-gnu", `${linux("2.28")} addon.c`, /^it can be unloaded$/],
  ["the wrong C library", "linux-x64-musl", `${linux("2.28")} addon.c`, /it needs libpthread\.so\.0/],
  [
    "a library of its own",
    "linux-x64-gnu",
    `${linux("2.28")} other.c -o libother.so; ${linux("2.28")} ${KEPT} addon.c -L. -lother`,
    /^it needs \S*libother\.so$/,
  ],
  [
    "a symbol from nowhere",
    "darwin-arm64",
    `${CC} -target aarch64-macos.11.0 -Wl,-undefined,dynamic_lookup -Dpthread_detach=absent addon.c`,
    /^no library defines _absent$/,
  ],
  ["symbols that the linker stripped", "darwin-arm64", `${CC} -target aarch64-macos.11.0 -Wl,-S,-x odd.c`, /^$/],
  [
    "symbols that objcopy stripped",
    "darwin-arm64",
    `${CC} -target aarch64-macos.11.0 odd.c -o whole; strip() { llvm-objcopy --strip-all whole "$2"; }; strip`,
    /its string table is off an 8-byte boundary/,
  ],
  ["a newer macOS", "darwin-arm64", `${CC} -target aarch64-macos.13.0 addon.c`, /^it needs macOS 13\.0,/],
]) {
  test(`a binary with ${name}`, () => {
    sh(folder, `${build} -o subagents_addon.dylib`, toolchainEnv());
    assert.match(faultsOf(join(folder, "subagents_addon.dylib"), targetNamed(platform)).join("; "), expected);
  });
}
