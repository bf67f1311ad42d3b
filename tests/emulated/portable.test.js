// Runs the portable tests on other platforms' binaries, which `npm run test:emulated` builds first.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { closeSync, copyFileSync, cpSync, openSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { binaryName } from "../../lib/targets.js";
import { EMULATORS } from "../../scripts/emulators.js";
import { distPath } from "../../scripts/platforms.js";
import { ROOT } from "../../scripts/shell.js";
import { read, repository, scratch, sh } from "../support/repo.js";

const project = repository();
sh(project, "git config core.ignoreCase true");

for (const platform of process.env.TEST_PLATFORMS.split(",")) {
  const { node, env, hasGit, leftOut } = EMULATORS[platform];
  const copy = scratch();
  for (const entry of ["package.json", "index.js", "lib", "tests/portable", "tests/support"]) {
    cpSync(join(ROOT, entry), join(copy, entry), { recursive: true });
  }
  copyFileSync(distPath(platform, "quick"), join(copy, binaryName(platform)));
  const launcher = join(copy, "node.sh");
  writeFileSync(launcher, `#!/bin/sh\nexec '${node.join("' '")}' "$@"\n`, { mode: 0o755 });
  const extra = hasGit ? { TEST_NODE_LAUNCHER: launcher } : { TEST_PROJECT: project };

  const files = readdirSync(join(copy, "tests/portable")).filter((file) => file.endsWith(".test.js"));
  for (const file of files.filter((name) => !leftOut.includes(name))) {
    test(`${platform}: ${file}`, (t) => {
      // Under Wine, Node can write to a file but not to a Unix pipe.
      const log = openSync(join(copy, "log"), "w");
      const { status } = spawnSync(launcher, ["--test-reporter=tap", `tests/portable/${file}`], {
        cwd: copy,
        env: { ...process.env, ...env, ...extra, NODE_TEST_CONTEXT: undefined },
        stdio: ["ignore", log, log],
        timeout: 600_000,
      });
      closeSync(log);
      const report = read(copy, "log");
      assert.equal(status, 0, report);
      assert.match(report, /^# pass [1-9]/m);
      t.diagnostic(report.match(/^# pass \d+/m)[0].slice(2));
    });
  }
}
