// A rehearsal of the release: scripts/publish.js, and then `pi install npm:…`, against a registry on loopback.

import assert from "node:assert/strict";
import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, readdirSync } from "node:fs";
import { createServer, request } from "node:http";
import { basename, join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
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

/**
 * Stands before the registry at `port`, and answers 404 where `scanner.holds(url)` says so, as npm does while it
 * scans a new version.
 */
async function startScanner(t, port) {
  const scanner = { holds: () => false };
  const server = createServer((incoming, response) => {
    const { url: path, method, headers } = incoming;
    if (method === "GET" && scanner.holds(path)) return response.writeHead(404).end();
    const forward = (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    const outgoing = request({ host: "127.0.0.1", port, path, method, headers, agent: false }, forward);
    incoming.pipe(outgoing.on("error", () => response.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return Object.assign(scanner, { address: `127.0.0.1:${server.address().port}` });
}

/** Starts an empty registry that asks no other, and gives an environment in which npm knows only that one. */
async function startRegistry(t) {
  const port = await freePort();
  const scanner = await startScanner(t, port);
  const { address } = scanner;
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
  const server = spawn(
    process.execPath,
    [verdaccio, "--config", join(folder, "config.yaml"), "--listen", `127.0.0.1:${port}`],
    {
      stdio: "ignore",
    },
  );
  t.after(() => server.kill());
  const get = (name) => fetch(`http://${address}/${name}`);
  await until(() => get("-/ping").catch(() => false));
  const env = {
    PATH: process.env.PATH,
    HOME: folder,
    npm_config_userconfig: join(folder, "npmrc"),
    npm_config_registry: `http://${address}/`,
  };
  return { env, get, scanner };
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

const run = promisify(execFile);

/** Puts the installed copies of the package's dependencies in the registry. */
async function publishDependencies(folder, env) {
  for (const name of Object.keys(JSON.parse(read(folder, "package.json")).dependencies ?? {})) {
    const [source, copy] = [join(OURS, "node_modules", name), scratch()];
    const { publishConfig: _, scripts: __, ...manifest } = JSON.parse(read(source, "package.json"));
    sh(source, `cp -R . ${copy}`);
    await run("npm", ["publish"], { cwd: write(copy, { "package.json": JSON.stringify(manifest) }), env });
    await publishDependencies(source, env);
  }
}

test("a publish that failed halfway or was held is run again, and Pi installs and runs the result", async (t) => {
  const { env, get, scanner } = await startRegistry(t);
  const root = checkout();
  const publish = (...args) =>
    run(process.execPath, ["scripts/publish.js", ...args], {
      cwd: root,
      env: { ...env, GITHUB_REPOSITORY: "owner/fork" },
    });

  const third = `npm/${TARGETS[2].name}/package.json`;
  write(root, { [third]: JSON.stringify({ ...JSON.parse(read(OURS, third)), private: true }) });
  await assert.rejects(publish(), { stderr: /`npm publish .*` failed/ });
  assert.equal((await get(NAME)).status, 404);

  write(root, { [third]: read(OURS, third) });
  const held = `${NAME}-darwin-arm64`;
  scanner.holds = (url) => url.includes(held);
  await assert.rejects(publish("--wait", "0"), { stderr: new RegExp(`${held}.*the main one is not published`, "s") });
  assert.equal((await get(NAME)).status, 404);

  // The version is listed now, but the first request for its tarball fails.
  let downloads = 0;
  scanner.holds = (url) => url.includes(`${held}/-/`) && downloads++ === 0;
  assert.match(
    (await publish()).stdout,
    /^(.* is already published\.\n){7}Waiting for the registry.*\n\+ pi-native-subagents@/,
  );
  for (const name of [NAME, ...TARGETS.map((target) => `${NAME}-${target.name}`)]) {
    const { repository } = (await (await get(name)).json()).versions[addonVersion()];
    assert.equal(repository.url, "git+https://github.com/owner/fork.git");
  }

  await publishDependencies(root, env);
  const prepare = ({ agentDir, cwd }) =>
    run(process.execPath, [PI, "install", `npm:${NAME}`], {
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
