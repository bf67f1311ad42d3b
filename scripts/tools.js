// The programs that the tests run: fetched from conda-forge where it has them, and else named for the user to install.

import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { condaPrefix } from "./setup.js";
import { ask, CACHE, stop } from "./shell.js";

/**
 * @typedef {object} Tool
 * @property {string} program
 * @property {string[]} [probe] Arguments with which it succeeds if it can do what the tests need. By default `--version`.
 * @property {string} [oldest] The oldest version that will do.
 * @property {string} [conda] Its package on conda-forge.
 * @property {string} install What to tell a user who lacks it.
 */

/** @type {Tool[]} */
const TOOLS = [
  { program: "cargo", oldest: "1.95", install: "Rust 1.95 or newer, from https://rustup.rs" },
  { program: "cc", install: "a C compiler (Debian: gcc)" },
  { program: "readelf", install: "readelf (Debian: binutils)" },
  { program: "unshare", install: "unshare (Debian: util-linux)" },
  { program: "git", oldest: "2.45", conda: "git", install: "git 2.45 or newer" },
  { program: "git-lfs", conda: "git-lfs", install: "Git LFS (Debian: git-lfs)" },
  { program: "tmux", probe: ["-V"], oldest: "3.2", conda: "tmux", install: "tmux 3.2 or newer (Debian: tmux)" },
  { program: "ps", conda: "procps-ng", install: "ps (Debian: procps)" },
  {
    program: "python3",
    probe: ["-m", "venv", "--help"],
    conda: "python",
    install: "Python 3 with venv (Debian: python3)",
  },
];

/** @param {Tool} tool */
function isUsable({ program, probe = ["--version"], oldest }) {
  const answer = ask(program, probe);
  if (answer === undefined || !oldest) return answer !== undefined;
  return (answer.match(/\d+\.\d+/)?.[0] ?? "0").localeCompare(oldest, "en", { numeric: true }) >= 0;
}

/**
 * Stops at once, with a list of all that the user has to install, unless every missing program can be fetched.
 * Gives a function that fetches those and puts them on PATH.
 */
export function checkTools() {
  if (process.platform !== "linux") stop("These tests need Linux. `npm run test:portable` runs the others.");
  const missing = TOOLS.filter((tool) => !isUsable(tool));
  const canFetch = ask("micromamba", ["--version"]) !== undefined;
  const toInstall = missing.filter(({ conda }) => !conda || !canFetch);
  if (toInstall.length > 0) {
    const fetchable = toInstall.filter(({ conda }) => conda).map(({ program }) => program);
    const instead =
      fetchable.length > 0 ? [`Or install micromamba, with which this script fetches ${fetchable.join(", ")}.`] : [];
    stop(
      ["The tests need these. Install them first:", ...toInstall.map(({ install }) => `- ${install}`), ...instead].join(
        "\n",
      ),
    );
  }
  return () => fetchTools(missing);
}

/**
 * Only the programs themselves go on PATH, so that their packages' dependencies hide none of the machine's.
 * @param {Tool[]} tools
 */
function fetchTools(tools) {
  if (tools.length === 0) return;
  const prefix = condaPrefix(
    "tools",
    tools.flatMap(({ conda }) => conda ?? []),
  );
  const links = join(CACHE, "tools", "on-path");
  rmSync(links, { recursive: true, force: true });
  mkdirSync(links);
  for (const { program } of tools) symlinkSync(join(prefix, "bin", program), join(links, program));
  process.env.PATH = links + delimiter + process.env.PATH;
}
