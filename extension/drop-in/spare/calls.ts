// Tells from a `subagent` call whether pi-subagents will start a runner that a spare can stand in for.

import { readFile, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { defaultAgentDir, discoverAgents } from "../../../lib/internal.js";

/** A `subagent` call, as the model wrote it. */
export interface Call {
  args: Record<string, unknown>;
  /** The text of the reply that makes the call, which may hold a workflow's script. */
  reply: string;
}

const MAX_SCRIPT_BYTES = 2 ** 20;

/**
 * Tells `listener` of each `subagent` call that the model has finished. An unfinished call may yet ask for the
 * foreground, so it is told earlier only once it says `async: true`. Pi waits for the listener before it runs the call.
 */
export function watchCalls(pi: ExtensionAPI, listener: (call: Call, ctx: ExtensionContext) => Promise<void>) {
  let wasEarly = false;
  pi.on("message_update", async ({ assistantMessageEvent: event }, ctx) => {
    if (event.type !== "toolcall_delta" && event.type !== "toolcall_end") return;
    const call = event.partial.content[event.contentIndex];
    if (call?.type !== "toolCall" || call.name !== "subagent") return;
    const isEarly = event.type === "toolcall_delta";
    if (isEarly && (wasEarly || call.arguments?.async !== true)) return;
    wasEarly = isEarly;
    const reply = event.partial.content.map((part) => (part.type === "text" ? part.text : "")).join("");
    await listener({ args: call.arguments, reply }, ctx);
  });
}

/**
 * Whether a call is expected to start a runner in `cwd`. A wrong answer costs a spare or its head start, and no more.
 */
export async function needsRunner({ args, reply }: Call, cwd: string, agentDir = defaultAgentDir()) {
  if (args.action) return args.action === "resume";
  if (typeof args.cwd === "string" && resolve(cwd, args.cwd) !== cwd) return false;
  const { asyncByDefault, forceTopLevelAsync } = await settingsIn(agentDir);
  const [isForced, isDefault] = [forceTopLevelAsync === true, asyncByDefault !== false];
  if (args.workflow) {
    // A workflow's `async` is about the workflow. Each of its children has its own, in the script.
    const script = typeof args.workflow === "string" ? await scriptAt(resolve(cwd, args.workflow)) : reply;
    const says = (value: boolean) => new RegExp(`\\basync["']?\\s*:\\s*${value}`).test(script);
    return isForced || says(true) || (isDefault && !says(false));
  }
  if (args.async === false && !isForced) return false;

  const frontmatter = await frontmatterOf(args.agent, cwd, agentDir);
  if (/^launcher:/m.test(frontmatter)) return false;
  if (isForced || args.async === true || /^runner:/m.test(frontmatter)) return true;
  const agentsDefault = frontmatter.match(/^async:\s*["']?(true|false)/m)?.[1];
  return agentsDefault ? agentsDefault === "true" : isDefault;
}

/** pi-subagents' settings. It too takes its defaults if their file is missing or broken. */
async function settingsIn(agentDir: string): Promise<Record<string, unknown>> {
  try {
    return { ...JSON.parse(await readFile(join(agentDir, "extensions/subagent/config.json"), "utf8")) };
  } catch {
    return {};
  }
}

/** The text of a workflow's file. It is empty for the name of a workflow, and for a path that is no small file. */
async function scriptAt(path: string) {
  const stats = await stat(path).catch(() => undefined);
  return stats?.isFile() && stats.size <= MAX_SCRIPT_BYTES ? readFile(path, "utf8") : "";
}

/** The frontmatter of the user's or the project's agent of that name. It is empty for an agent from a package. */
async function frontmatterOf(name: unknown, cwd: string, agentDir: string) {
  const { agents, unavailable = [] } = await discoverAgents({
    cwd,
    agentDir,
    homeDir: homedir(),
    projectTrusted: true,
  });
  // An agent that `delegate` cannot run, such as one with a launcher, may still be one of pi-subagents.
  const path = [...agents, ...unavailable].find((agent) => agent.name === name)?.path;
  return path ? ((await readFile(path, "utf8")).split(/^---\s*$/m)[1] ?? "") : "";
}
