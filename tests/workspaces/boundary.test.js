// A workspace's commands in real Pi, behind whichever boundary this machine has. tests/privileged tries each kind.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { agentFile } from "../support/home.js";
import { bash, tool, writeFile } from "../support/model.js";
import { startPi, until } from "../support/pi.js";
import { latch, opaque, picture, read, repository, scratch, sh, write } from "../support/repo.js";

const SCRATCH = { workspace: "scratch" };
const REPORT = '```acceptance-report\n{ "criteriaSatisfied": [] }\n```';
/** Fails unless git finds the repository of the folder that it runs in. */
const BRANCH = "git checkout -qb side && test -e .git/refs/heads/side";

/** A project whose `node_modules` is a link to the one in `shared`, and the variables that point git at it. */
function linkedProject() {
  const cwd = repository({ ".gitignore": "node_modules\n", a: "a\n" });
  const shared = write(scratch(), { "node_modules/dep": "dep\n" });
  sh(cwd, `ln -s ${shared}/node_modules .`);
  const env = { GIT_DIR: join(cwd, ".git"), GIT_WORK_TREE: cwd, GIT_INDEX_FILE: join(cwd, ".git/index") };
  return { cwd, env, look: () => [picture(cwd), picture(shared)] };
}

/** A command that writes its pid to a file and stays, and what tells whether it has begun and ended. */
function sleeper() {
  const file = join(scratch(), "pid");
  const pid = () => existsSync(file) && read(file).trim();
  const hasEnded = () => !/^[^Z]/.test(sh("/", `ps -o stat= -p ${pid()} || true`).trim());
  return { command: `sleep 600 & echo $! > ${file}; wait`, pid, hasEnded };
}

test("no command of a workspace writes the user's files, and each is told where to write", async (t) => {
  const { cwd, env, look } = linkedProject();
  const script = opaque(`cat > /dev/null; ${BRANCH} && echo branched; rm ${cwd}/a`);
  const files = {
    "agents/proven.md": agentFile("proven", `acceptance: { level: verified, verify: ['${script}'] }`),
    "agents/program.md": agentFile(
      "program",
      `runner: { type: external-cli, command: sh, args: ['${script.slice(3)}'] }`,
    ),
  };
  // A project's own settings have no say.
  write(cwd, { ".pi/delegate.json": '{ "workspaces": { "confine": false } }' });
  const [before, pi] = [look(), await startPi(t, { cwd, env, files })];
  assert.match(await pi.command("/delegate doctor"), /Workspace boundary: (a read-only mount|Landlock) keeps/);

  const steps = [
    bash(`${BRANCH} && pwd`),
    bash(`echo x >> ${cwd}/a`),
    bash(`cd ${cwd} && touch new 2> /dev/null`),
    bash("rm -rf node_modules/*"),
    writeFile("node_modules/dep", "x"),
    bash(`cat ${cwd}/a node_modules/dep`),
  ];
  const { outputs } = await pi.play(SCRATCH, ...steps, "done");
  const root = outputs[0].trim();
  assert.ok(outputs[1].includes(`use ${root}/a instead`), outputs[1]);
  assert.ok(outputs[2].includes(`use ${root} instead`), outputs[2]);
  for (const told of outputs.slice(3, 5)) assert.match(told, /replace the link with a copy/);
  assert.equal(outputs[5], "a\ndep\n");

  const verified = await pi.play({ agent: "proven", workspace: "isolated" }, REPORT);
  assert.match(verified.acceptance.verifyRuns[0].output, /^branched\n.*is read-only for this task/s);
  const external = await pi.task({ agent: "program", prompt: "go", ...SCRATCH });
  assert.match(`${external.output} ${external.error}`, /^branched sh ended with exit code 1. rm: /);
  assert.deepEqual(look(), before);

  // The user's tree is not scanned, so what they save during a script is not laid at the task's door.
  const waiting = latch();
  const running = pi.play(SCRATCH, bash(opaque(waiting.command)), "done");
  await until(waiting.reached);
  write(cwd, { a: "saved\n" });
  waiting.open();
  assert.deepEqual((await running).warnings, []);
});

test("behind the boundary, a shell gives what Pi's own gives, and ends when that would", async (t) => {
  const shell = join(write(scratch(), { shell: '#!/bin/sh\nOWN_SHELL=1 exec bash "$@"\n' }), "shell");
  sh("/", `chmod +x ${shell}`);
  const pi = await startPi(t, { settings: { shellPath: shell, shellCommandPrefix: "PREFIXED=1" } });
  const calls = [
    bash("echo $OWN_SHELL$PREFIXED $PI_MODEL $PATH; id -u; umask; cat; grep SigIgn /proc/self/status"),
    bash("echo é >&2; exit 3"),
    bash("kill -TERM $$"),
    bash("seq 200000 | tail -n 199990 | cksum; yes | head -1"),
    // A process that stays behind, and silent, holds the output open.
    bash("tail -f --pid=$PPID /dev/null & echo started"),
    tool("bash", { command: "sleep 600", timeout: 0.05 }),
  ];
  const [own, confined] = [await pi.play({}, calls, "done"), await pi.play(SCRATCH, calls, "done")];
  assert.match(own.outputs[0], /^11 main /);
  assert.deepEqual(confined.outputs, own.outputs);
  const { outputs } = await pi.play(SCRATCH, bash("seq 200000"), "done");
  assert.equal(read(outputs[0].match(/Full output: (.*)\]/)[1]), sh("/", "seq 200000"));

  const [cancelled, orphaned] = [sleeper(), sleeper()];
  const start = async (name, { command, pid }) => {
    const ticket = await pi.ticket([{ ...SCRATCH, prompt: pi.model.script(name, bash(command)) }]);
    await until(pid);
    return ticket;
  };
  await (await start("cancelled", cancelled)).act("cancel", { force: true });
  await until(cancelled.hasEnded);
  await start("orphaned", orphaned);
  await pi.stop("SIGTERM");
  await until(orphaned.hasEnded);
});

test("a shell that an extension replaces keeps the scans, and gets copies of what links lead to", async (t) => {
  const { cwd, env, look } = linkedProject();
  const replacement = `import { createBashTool } from "@earendil-works/pi-coding-agent";
    export default (pi) => pi.registerTool(createBashTool(process.cwd()));`;
  const [[, shared], pi] = [look(), await startPi(t, { cwd, env, files: { "extensions/shell.ts": replacement } })];
  assert.match(await pi.command("/delegate doctor"), /Workspace boundary: none, because .*shell.* replaces the bash/);
  const { outputs, text } = await pi.play(
    SCRATCH,
    bash(`${BRANCH} && cat node_modules/dep && rm -rf node_modules/*`),
    bash(`echo x >> ${cwd}/a`),
    "done",
  );
  assert.deepEqual([outputs[0], look()[1], sh(cwd, "git branch")], ["dep\n", shared, "* main\n"]);
  assert.match(text, /left its workspace and wrote to your files: a\./);
});
