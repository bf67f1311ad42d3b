import assert from "node:assert/strict";
import { bash } from "./model.js";
import { read } from "./repo.js";

/** Checks that Pi loaded the binary in `folder`, and runs a task, a workflow and an undo on it. */
export async function assertWorks(pi, folder) {
  const doctor = await pi.command("/delegate doctor");
  assert.ok(doctor.includes(`Addon: ${folder}/`), doctor);
  const { receipt } = await pi.task({ prompt: pi.model.script("edit", bash("echo x >> a.txt"), "done") });
  await pi.command(`/receipts undo ${receipt.id} --yes`);
  assert.deepEqual([receipt.files[0].path, read(pi.cwd, "a.txt")], ["a.txt", "a\n"]);
  const { text } = await pi.delegate({
    workflowScript: `return runs.run("a", { prompt: "${pi.model.script("say", "FROM A SCRIPT")}" })`,
  });
  assert.match(text, /^Workflow complete.*FROM A SCRIPT/s);
}
