import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { bash, gate } from "../support/model.js";
import { startPi } from "../support/pi.js";
import { read, scratch, write } from "../support/repo.js";
import { call, creates, ids, notice, ownFiles, prompt, receiptsOf, receiptWith, toldIn } from "./support.js";

const args = ["--extension", join(import.meta.dirname, "own-launcher.js")];

test("any extension's AgentSession gets a receipt apart from the prompt's, and delegate's children only one", async (t) => {
  const pi = await startPi(t, { args });
  const { text, details, structuredContent } = await call(pi, "helper", { task: creates(pi, "near") });
  const [child, own] = [await receiptWith(pi, "near"), await receiptWith(pi, "helper.log")];
  assert.deepEqual([child.about.source, own.about.source, toldIn(text)], ["subagent", "prompt", ids(child)]);
  assert.deepEqual([ownFiles(child), ownFiles(own)], [["near"], ["helper.log"]]);
  assert.deepEqual([details, structuredContent], [{ kept: 1 }, { kept: 2 }]);

  const held = gate(bash("touch far"));
  await call(pi, "helper", { task: pi.model.script("far", held, "Done."), later: true });
  held.open();
  assert.deepEqual(toldIn((await notice(pi, "helper-done", "ended")).sent), ids(await receiptWith(pi, "far")));

  const delegated = await call(pi, "delegate", { tasks: [{ prompt: creates(pi, "ours") }] });
  assert.deepEqual(toldIn(delegated.text), ids(await receiptWith(pi, "ours")));
  assert.equal((await receiptsOf(pi)).length, 4);
});

test("receipts.record chooses what is recorded", async (t) => {
  const pi = await startPi(t, { args });
  const recordedWith = async (record) => {
    pi.configure({ receipts: { record } });
    const [name, before] = [`for-${record}`, (await receiptsOf(pi)).length];
    await prompt(pi, [bash(`touch main-${name}`)]);
    await call(pi, "helper", { task: creates(pi, name) });
    // Whatever the setting, these are not another extension's children.
    await call(pi, "delegate", { tasks: [{ prompt: creates(pi, `ours-${name}`) }] });
    const added = (await receiptsOf(pi)).slice(before).filter(({ about }) => about && about.source !== "delegate");
    return added.flatMap(ownFiles).filter((file) => file !== "helper.log");
  };
  assert.deepEqual(await recordedWith(["prompts"]), ["main-for-prompts"]);
  assert.deepEqual(await recordedWith(["subagents"]), ["for-subagents"]);
  assert.match(await pi.command("/delegate doctor"), /^Receipts: recording subagents$/m);
  assert.deepEqual(await recordedWith([]), []);
});

test("a session that does not fit our hooks runs unrecorded, and the doctor says why", async (t) => {
  const extension = `
    import { createAgentSession, SessionManager } from "@earendil-works/pi-coding-agent";
    export default (pi) => pi.registerCommand("odd", {
      async handler(task, { cwd }) {
        const { session } = await createAgentSession({ cwd, sessionManager: SessionManager.inMemory(cwd) });
        session.agent.subscribe = undefined;
        await session.prompt(task);
      },
    });`;
  const pi = await startPi(t, { args: ["--extension", join(write(scratch(), { "odd.js": extension }), "odd.js")] });
  await pi.command(`/odd ${creates(pi, "made")}`);
  assert.deepEqual([read(pi.cwd, "made"), await receiptsOf(pi)], ["made\n", []]);
  assert.match(await pi.command("/delegate doctor"), /A session cannot be watched: .*subscribe is not a function/);
});
