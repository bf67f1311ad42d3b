// Building a child's session from its launch.

import { dirname } from "node:path";
import * as sdk from "@earendil-works/pi-coding-agent";
import {
  type AgentSession,
  createAgentSession,
  DefaultResourceLoader,
  type ExtensionAPI,
  SessionManager,
  SettingsManager,
  type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import { type ModelCandidate, structuredOutputParameters } from "../../../lib/internal.js";
import { watch } from "../../receipts/sources/watch.ts";
import type { Execution } from "../execution.ts";
import { STRUCTURED_OUTPUT } from "../recording.ts";
import { withBindings } from "./bindings.ts";
import { Child, type ChildLink } from "./child.ts";
import { extensionPaths } from "./extensions.ts";
import { confinedFileTools } from "./file-tools.ts";
import { knowledgeFor } from "./knowledge.ts";
import { checkShellReach, lentTools } from "./parent-tools.ts";
import { workspaceShells } from "./shell.ts";
import { delegateSource } from "./source.ts";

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
  const link: ChildLink = {};
  // Cache warming would send requests of its own, paused or not.
  const bare = { packages: [], extensions: [], skills: [], prompts: [], themes: [], cacheWarming: "off" as const };
  const settingsManager = SettingsManager.inMemory({ ...parent.settings, ...bare, steeringMode: "all" });
  const knowledge = await knowledgeFor(execution);
  const resourceLoader = new DefaultResourceLoader({
    cwd,
    agentDir,
    settingsManager,
    noExtensions: true,
    noSkills: true,
    noPromptTemplates: true,
    noThemes: true,
    noContextFiles: true,
    additionalExtensionPaths: paths,
    extensionFactories: [connector(link)],
    // Overrides, because Pi reads a `systemPrompt` that happens to name a file as that file.
    systemPromptOverride: () => knowledge.systemPrompt,
    appendSystemPromptOverride: () => knowledge.appended,
    skillsOverride: () => ({ skills: knowledge.skills, diagnostics: [] }),
    agentsFilesOverride: () => ({ agentsFiles: knowledge.contextFiles }),
  });
  await resourceLoader.reload();
  const {
    extensions,
    errors: [broken],
  } = resourceLoader.getExtensions();
  if (broken) throw new Error(`The extension ${broken.path} did not load: ${broken.error}`);

  const piModel = parent.models.find(model.provider, model.id);
  if (!piModel) throw new Error(`Model '${model.provider}/${model.id}' is no longer available.`);
  const own = new Set(extensions.flatMap(({ tools }) => [...tools.keys()]));
  const lent = lentTools(execution, own, link);
  const isPis = (name: string) =>
    launch.tools.includes(name) && !own.has(name) && lent.every((tool) => tool.name !== name);
  const fileTools = confinedFileTools(cwd).filter(({ name }) => isPis(name));
  const shells = workspaceShells(execution, extensions, lent);
  const resultTools = launch.outputSchema
    ? [resultTool(structuredOutputParameters(launch.outputSchema, launch.acceptance), link)]
    : [];
  const transcript = run?.sessionFile ?? launch.resumeFrom;
  const { runtimes } = delegation;
  const modelRuntime = await runtimes.forChild(parent.models, paths.length > 0);
  const { session } = await createAgentSession({
    cwd,
    agentDir,
    modelRuntime,
    model: piModel,
    thinkingLevel: model.thinking,
    tools: [...launch.tools, ...resultTools.map(({ name }) => name)],
    customTools: [...lent, ...fileTools, ...shells.tools, ...resultTools],
    resourceLoader,
    settingsManager,
    sessionManager: transcript
      ? SessionManager.open(transcript, dirname(transcript), cwd)
      : SessionManager.inMemory(cwd),
  });
  const child = new Child(session, model, link, () => runtimes.release(modelRuntime));
  try {
    watch(sdk, session, delegateSource(link, shells.areConfined));
    await session.bindExtensions({});
    checkTools(execution, session);
    await checkShellReach(execution, session, lent);
    return child;
  } catch (error) {
    await child.close();
    throw error;
  }
}

/** The resolver takes an unknown name on trust when the child loads extensions. Only now can it be checked. */
function checkTools({ task }: Execution, session: AgentSession): void {
  const missing = task.launch.tools.filter((tool) => !session.getToolDefinition(tool));
  if (missing.length === 0) return;
  if (task.request.tools)
    throw new Error(`Unknown tool '${missing.join("', '")}': neither Pi nor the agent's extensions have it.`);
  task.notify(`It runs without ${missing.join(", ")}, which neither Pi nor its extensions have.`);
}

/** The extension through which the hooks hear of a child's events. It holds nothing of any task. */
function connector(link: ChildLink) {
  return (pi: ExtensionAPI): void => {
    pi.on("tool_call", (call) => link.hooks?.beforeTool(call) ?? { block: true, reason: "The task has ended." });
    pi.on("tool_result", (result) => link.hooks?.filterResult(result));
    pi.on("tool_execution_end", ({ toolCallId }) => link.hooks?.afterTool(toolCallId));
    pi.on("session_before_compact", async () => {
      await link.hooks?.checkpoint();
      return { cancel: link.hooks?.isFinished() };
    });
    pi.on("before_provider_request", async ({ payload }) => {
      await link.hooks?.checkpoint();
      return link.hooks?.fast ? { ...(payload as object), service_tier: "priority" } : undefined;
    });
  };
}

function resultTool(parameters: unknown, link: ChildLink): ToolDefinition {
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
