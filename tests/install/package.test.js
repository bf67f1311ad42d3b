import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { addonPath, addonVersion } from "../../lib/internal.js";
import { BUN, OURS, SUBAGENTS } from "../support/home.js";
import { assertWorks } from "../support/installed.js";
import { startPi } from "../support/pi.js";
import { scratch, sh, write } from "../support/repo.js";
import { launch, startWithSubagents } from "../support/subagents.js";

const BINARY = addonPath().split("/").at(-1);
const project = write(scratch(), { "package.json": "{}" });
sh(OURS, `npm pack --ignore-scripts --silent --pack-destination ${project}`);
const withoutRust = {
  PATH: process.env.PATH.split(":")
    .filter((folder) => !existsSync(join(folder, "cargo")))
    .join(":"),
};
sh(
  project,
  "if command -v cargo; then exit 1; fi; npm install --ignore-scripts --legacy-peer-deps --silent ./*.tgz",
  withoutRust,
);

/** A copy of the installed tarball, after `change` has run in it. */
function installed(change = ":") {
  const copy = scratch();
  sh(copy, `cp -a ${project}/node_modules .; cd node_modules/pi-native-subagents; ${change}`);
  return join(copy, "node_modules/pi-native-subagents");
}

test("the tarball works with install scripts off and no Rust, and holds only what users need", async (t) => {
  const root = installed();
  await assertWorks(await startPi(t, { packages: [root], env: withoutRust }), root);
  assert.deepEqual(readdirSync(root).sort(), [
    "CHANGELOG.md",
    "LICENSE",
    "README.md",
    "dist",
    "docs",
    "extension",
    "index.d.ts",
    "index.js",
    "lib",
    "package.json",
    BINARY,
    "preflight.d.ts",
    "preflight.js",
  ]);
});

test("the binary is found in a platform package, as the registry installs it", async (t) => {
  const platform = BINARY.replace(".node", "").replace(".", "-");
  const root = installed(`mkdir ../${platform}; mv ${BINARY} ../${platform}`);
  await assertWorks(await startPi(t, { packages: [root] }), join(root, "..", platform));
});

test("under Bun the tool works", async (t) => {
  const root = installed();
  await assertWorks(await startPi(t, { packages: [root], node: BUN }), root);
});

test("in a Pi compiled by Bun, the tool and the drop-in work", async (t) => {
  const [folder, pi] = [scratch(), join(OURS, "node_modules/@earendil-works/pi-coding-agent")];
  execFileSync(
    BUN,
    [
      "build",
      "--compile",
      "--compile-autoload-package-json",
      join(pi, "dist/bun/cli.js"),
      "--outfile",
      join(folder, "pi"),
    ],
    { cwd: folder, stdio: "pipe" },
  );
  sh(folder, `cp ${pi}/package.json .; cp -r ${pi}/dist/modes/interactive/theme .`);
  const root = installed();
  const compiled = await startWithSubagents(t, {
    node: join(folder, "pi"),
    cli: null,
    packages: [SUBAGENTS, root],
    config: { tool: "always" },
  });
  await assertWorks(compiled, root);
  for (const background of [false, true]) {
    const { changedFiles, diffs } = await launch(compiled, {
      command: "echo x >> b.txt; git commit -qm c b.txt",
      background,
      timeoutMs: 3000,
    });
    assert.deepEqual([changedFiles, diffs], ["b.txt", 0]);
  }
});

for (const [name, change, cause] of [
  ["missing", `rm ${BINARY}`, /there is no binary for /],
  [
    "stale",
    `sed -i 's/"version": "[^"]*"/"version": "9.9.9"/' package.json`,
    new RegExp(`is version ${addonVersion()}, not 9.9.9`),
  ],
  // The ELF header's machine field, set to SPARC.
  ["wrong-platform", `printf '\\x2b' | dd of=${BINARY} bs=1 seek=18 conv=notrunc`, /does not load/],
]) {
  test(`a ${name} binary gives one message, and pi-subagents runs on its own code`, async (t) => {
    const pi = await startWithSubagents(t, { packages: [installed(change), SUBAGENTS] });
    const [notice, ...others] = pi.notices();
    assert.match(notice, cause);
    assert.match(notice, /^pi-native-subagents cannot load its addon: .* Reinstall/);
    assert.deepEqual([others, await pi.command("/delegate doctor")], [[], notice]);
    assert.ok((await launch(pi, {})).diffs > 0);
  });
}

test("an update under a running Pi asks for a restart", async (t) => {
  const root = installed();
  const pi = await startPi(t, { packages: [root] });
  sh(root, "npm pkg set version=9.9.9");
  assert.equal(await pi.command("/test-reload"), "pi-native-subagents was updated to 9.9.9. Restart Pi to load it.");
});

test("once the package is removed, a running Pi's background launches still start", async (t) => {
  const root = installed();
  const pi = await startWithSubagents(t, { packages: [SUBAGENTS, root] });
  sh(root, "rm -r extension dist");
  assert.ok((await launch(pi, { background: true })).diffs > 0);
});

test("the addon links only the C runtime, and is never unloaded", () => {
  const dynamic = sh(OURS, `readelf -d ${addonPath()}`);
  assert.deepEqual(
    [...dynamic.matchAll(/NEEDED.*\[(.*)]/g)]
      .map((found) => found[1])
      .filter((name) => !/^(libc|libm|libgcc_s|libdl|librt|libpthread|ld-linux.*)\.so/.test(name)),
    [],
  );
  assert.match(dynamic, /NODELETE/);
});
