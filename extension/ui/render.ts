// Calls and results in the conversation. Sync results and delivered tickets look the same.

import type { AgentToolResult, MessageRenderer, Theme } from "@earendil-works/pi-coding-agent";
import { Box, type Component, truncateToWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { QUESTION_MESSAGE } from "../delegate/definition.ts";
import type { DelegateDetails, TaskResult } from "../delegate/result.ts";
import { plain } from "../terminal.ts";
import { count, oneLine, tail, textOf } from "../text.ts";
import { coloured, header, taskRow } from "./rows.ts";

const COMPACT_ROWS = 8;
const COMPACT_QUESTION_CHARS = 400;
const EXPANDED_OUTPUT_CHARS = 20_000;

/** A line that is cut to the width, or one that wraps. */
type Line = string | { wrap: string };

/** Pi draws the conversation again and again, so the lines are laid out once per width. */
function component(lines: Line[]): Component {
  let laidOut: { width: number; lines: string[] } | undefined;
  return {
    invalidate() {
      laidOut = undefined;
    },
    render(width) {
      const fit = (line: Line) =>
        (typeof line === "string" ? [line] : wrapTextWithAnsi(line.wrap, width)).map((part) =>
          truncateToWidth(part, width, "…"),
        );
      if (laidOut?.width !== width) laidOut = { width, lines: lines.flatMap(fit) };
      return laidOut.lines;
    },
  };
}

export function renderCall(args: unknown, theme: Theme): Component {
  // The arguments may still be streaming in, or be wrong.
  const call = (args ?? {}) as Record<string, unknown>;
  const work = Array.isArray(call.tasks) ? count(call.tasks.length, "task") : call.workflowScript && "workflow";
  const words = [
    call.ticketAction || call.sessionAction || work,
    call.ticket,
    call.async === true && "in the background",
  ];
  return component([
    `${theme.fg("toolTitle", theme.bold("delegate"))} ${theme.fg("muted", plain(oneLine(words.filter(Boolean).join(" "), 200)))}`,
  ]);
}

export function renderResult(
  result: Pick<AgentToolResult<unknown>, "content" | "details">,
  { expanded }: { expanded: boolean },
  theme: Theme,
): Component {
  const details = result.details as DelegateDetails | undefined;
  if (details?.progress?.length || details?.workflow) return component(batchLines(details, expanded, theme));
  const lines = coloured(textOf(result.content), "toolOutput", theme).map((wrap) => ({ wrap }));
  return component(
    expanded ? lines : [...lines.slice(0, COMPACT_ROWS), ...more(lines.length - COMPACT_ROWS, "line", theme)],
  );
}

/** Pi frames a tool's result, but not a message, which so needs a title and a margin of its own. */
export const renderMessage: MessageRenderer = ({ customType, content, details }, options, theme) => {
  const kind = customType === QUESTION_MESSAGE ? "question" : "result";
  const box = new Box(1, 0);
  box.addChild(component([`${theme.fg("toolTitle", theme.bold("delegate"))} ${theme.fg("muted", kind)}`]));
  box.addChild(renderResult({ content: [{ type: "text", text: textOf(content) }], details }, options, theme));
  return box;
};

function batchLines(details: DelegateDetails, expanded: boolean, theme: Theme): Line[] {
  const { progress, results, workflow } = details;
  const wrapped = (text: string | undefined, colour: Parameters<Theme["fg"]>[0]) =>
    text ? coloured(text, colour, theme).map((wrap) => ({ wrap })) : [];
  // In a long batch, what is running or has failed is what one wants to see.
  const interest = { running: 0, failed: 1, pending: 2, done: 3 };
  const shown = expanded
    ? progress
    : progress.toSorted((a, b) => interest[a.status] - interest[b.status]).slice(0, COMPACT_ROWS);
  const rows = shown
    .toSorted((a, b) => a.index - b.index)
    .flatMap((task): Line[] => {
      const result = results.find(({ index }) => index === task.index);
      if (task.question) {
        const question = expanded ? task.question : oneLine(task.question, COMPACT_QUESTION_CHARS);
        return [taskRow(task, theme), ...wrapped(`  It asks: ${question}`, "warning")];
      }
      if (!expanded) return [taskRow(task, theme), ...brief(result, task.preview, theme)];
      const output = tail(result?.output ?? task.preview, EXPANDED_OUTPUT_CHARS);
      return [
        taskRow(task, theme),
        ...wrapped(result?.error, "error"),
        ...wrapped(output, "toolOutput"),
        ...wrapped(result?.receiptSummary, "muted"),
        ...wrapped(heldLine(result), "warning"),
        "",
      ];
    });
  const warnings = [details.dispatchWarning, details.overlapWarning, ...results.flatMap((result) => result.warnings)];
  return [
    header(details, theme),
    ...rows,
    ...more(progress.length - shown.length, "task", theme),
    ...wrapped(expanded ? details.serializedNotice : undefined, "muted"),
    ...wrapped(workflow?.error, "error"),
    ...wrapped(expanded ? workflow?.text : oneLine(workflow?.text ?? "", 200), "toolOutput"),
    ...warnings.flatMap((warning) => wrapped(warning, "warning")),
  ];
}

function brief(result: TaskResult | undefined, preview: string, theme: Theme): string[] {
  const said = oneLine(plain((result?.error ?? result?.output ?? preview).slice(0, 2000)), 200);
  const ambiguous = result?.receipt?.files.filter(({ attribution }) => attribution === "ambiguous").length;
  const receipt = plain(result?.receiptSummary?.split("\n")[0] ?? "") + (ambiguous ? ` · ${ambiguous} ambiguous` : "");
  const held = heldLine(result);
  const aside = (result?.integration?.heldAside ?? []).map(
    ({ proposalId, place, files }) =>
      `Held, left aside: /delegate apply ${proposalId} · ${count(files.length, "file")} ${plain(place)}`,
  );
  return [
    said && theme.fg(result?.error ? "error" : "toolOutput", `  ${said}`),
    held ? theme.fg("warning", `  ${held}`) : receipt && theme.fg("accent", `  ${receipt}`),
    ...aside.map((line) => theme.fg("warning", `  ${line}`)),
  ].filter(Boolean);
}

/** Empty unless the task's changes are held. The command comes early, where a narrow screen does not cut it. */
function heldLine(result: TaskResult | undefined): string {
  if (!result?.integration?.proposalId) return "";
  const { status, proposalId, proposedFiles, heldAside } = result.integration;
  if (proposalId === heldAside?.[0]?.proposalId) return "";
  const state = status === "held" ? "Held for review" : "Held, not applied";
  return `${state}: /delegate apply ${proposalId} · ${count(proposedFiles.length, "file")}`;
}

function more(hidden: number, noun: string, theme: Theme): string[] {
  return hidden > 0 ? [theme.fg("dim", `… ${count(hidden, `more ${noun}`)}`)] : [];
}
