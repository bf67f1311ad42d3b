// Writes the generated files that are committed. With --check, fails if one is stale instead.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { entryPoints } from "./declarations.js";
import { platformManifests } from "./platforms.js";
import { ROOT, stop } from "./shell.js";

const files = { ...(await entryPoints()), ...platformManifests() };

for (const [name, text] of Object.entries(files)) {
  const path = join(ROOT, name);
  if (existsSync(path) && readFileSync(path, "utf8") === text) continue;
  if (process.argv.includes("--check")) stop(`${name} is stale. Run \`npm run generate\` and commit the result.`);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}
