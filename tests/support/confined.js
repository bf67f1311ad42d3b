// Runs commands behind the boundary of a scratch workspace of the current folder, and prints what they did as JSON.
// Usage: node confined.js <agent folder> <command>...
// A command that starts with `user:` runs in the project instead, with no boundary.

import { execFileSync } from "node:child_process";
import { confinementOf, createScratchWorkspace } from "../../lib/internal.js";

const [agentDir, ...commands] = process.argv.slice(2);
const workspace = await createScratchWorkspace(agentDir, process.cwd());
const confinement = confinementOf(workspace);

async function run(command) {
  const program = { command: "bash", args: ["-ec", command], cwd: workspace.cwd, env: process.env, lingerMs: 100 };
  const child = await confinement.spawn(program);
  const result = { output: "" };
  for (let event = await child.nextEvent(); event; event = await child.nextEvent()) {
    result.output += event.stdout ?? event.stderr ?? "";
    result.exitCode ??= event.exitCode;
  }
  return result;
}

const results = [];
for (const command of commands) {
  if (command.startsWith("user:")) execFileSync("sh", ["-ec", command.slice("user:".length)]);
  else results.push({ command, ...(await run(command).catch((error) => ({ output: error.message }))) });
}
await workspace.remove();
console.log(JSON.stringify({ boundary: confinement.boundary, results }));
