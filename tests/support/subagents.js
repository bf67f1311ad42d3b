// @ts-nocheck: tests have no annotations, but the benchmark imports this file.
// Launching a child through pi-subagents, and seeing what evidence it gathered.

import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { SUBAGENTS } from "./home.js";
import { bash } from "./model.js";
import { startPi, until } from "./pi.js";
import { scratch, sh } from "./repo.js";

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

const COPY = scratch();

/**
 * A copy of pi-subagents that a test may change, in place of this file's last one. The transpiler's cache goes by
 * path, and filling it for a new path takes longer than most tests.
 */
export function copyOfSubagents() {
  sh(COPY, `rm -rf node_modules; cp -r "${join(SUBAGENTS, "..")}" node_modules`);
  return join(COPY, "node_modules/pi-subagents");
}

/** Waits until Pi has a spare runner that has loaded, and gives its process id. */
export async function readySpare(pi) {
  let doctor;
  const look = async () => {
    doctor = await pi.command("/delegate doctor");
    return doctor.match(/Spare runner: process (\d+) is ready/)?.[1];
  };
  return Number(await until(look, () => doctor));
}

/** A child's last words, with the report without which pi-subagents rejects it before it asks git anything. */
export const REPORTED = `Done.
\`\`\`acceptance-report
${JSON.stringify({
  criteriaSatisfied: [{ id: "criterion-1", status: "satisfied", evidence: "Done." }],
  changedFiles: ["a.txt"],
  testsAddedOrUpdated: [],
  commandsRun: [{ command: "true", result: "passed", summary: "Passed." }],
  validationOutput: ["Passed."],
  residualRisks: [],
  noStagedFiles: true,
})}
\`\`\``;

let launches = 0;

/**
 * Launches a child that runs `command` and ends. With `timeoutMs` it hangs instead, because it is
 * a timed-out child's recovery summary that shows pi-subagents' evidence.
 * @param pi
 * @param {{ command?: string, background?: boolean, timeoutMs?: number, cwd?: string }} options
 */
export async function launch(pi, options) {
  const { command = "true", background = false, timeoutMs, cwd } = options;
  rmSync(pi.trace, { force: true });
  const name = `launch${++launches}`;
  const task = pi.model.script(name, bash(command), timeoutMs ? () => new Promise(() => {}) : "Done.");
  const result = await pi.call("subagent", { agent: "hand", task, async: background, timeoutMs, cwd });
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
  if (!second && timeoutMs < 30_000) return launch(pi, { ...options, timeoutMs: timeoutMs * 2 });
  if (!second) throw new Error(`The child did not run its command: ${result.text}\n${report}`);
  const git = existsSync(pi.trace)
    ? [...readFileSync(pi.trace, "utf8").matchAll(/built-in: git (.*)/g)].map((found) => found[1])
    : [];
  return {
    asyncDir: result.details?.asyncDir,
    launchMs: first.at - result.startedAt,
    changedFiles: report.match(/^- changed tracked files: (.*)$/m)?.[1],
    git,
    diffs: git.filter((line) => line.startsWith("diff --no-ext-diff")).length,
  };
}
