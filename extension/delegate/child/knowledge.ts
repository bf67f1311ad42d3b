// What a child's system prompt takes from its parent's: the base prompt, context files and skills.

import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { loadProjectContextFiles, parseArgs, type Skill, stripFrontmatter } from "@earendil-works/pi-coding-agent";
import type { Execution } from "../execution.ts";
import { workspaceBriefing } from "../workspace.ts";

export interface Knowledge {
  /** Unset for Pi's own base prompt. */
  systemPrompt?: string;
  appended: string[];
  contextFiles: { path: string; content: string }[];
  skills: Skill[];
}

export async function knowledgeFor(execution: Execution): Promise<Knowledge> {
  const { parent, task, workspace } = execution;
  const briefing = workspace && workspaceBriefing(workspace);
  const { systemPrompt, systemPromptMode, rules } = task.launch;
  const { customPrompt, appendSystemPrompt, skills = [] } = parent.promptParts;
  const replaces = systemPromptMode === "replace";
  const named = await Promise.all((rules?.skills ?? []).map((name) => skillText(execution, name)));
  return {
    systemPrompt: replaces ? systemPrompt : customPrompt,
    appended: [...(replaces ? [] : [appendSystemPrompt, systemPrompt]), ...named, briefing].flatMap(
      (part) => part || [],
    ),
    contextFiles: contextFiles(execution),
    skills: (rules?.inheritSkills ?? !rules?.skills) ? skills : [],
  };
}

/** The parent's own files, then those of the task's folder. A workspace is never searched: it lacks the folders above it. */
function contextFiles({ delegation: { agentDir }, parent, task: { launch } }: Execution): Knowledge["contextFiles"] {
  if (launch.rules?.inheritProjectContext === false) return [];
  const parents = parent.promptParts.contextFiles ?? [];
  const looksFurther = launch.cwd !== parent.cwd && !parseArgs(process.argv.slice(2)).noContextFiles;
  const further = looksFurther ? loadProjectContextFiles({ cwd: launch.cwd, agentDir }) : [];
  const files = [...parents, ...further.filter(({ content }) => parents.every((known) => known.content !== content))];
  return files.filter(
    ({ path }) => launch.rules?.inheritGlobalContext !== false || dirname(path) !== resolve(agentDir),
  );
}

async function skillText({ parent, task }: Execution, name: string): Promise<string | undefined> {
  const skill = parent.promptParts.skills?.find((known) => known.name === name);
  const text = skill && (await readFile(skill.filePath, "utf8").catch(() => undefined));
  if (skill && text !== undefined)
    return `<skill name="${name}" location="${skill.filePath}">\n${stripFrontmatter(text).trim()}\n</skill>`;
  task.notify(`It runs without the skill ${name}, which the parent does not have.`);
  return undefined;
}
