// @ts-nocheck: tests have no annotations, but the benchmark imports this file.
// Scratch folders and real git repositories, shut off from this machine's git configuration.

import { execFileSync } from "node:child_process";
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

Object.assign(process.env, {
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_AUTHOR_NAME: "Test",
  GIT_AUTHOR_EMAIL: "test@localhost",
  GIT_COMMITTER_NAME: "Test",
  GIT_COMMITTER_EMAIL: "test@localhost",
});

const base = realpathSync.native(mkdtempSync(join(tmpdir(), "pns-")));
process.on("exit", () => {
  try {
    rmSync(base, { recursive: true, force: true, maxRetries: 3 });
  } catch (error) {
    // A detached process, such as pi-subagents' runner, can outlive its test and go on writing here.
    console.error(`${base} is left behind: ${error.message}`);
  }
});

/** A new empty folder, removed when the process exits. */
export const scratch = () => mkdtempSync(join(base, "t"));

/** Without `--norc`, bash can take Node's pipes for a remote login and read the user's `.bashrc`. */
export const sh = (cwd, script, env) =>
  execFileSync("bash", ["--norc", "-ec", script], {
    cwd,
    encoding: "utf8",
    stdio: "pipe",
    maxBuffer: 1 << 28,
    env: { ...process.env, ...env },
  });

export const read = (...path) => readFileSync(join(...path), "utf8");

/** Writes `files` (path → text) under `root`. */
export function write(root, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  return root;
}

const commitAll = (root) => sh(root, "git init -q -b main; git config gc.auto 0; git add -Af; git commit -qm initial");

export const lines = (count) => Array.from({ length: count }, (_, index) => `line ${index + 1}\n`).join("");

/** A repository with one commit of `files`. */
export function repository(files = { "a.txt": "a\n", "b.txt": "b\n", "src/long.txt": lines(30) }) {
  const root = write(scratch(), files);
  commitAll(root);
  return root;
}

/** A repository of `count` source-like files, 25 to a folder. */
export function largeRepository(count) {
  const root = scratch();
  for (let index = 0; index < count; index++) {
    write(root, {
      [`pkg${Math.floor(index / 250)}/mod${Math.floor(index / 25) % 10}/file${index}.js`]: `// ${index}\n${lines(200)}`,
    });
  }
  commitAll(root);
  settle(root);
  return root;
}

/** Packs the objects and refreshes the index, as in a repository that has been in use for a while. */
export const settle = (root) =>
  sh(
    root,
    "git config gc.auto 0; git repack -adq; sync; sleep 1.1; git update-index -q --really-refresh; git status --porcelain",
  );

/**
 * Appends to `count` regular files spread over the repository, and gives their paths.
 * @returns {string[]}
 */
export function makeDirty(root, count) {
  const files = sh(root, "git ls-files -sz")
    .split("\0")
    .filter((entry) => entry.startsWith("100"));
  return Array.from({ length: count }, (_, index) => {
    const path = files[Math.floor((index * files.length) / count)].split("\t")[1];
    appendFileSync(join(root, path), "// edited\n");
    return path;
  });
}

/** Every file's name, mode and content under `folder`, to compare two moments. */
export const picture = (folder, prune = "") =>
  sh(
    folder,
    `find . ${prune} -printf '%p %y %m %l\\n' | LC_ALL=C sort; find . ${prune} -type f -print0 | LC_ALL=C sort -z | xargs -0r sha1sum`,
  );

export const workTree = (root) => picture(root, "-name .git -prune -o");

/** A command that runs `command` from a script, so that its text does not show what it writes. */
export const opaque = (command) => `sh ${write(scratch(), { script: command })}/script`;

/** A shell command that waits until `open()` is called. `reached()` tells whether it has begun to. */
export function latch() {
  const folder = scratch();
  return {
    command: `touch ${folder}/reached; until [ -e ${folder}/open ] || [ ! -d ${folder} ]; do sleep 0.01; done`,
    reached: () => existsSync(join(folder, "reached")),
    open: () => writeFileSync(join(folder, "open"), ""),
  };
}

/** A latch, and the `env` for a Pi whose git waits at it before each command that has these `words`. */
export function gitThatWaits(words) {
  const [stop, git] = [latch(), sh(base, "command -v git").trim()];
  const bin = write(scratch(), {
    git: `#!/bin/sh\ncase "$*" in *"${words}"*) ${stop.command};; esac\nexec ${git} "$@"\n`,
  });
  sh(bin, "chmod +x git");
  return { ...stop, env: { PATH: `${bin}:${process.env.PATH}` } };
}
