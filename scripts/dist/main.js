// Builds and checks the binaries that are published, into `npm/<platform>/`.
// Usage: node scripts/dist/main.js [--quick] [platforms]

import { copyFileSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { parseArgs } from "node:util";
import { TARGETS } from "../../lib/targets.js";
import { distPath, targetNamed } from "../platforms.js";
import { stop } from "../shell.js";
import { compile } from "./compile.js";
import { faultsOf } from "./inspect.js";

const { values, positionals } = parseArgs({ options: { quick: { type: "boolean" } }, allowPositionals: true });
const profile = values.quick ? "quick" : "dist";
const targets = positionals.length > 0 ? positionals.map(targetNamed) : TARGETS;
if (process.platform !== "linux" || process.arch !== "x64") {
  stop("The published binaries are built on Linux x64. `npm run build` builds the one for this machine.");
}

for (const target of targets) {
  const library = compile(target, profile);
  const faults = faultsOf(library, target);
  if (faults.length > 0) stop(`${library} cannot be published for ${target.name}: ${faults.join("; ")}.`);
  const binary = distPath(target.name, profile);
  mkdirSync(dirname(binary), { recursive: true });
  copyFileSync(library, binary);
  console.log(binary);
}
