import { execFileSync } from "node:child_process";
import { appendFileSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { Receipts } from "../index.js";
import { makeDirty, repository, scratch, sh } from "../tests/support/repo.js";
import { inNewProcess } from "./evidence.js";
import { interleave, mb, ms, table, time, times } from "./measure.js";

/** @param {import("./main.js").Tree} tree */
export async function receipts({ root, files, clean }) {
  const [edited = ""] = makeDirty(root, Math.min(20, files));
  sh(root, "sleep 0.1; git status --porcelain");
  const agentDir = scratch();
  const start = () => new Receipts(agentDir).record({ cwd: root, label: "bench" });
  /** @type {(recorder: import("../index.js").TaskRecorder, paths?: string[]) => Promise<number>} */
  const around = (recorder, paths) =>
    time(async () => {
      await recorder.before({ id: "call", paths });
      appendFileSync(join(root, edited), "// more\n");
      await recorder.after("call");
    });
  const status = () => execFileSync("git", ["status", "--porcelain", "-uall"], { cwd: root });
  const running = await start();
  const { git, ...ours } = await interleave(11, {
    "A shell call": () => around(running),
    "An `edit` or `write`": () => around(running, [edited]),
    "The first call in a Pi session": async () => {
      // So that the index is decoded anew.
      utimesSync(join(root, ".git/index"), new Date(), new Date());
      const recorder = await start();
      return around(recorder).finally(() => recorder.finish());
    },
    git: () => time(() => [status(), status()]),
  });
  await running.finish();
  const row = table(
    `The two scans around a tool call, ${files} files, 20 dirty`,
    "Call",
    "Ours",
    "2 × `git status -uall`",
    "Ours / git",
  );
  for (const [name, took] of Object.entries(ours)) row(name, ms(took), ms(git), times(took / git));
  clean();
}

/**
 * A script that records one shell call, which appends to `file`.
 * @type {(root: string, agentDir: string, file: string) => string}
 */
export const recordOneCall = (root, agentDir, file) => `
  const recorder = await new addon.Receipts("${agentDir}").record({ cwd: "${root}", label: "bench" });
  await recorder.before({ id: "call" });
  (await import("node:fs")).appendFileSync("${join(root, file)}", "more");
  await recorder.after("call");
  await recorder.finish()`;

export function untracked() {
  const row = table("One recorded task beside 5 GB of untracked files", "Files", "Time", "Extra memory", "Stored");
  for (const count of [5, 640, 40_960]) {
    const size = (5 * 2 ** 30) / count;
    const [root, agentDir] = [repository(), scratch()];
    // Sparse files that each start differently, so that the store cannot share them.
    sh(root, `mkdir data; cd data; for n in $(seq ${count}); do echo $n > $n; done; ls | xargs truncate -s ${size}`);
    const { ms: took, bytes } = inNewProcess(recordOneCall(root, agentDir, "a.txt"));
    row(`${count} × ${size / 1024} KiB`, ms(took), mb(bytes), mb(Number.parseInt(sh(agentDir, "du -sB1 ."), 10)));
    sh(root, `rm -r data ${agentDir}`);
  }
}
