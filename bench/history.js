// Listing, searching and blame among 10,000 receipts, beside git doing the same among as many commits.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ReceiptHistory, Receipts } from "../index.js";
import { repository, scratch, sh } from "../tests/support/repo.js";
import { interleave, ms, table, time, times } from "./measure.js";

const RECEIPTS = 10_000;
const FILES = 10;
const LINES = 200;
const RUNS = 5;

/** @type {(lines: string[]) => string} */
const textOf = (lines) => `${lines.join("\n")}\n`;

/** @type {(text: string) => string} */
const blobId = (text) => createHash("sha1").update(`blob ${text.length}\0${text}`).digest("hex");

/**
 * Makes a history in which each task changes one line, but never a file's first. Recording that many tasks takes
 * minutes, so one is recorded, and the others are copies of its record. Git gets a commit for each.
 */
async function makeHistory() {
  const start = () => Array.from({ length: LINES }, (_, line) => `const value${line} = compute("as it began");`);
  const [agentDir, cwd] = [scratch(), repository()];
  const said = "Words of the length that people and models write. ".repeat(10);
  const about = { source: /** @type {const} */ ("prompt"), prompt: said, answer: said };
  const recorder = await new Receipts(agentDir).record({ cwd, label: "main agent", about });
  await recorder.before({ id: "call" });
  writeFileSync(join(cwd, "a.txt"), "changed\n");
  const { receipt } = await recorder.finish();
  assert.ok(receipt);
  const store = join(agentDir, "native-subagents/receipts");
  const template = readFileSync(join(store, `records/${receipt.id}.json`), "utf8");
  await new Receipts(agentDir).remove(receipt.id);

  const files = Array.from({ length: FILES }, start);
  /** @type {(path: string, text: string) => string} */
  const commit = (path, text) =>
    `commit refs/heads/history\ncommitter a <a@example.com> 0 +0000\ndata 0\nM 644 inline ${path}\ndata ${text.length}\n${text}\n`;
  const commits = files.map((lines, file) => commit(`file${file}.js`, textOf(lines)));
  for (let task = 0; task < RECEIPTS; task++) {
    const [path, lines = []] = [`file${task % FILES}.js`, files[task % FILES]];
    const line = 1 + (Math.floor(task / FILES) % (LINES - 1));
    const [before, removed] = [textOf(lines), lines[line]];
    lines[line] = `const value${line} = compute("by task ${task}");`;
    const [after, id] = [textOf(lines), String(task).padStart(8, "0")];
    const record = JSON.parse(template.replaceAll("a.txt", path));
    const edit = record.edits[path];
    [edit.before.id, edit.after.id, edit.order] = [blobId(before), blobId(after), task];
    record.receipt.createdAt += task;
    for (const text of [before, after]) writeFileSync(join(store, "blobs", blobId(text)), text);
    writeFileSync(join(store, `records/${id}.json`), JSON.stringify(record));
    const patch = `--- a/${path}\n+++ b/${path}\n@@ -${line + 1} +${line + 1} @@\n-${removed}\n+${lines[line]}\n`;
    writeFileSync(join(store, `records/${id}.patch`), patch);
    commits.push(commit(path, after));
  }
  execFileSync("git", ["fast-import", "--quiet"], { cwd, input: commits.join("") });
  sh(cwd, "git checkout -qf history");
  return { agentDir, cwd };
}

/** @type {Record<string, [filter: string, matches: number, git: string]>} */
const QUESTIONS = {
  "List all": ["", RECEIPTS, "git log --name-only"],
  "Words in changed lines": ['compute "by 9999"', 1, "git log -G'by task 9999'"],
  "Who wrote a recent line": ["file0.js:2", 1, "git blame -L2,2 file0.js"],
  "Who wrote a line older than 1,000 changes to its file": ["file0.js:1", 0, "git blame -L1,1 file0.js"],
};

export async function history() {
  const { agentDir, cwd } = await makeHistory();
  const row = table(`The history among ${RECEIPTS} receipts`, "Question", "Ours", "git", "Ours / git");
  for (const [name, [filter, matches, git]] of Object.entries(QUESTIONS)) {
    const ask = async () => {
      const { total } = await new ReceiptHistory(agentDir).list({ cwd, filter, most: 100 });
      assert.equal(total, matches);
    };
    const { ours, theirs } = await interleave(RUNS, {
      ours: () => time(ask),
      theirs: () => time(() => sh(cwd, `${git} > /dev/null`)),
    });
    row(name, ms(ours), ms(theirs), times(ours / theirs));
  }
}
