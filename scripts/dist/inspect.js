// Checks, without running it, that a binary can be loaded wherever Node 22 runs on its platform.

import { execFileSync } from "node:child_process";
import { ENTRY, OLDEST } from "./compile.js";
import { toolchainEnv } from "./toolchain.js";

/**
 * What differs between the three file formats.
 * @typedef {object} Format
 * @property {Record<string, string>} names LLVM's name for the format, by processor.
 * @property {string[]} exports The command that lists exported symbols.
 * @property {RegExp} libraries The libraries that every such system has.
 */

const ELF = {
  names: { x64: "elf64-x86-64", arm64: "elf64-littleaarch64" },
  exports: ["llvm-nm", "--dynamic", "--defined-only"],
};

/** By C library on Linux, and by system elsewhere. @type {Record<string, Format>} */
const FORMATS = {
  glibc: { ...ELF, libraries: /^(lib(c|m|dl|rt|util|pthread|gcc_s)|ld-linux-[\w-]+)\.so\.\d$/ },
  musl: { ...ELF, libraries: /^libc\.so$/ },
  darwin: {
    names: { x64: "Mach-O 64-bit x86-64", arm64: "Mach-O arm64" },
    exports: ["llvm-nm", "--extern-only", "--defined-only"],
    libraries: /^\/usr\/lib\/lib(System\.B|iconv\.2|charset\.1)\.dylib$/,
  },
  win32: {
    names: { x64: "COFF-x86-64" },
    exports: ["llvm-readobj", "--coff-exports"],
    libraries: /^(api-ms-win-[\w-]+|kernel32|ntdll|advapi32|userenv|bcryptprimitives|ws2_32|ole32|secur32)\.dll$/i,
  },
};

/** @param {string} version @param {string} limit */
const isNewer = (version, limit) => version.localeCompare(limit, "en", { numeric: true }) > 0;

/**
 * The reasons why `file` is no good as the binary of `target`.
 * @param {string} file
 * @param {import("../../lib/targets.js").Target} target
 * @returns {string[]}
 */
export function faultsOf(file, { os, cpu, libc }) {
  const env = toolchainEnv();
  /** @param {string[]} command */
  const read = ([program = "", ...args]) =>
    execFileSync(program, [...args, file], { env, encoding: "utf8", maxBuffer: 1 << 28 });
  const format = /** @type {Format} */ (FORMATS[libc ?? os]);
  const summary = read(["llvm-readobj", "--needed-libs"]);
  const found = summary.match(/^Format: (.+)$/m)?.[1];
  if (found !== format.names[cpu]) return [`its format is ${found}, not ${format.names[cpu]}`];

  const faults = [];
  if (!new RegExp(`\\b_?${ENTRY}$`, "m").test(read(format.exports))) faults.push(`it does not export ${ENTRY}`);
  const libraries = summary.match(/NeededLibraries \[([^\]]*)\]/)?.[1]?.match(/\S+/g) ?? [];
  // A Mach-O library lists its own name among them.
  const foreign = libraries.filter((name) => !format.libraries.test(name) && !name.endsWith("subagents_addon.dylib"));
  faults.push(...foreign.map((name) => `it needs ${name}`));

  if (libc === "glibc") {
    const details = read(["llvm-readelf", "--dynamic-table", "--version-info"]);
    const versions = new Set(details.match(/(?<=GLIBC_)[\d.]+/g));
    const tooNew = [...versions].filter((version) => isNewer(version, OLDEST.glibc));
    if (tooNew.length > 0) faults.push(`it needs glibc ${tooNew.join(", ")}, and Node only ${OLDEST.glibc}`);
    // Threads that outlive a worker would run code that is gone.
    if (!details.includes("NODELETE")) faults.push("it can be unloaded");
  }
  if (os === "darwin") {
    const commands = read(["llvm-objdump", "--macho", "--private-headers"]);
    const oldest = commands.match(/^\s*minos (\S+)/m)?.[1];
    if (!oldest || isNewer(oldest, OLDEST.macOS))
      faults.push(`it needs macOS ${oldest}, and Node only ${OLDEST.macOS}`);
    // napi has the linker let undefined symbols pass. One that no library defines would stop the load.
    const unresolved = read(["llvm-objdump", "--macho", "--bind", "--lazy-bind"]).match(/(?<=flat-namespace +)\S+/g);
    if (unresolved) faults.push(`no library defines ${unresolved.join(", ")}`);
    for (const [table, field] of Object.entries({ symbol: "symoff", string: "stroff" })) {
      const offset = Number(commands.match(new RegExp(`^\\s*${field} (\\d+)`, "m"))?.[1]);
      if (offset % 8 !== 0) faults.push(`its ${table} table is off an 8-byte boundary, which macOS 27 refuses`);
    }
    // Apple's processors run no code without at least the linker's own signature.
    if (cpu === "arm64" && !commands.includes("LC_CODE_SIGNATURE")) faults.push("it is not signed");
  }
  return faults;
}
