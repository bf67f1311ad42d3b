// What a workspace's boundary adds to each command, beside Pi's own shell.

import { spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { WITHOUT_NAMESPACES } from "../tests/support/namespaces.js";
import { repository, scratch, sh } from "../tests/support/repo.js";
import { ms, table, times } from "./measure.js";

const GOAL_MS = 5;
const SIBLINGS = 5000;

export function boundary() {
  const row = table(
    "One command in a workspace",
    "Case",
    "Boundary",
    "Confined",
    "Pi's own shell",
    "Ratio",
    `Added (goal: at most ${GOAL_MS} ms)`,
  );
  const folder = scratch();
  sh(folder, `cp -a ${repository()} project`);
  /** @type {(name: string, wrapper: string[], ...args: string[]) => void} */
  const measure = (name, wrapper, ...args) => {
    const script = join(import.meta.dirname, "boundary-rounds.js");
    const [program = "", ...rest] = [...wrapper, process.execPath, script, scratch(), ...args];
    const ran = spawnSync(program, rest, { cwd: join(folder, "project"), encoding: "utf8" });
    if (ran.status !== 0) throw new Error(`Cannot measure '${name}': ${ran.error ?? ran.stderr}`);
    const { kind, ours, theirs } = JSON.parse(ran.stdout);
    row(name, kind, ms(ours), ms(theirs), times(ours / theirs), `${(ours - theirs).toFixed(1)} ms`);
  };
  measure("As this machine is", []);
  measure("With no user namespaces", WITHOUT_NAMESPACES);
  for (let index = 0; index < SIBLINGS; index++) mkdirSync(join(folder, `sibling${index}`));
  measure(`With none, and ${SIBLINGS} folders beside the project`, WITHOUT_NAMESPACES);
  measure("The same, with a new one before each command", WITHOUT_NAMESPACES, "--busy");
}
