// Building a child's session from its launch.

import { dirname, resolve } from "node:path";
import {
  createAgentSession,
  DefaultResourceLoader,
  type ExtensionAPI,
  SessionManager,
  SettingsManager,
  type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import { type ModelCandidate, structuredOutputParameters } from "../../../index.js";
import type { Execution } from "../execution.ts";
import { STRUCTURED_OUTPUT } from "../recording.ts";
import { withBindings } from "./bindings.ts";
import { Child, type ChildHooks } from "./child.ts";
import { extensionPaths, modelRuntimeFor } from "./extensions.ts";

export async function openChild(execution: Execution, model: ModelCandidate): Promise<Child> {
  const { task, delegation, cwd } = execution;
  const paths = extensionPaths(execution, model);
  const open = () => createChild(execution, model, paths);
  return paths.length === 0
    ? open()
    : withBindings(task.launch.extensionBindings, { cwd, agentDir: delegation.agentDir }, open);
}

async function createChild(execution: Execution, model: ModelCandidate, paths: string[]): Promise<Child> {
  const { delegation, parent, task, run, cwd } = execution;
  const { launch } = task;
  const { agentDir } = delegation;
  const link: { hooks?: ChildHooks } = {};
  // Cache warming would send requests of its own, paused or not.
  const bare = { packages: [], extensions: [], skills: [], prompts: [], themes: [], cacheWarming: "off" as const };
  const settingsManager = SettingsManager.inMemory({ ...parent.settings, ...bare });
  const inherited = launch.systemPrompt === undefined ? parent.promptParts : undefined;
  const resourceLoader = new DefaultResourceLoader({
    cwd,
    agentDir,
    settingsManager,
    noExtensions: true,
    noSkills: true,
    noPromptTemplates: true,
    noThemes: true,
    additionalExtensionPaths: paths,
    extensionFactories: [connector(link)],
    // Overrides, because Pi reads a `systemPrompt` that happens to name a file as that file.
    systemPromptOverride: () => launch.systemPrompt ?? inherited?.customPrompt,
    appendSystemPromptOverride: () => (inherited?.appendSystemPrompt ? [inherited.appendSystemPrompt] : []),
    skillsOverride: () => ({ skills: inherited?.skills ?? [], diagnostics: [] }),
    agentsFilesOverride: ({ agentsFiles }) => ({
      agentsFiles: agentsFiles.filter(({ path }) => dirname(path) !== resolve(agentDir)),
    }),
  });
  await resourceLoader.reload();
  const [broken] = resourceLoader.getExtensions().errors;
  if (broken) throw new Error(`The extension ${broken.path} did not load: ${broken.error}`);

  const piModel = parent.models.find(model.provider, model.id);
  if (!piModel) throw new Error(`Model '${model.provider}/${model.id}' is no longer available.`);
  const customTools = launch.outputSchema
    ? [resultTool(structuredOutputParameters(launch.outputSchema, launch.acceptance), link)]
    : [];
  const transcript = run?.sessionFile ?? launch.resumeFrom;
  const { session } = await createAgentSession({
    cwd,
    agentDir,
    modelRuntime: await modelRuntimeFor(parent.models, paths.length > 0),
    model: piModel,
    thinkingLevel: model.thinking,
    tools: [...launch.tools, ...customTools.map(({ name }) => name)],
    customTools,
    resourceLoader,
    settingsManager,
    sessionManager: transcript
      ? SessionManager.open(transcript, dirname(transcript), cwd)
      : SessionManager.inMemory(cwd),
  });
  const child = new Child(session, model, link);
  await session.bindExtensions({});
  const missing = launch.tools.filter((tool) => !session.getToolDefinition(tool));
  if (missing.length === 0) return child;
  await child.close();
  throw new Error(`Unknown tool '${missing.join("', '")}': neither Pi nor the agent's extensions have it.`);
}

/** The extension through which the hooks hear of a child's events. It holds nothing of any task. */
function connector(link: { hooks?: ChildHooks }) {
  return (pi: ExtensionAPI): void => {
    pi.on("tool_call", async (call) => {
      const reason = link.hooks ? await link.hooks.beforeTool(call) : "The task has ended.";
      return reason === undefined ? undefined : { block: true, reason };
    });
    pi.on("tool_execution_end", ({ toolCallId }) => link.hooks?.afterTool(toolCallId));
    pi.on("session_before_compact", () => link.hooks?.checkpoint());
    pi.on("before_provider_request", async ({ payload }) => {
      await link.hooks?.checkpoint();
      return link.hooks?.fast ? { ...(payload as object), service_tier: "priority" } : undefined;
    });
  };
}

function resultTool(parameters: unknown, link: { hooks?: ChildHooks }): ToolDefinition {
  return {
    name: STRUCTURED_OUTPUT,
    label: "Result",
    description: "Returns your result. Call it once, as your last action.",
    parameters: parameters as ToolDefinition["parameters"],
    async execute(_id, result) {
      link.hooks?.submit(result as { value: unknown });
      return { content: [{ type: "text", text: "Recorded." }], details: undefined, terminate: true };
    },
  };
}
