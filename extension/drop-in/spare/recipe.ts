// What a runner is started with. A spare serves a launch only if both have the same recipe.

import { existsSync, fstatSync, readFileSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { getPriority } from "node:os";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { isDeepStrictEqual } from "node:util";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { SpawnOptions } from "../runner-command.ts";
import { runningPiRoot } from "../sdk-probe.ts";
import type { Launch } from "./protocol.ts";

export interface Recipe {
  /** Node's arguments, without the launch's config and our preload. */
  args: string[];
  cwd: string;
  env: Record<string, string>;
  /** Tells `cwd` from a folder that has since taken its name. */
  folder: unknown[];
  /** What else a process inherits from Pi. */
  attributes: unknown[];
}

const ENTRY = "subagent-runner-bootstrap.js";
const require = createRequire(import.meta.url);

function recipe(args: string[], cwd: string, env: Record<string, string>): Recipe {
  const { dev, ino, birthtimeMs } = statSync(cwd);
  // `process.umask()` would clear the mask for a moment, while other threads may be creating files.
  const status = existsSync("/proc/self/status") ? readFileSync("/proc/self/status", "utf8") : "";
  const identity = [process.geteuid?.(), process.getegid?.(), process.getgroups?.()];
  const attributes = [...identity, getPriority(), status.match(/^Umask:.*/m)?.[0]];
  return { args, cwd, env, folder: [dev, ino, birthtimeMs], attributes };
}

/** The first thing in which two recipes differ, in words for the doctor. It names a variable, but never its value. */
export function difference(one: Recipe, other: Recipe) {
  if (!isDeepStrictEqual(one.args, other.args)) return "the command line";
  if (one.cwd !== other.cwd || !isDeepStrictEqual(one.folder, other.folder)) return "the folder";
  if (!isDeepStrictEqual(one.attributes, other.attributes)) return "the user, priority or umask";
  const variable = Object.keys({ ...one.env, ...other.env }).find((name) => one.env[name] !== other.env[name]);
  return variable && `the variable ${variable}`;
}

/** Takes apart a runner's `spawn`. It throws if a spare cannot do what is asked. */
export function readSpawn({ file, args, envPairs, cwd = process.cwd(), stdio, detached, uid, gid }: SpawnOptions): {
  recipe: Recipe;
  launch: Launch;
} {
  const [config = "", entry = ""] = args.toReversed();
  if (file !== process.execPath || args[1] !== "--import") throw new Error("a launcher wraps the runner");
  const isUsual = basename(entry) === ENTRY && args.length === 5 && detached && (uid ?? gid) === undefined;
  const [stdin, stdout, stderr, ...more] = Array.isArray(stdio) ? stdio : [];
  if (!isUsual || stdin !== "ignore" || more.length > 0) throw new Error("this release starts its runner another way");

  const { asyncDir } = JSON.parse(readFileSync(config, "utf8"));
  const env = envPairs.map((pair) => [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)]);
  return {
    recipe: recipe(args.slice(1, -1), cwd, Object.fromEntries(env)),
    launch: {
      config,
      stdout: pathOf(stdout, join(asyncDir, "runner.stdout.log")),
      stderr: pathOf(stderr, join(asyncDir, "runner.stderr.log")),
    },
  };
}

/** Gives `expected`, after checking that it is the file that `fd` has open. */
function pathOf(fd: number, expected: string) {
  const [open, named] = [fstatSync(fd), statSync(expected)];
  if (open.dev !== named.dev || open.ino !== named.ino) throw new Error(`the runner's log is not ${expected}`);
  return expected;
}

/**
 * The recipe that pi-subagents will most likely use for a launch in this session. A wrong guess costs only the spare.
 * @param root The folder of pi-subagents.
 */
export function forecast(root: string, ctx: ExtensionContext) {
  const [piRoot, entry] = [runningPiRoot(), join(root, "src/runs/background", ENTRY)];
  if (!piRoot) throw new Error("Pi does not run from its npm package");
  if (!existsSync(entry)) throw new Error("this release starts its runner another way");
  const { resolveHostPeerAliases } = require(join(root, "src/runs/background/runner-aliases.js"));
  const { omitGitRoutingEnv } = require(join(root, "src/runs/shared/git-environment.js"));
  const { childCacheRetentionEnv } = require(join(root, "src/shared/child-cache-retention.js"));
  return recipe(["--import", pathToFileURL(join(root, "runner-peer-preload.mjs")).href, entry], ctx.cwd, {
    ...omitGitRoutingEnv(process.env),
    ...childCacheRetentionEnv(),
    PI_SUBAGENTS_PI_CODING_AGENT_PACKAGE_ROOT: piRoot,
    PI_PACKAGE_DIR: piRoot,
    JITI_ALIAS: JSON.stringify(resolveHostPeerAliases(piRoot).aliases),
    PI_ASYNC_NATIVE_RUNNER: "1",
    PI_SUBAGENT_PARENT_SESSION: ctx.sessionManager.getSessionId(),
  });
}
