// Making a workspace, beside what a person would type for the same, and reusing one.

import { spawnSync } from "node:child_process";
import { appendFileSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createIsolatedWorkspaces } from "../index.js";
import { bash } from "../tests/support/model.js";
import { startPi } from "../tests/support/pi.js";
import { largeRepository, sh, write } from "../tests/support/repo.js";
import { withCleanup } from "./in-pi.js";
import { interleave, median, ms, table, time, times } from "./measure.js";

const IGNORED_FILES = 30_000;
const ROUNDS = 5;
const REUSE = { files: 20_000, editedAtHome: 20, editedByTask: 20, goal: 0.1 };
/** Stands for the model's answer between two tasks, during which the copy is repaired. */
const PAUSE_MS = 1500;
/** The files of one folder of dependencies, by size. As in a real `node_modules`, most are small. */
const FILE_BYTES = [100, 200, 400, 700, 1000, 1500, 2500, 4000, 9000, 30_000];

/**
 * Copies the repository `root` into `folder`, and gives the copy ignored dependencies.
 * @type {(root: string, folder: string) => string}
 */
function projectWithDependencies(root, folder) {
  const project = join(folder, "project");
  mkdirSync(project);
  sh(project, 'cp -a "$ROOT/." .; echo node_modules >> .git/info/exclude', { ROOT: root });
  for (let index = 0; index < IGNORED_FILES; index++) {
    const path = `node_modules/package${Math.floor(index / 50)}/part${Math.floor(index / 10) % 5}/file${index}.js`;
    write(project, { [path]: `// ${index}\n`.padEnd(FILE_BYTES[index % FILE_BYTES.length] ?? 0, "x") });
  }
  sh(project, "sleep 1.1; git status --porcelain");
  return project;
}

/**
 * Times both ways of making a copy of `project` in `folder`.
 * @param {string} project
 * @param {string} folder
 */
async function race(project, folder) {
  /** @type {import("../index.js").IsolatedWorkspace[]} */
  const made = [];
  let worktrees = 0;
  const options = { settings: { maxIdleBytes: 0 } };
  // Neither rival should wait for the other's writes, or for a deletion, so every copy stays until the end.
  /** @type {(work: () => unknown) => () => Promise<number>} */
  const onQuietDisk = (work) => () => {
    sh(folder, "sync -f .");
    return time(work);
  };
  const took = await interleave(ROUNDS, {
    ours: onQuietDisk(async () =>
      made.push(...(await createIsolatedWorkspaces(join(folder, "agent"), [project], options))),
    ),
    theirs: onQuietDisk(() =>
      sh(project, 'git worktree add -q --detach "$COPY"; cp -a --reflink=auto node_modules "$COPY"', {
        COPY: join(folder, `worktree${worktrees++}`),
      }),
    ),
  });
  for (const workspace of made) await workspace.settle("discard");
  return took;
}

/**
 * The longest that real Pi stands still during an isolated task, from making its workspace to applying its change.
 * @param {string} cwd
 */
const longestFreeze = (cwd) =>
  withCleanup(async (t) => {
    const pi = await startPi(t, { cwd });
    // The first task of a Pi loads the tool's code, which the `first-call` section measures.
    await pi.play({}, bash("true"), "Done.");
    const freezes = [];
    for (let round = 0; round < ROUNDS; round++) {
      await pi.vitals();
      const { ok, error } = await pi.play({ workspace: "isolated" }, bash("echo x >> notes"), "Done.");
      if (!ok) throw new Error(error);
      freezes.push((await pi.vitals()).longestFreezeMs);
    }
    return `${ms(median(freezes))}; ${ms(Math.max(...freezes))}`;
  });

/** Times a project's first workspace and its later ones, each from creation to apply. */
async function reuse() {
  const project = largeRepository(REUSE.files);
  const names = sh(project, "git ls-files").trim().split("\n");
  let edits = 0;
  /** @type {(root: string, count: number) => void} */
  const edit = (root, count) => {
    // A prime step spreads the edits over the folders.
    for (let done = 0; done < count; done++)
      appendFileSync(join(root, names[(edits++ * 997) % names.length] ?? ""), "// edited\n");
  };
  const folder = mkdtempSync(join(tmpdir(), "pns-reuse-"));
  /** @type {(agentDir: string) => Promise<number>} */
  const task = async (agentDir) => {
    await sleep(PAUSE_MS);
    edit(project, REUSE.editedAtHome);
    sh(folder, "sync -f .");
    return time(async () => {
      for (const workspace of await createIsolatedWorkspaces(join(folder, agentDir), [project])) {
        edit(workspace.root, REUSE.editedByTask);
        const { appliedFiles, error } = await workspace.settle("apply");
        if (appliedFiles.length !== REUSE.editedByTask) throw new Error(error ?? "the task's edits were not applied");
      }
    });
  };
  try {
    await task("kept");
    let firsts = 0;
    // A new agent folder has no idle copy.
    const { first, later } = await interleave(3, { first: () => task(`new${firsts++}`), later: () => task("kept") });
    const row = table(
      `An isolated workspace among ${REUSE.files} files, from creation to apply`,
      "The first",
      "A later one",
      "Over the first",
      "Goal",
    );
    row(ms(first), ms(later), times(later / first), `at most ${REUSE.goal}×`);
  } finally {
    await sleep(PAUSE_MS);
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** @param {import("./main.js").Tree} tree */
export async function workspaces({ root, files, otherDisk }) {
  const row = table(
    `Making an isolated workspace of ${files} tracked and ${IGNORED_FILES} ignored files`,
    "File system",
    "Ours",
    "`git worktree add` and `cp -a`",
    "Faster by",
    "Pi's longest freeze in a task: median; worst",
  );
  for (const disk of otherDisk ? [tmpdir(), otherDisk] : [tmpdir()]) {
    const folder = mkdtempSync(join(disk, "pns-workspaces-"));
    try {
      const project = projectWithDependencies(root, folder);
      const probe = spawnSync("cp", ["--reflink=always", "project/.git/HEAD", "probe"], { cwd: folder });
      const kind = sh(folder, "df --output=fstype . | tail -1").trim();
      const { ours, theirs } = await race(project, folder);
      const name = `${kind}, ${probe.status === 0 ? "with" : "without"} reflinks`;
      row(name, ms(ours), ms(theirs), times(theirs / ours), await longestFreeze(project));
    } finally {
      rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    }
  }
  await reuse();
}
