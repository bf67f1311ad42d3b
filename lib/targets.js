/**
 * @typedef {object} Target
 * @property {string} name The suffix of its npm package and of its binary.
 * @property {string} triple The Rust target.
 * @property {string} os
 * @property {string} cpu
 * @property {"glibc" | "musl"} [libc]
 */

/** Every platform that has a prebuilt binary. `npm/` is generated from this list. @type {Target[]} */
export const TARGETS = [
  { name: "linux-x64-gnu", triple: "x86_64-unknown-linux-gnu", os: "linux", cpu: "x64", libc: "glibc" },
  { name: "linux-x64-musl", triple: "x86_64-unknown-linux-musl", os: "linux", cpu: "x64", libc: "musl" },
  { name: "linux-arm64-gnu", triple: "aarch64-unknown-linux-gnu", os: "linux", cpu: "arm64", libc: "glibc" },
  { name: "linux-arm64-musl", triple: "aarch64-unknown-linux-musl", os: "linux", cpu: "arm64", libc: "musl" },
  { name: "darwin-x64", triple: "x86_64-apple-darwin", os: "darwin", cpu: "x64" },
  { name: "darwin-arm64", triple: "aarch64-apple-darwin", os: "darwin", cpu: "arm64" },
  { name: "win32-x64-gnu", triple: "x86_64-pc-windows-gnu", os: "win32", cpu: "x64" },
];

/**
 * The names of the targets that may run on a machine, in the order to try them. The C library is not
 * guessed, because guesses go wrong: the binary for the other one simply fails to load.
 * A machine outside the list gets a name too, for a binary built from source.
 * @param {string} os
 * @param {string} cpu
 * @returns {string[]}
 */
export function targetNames(os, cpu) {
  const names = TARGETS.filter((target) => target.os === os && target.cpu === cpu).map((target) => target.name);
  return names.length > 0 ? names : [`${os}-${cpu}`];
}

/** @param {string} target */
export const binaryName = (target) => `pi-native-subagents.${target}.node`;
