// The entry of the npm scripts. Each does its own set-up, so that it works on a fresh machine.
// Usage: node scripts/run.js build [options] | test [files] | demo | bench [options] | check | generate

import { PEERS } from "./peers.js";
import {
  installDependencies,
  installPeers,
  installRuntimeDependencies,
  nodeOfVersion,
  useNewEnoughNode,
} from "./setup.js";
import { run, stop } from "./shell.js";

const [command, ...args] = process.argv.slice(2);
if (command === "build") {
  run(process.execPath, ["scripts/build.js", ...args]);
  installRuntimeDependencies();
  process.exit();
}

const node = useNewEnoughNode();
installDependencies();
run(node, ["scripts/build.js"]);

switch (command) {
  case "test": {
    installPeers(PEERS);
    if (args.length === 0) run("cargo", ["test", "--locked", "--quiet", "-p", "subagents-core"]);
    const env = { ...process.env, TEST_NODE_22: nodeOfVersion(22, node), TEST_NODE_24: nodeOfVersion(24, node) };
    const files = args.length > 0 ? args : ["tests/**/*.test.js"];
    run(node, ["--test", "--test-reporter=spec", "--test-concurrency=2", ...files], { env });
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
