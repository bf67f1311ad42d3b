// Starts to record the main agent, and the children of other extensions.
//
// pi-subagents' background runner loads this folder too, before it has Pi. So it imports only types from Pi's packages.

import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type {
  ExtensionAPI,
  ExtensionContext,
  ExtensionHandler,
  SessionStartEvent,
} from "@earendil-works/pi-coding-agent";
import { defaultAgentDir, loadDelegateConfig } from "../../../lib/internal.js";
import { onExternalCli, type Wrap } from "../../drop-in/external-cli.ts";
import { onSdkLoaded } from "../../drop-in/sdk-copies.ts";
import { harmless, KEPT_PROBLEMS, noteProblem, RUNNER_PROBLEMS, state } from "./process-state.ts";
import { markHosted, watchSessions } from "./seam.ts";
import { quietLines, RECEIPTS_ENTRY } from "./session-entries.ts";
import { SESSION_NAME } from "./tintinweb.ts";
import { noteWorkflowKeys } from "./workflow-keys.ts";

export interface Tally {
  runnersFile(): string;
}

const load = createRequire(import.meta.url);

/** Records the prompts of the session that loads our extension, and every child in this process. */
export function installSources(
  pi: ExtensionAPI,
  {
    tally,
    Text,
  }: {
    /** Its file lies in the folder that runners share with us. Unset if they are not reached. */
    tally?: Tally;
    /** Pi's text widget, which this folder cannot import. */
    Text: typeof import("@earendil-works/pi-tui").Text;
  },
) {
  install(tally);
  noteWorkflowKeys(pi);
  pi.registerEntryRenderer(RECEIPTS_ENTRY, quietLines(Text));
  const watcher = ({ sessionManager }: ExtensionContext) =>
    state.hosts.has(sessionManager) ? state.watchers.get(sessionManager) : undefined;

  pi.on("session_start", (_event, ctx) => {
    if (ctx.hasUI) markHosted(ctx.sessionManager);
    if (isChildSession(ctx)) return;
    state.isUnloaded = false;
    state.hosts.set(ctx.sessionManager, { pi, ctx });
    harmless(async () => {
      state.config = (await loadDelegateConfig(defaultAgentDir(), state.config)).config;
    });
  });
  pi.on("session_shutdown", async (_event, ctx) => {
    await watcher(ctx)?.end();
    if (state.hosts.delete(ctx.sessionManager) && state.hosted.has(ctx.sessionManager)) state.isUnloaded = true;
  });
  // Pi holds the next prompt or command until this returns, so an undo never meets the prompt's open recorder.
  pi.on("agent_settled", async (_event, ctx) => void (await watcher(ctx)?.end()));
  pi.on("ui_prompt_start", async (_event, ctx) => void (await harmless(() => watcher(ctx)?.dialogOpened())));
}

/** Records every child in one of pi-subagents' background runners. */
export function installSourcesInRunner(tally?: Tally) {
  state.isRunner = true;
  install(tally);
}

function install(tally?: Tally) {
  if (tally) state.runnersFolder ??= () => dirname(tally.runnersFile());
  onSdkLoaded(watchSessions);
  onExternalCli(recordingExternalCli);
}

function recordingExternalCli(run: Parameters<Wrap>[0]): ReturnType<Wrap> {
  try {
    const { recordExternalCli }: typeof import("./external-cli.ts") = load("./external-cli.ts");
    return (launch) => recordExternalCli(run, launch);
  } catch (error) {
    noteProblem("An external child cannot be watched", error);
    return run;
  }
}

/** Whether our extension was loaded into another extension's child. */
function isChildSession({ sessionManager }: ExtensionContext) {
  if (state.hosts.has(sessionManager)) return false;
  if (state.isRunner || process.env.PI_SUBAGENT_CHILD === "1") return true;
  if (state.hosted.has(sessionManager)) return false;
  // A program that embeds Pi may have several main sessions, none of which Pi started.
  return state.hasHost || SESSION_NAME.test(sessionManager.getSessionName() ?? "");
}

/**
 * The API for parts of this package that have no place in a child, which gets no second way to launch children.
 * Their `session_start` handlers run only in a main session.
 */
export function outsideChildren(pi: ExtensionAPI): ExtensionAPI {
  const on = (event: "session_start", handler: ExtensionHandler<SessionStartEvent>) =>
    event === "session_start"
      ? pi.on(event, (start, ctx) => (isChildSession(ctx) ? undefined : handler(start, ctx)))
      : pi.on(event, handler);
  // Every other event passes through, which one signature cannot say for all the overloads.
  return { ...pi, on: on as ExtensionAPI["on"] };
}

/** What the doctor says of these receipts. */
export function sourcesReport() {
  const { config, stored, problems, runnersFolder } = state;
  const file = runnersFolder && join(runnersFolder(), RUNNER_PROBLEMS);
  const inRunners = file && existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean) : [];
  return [
    `Receipts: recording ${config?.receipts.record.join(", ") || "nothing"}`,
    `  Stored by this process: ${stored.prompt} for prompts, ${stored.subagent} for other extensions' children`,
    ...(runnersFolder ? [] : ["  pi-subagents' children are not recorded while the drop-in is off."]),
    ...problems.map((problem) => `  ${problem}`),
    ...inRunners.slice(-KEPT_PROBLEMS).map((problem) => `  In a background runner: ${problem}`),
  ];
}
