import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { OURS, PI } from "../support/home.js";
import { assertWorks } from "../support/installed.js";
import { startPi } from "../support/pi.js";
import { scratch, sh, write } from "../support/repo.js";

// The checkout as it is, without its development tools: neither install may need them.
const served = scratch();
const source = join(served, "source");
sh(
  OURS,
  `mkdir ${source}; git ls-files -z --cached --others --exclude-standard | tar c --null --ignore-failed-read -T - | tar x -C ${source}`,
);
// Optimising our own crates would take minutes for each install, and `npm run build` already does it.
const unoptimised = (name) => `[profile.release.package.${name}]\nopt-level = 0\n`;
write(source, { ".cargo/config.toml": unoptimised("subagents-core") + unoptimised("subagents-addon") });
sh(
  source,
  "npm pkg delete devDependencies; git init -q -b main; git add -A; git commit -qm source; git clone -q --bare . ../me/ours.git; git -C ../me/ours.git update-server-info",
);

// The dependencies' build products spare minutes.
const CARGO_TARGET_DIR = scratch();
const built = process.env.CARGO_TARGET_DIR ?? join(OURS, "target");
sh(
  CARGO_TARGET_DIR,
  `tar c --format=posix -C ${built} --exclude 'subagents[-_]*' --exclude 'libsubagents_*' release | tar x`,
);

/** The first install compiles both our crates, and a later one the addon alone. */
async function install(program, args, cwd, env) {
  await promisify(execFile)(program, args, { cwd, env: { ...process.env, CARGO_TARGET_DIR, ...env } });
  // Cargo takes the core for fresh if this record of its sources is newer than they are.
  sh(CARGO_TARGET_DIR, "touch -d tomorrow release/.fingerprint/subagents-core-*/dep-*");
  sh(CARGO_TARGET_DIR, "rm -r release/libsubagents_addon.* release/.fingerprint/subagents-addon-*");
}

test("npm install from a git URL builds with cargo", async (t) => {
  const project = write(scratch(), { "package.json": "{}" });
  await install("npm", ["install", "--legacy-peer-deps", `git+file://${source}`], project);
  const root = join(project, "node_modules/pi-native-subagents");
  await assertWorks(await startPi(t, { packages: [root] }), root);
});

test("pi install from a git URL builds with cargo", async (t) => {
  const server = createServer(({ url }, response) => {
    const file = join(served, new URL(url, "http://localhost").pathname);
    response.writeHead(existsSync(file) ? 200 : 404).end(existsSync(file) ? readFileSync(file) : undefined);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const url = `http://127.0.0.1:${server.address().port}/me/ours.git`;
  const prepare = ({ agentDir, cwd }) =>
    install(process.execPath, [PI, "install", url], cwd, { PI_CODING_AGENT_DIR: agentDir, PI_TELEMETRY: "0" });
  const pi = await startPi(t, { packages: [], prepare });
  await assertWorks(pi, join(pi.agentDir, "git"));
});
