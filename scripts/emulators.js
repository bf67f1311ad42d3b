// Node for other platforms, run on Linux x64: arm64 under QEMU, and Windows under Wine.

import { existsSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { toolchainEnv } from "./dist/toolchain.js";
import { condaPrefix } from "./setup.js";
import { ask, CACHE, run, stop } from "./shell.js";

/**
 * @typedef {object} Emulator
 * @property {() => void} prepare Fetches that platform's Node, or stops with what has to be installed.
 * @property {string[]} node The command that runs it.
 * @property {Record<string, string>} env
 * @property {boolean} hasGit Whether that Node can start this machine's git.
 * @property {string[]} leftOut The portable tests that need something that the emulator lacks.
 */

const ARM_ROOT = join(CACHE, "debian-arm64");
const WINDOWS_PROGRAMS = join(CACHE, "node-win");
const WINE_ENV = {
  WINEPREFIX: join(CACHE, "wine"),
  WINEPATH: `Z:${WINDOWS_PROGRAMS}`,
  WINEDEBUG: "-all",
  WINEDLLOVERRIDES: "mscoree,mshtml=",
};
/** Rust takes its random numbers from a function that Windows 10 has and Wine 8 lacks. This is a stand-in. */
const PROCESS_PRNG = `
char SystemFunction036(void *bytes, unsigned long count);
__declspec(dllexport) int ProcessPrng(void *bytes, unsigned long long count) { return SystemFunction036(bytes, count); }
`;
/** Wine has no git, and making a workspace asks git for its settings. This stand-in lists none, and fails otherwise. */
const GIT_WITHOUT_SETTINGS = `
#include <string.h>
int main(int count, char **words) { return count < 3 || strcmp(words[count - 3], "config") || strcmp(words[count - 2], "--list"); }
`;

/** @param {string} program @param {string} packages */
function need(program, packages) {
  if (!ask(program, ["--version"])) stop(`This needs ${program}. On Debian: apt-get install ${packages}`);
}

function prepareArm() {
  need("qemu-aarch64", "qemu-user");
  const lib = join(ARM_ROOT, "lib");
  if (existsSync(lib)) return;
  need("mmdebstrap", "mmdebstrap");
  rmSync(ARM_ROOT, { recursive: true, force: true });
  run("mmdebstrap", ["--quiet", "--variant=extract", "--arch=arm64", "--include=nodejs", "trixie", ARM_ROOT]);
  symlinkSync("usr/lib", lib);
}

/** @param {string} name @param {string} source @param {string[]} flags */
function compileForWindows(name, source, flags) {
  writeFileSync(join(WINDOWS_PROGRAMS, `${name}.c`), source);
  const args = ["cc", "-fno-sanitize=undefined", "-target", "x86_64-windows-gnu", "-o", name, `${name}.c`, ...flags];
  run("zig", args, { cwd: WINDOWS_PROGRAMS, env: toolchainEnv() });
}

function prepareWine() {
  need("wine", "wine wine64");
  condaPrefix("node-win", ["nodejs=22"], "win-64");
  compileForWindows("bcryptprimitives.dll", PROCESS_PRNG, ["-shared", "-ladvapi32"]);
  compileForWindows("git.exe", GIT_WITHOUT_SETTINGS, []);
  // Node refuses the Windows 7 that Wine 8 claims to be.
  run("wine", ["winecfg", "-v", "win10"], { env: { ...process.env, ...WINE_ENV } });
}

/** By the platform's name. @type {Record<string, Emulator>} */
export const EMULATORS = {
  "linux-arm64-gnu": {
    prepare: prepareArm,
    node: ["qemu-aarch64", "-L", ARM_ROOT, join(ARM_ROOT, "usr/bin/node")],
    env: {},
    hasGit: true,
    leftOut: [],
  },
  "win32-x64-gnu": {
    prepare: prepareWine,
    node: ["wine", join(WINDOWS_PROGRAMS, "node.exe")],
    env: WINE_ENV,
    hasGit: false,
    leftOut: ["links.test.js"],
  },
};
