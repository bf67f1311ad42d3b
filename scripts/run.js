// The entry of the npm scripts. Each does its own set-up, so that it works on a fresh machine.
// Usage: node scripts/run.js build [options] | test [files] | test:portable | test:root | test:emulated [platforms]
//   | test:newest [files] | demo | bench [options] | check | generate

import { EMULATORS } from "./emulators.js";
import { PEERS } from "./peers.js";
import { installDependencies, installPeers, installRuntimeDependencies, useNewEnoughNode } from "./setup.js";
import { run, stop } from "./shell.js";
import { TEST, test, testNewest } from "./test.js";

const [command, ...args] = process.argv.slice(2);
if (command === "build") {
  run(process.execPath, ["scripts/build.js", ...args]);
  installRuntimeDependencies();
  process.exit();
}

if (command === "test" || command === "test:newest") {
  await (command === "test" ? test : testNewest)(args);
  // Exiting at once would cut off output that a pipe has not taken yet.
  await new Promise((resolve) => process.stdout.write("", resolve));
  process.exit();
}

const node = useNewEnoughNode();
if (command === "test:emulated") {
  const platforms = args.length > 0 ? args : Object.keys(EMULATORS);
  for (const name of platforms) {
    const emulator = EMULATORS[name] ?? stop(`Only ${Object.keys(EMULATORS).join(" and ")} can be emulated.`);
    emulator.prepare();
  }
  run(node, ["scripts/dist/main.js", "--quick", ...platforms]);
  run(node, [...TEST, "tests/emulated/*.test.js"], { env: { ...process.env, TEST_PLATFORMS: platforms.join() } });
  process.exit();
}

if (command !== "test:portable") installDependencies();
run(node, ["scripts/build.js"]);

switch (command) {
  case "test:portable":
    run(node, [...TEST, "tests/portable/*.test.js"]);
    break;
  case "test:root": {
    // Only the tests run as root, so that the build leaves no files of root's in the checkout.
    const asRoot = [`PATH=${process.env.PATH}`, node, ...TEST, "tests/privileged/*.test.js"];
    if (process.getuid?.() === 0) run("env", asRoot);
    else run("sudo", ["env", ...asRoot]);
    break;
  }
  case "demo":
  case "bench":
    installPeers(PEERS, ["subagents-0.88"]);
    run(node, ["--expose-gc", command === "demo" ? "bench/demo.js" : "bench/main.js", ...args]);
    break;
  case "check":
    run("cargo", ["fmt", "--all", "--check"]);
    run("cargo", ["clippy", "--locked", "--workspace", "--all-targets", "--", "-D", "warnings"]);
    run("npm", ["exec", "--no", "--", "biome", "ci", "--error-on-warnings"]);
    run(node, ["scripts/generate.js", "--check"]);
    run("npm", ["exec", "--no", "--", "tsc"]);
    break;
  case "generate":
    run(node, ["scripts/generate.js"]);
    break;
  default:
    stop(`Unknown command '${command}'.`);
}
