import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { memoryObstacle } from "../../extension/drop-in/runner-memory.ts";
import { sdkMismatch } from "../../extension/drop-in/sdk-probe.ts";
import { BUN, OURS, SUBAGENTS, temporaryFolder } from "../support/home.js";
import { gate } from "../support/model.js";
import { until } from "../support/pi.js";
import { read, scratch, sh, write } from "../support/repo.js";
import { launch, startWithSubagents } from "../support/subagents.js";

const PI_PACKAGE = "@earendil-works/pi-coding-agent";

/** A copy of Pi, changed by `script`, in which each process that loads the unbundled SDK adds a line to `loads`. */
function copyOfPi(script = "true") {
  const [folder, loads] = [scratch(), join(scratch(), "loads")];
  sh(
    folder,
    `ln -s ${OURS}/node_modules node_modules; mkdir pi; cd pi; touch ${loads}
    cp -r ../node_modules/${PI_PACKAGE}/{dist,package.json} .
    echo '\nprocess.getBuiltinModule("fs").appendFileSync("${loads}", process.env.PI_ASYNC_NATIVE_RUNNER ? "runner\\n" : "pi\\n");' >> dist/index.js
    ${script}`,
  );
  return { cli: join(folder, "pi/dist/bundle/cli.js"), loads: () => read(loads) };
}

async function doctorAfterBothLaunches(t, options) {
  const env = { PI_NATIVE_SUBAGENTS_SPARE: "off", ...options.env };
  const pi = await startWithSubagents(t, { packages: [SUBAGENTS, OURS], ...options, env });
  for (const background of [false, true]) await launch(pi, { background });
  return pi.command("/delegate doctor");
}

for (const [name, node] of Object.entries({ Node: process.execPath, Bun: BUN })) {
  test(`under ${name}, no launch loads Pi a second time`, async (t) => {
    const { cli, loads } = copyOfPi();
    const doctor = await doctorAfterBothLaunches(t, { cli, node });
    assert.equal(loads(), "");
    assert.match(doctor, /foreground: in use\n.*cache in runners: in use\n.*bundle in runners: in use\n/);
  });
}

/** An extension that has a runner fork a process, which writes down what it inherited. */
const FORKS = `import { fork } from "node:child_process";
export default () => void (process.env.PI_ASYNC_NATIVE_RUNNER && fork(process.env.FORKED));`;
const FORKED = `const fs = require("node:fs");
const started = fs.readFileSync("/proc/" + process.ppid + "/environ", "utf8").split("\\0");
fs.writeFileSync(__dirname + "/part", JSON.stringify({ started, execArgv: process.execArgv, env: process.env }));
fs.renameSync(__dirname + "/part", __dirname + "/inherited");`;

test("a runner saves its compile cache while it runs, and hands on none of its memory settings", async (t) => {
  const [temporary, folder] = [temporaryFolder("jiti"), write(scratch(), { "forked.cjs": FORKED })];
  const env = { TMPDIR: temporary, FORKED: join(folder, "forked.cjs"), PI_NATIVE_SUBAGENTS_SPARE: "off" };
  const pi = await startWithSubagents(t, { packages: [SUBAGENTS, OURS], env, files: { "extensions/forks.js": FORKS } });
  const held = gate("Done.");
  const { details } = await pi.call("subagent", { agent: "hand", task: pi.model.script("a", held), async: true });
  await held.reached;
  // Pi is still running, so it has saved nothing yet.
  await until(() => Number(sh(temporary, "find node-compile-cache -type f | wc -l")) > 100);

  await until(() => existsSync(join(folder, "inherited")));
  const { started, ...inherited } = JSON.parse(read(folder, "inherited"));
  assert.ok(started.includes("MALLOC_MMAP_THRESHOLD_=131072"));
  assert.doesNotMatch(JSON.stringify(inherited), /semi-space|MALLOC_MMAP/);
  held.open();
  await until(() => JSON.parse(read(details.asyncDir, "status.json")).state === "complete");
});

test("a runner keeps the user's own memory settings", () => {
  assert.equal(memoryObstacle(["NODE_OPTIONS=--max-old-space-size=8192", "A=MALLOC_MMAP_THRESHOLD_=1"]), undefined);
  for (const pair of [
    "NODE_OPTIONS=--no-warnings --max_semi_space_size=64",
    "MALLOC_MMAP_THRESHOLD_=1",
    "GLIBC_TUNABLES=glibc.malloc.mmap_threshold=1",
  ])
    assert.equal(memoryObstacle(["A=b", pair]), `${pair.split("=")[0]} has a setting of your own`);
});

test("quick resolving gives Node's answers for links, CommonJS and missing files, and yields to the user's hooks", () => {
  const script = "export default import.meta.url;";
  const root = write(scratch(), {
    "package.json": '{"type":"module"}',
    "src/a.js": script,
    "src/b.js": script,
    "src/folder.js/c.js": script,
    "old/package.json": '{"type":"commonjs"}',
    "old/a.js": "module.exports = __filename;",
    "old/b.js": "module.exports = __filename;",
    "main.js": `import { registerHooks } from "node:module";
      import { resolveByFolder, resolveObstacle } from "${OURS}/dist/drop-in/runner-imports.js";
      let asked = 0;
      registerHooks({ resolve: (...[specifier, context, next]) => (asked++, next(specifier, context)) });
      const obstacle = resolveObstacle();
      if (!obstacle) resolveByFolder(import.meta.dirname);
      const answers = [];
      for (const name of "src/a src/b src/b src/link src/none src/folder linked/a linked/b old/a old/b".split(" "))
        answers.push(await import("./" + name + ".js").then((loaded) => loaded.default, (error) => error.code));
      console.log(JSON.stringify({ obstacle, asked, answers }));`,
  });
  sh(root, "ln -s a.js src/link.js; ln -s src linked");
  const run = (variable) => JSON.parse(sh(root, `${variable} "${process.execPath}" main.js`));
  const [quick, plain] = [run(""), run("PI_NATIVE_SUBAGENTS_RESOLVE=off")];
  assert.deepEqual(quick.answers, plain.answers);
  assert.ok(quick.asked < plain.asked);
  assert.match(run("NODE_OPTIONS=--import=./src/a.js").obstacle, /^NODE_OPTIONS loads code/);
});

test("where Pi's SDK exports more than its bundle, both launches load the SDK, and the doctor says why", async (t) => {
  const { cli, loads } = copyOfPi(`echo 'export { sep as onlyHere } from "node:path";' >> dist/index.js`);
  const doctor = await doctorAfterBothLaunches(t, { cli, env: { NODE_DISABLE_COMPILE_CACHE: "1" } });
  assert.equal(loads(), "pi\nrunner\n");
  assert.match(doctor, /foreground: not in use \(the running Pi does not export onlyHere\)/);
  assert.match(doctor, /bundle in runners: not in use \(the running Pi does not export onlyHere\)/);
  assert.match(doctor, /cache in runners: not in use \(.*NODE_DISABLE_COMPILE_CACHE\)/);
});

test("each shortcut has a switch, and children are recorded without it", async (t) => {
  const { cli, loads } = copyOfPi();
  const env = {
    PI_NATIVE_SUBAGENTS_SDK: "off",
    PI_NATIVE_SUBAGENTS_BUNDLE: " OFF ",
    PI_NATIVE_SUBAGENTS_RESOLVE: "off",
    PI_NATIVE_SUBAGENTS_MEMORY: "off",
  };
  const doctor = await doctorAfterBothLaunches(t, { cli, env });
  assert.equal(loads(), "pi\nrunner\n");
  assert.match(doctor, /foreground: not in use \(turned off by PI_NATIVE_SUBAGENTS_SDK=off\)/);
  assert.match(doctor, /bundle in runners: not in use \(turned off by PI_NATIVE_SUBAGENTS_BUNDLE=off\)/);
  assert.match(doctor, /resolving in runners: not in use \(turned off by PI_NATIVE_SUBAGENTS_RESOLVE=off\)/);
  assert.match(doctor, /memory in runners: not in use \(turned off by PI_NATIVE_SUBAGENTS_MEMORY=off\)/);
  assert.match(doctor, /snapshotTrackedMutations: swapped/);
  assert.match(doctor, /1 for other extensions' children/);
});

test("where Pi's private chunk has another name, the runner loads the SDK", async (t) => {
  const { cli, loads } = copyOfPi(`cd dist/bundle/chunks
    sed -i 's|./virtual-modules-|./renamed-|' $(grep -l virtual-modules- *.js); mv virtual-modules-* $(ls virtual-modules-* | sed s/virtual-modules/renamed/)`);
  const doctor = await doctorAfterBothLaunches(t, { cli });
  assert.equal(loads(), "runner\n");
  assert.match(doctor, /bundle in runners: not in use \(.* has no single virtual-modules chunk\)/);
});

test("the running Pi stands in only for its own package, version and exports", () => {
  const pi = (source) =>
    write(scratch(), { "package.json": `{"name":"${PI_PACKAGE}","version":"2.0.0"}`, "dist/index.js": source });
  const root = pi('export { a,\n// A comment.\nb as c, } from "./x.js";');
  const [sdk, entry] = [{ VERSION: "2.0.0", a: 1, c: 2 }, join(root, "dist/index.js")];
  assert.equal(sdkMismatch(sdk, root, entry), undefined);
  assert.equal(sdkMismatch(sdk, pi(""), entry), `${entry} is not part of the running Pi`);
  assert.equal(sdkMismatch({ ...sdk, VERSION: "1.0.0" }, root, entry), "Pi 1.0.0 is running, but 2.0.0 is installed");
  assert.equal(sdkMismatch({ VERSION: "2.0.0", a: 1, b: 2 }, root, entry), "the running Pi does not export c");
  const starred = pi('export * from "./x.js";');
  assert.match(sdkMismatch(sdk, starred, join(starred, "dist/index.js")), /does not list its exports/);
});
