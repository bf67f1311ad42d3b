// The life of a spare runner up to its launch: it loads, waits, and then lets pi-subagents' entry point run.

import { closeSync, openSync, writeSync } from "node:fs";
import module from "node:module";
import { Socket } from "node:net";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { upstreamOf } from "../upstream.ts";
import { Inputs } from "./inputs.ts";
import { CHANNEL_FD, IDLE_LIMIT_MS, type Launch, lineOf, type Report } from "./protocol.ts";

/** Settles when this process has a launch, and looks to pi-subagents' entry point like a runner started for it. */
export async function standBy(loadPi: () => Promise<void>) {
  const entry = String(process.argv[1]);
  // Loading the runner sets variables that a new one must not start with.
  const env = { ...process.env };
  const channel = new Socket({ fd: CHANNEL_FD, allowHalfOpen: true });
  const launched = launchFrom(channel);

  const inputs = new Inputs();
  let failure: string | undefined;
  try {
    for (const file of loadedEarlier(entry)) inputs.add(file);
    await inputs.record(() => loadPi().then(() => loadRunner(entry)));
    report({ kind: "ready" });
  } catch (error) {
    failure = String(error);
    report({ kind: "failed", why: failure });
  }

  const { config, stdout, stderr } = await launched;
  redirect(1, stdout);
  redirect(2, stderr);
  const stale = failure ?? whyStale(inputs);
  if (stale) {
    report({ kind: "stale", why: stale });
    // pi-subagents already holds this process's id, so the new runner has to take this process's place.
    process.execve?.(process.execPath, [process.execPath, ...process.execArgv, entry, config], env);
  }
  channel.destroy();
  process.argv[2] = config;
}

/** The launch that Pi sends. The process exits if Pi ends or dismisses it first, or if none comes in time. */
function launchFrom(channel: Socket): Promise<Launch> {
  return new Promise((resolve) => {
    let text = "";
    const exitUnlessLaunched = () => text.endsWith("\n") || process.exit();
    const idle = setTimeout(exitUnlessLaunched, IDLE_LIMIT_MS);
    channel.on("end", exitUnlessLaunched).on("error", exitUnlessLaunched);
    channel.setEncoding("utf8").on("data", (part) => {
      text += part;
      if (!text.endsWith("\n")) return;
      clearTimeout(idle);
      resolve(JSON.parse(text));
    });
  });
}

function report(message: Report) {
  try {
    // Not through the socket object: a failed write would destroy it, with a launch still unread.
    writeSync(CHANNEL_FD, lineOf(message));
  } catch {
    // Pi has ended.
  }
}

/** Files that stand for what was loaded before the recording began: Node, pi-subagents' preload and this package. */
function loadedEarlier(entry: string) {
  const theirs = ["package.json", "runner-peer-preload.mjs"].map((name) => join(upstreamOf(entry)?.root ?? "", name));
  return [process.execPath, ...theirs, new URL("../../../package.json", import.meta.url)];
}

/**
 * Loads the modules that the entry point will ask for. The entry point itself starts the run, so it must not load yet.
 */
async function loadRunner(entry: string) {
  const entryUrl = pathToFileURL(entry).href;
  const guard = module.registerHooks({
    resolve(specifier, context, next) {
      const resolved = next(specifier, context);
      if (resolved.url === entryUrl) throw new Error("this release's runner imports its own entry point");
      return resolved;
    },
  });
  try {
    await import(new URL("subagent-runner.js", entryUrl).href);
    // The runner loads its HTTP client only when it starts.
    module.createRequire(entry)("undici");
  } finally {
    guard.deregister();
  }
}

function whyStale(inputs: Inputs) {
  try {
    const changed = inputs.firstChanged();
    return changed && `${changed} had changed`;
  } catch (error) {
    return String(error);
  }
}

/**
 * Makes a standard stream append to `path`. Node has no `dup2`, but `open` gives the lowest free descriptor, and
 * nothing else in a waiting spare opens files.
 */
function redirect(fd: number, path: string) {
  closeSync(fd);
  try {
    openSync(path, "a");
  } catch {
    // The log's folder is gone. The descriptor must not stay free for another file to take.
    openSync("/dev/null", "a");
  }
}
