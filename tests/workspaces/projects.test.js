import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { bash, tool, writeFile } from "../support/model.js";
import { startPi, until } from "../support/pi.js";
import { latch, opaque, picture, read, repository, scratch, sh, workTree, write } from "../support/repo.js";

const ISOLATED = { workspace: "isolated" };

test("npm test passes in a child, on the workspace's code, in an npm monorepo with a dependency and a .env", async (t) => {
  const json = JSON.stringify;
  const dependency = write(scratch(), {
    "package.json": json({ name: "checker", version: "1.0.0", bin: "run.js" }),
    "run.js": "#!/usr/bin/env node\nprocess.loadEnvFile(); require(process.cwd() + '/check.js');\n",
  });
  const cwd = repository({
    ".gitignore": "node_modules/\n.env\n",
    "package.json": json({ name: "app", workspaces: ["packages/*"], scripts: { test: "checker" } }),
    "packages/sum/package.json": json({ name: "sum", version: "1.0.0" }),
    "packages/sum/index.js": "module.exports = (a, b) => a - b;\n",
    "check.js": "require('assert').equal(require('sum')(2, 3), process.env.ANSWER); console.log('all good');\n",
  });
  sh(cwd, `echo ANSWER=5 > .env; npm install --offline --install-links --no-audit --cache ${scratch()} ${dependency}`);
  const installed = picture(join(cwd, "node_modules"));
  const pi = await startPi(t, { cwd });
  const { outputs, integration } = await pi.play(
    ISOLATED,
    bash("npm test"),
    tool("edit", { path: "packages/sum/index.js", edits: [{ oldText: "a - b", newText: "a + b" }] }),
    bash(`npm test && grep -q 'a - b' ${cwd}/packages/sum/index.js && rm -r node_modules .env && echo finished`),
    "done",
  );
  assert.match(outputs[0], /AssertionError/);
  assert.match(outputs[2], /all good\nfinished/);
  assert.deepEqual(integration.appliedFiles, ["packages/sum/index.js"]);
  assert.deepEqual([picture(join(cwd, "node_modules")), read(cwd, ".env")], [installed, "ANSWER=5\n"]);
});

test("a .venv with an editable install runs the workspace's code, however it is started", async (t) => {
  const cwd = repository({ ".gitignore": ".venv\n__pycache__\n", "src/app.py": "print('the user')\n" });
  // The two files that `pip install -e .` writes, which would need a build backend from the network.
  sh(
    cwd,
    `python3 -m venv --without-pip .venv
     echo $PWD/src > $(echo .venv/lib/python*/site-packages)/__editable__.app-1.0.pth
     printf '#!%s\\nimport app\\n' $PWD/.venv/bin/python > .venv/bin/app; chmod +x .venv/bin/app`,
  );
  const before = workTree(cwd);
  const pi = await startPi(t, { cwd });
  const ways = ".venv/bin/python -c 'import app'; .venv/bin/app; . .venv/bin/activate; python -c 'import app'";
  const { outputs } = await pi.play({ workspace: "scratch" }, bash(`sed -i s/user/child/ src/app.py; ${ways}`), "done");
  assert.deepEqual([outputs[0].trim().split("\n"), workTree(cwd)], [Array(3).fill("the child"), before]);
});

test("what is left out is told to the child and in the result", async (t) => {
  const cwd = repository({ ".gitignore": "data/\ncache/\n.env\n" });
  write(cwd, { "data/big": "x".repeat(200_000), "cache/c": "", ".env": "" });
  const config = '{ "workspaces": { "max_ignored_bytes": "100000", "exclude": ["cache",] } }';
  const pi = await startPi(t, { cwd });
  pi.configure(config);
  const { outputs, system, text, leftOut } = await pi.play(ISOLATED, bash("ls -A"), "done");
  assert.equal(outputs[0].trim(), ".env\n.git\n.gitignore");
  for (const told of [system, text])
    assert.match(told, /lacks:? data \(over workspaces.maxIgnoredBytes\); cache \(in workspaces.exclude\)/);
  assert.equal(leftOut.length, 2);
});

test("a file tool may not write the user's files, by any path, and is told where to write", async (t) => {
  const pi = await startPi(t, { cwd: repository({ ".gitignore": ".env\n", a: "a\n" }) });
  const outside = scratch();
  sh(outside, `ln -s ${pi.cwd} alias`);
  const paths = [join(pi.cwd, "a"), join(outside, "alias/new"), ".env", join(outside, "elsewhere")];
  for (const workspace of ["isolated", "scratch"]) {
    const before = workTree(pi.cwd);
    const { outputs, warnings } = await pi.play(
      { workspace },
      ...paths.map((path) => writeFile(path, "x")),
      bash("pwd"),
      "done",
    );
    const root = outputs[4].trim();
    if (workspace === "isolated") sh(pi.cwd, "grep -qx x .env; rm .env");
    assert.ok(
      outputs[0].includes(`Use ${root}/a instead`) && outputs[1].includes(`Use ${root}/new instead`),
      outputs[0],
    );
    assert.deepEqual([workTree(pi.cwd), read(outside, "elsewhere")], [before, "x"]);
    assert.deepEqual(warnings, [
      "WARNING: task 1 (inline) wrote files that git ignores, of which only those that edit or write named can be proposed: .env",
    ]);
  }
});

test("with no boundary, a shell's write to the user's files is named, and can be undone", async (t) => {
  const pi = await startPi(t, { config: { workspaces: { confine: false } } });
  assert.match(await pi.command("/delegate doctor"), /Workspace boundary: none, because workspaces.confine is false/);
  const stray = await pi.play(ISOLATED, bash(`echo own >> a.txt; echo stray >> ${pi.cwd}/b.txt`), "done");
  await pi.command(
    `${stray.text.match(/left its workspace and wrote to your files: b\.txt\. .*(\/receipts undo \w+)/)[1]} --yes`,
  );
  assert.deepEqual([read(pi.cwd, "a.txt"), read(pi.cwd, "b.txt")], ["a\nown\n", "b\n"]);

  // The user saves a file while a command only reads the project.
  const reading = latch();
  const reader = pi.play({ workspace: "scratch" }, bash(`cat ${pi.cwd}/b.txt > copy; ${reading.command}`), "done");
  await until(reading.reached);
  write(pi.cwd, { "a.txt": "saved\n" });
  reading.open();
  assert.doesNotMatch((await reader).text, /WARNING/);

  // They save one while a script runs, which may do anything.
  const waiting = latch();
  const running = pi.play({ workspace: "scratch" }, bash(opaque(waiting.command)), "done");
  await until(waiting.reached);
  write(pi.cwd, { "b.txt": "saved\n" });
  waiting.open();
  const [, undo] = (await running).text.match(
    /your files changed: b\.txt\. If that .*(\/receipts undo \w+) --ambiguous/,
  );
  await pi.command(`${undo} --yes`);
  assert.equal(read(pi.cwd, "b.txt"), "saved\n");
  await pi.command(`${undo} --yes --ambiguous`);
  assert.equal(read(pi.cwd, "b.txt"), "b\n");
});

test("Git LFS works in a workspace, and the user gets the real bytes and keeps the stored objects as they were", async (t) => {
  const cwd = repository();
  sh(
    cwd,
    "git lfs install --local; git lfs track '*.bin'; seq 999 | tee one.bin > two.bin; git add -A; git commit -qm lfs",
  );
  const stored = picture(join(cwd, ".git/lfs/objects"));
  const pi = await startPi(t, { cwd });
  const work =
    "git status -s; rm two.bin; git checkout -q two.bin; echo x >> one.bin; git commit -qam x; tail -1 two.bin";
  const { outputs, integration } = await pi.play(ISOLATED, bash(work), "done");
  assert.deepEqual([outputs[0].trim(), integration.appliedFiles], ["999", ["one.bin"]]);
  assert.deepEqual([sh(cwd, "tail -2 one.bin"), picture(join(cwd, ".git/lfs/objects"))], ["999\nx\n", stored]);
});
