// Compiles the addon for one platform.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { libraryName, strippingFor } from "../platforms.js";
import { ROOT, run } from "../shell.js";
import { toolchainEnv } from "./toolchain.js";

/** The function that Node looks up in an addon. */
export const ENTRY = "napi_register_module_v1";
/** The oldest systems that Node 22 runs on. */
export const OLDEST = { glibc: "2.28", macOS: "11.0" };

/**
 * For MinGW, napi's build scripts insist on linking a `libnode.dll`, which Node does not ship. The addon finds
 * Node's functions in the program that loads it, so an empty archive under that name is enough.
 * @param {string} folder
 */
function emptyLibnode(folder) {
  mkdirSync(folder, { recursive: true });
  for (const name of ["libnode.dll", "libnode.a"]) writeFileSync(join(folder, name), "!<arch>\n");
  return folder;
}

/**
 * libgit2-sys links two of Apple's frameworks, which it uses only for HTTPS, and zig has no copy of them.
 * These stand-ins declare no symbols, and the check of the binary fails if one is missed.
 * @param {string} folder
 */
function emptyFrameworks(folder) {
  for (const name of ["Security", "CoreFoundation"]) {
    const stub = [
      "--- !tapi-tbd",
      "tbd-version: 4",
      "targets: [ x86_64-macos, arm64-macos ]",
      `install-name: '/System/Library/Frameworks/${name}.framework/Versions/A/${name}'`,
      "...\n",
    ];
    mkdirSync(join(folder, `${name}.framework`), { recursive: true });
    writeFileSync(join(folder, `${name}.framework`, `${name}.tbd`), stub.join("\n"));
  }
  return ["-L", `framework=${folder}`, "-C", "link-arg=-Wl,-dead_strip_dylibs"];
}

/**
 * cargo-zigbuild drops rustc's list of a DLL's exports. Without one the linker exports every symbol, which is too many.
 * @param {string} file
 */
function exportList(file) {
  writeFileSync(file, `EXPORTS\n${ENTRY}\n`);
  return ["-C", `link-arg=${file}`];
}

/**
 * Gives the path of the library that cargo wrote.
 * @param {import("../../lib/targets.js").Target} target
 * @param {"dist" | "quick"} profile
 */
export function compile({ triple, os, libc }, profile) {
  const targetDir = join(ROOT, "target", "dist");
  const env = {
    ...toolchainEnv(),
    ...strippingFor(triple),
    CARGO_TARGET_DIR: targetDir,
    MACOSX_DEPLOYMENT_TARGET: OLDEST.macOS,
    // A shared library cannot hold its own copy of musl.
    RUSTFLAGS: libc === "musl" ? "-C target-feature=-crt-static" : "",
    // conda-forge has Rust's standard library for few targets, so cargo compiles it, which needs this switch.
    RUSTC_BOOTSTRAP: "1",
    LIBNODE_PATH: emptyLibnode(join(targetDir, "libnode")),
  };
  const target = libc === "glibc" ? `${triple}.${OLDEST.glibc}` : triple;
  const flags = ["--locked", "-Zbuild-std=std,panic_unwind", "--profile", profile, "--target", target];
  const linking = [
    ...(os === "darwin" ? emptyFrameworks(join(targetDir, "frameworks")) : []),
    ...(os === "win32" ? exportList(join(targetDir, "exports.def")) : []),
  ];
  run("cargo-zigbuild", ["rustc", "--package", "subagents-addon", ...flags, "--", ...linking], { env });
  return join(targetDir, triple, profile, libraryName(triple));
}
