import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BUN, OURS, SUBAGENTS } from "../support/home.js";
import { bash } from "../support/model.js";
import { until } from "../support/pi.js";
import { read, repository, scratch, sh } from "../support/repo.js";
import { REPORTED, startWithSubagents } from "../support/subagents.js";

const SETUPS = {
  "installed after it": { packages: [SUBAGENTS, OURS], launches: [false, true] },
  "installed before it": { packages: [OURS, SUBAGENTS], launches: [false] },
  Bun: { node: BUN, packages: [SUBAGENTS, OURS], launches: [false] },
};

for (const [name, { launches, ...setup }] of Object.entries(SETUPS)) {
  test(`in Pi (${name}), a worktree child's gate, patch and removal come from a rehearsal`, async (t) => {
    const [cwd, worktrees] = [repository(), scratch()];
    const pi = await startWithSubagents(t, { ...setup, cwd, env: { PI_SUBAGENTS_WORKTREE_DIR: worktrees } });
    for (const background of launches) {
      const task = pi.model.script(`child-${background}`, bash("echo more >> a.txt"), REPORTED);
      const { text, details } = await pi.call("subagent", {
        agent: "hand",
        task,
        async: background,
        worktree: true,
        gate: "true",
      });
      await until(
        () => sh(cwd, "git branch") === "* main\n" && pi.model.requestsOf(`child-${background}`).length === 2,
        () => text,
      );
      const patches = background ? join(details.asyncDir, "worktree-diffs") : text.match(/Full patches: (.*)/)[1];
      assert.match(read(sh(patches, "find $PWD -name '*.patch'").trim()), /^ a\n\+more\n$/m);
    }
    await until(() => readdirSync(worktrees, { recursive: true }).length === 1);

    const calls = `${launches.length} native calls (${launches.length - 1} in background runners)`;
    const lines = ["diffWorktrees", "cleanupWorktrees", "evaluateAcceptance"].map(
      (swapped) => `${swapped}: swapped (known release); ${calls}\n`,
    );
    let doctor;
    const isCounted = async () => {
      doctor = await pi.command("/delegate doctor");
      return lines.every((line) => doctor.includes(line));
    };
    await until(isCounted, () => doctor);
  });
}
