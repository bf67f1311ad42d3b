// A rehearsal of the release: scripts/publish.js, and then `pi install npm:…`, against a registry on loopback.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, readdirSync } from "node:fs";
import { createServer } from "node:net";
import { basename, join } from "node:path";
import { test } from "node:test";
import { addonPath, addonVersion } from "../../lib/internal.js";
import { binaryName, TARGETS } from "../../lib/targets.js";
import { PEERS } from "../../scripts/peers.js";
import { OURS, PI } from "../support/home.js";
import { assertWorks } from "../support/installed.js";
import { startPi, until } from "../support/pi.js";
import { read, scratch, sh, write } from "../support/repo.js";

const NAME = "pi-native-subagents";
const HERE = TARGETS.find(({ name }) => binaryName(name) === basename(addonPath())).name;

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Starts an empty registry that asks no other, and gives an environment in which npm knows only that one. */
async function startRegistry(t) {
  const address = `127.0.0.1:${await freePort()}`;
  const config = {
    storage: "storage",
    max_body_size: "200mb",
    packages: { "**": { access: "$all", publish: "$all" } },
  };
  const folder = write(scratch(), {
    "config.yaml": JSON.stringify(config),
    npmrc: `registry=http://${address}/\n//${address}/:_authToken=none\naudit=false\nupdate-notifier=false\n`,
  });
  const verdaccio = join(PEERS, "verdaccio-6/node_modules/verdaccio/bin/verdaccio");
  const server = spawn(process.execPath, [verdaccio, "--config", join(folder, "config.yaml"), "--listen", address], {
    stdio: "ignore",
  });
  t.after(() => server.kill());
  // The server closes an idle connection while a `spawnSync` keeps this process from noticing.
  const get = (name) => fetch(`http://${address}/${name}`, { headers: { connection: "close" } });
  await until(() => get("-/ping").catch(() => false));
  const env = {
    PATH: process.env.PATH,
    HOME: folder,
    npm_config_userconfig: join(folder, "npmrc"),
    npm_config_registry: `http://${address}/`,
  };
  return { env, get };
}

/** A copy of the package after `npm run dist`. Only this machine's binary is real: no other gets installed. */
function checkout() {
  const root = scratch();
  sh(
    OURS,
    `git ls-files -z --cached --others --exclude-standard | tar c --null --ignore-failed-read -T - | tar x -C ${root}`,
  );
  for (const { name } of TARGETS) write(join(root, "npm", name), { [binaryName(name)]: "for another platform" });
  copyFileSync(addonPath(), join(root, "npm", HERE, binaryName(HERE)));
  return root;
}

function succeed(program, args, options) {
  const { status, stdout, stderr } = spawnSync(program, args, { encoding: "utf8", ...options });
  assert.equal(status, 0, stderr);
  return stdout;
}

/** Puts the installed copies of the package's dependencies in the registry. */
function publishDependencies(folder, env) {
  for (const name of Object.keys(JSON.parse(read(folder, "package.json")).dependencies ?? {})) {
    const [source, copy] = [join(OURS, "node_modules", name), scratch()];
    const { publishConfig: _, scripts: __, ...manifest } = JSON.parse(read(source, "package.json"));
    sh(source, `cp -R . ${copy}`);
    succeed("npm", ["publish"], { cwd: write(copy, { "package.json": JSON.stringify(manifest) }), env });
    publishDependencies(source, env);
  }
}

test("a publish that failed halfway is run again, and Pi installs and runs the result", async (t) => {
  const { env, get } = await startRegistry(t);
  const root = checkout();
  const release = { cwd: root, env: { ...env, GITHUB_REPOSITORY: "owner/fork" }, encoding: "utf8" };

  const third = `npm/${TARGETS[2].name}/package.json`;
  write(root, { [third]: JSON.stringify({ ...JSON.parse(read(OURS, third)), private: true }) });
  assert.match(spawnSync(process.execPath, ["scripts/publish.js"], release).stderr, /`npm publish .*` failed/);
  assert.equal((await get(NAME)).status, 404);

  write(root, { [third]: read(OURS, third) });
  assert.equal(succeed(process.execPath, ["scripts/publish.js"], release).match(/is already published/g).length, 2);
  for (const name of [NAME, ...TARGETS.map((target) => `${NAME}-${target.name}`)]) {
    const { repository } = (await (await get(name)).json()).versions[addonVersion()];
    assert.equal(repository.url, "git+https://github.com/owner/fork.git");
  }

  publishDependencies(root, env);
  const prepare = ({ agentDir, cwd }) =>
    succeed(process.execPath, [PI, "install", `npm:${NAME}`], {
      cwd,
      env: { ...env, PI_CODING_AGENT_DIR: agentDir, PI_TELEMETRY: "0" },
    });
  const pi = await startPi(t, { packages: [], prepare });
  const modules = join(pi.agentDir, "npm", "node_modules");
  await assertWorks(pi, join(modules, `${NAME}-${HERE}`));
  assert.deepEqual(
    readdirSync(modules).filter((name) => name.startsWith(NAME)),
    [NAME, `${NAME}-${HERE}`],
  );
});

test("nothing is published without every binary, or without a repository", () => {
  const root = checkout();
  sh(root, "rm npm/darwin-arm64/*.node");
  // With this PATH, the script could not reach npm even if it tried.
  const refusal = (...args) =>
    spawnSync(process.execPath, ["scripts/publish.js", ...args], { cwd: root, env: { PATH: scratch() } }).stderr;
  assert.match(String(refusal()), /^Name the GitHub repository/);
  assert.match(String(refusal("--repository", "owner/fork")), /^There is no binary for darwin-arm64\./);
});

test("the release workflow builds and tests every platform", () => {
  const workflow = read(OURS, ".github/workflows/release.yml");
  const names = TARGETS.map(({ name }) => name);
  assert.deepEqual(workflow.match(/platform:\s+\[(.*)\]/)[1].split(", "), names);
  assert.deepEqual(workflow.match(/(?<=\{ platform: )[\w-]+/g), names);
});
