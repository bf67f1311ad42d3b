// What the guard adds to a warm call that it lets through, beside the scans around that call.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Receipts } from "../index.js";
import { makeDirty, scratch } from "../tests/support/repo.js";
import { interleave, ms, table, time, times } from "./measure.js";

/** @param {import("./main.js").Tree} tree */
export async function guard({ root, files, clean }) {
  const [users = ""] = makeDirty(root, Math.min(20, files));
  const recorder = await new Receipts(scratch()).record({ cwd: root, label: "bench" });
  await recorder.before({ id: "call", paths: ["own.txt"] });
  writeFileSync(join(root, "own.txt"), "own\n");
  await recorder.after("call");

  /** @type {Record<string, Omit<import("../lib/internal.js").GuardedCall, "id">>} */
  const calls = {
    "A command that destroys nothing": { command: "npm test 2>&1 | tail -20" },
    "`rm` of the agent's own file": { command: "rm own.txt" },
    "`git add` and `git commit` of that file": { command: "git add own.txt && git commit -m own" },
    "A `write` of that file": { write: { path: "own.txt", content: "other\n" } },
    "A `write` that keeps the user's lines": {
      write: { path: users, content: `${readFileSync(join(root, users), "utf8")}// more\n` },
    },
  };
  const row = table(`The guard, warm, ${files} files, 20 dirty`, "Call", "The guard", "The call's scans", "Ratio");
  for (const [name, call] of Object.entries(calls)) {
    const open = () => recorder.before({ id: "call", paths: call.write && [call.write.path] });
    const took = await interleave(21, {
      async guard() {
        await open();
        const took = await time(async () => {
          const { stop, needsSeen } = await recorder.guard({ id: "call", ...call });
          if (stop || needsSeen) throw new Error(`The guard did not let this through: ${name}`);
        });
        await recorder.after("call");
        return took;
      },
      scans: () => time(() => open().then(() => recorder.after("call"))),
    });
    row(name, ms(took.guard), ms(took.scans), times(took.guard / took.scans));
  }
  await recorder.finish();
  clean();
}
