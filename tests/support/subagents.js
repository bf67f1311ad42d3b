// @ts-nocheck: tests have no annotations, but the benchmark imports this file.
// Launching a child through pi-subagents, and seeing what evidence it gathered.

import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { bash } from "./model.js";
import { startPi, until } from "./pi.js";
import { scratch } from "./repo.js";

const AGENT = "---\nname: hand\ndescription: Does as it is told\ntools: bash\n---\nDo as you are told.\n";

export async function startWithSubagents(t, options) {
  const trace = join(scratch(), "git-trace");
  const files = {
    "agents/hand.md": AGENT,
    "extensions/subagent/config.json": '{"toolActivation":"eager"}',
    ...options.files,
  };
  return Object.assign(await startPi(t, { ...options, files, env: { GIT_TRACE: trace, ...options.env } }), {
    trace,
    launches: { foreground: 0, background: 0 },
  });
}

let launches = 0;

/**
 * Launches a child that runs `command` and ends. With `timeoutMs` it hangs instead, because it is
 * a timed-out child's recovery summary that shows pi-subagents' evidence.
 * @param pi
 * @param {{ command?: string, background?: boolean, timeoutMs?: number }} options
 */
export async function launch(pi, options) {
  const { command = "true", background = false, timeoutMs } = options;
  rmSync(pi.trace, { force: true });
  const name = `launch${++launches}`;
  const task = pi.model.script(name, bash(command), timeoutMs ? () => new Promise(() => {}) : "Done.");
  const result = await pi.call("subagent", { agent: "hand", task, async: background, timeoutMs });
  let report = result.text;
  if (background) {
    const status = () => JSON.parse(readFileSync(join(result.details.asyncDir, "status.json"), "utf8"));
    await until(
      () => existsSync(join(result.details.asyncDir, "status.json")) && !["queued", "running"].includes(status().state),
      () => result.text,
    );
    report = status().steps[0].timeoutRecovery?.message ?? "";
  }
  pi.launches[background ? "background" : "foreground"]++;
  const [first, second] = pi.model.requestsOf(name);
  // On a busy machine the time may run out before the command has run.
  if (!second && timeoutMs < 30_000) return launch(pi, { command, background, timeoutMs: timeoutMs * 2 });
  if (!second) throw new Error(`The child did not run its command: ${result.text}\n${report}`);
  const git = existsSync(pi.trace)
    ? [...readFileSync(pi.trace, "utf8").matchAll(/built-in: git (.*)/g)].map((found) => found[1])
    : [];
  return {
    launchMs: first.at - result.startedAt,
    changedFiles: report.match(/^- changed tracked files: (.*)$/m)?.[1],
    git,
    diffs: git.filter((line) => line.startsWith("diff --no-ext-diff")).length,
  };
}
