// @ts-nocheck: tests have no annotations, but the benchmark imports this file.
// A scratch home for Pi, whose only models are the scripted ones.

import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
// Pi loads the built extension, so this brings it up to date with the source.
import "../../scripts/build-extension.js";
import { PEERS } from "../../scripts/peers.js";
import { ROOT } from "../../scripts/shell.js";
import { scratch, write } from "./repo.js";

const cli = (folder) => join(folder, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");

export const OURS = ROOT;
/** `npm run test:newest` names other installations of Pi and pi-subagents. */
const { TEST_PI = ROOT, TEST_SUBAGENTS = join(PEERS, "subagents-0.88") } = process.env;
export const PI = cli(TEST_PI);
/** The command of each release of Pi that the whole package must work on. */
export const RELEASES = { "the current Pi": PI, "Pi 1.10": cli(join(PEERS, "pi-1.10")) };
/** The arguments that load some of the example extensions which Pi ships. */
export const examples = (...names) =>
  names.flatMap((name) => ["--extension", join(PI, "../../../examples/extensions", name)]);
export const OLD_PI = cli(join(PEERS, "pi-0.85"));
export const SUBAGENTS = join(TEST_SUBAGENTS, "node_modules/pi-subagents");
export const OLD_SUBAGENTS = join(PEERS, "subagents-0.67/node_modules/pi-subagents");
export const BUN = join(
  PEERS,
  `bun-1.5/node_modules/@oven/bun-${process.platform}-${process.arch.replace("arm64", "aarch64")}/bin/bun`,
);

/**
 * A temporary folder for Pi, in which these caches are shared between test files and runs, because filling them takes
 * longer than most tests. jiti and Node both check an entry against its source before they use it.
 */
export function temporaryFolder(...sharedCaches) {
  const folder = scratch();
  for (const name of sharedCaches) {
    const cache = join(PEERS, "caches", name);
    mkdirSync(cache, { recursive: true });
    symlinkSync(cache, join(folder, name));
  }
  return folder;
}

/** A test of cold caches passes a `TMPDIR` of its own. */
const TEMP = temporaryFolder("jiti", "node-compile-cache");

export function createHome(model, { packages = [OURS], settings, config, files, node = process.execPath, env } = {}) {
  const home = scratch();
  const agentDir = join(home, ".pi/agent");
  const cost = { input: 1, output: 2, cacheRead: 0, cacheWrite: 0 };
  const provider = (...ids) => ({
    baseUrl: model.url,
    api: "openai-completions",
    apiKey: "none",
    models: ids.map((id) => ({ id, cost, reasoning: id === "thinker", contextWindow: 200000 })),
  });
  write(agentDir, {
    "settings.json": JSON.stringify({
      packages,
      defaultProvider: "local",
      defaultModel: "main",
      retry: { baseDelayMs: 1 },
      ...settings,
    }),
    "models.json": JSON.stringify({
      providers: { local: provider("main", "spare", "thinker", "org/tiny:7b"), other: provider("spare") },
    }),
    ...(config && { "delegate.json": JSON.stringify(config) }),
    ...files,
  });
  // Only what Pi needs, so that no key of a real provider gets through.
  const inherited = Object.entries(process.env).filter(([name]) =>
    /^(GIT_|SystemRoot$|TERM$|MEASURE_FREEZES$)/.test(name),
  );
  return {
    home,
    agentDir,
    env: {
      ...Object.fromEntries(inherited),
      PATH: `${dirname(node)}:${process.env.PATH}`,
      HOME: home,
      TMPDIR: TEMP,
      LANG: "C.UTF-8",
      PI_CODING_AGENT_DIR: agentDir,
      PI_OFFLINE: "1",
      PI_TELEMETRY: "0",
      ...env,
    },
  };
}

/** The text of an agent file. */
export const agentFile = (name, frontmatter = "", prompt = `You are ${name}.`) =>
  `---\nname: ${name}\ndescription: For tests\n${frontmatter}\n---\n${prompt}\n`;
