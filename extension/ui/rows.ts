// The lines that results and the browser share.

import type { Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import type { DelegateDetails, TaskProgress, TaskStatus } from "../delegate/result.ts";
import { plain } from "../terminal.ts";
import { count, dollars, duration } from "../text.ts";

const MARKS: Record<TaskStatus, [string, ThemeColor]> = {
  done: ["✓", "success"],
  failed: ["✗", "error"],
  running: ["◐", "warning"],
  pending: ["○", "muted"],
};

export function header({ progress, ticketId, status, pauseState, elapsedMs }: DelegateDetails, theme: Theme): string {
  const total = (wanted: (task: TaskProgress) => boolean) => progress.filter(wanted).length;
  const counts = {
    [ticketId ? "active" : "running"]: total((task) => task.status === "running" && !task.paused),
    paused: total((task) => task.status === "running" && task.paused),
    finished: total((task) => task.status === "done" || task.status === "failed"),
    queued: total((task) => task.status === "pending"),
    failed: total((task) => task.status === "failed"),
  };
  const cost = progress.reduce((sum, task) => sum + (task.cost ?? 0), 0);
  const state =
    status === "cancelling" || status === "cancelled"
      ? `■ ${status}`
      : status === "running" && pauseState !== "running"
        ? `Ⅱ ${pauseState}`
        : "";
  const facts = [
    ticketId && `ticket ${ticketId}`,
    ...Object.entries(counts).map(([name, number]) => number > 0 && `${number} ${name}`),
    duration(elapsedMs ?? 0),
    progress.length > 1 && cost > 0 && dollars(cost),
  ];
  return (state && `${theme.fg("warning", state)} `) + theme.fg("muted", facts.filter(Boolean).join(" · "));
}

/** `note` stands out right after the name, where no width cuts it off. */
export function taskRow(task: TaskProgress, theme: Theme, note?: string): string {
  const [mark, colour] = MARKS[task.status];
  const isLive = task.status === "running" || task.status === "pending";
  const state = isLive
    ? plain(task.phase).replaceAll("\n", " ")
    : `${duration(task.durationMs)} · ${count(task.tokens, "token")}${task.cost ? ` · ${dollars(task.cost)}` : ""}`;
  const name =
    theme.bold(plain(`${task.id ?? task.index + 1} ${task.agent}`)) + (note ? theme.fg("warning", ` ${note}`) : "");
  return `${theme.fg(colour, mark)} ${name} ${theme.fg(task.paused ? "warning" : "muted", state)} ${theme.fg("dim", `· ${plain(task.task)}`)}`;
}

/** Each line of a text that a child wrote, made safe and coloured. */
export function coloured(text: string, colour: ThemeColor, theme: Theme): string[] {
  return plain(text)
    .split("\n")
    .map((line) => theme.fg(colour, line));
}
