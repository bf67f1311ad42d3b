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
 */

const ARM_ROOT = join(CACHE, "debian-arm64");
const WINE_ENV = { WINEPREFIX: join(CACHE, "wine"), WINEDEBUG: "-all", WINEDLLOVERRIDES: "mscoree,mshtml=" };
/** Rust takes its random numbers from a function that Windows 10 has and Wine 8 lacks. This is a stand-in. */
const PROCESS_PRNG = `
char SystemFunction036(void *bytes, unsigned long count);
__declspec(dllexport) int ProcessPrng(void *bytes, unsigned long long count) { return SystemFunction036(bytes, count); }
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

function prepareWine() {
  need("wine", "wine wine64");
  const folder = condaPrefix("node-win", ["nodejs=22"], "win-64");
  writeFileSync(join(folder, "bcryptprimitives.c"), PROCESS_PRNG);
  const compile = ["cc", "-target", "x86_64-windows-gnu", "-shared", "-o", "bcryptprimitives.dll", "bcryptprimitives.c"];
  run("zig", [...compile, "-ladvapi32"], { cwd: folder, env: toolchainEnv() });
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
  },
  "win32-x64-gnu": {
    prepare: prepareWine,
    node: ["wine", join(CACHE, "node-win", "node.exe")],
    env: WINE_ENV,
    hasGit: false,
  },
};
