// Some systems, such as Ubuntu 24.04, let only root be root in a user namespace.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { repository } from "../support/repo.js";

test("with too few watches left, scans are full ones and the status says why", () => {
  const cwd = repository(Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`d${index}/f`, "1\n"])));
  const script = `import * as addon from "${import.meta.resolve("../../index.js")}";
    import { appendFileSync } from "node:fs";
    addon.snapshotTrackedMutations(".");
    while (!addon.monitorStatus().trees[0]?.failure) await new Promise((done) => setTimeout(done, 5));
    appendFileSync("d39/f", "2");
    console.log(JSON.stringify([addon.snapshotTrackedMutations(".").dirtyFiles, addon.monitorStatus().trees[0].failure]));`;
  // The limit is lowered in a user namespace of the test's own.
  const limited = 'echo 10 > /proc/sys/user/max_inotify_watches; exec "$0" --input-type=module -e "$1"';
  const { stdout, stderr } = spawnSync(
    "unshare",
    ["--user", "--map-root-user", "sh", "-ec", limited, process.execPath, script],
    { cwd, encoding: "utf8", timeout: 60_000 },
  );
  assert.equal(stderr, "");
  const [dirtyFiles, failure] = JSON.parse(stdout);
  assert.deepEqual(dirtyFiles, ["d39/f"]);
  assert.match(failure, /watch/);
});
