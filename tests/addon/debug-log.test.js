import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { LOAD, runInNode } from "../support/node.js";
import { read, repository, scratch, sh, write } from "../support/repo.js";

/** A snapshot that goes on without a clean filter, which fails and prints the file that it was given. */
function snapshotPastFailingFilter(env) {
  const root = repository({ key: "hunter1\n", ".gitattributes": "key filter=leaky\n" });
  sh(root, "git config filter.leaky.clean 'cat >&2; false'; git config filter.leaky.required true");
  write(root, { key: "hunter2\n" });
  assert.throws(() => sh(root, "git hash-object key"), /hunter2/);
  const { printed, stderr } = runInNode(`print((${LOAD}).snapshotTrackedMutations("${root}").dirtyFiles)`, env);
  assert.deepEqual(printed, ["key"]);
  return stderr;
}

test("dropped errors are appended to a private log that holds no file content", () => {
  const log = join(scratch(), "debug.log");
  for (let run = 0; run < 2; run++) assert.equal(snapshotPastFailingFilter({ PI_NATIVE_SUBAGENTS_LOG: log }), "");
  assert.equal(read(log).match(/running git's filters pid=\d+ at=\S+\.rs:\d+:\d+ error="ERR_GIT from /g).length, 2);
  assert.doesNotMatch(read(log), /hunter/);
  assert.equal(statSync(log).mode & 0o777, 0o600);
});

test("with the log off, or on a full disk, nothing is printed", () => {
  for (const log of [undefined, "", "/dev/full"]) {
    assert.equal(snapshotPastFailingFilter({ PI_NATIVE_SUBAGENTS_LOG: log }), "");
  }
});

test("a log that cannot be opened gives a warning, and the addon works", () => {
  const stderr = snapshotPastFailingFilter({ PI_NATIVE_SUBAGENTS_LOG: join(scratch(), "missing/log") });
  assert.match(stderr, /PI_NATIVE_SUBAGENTS_LOG: cannot open .*missing\/log: No such file/);
});
