// What a call takes from the parent and from the user's files. It is read once, and frozen for the batch.

import { homedir } from "node:os";
import {
  type BuildSystemPromptOptions,
  buildSessionContext,
  type ExtensionContext,
  type ModelRegistry,
} from "@earendil-works/pi-coding-agent";
import { discoverAgents, type LaunchHost, loadDelegateConfig } from "../../index.js";
import { textOf } from "../text.ts";
import type { Delegation } from "./delegation.ts";

export interface Parent {
  host: LaunchHost;
  configWarnings: string[];
  models: ModelRegistry;
  settings: ReturnType<Delegation["pi"]["getSettings"]>;
  promptParts?: BuildSystemPromptOptions;
  /** The user's and the assistant's text so far. */
  transcript(): string;
}

export async function readParent(
  delegation: Delegation,
  ctx: ExtensionContext,
  promptParts?: BuildSystemPromptOptions,
): Promise<Parent> {
  const { pi, agentDir } = delegation;
  const places = { cwd: ctx.cwd, agentDir, homeDir: homedir() };
  const [{ config, warnings }, catalog] = await Promise.all([
    loadDelegateConfig(agentDir, delegation.lastGoodConfig),
    discoverAgents({ ...places, projectTrusted: ctx.isProjectTrusted() }),
  ]);
  delegation.lastGoodConfig = config;
  const { sessionManager } = ctx;
  const leaf = sessionManager.getLeafId() ?? undefined;
  return {
    host: {
      ...places,
      config,
      catalog,
      parentModel: ctx.model && { provider: ctx.model.provider, id: ctx.model.id },
      parentThinking: pi.getThinkingLevel(),
      parentTools: pi.getActiveTools(),
      availableModels: ctx.modelRegistry.getAvailable().map(({ provider, id }) => ({ provider, id })),
    },
    configWarnings: warnings,
    models: ctx.modelRegistry,
    settings: pi.getSettings(),
    promptParts,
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
