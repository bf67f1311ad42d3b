import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { agentFile, OLD_PI, OLD_SUBAGENTS, OURS, SUBAGENTS } from "../support/home.js";
import { until } from "../support/pi.js";
import { read, scratch, write } from "../support/repo.js";
import { launch, startWithSubagents } from "../support/subagents.js";

/** A module that logs each session that starts from a copy of the SDK that it is told of, and each external child. */
const listener = (log) => `
  import { appendFileSync } from "node:fs";
  import { onExternalCli } from ${JSON.stringify(join(OURS, "dist/drop-in/external-cli.js"))};
  import { onSdkLoaded } from ${JSON.stringify(join(OURS, "dist/drop-in/sdk-copies.js"))};
  const note = (line) => appendFileSync(${JSON.stringify(log)}, line + "\\n");
  onSdkLoaded(({ AgentSession: { prototype } }) => {
    const { bindExtensions } = prototype;
    prototype.bindExtensions = function (...args) {
      note(process.env.PI_SUBAGENT_CHILD ? "runner" : "pi");
      return bindExtensions.apply(this, args);
    };
  });
  onExternalCli((run) => (input) => run(input).finally(() => note("external")));`;

const SETUPS = {
  "0.88.1, listed first": { packages: [SUBAGENTS, OURS] },
  "0.88.1, listed second": { packages: [OURS, SUBAGENTS] },
  "0.67.0": { cli: OLD_PI, packages: [OURS, OLD_SUBAGENTS] },
};

for (const [name, setup] of Object.entries(SETUPS)) {
  test(`listeners see every child of pi-subagents ${name}`, async (t) => {
    const log = join(scratch(), "log");
    const folder = write(scratch(), { "listener.mjs": listener(log) });
    const pi = await startWithSubagents(t, {
      ...setup,
      files: { "agents/echo.md": agentFile("echo", "runner:\n  type: external-cli\n  command: cat") },
      env: { NODE_OPTIONS: `--import ${join(folder, "listener.mjs")}` },
    });
    const seen = () => (existsSync(log) ? read(log).trim().split("\n") : []);
    const before = seen().length;
    await launch(pi, {});
    await launch(pi, { background: true });
    const { isError, text } = await pi.call("subagent", { agent: "echo", task: "hello", async: true });
    assert.ok(!isError, text);
    await until(() => seen().includes("external"));
    assert.deepEqual(seen().slice(before), ["pi", "runner", "external"]);
  });
}
