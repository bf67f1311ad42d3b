// What a call takes from the parent and from the user's files. It is read once, and frozen for the batch.

import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import {
  type BuildSystemPromptOptions,
  buildSessionContext,
  type ExtensionContext,
  type ExtensionRunner,
  type ModelRegistry,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";
import {
  type AgentPlaces,
  discoverAgents,
  type LaunchHost,
  loadDelegateConfig,
  locateAgents,
} from "../../lib/internal.js";
import { textOf } from "../text.ts";
import { unsupportedPi } from "./definition.ts";
import type { Delegation } from "./delegation.ts";
import { describeTools, runnerOf } from "./parent-extensions.ts";
import { type Project, trustOf } from "./trust.ts";

export interface Parent {
  host: LaunchHost;
  /** The real path of its folder, which is how a launch names its own. */
  cwd: string;
  /** Its session, and the entry of the prompt that it is answering. */
  origin: { conversation: string; entry?: string };
  configWarnings: string[];
  /** The project whose agent files count, if there is one. */
  project?: Project;
  places: AgentPlaces;
  models: ModelRegistry;
  /** Runs its extensions. */
  runner: ExtensionRunner;
  settings: ReturnType<Delegation["pi"]["getSettings"]>;
  promptParts: BuildSystemPromptOptions;
  /** The user's and the assistant's text so far. */
  transcript(): string;
}

/** Where the session's agent files are, and how far their project is trusted. */
export async function findAgents(delegation: Delegation): Promise<Pick<Parent, "places" | "project">> {
  const places = { cwd: delegation.ctx.cwd, agentDir: delegation.agentDir, homeDir: homedir(), projectTrusted: true };
  const root = (await locateAgents(places)).project;
  const project = root === undefined ? undefined : { root, trust: trustOf(delegation, root) };
  return { project, places: { ...places, projectTrusted: project?.trust !== "untrusted" } };
}

/** The extension that replaces the parent's `bash` tool, if one does. */
export function shellReplacer({ parentToolDetails }: Pick<LaunchHost, "parentToolDetails">): string | undefined {
  return parentToolDetails?.find(({ name }) => name === "bash")?.extension;
}

export async function readParent(delegation: Delegation, ctx: ExtensionContext): Promise<Parent> {
  const { pi, agentDir } = delegation;
  const unsupported = unsupportedPi(pi);
  if (unsupported) throw new Error(`Children cannot run, because ${unsupported}.`);
  const [runner, settings] = [runnerOf(ctx), pi.getSettings()];
  // Pi's own settings say how often a task starts over, unless delegate.json does.
  const { enabled, maxRetries, baseDelayMs } = SettingsManager.inMemory({ retry: settings.retry }).getRetrySettings();
  const whole = (number: number) => Math.min(Math.max(0, Math.floor(number) || 0), 2 ** 31);
  const retry = { wholeTaskMaxRetries: enabled ? whole(maxRetries) : 0, wholeTaskBaseDelayMs: whole(baseDelayMs) };
  const { places, project } = await findAgents(delegation);
  const [{ config, warnings }, catalog] = await Promise.all([
    loadDelegateConfig(agentDir, delegation.lastGoodConfig, retry),
    discoverAgents(places),
  ]);
  delegation.lastGoodConfig = config;
  const parentToolDetails = describeTools(pi, runner);
  // No boundary holds a replaced shell, so workspaces are then made as where there is none.
  const confine = config.workspaces.confine && !shellReplacer({ parentToolDetails });
  const { sessionManager } = ctx;
  const leaf = sessionManager.getLeafId() ?? undefined;
  return {
    host: {
      cwd: ctx.cwd,
      agentDir,
      homeDir: places.homeDir,
      config: { ...config, workspaces: { ...config.workspaces, confine } },
      catalog,
      parentModel: ctx.model && { provider: ctx.model.provider, id: ctx.model.id },
      parentThinking: pi.getThinkingLevel(),
      parentTools: pi.getActiveTools(),
      parentToolDetails,
      availableModels: ctx.modelRegistry.getAvailable().map(({ provider, id }) => ({ provider, id })),
    },
    cwd: realpathSync.native(ctx.cwd),
    origin: {
      conversation: sessionManager.getSessionId(),
      entry: sessionManager.getBranch().findLast((entry) => entry.type === "message" && entry.message.role === "user")
        ?.id,
    },
    configWarnings: warnings,
    project,
    places,
    models: ctx.modelRegistry,
    runner,
    settings,
    // Before the first prompt, no extension has had its say on them yet.
    promptParts: delegation.promptParts() ?? runner.createCommandContext().getSystemPromptOptions(),
    transcript: () =>
      buildSessionContext(sessionManager.getEntries(), leaf)
        .messages.flatMap((message) => {
          if (message.role === "compactionSummary") return [`Summary of earlier turns: ${message.summary}`];
          const text = message.role === "user" || message.role === "assistant" ? textOf(message.content) : "";
          return text ? [`${message.role === "user" ? "User" : "Assistant"}: ${text}`] : [];
        })
        .join("\n\n"),
  };
}
