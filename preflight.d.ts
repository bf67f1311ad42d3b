import type {
  AgentScope,
  CapabilityCeiling,
  DelegateTask,
  ModelId,
  ParentTool,
  PreflightResult,
  ThinkingLevel,
} from "./index.js";

export type { LaunchContract, LaunchDiagnostic, PreflightResult, RefusalCode } from "./index.js";

/** A task's fields, as the `delegate` tool takes them, and what the tool would know of its Pi. */
export interface PreflightInput extends Omit<DelegateTask, "context" | "extensionBindings"> {
  /** Another name for `prompt`. */
  task?: string;
  /** `fork` is another name for `with-parent-transcript`. */
  context?: DelegateTask["context"] | "fork";
  extensionBindings?: unknown;
  /** The parent's folder, where agents are looked for and from which `cwd` is taken. By default `cwd`. */
  parentCwd?: string;
  /** The parent's model, which a task without one of its own inherits. */
  parentModel?: ModelId;
  /** The parent's thinking level, which built-in agents inherit. By default `off`. */
  parentThinking?: ThinkingLevel;
  /** The parent's active tools, which bound every agent and which `default` inherits. By default nothing is bounded. */
  parentTools?: string[];
  /** All of the parent's tools. Needed only where a flag has excluded a tool or an extension has replaced one. */
  parentToolDetails?: ParentTool[];
  /** The models that can be used, as `ctx.modelRegistry.getAvailable()` gives them. */
  availableModels?: readonly ModelId[];
  /** The provider of bare model ids, where `delegate.json` has no `defaultProvider`. */
  preferredProvider?: string;
  /** The lowest of this, its inherited twin and `maxThinking` applies. */
  thinkingCeiling?: ThinkingLevel;
  inheritedThinkingCeiling?: ThinkingLevel;
  /** This, its inherited twin and the one in `delegate.json` all apply. */
  capabilityCeiling?: CapabilityCeiling;
  inheritedCapabilityCeiling?: CapabilityCeiling;
  /** Which folders of agent files count. By default both. */
  agentScope?: AgentScope;
  /** Whether the project's agents count, as `ctx.isProjectTrusted()` gives it. By default they do. */
  projectTrusted?: boolean;
  /** Pi's agent folder. By default `defaultAgentDir()`. */
  agentDir?: string;
  /** Copied into the contract. By default `preflight`. */
  runId?: string;
}

/**
 * Resolves a launch as the `delegate` tool would, without starting it. Gives the contract, whose
 * `launchContractDigest` the task's result will carry, or the reason that the tool would refuse.
 */
export function resolveSubagentLaunchContract(input: PreflightInput): Promise<PreflightResult>;
