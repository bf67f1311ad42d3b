// The tools with which a child asks its parent.

import type { ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { ChildHooks, ChildLink } from "./child.ts";

/** A question goes into the parent's context whole. */
const MAX_QUESTION_CHARS = 8000;

interface Input {
  question?: string;
  reason?: string;
  message?: string;
  interview?: object;
}

const DESCRIPTION =
  "Asks the agent that gave you this task, and waits for the answer. Use it for a decision or a fact that you cannot find yourself. It has not seen your work, so give the context and the options.";

const PARAMETERS: Record<string, object> = {
  ask_parent: { type: "object", properties: { question: { type: "string" } }, required: ["question"] },
  // Prompts that were written for pi-subagents use its parameters.
  contact_supervisor: {
    type: "object",
    properties: {
      reason: {
        type: "string",
        enum: ["need_decision", "interview_request", "progress_update"],
        description: "progress_update waits for no answer",
      },
      message: { type: "string", description: "The question, or the update" },
      interview: { type: "object", description: "Several questions, in any shape" },
      question: { type: "string", description: "The same as message" },
    },
  },
};

export function isAskTool(name: string): boolean {
  return Object.hasOwn(PARAMETERS, name);
}

/** The definition of the tool `name`, which must pass `isAskTool`. */
export function askTool(name: string, link: ChildLink): ToolDefinition {
  return {
    name,
    label: "Ask the parent",
    description: DESCRIPTION,
    parameters: PARAMETERS[name] as ToolDefinition["parameters"],
    // So a task has one question open at a time, and nothing of it runs while it waits.
    executionMode: "sequential",
    async execute(_id, input) {
      if (!link.hooks) throw new Error("The task has ended.");
      return { content: [{ type: "text", text: await send(input as Input, link.hooks) }], details: undefined };
    },
  };
}

async function send({ question, reason, message, interview = {} }: Input, hooks: ChildHooks): Promise<string> {
  const form = Object.keys(interview).length > 0 ? JSON.stringify(interview) : undefined;
  const text = [...new Set([question?.trim(), message?.trim(), form])].filter(Boolean).join("\n");
  if (!text) throw new Error("The question is empty.");
  if (text.length > MAX_QUESTION_CHARS)
    throw new Error(`The question has ${text.length} characters, and the limit is ${MAX_QUESTION_CHARS}.`);
  if (reason !== "progress_update") return hooks.ask(text);
  hooks.showProgress(text);
  return "Noted. The parent sees this only if it checks on you, so repeat what matters in your final answer.";
}
