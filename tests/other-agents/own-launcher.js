// An extension that we know nothing of. It builds its children in the shortest way that Pi's SDK allows.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createAgentSession, SessionManager } from "@earendil-works/pi-coding-agent";

export default function ownLauncher(pi) {
  async function run(task, cwd) {
    const { session } = await createAgentSession({ cwd, sessionManager: SessionManager.inMemory(cwd) });
    await session.prompt(task);
    session.dispose();
  }
  pi.registerTool({
    name: "helper",
    label: "Helper",
    description: "Runs a task",
    parameters: { type: "object", properties: { task: { type: "string" }, later: { type: "boolean" } } },
    async execute(_id, { task, later }, _signal, _onUpdate, { cwd }) {
      if (later) {
        run(task, cwd).then(() =>
          pi.sendMessage({ customType: "helper-done", content: "The helper ended." }, { triggerTurn: true }),
        );
      } else {
        await run(task, cwd);
        writeFileSync(join(cwd, "helper.log"), "ran\n");
      }
      return { content: [{ type: "text", text: "ok" }], details: { kept: 1 }, structuredContent: { kept: 2 } };
    },
  });
}
