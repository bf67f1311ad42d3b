// The live browser of subagents. It reads run state only: no model call, no transcript.

import type { Theme } from "@earendil-works/pi-coding-agent";
import { matchesKey, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { ReceiptHistory, RestoreDirection } from "../../lib/internal.js";
import type { Batch } from "../delegate/batch.ts";
import type { Delegation } from "../delegate/delegation.ts";
import type { Task } from "../delegate/task.ts";
import { setPaused } from "../delegate/tickets.ts";
import { hintLine, Scroller, type View, windowAround } from "../overlay.ts";
import { plain } from "../terminal.ts";
import { count, dollars, duration, oneLine } from "../text.ts";
import { coloured, header, taskRow } from "./rows.ts";
import { TaskReceipts } from "./task-receipts.ts";

const LISTED_TASKS = 5;
const PANES = ["tools", "responses", "diff"] as const;
const KEY_HINTS = [
  "↑↓ task · Tab pane · s steer · c cancel · p pause · d diff · u undo · r redo · o proposals · Esc close",
  "s steer  c cancel  p pause  d diff  u undo  r redo  o proposals  Esc",
  "↑↓ Tab s c p d u r Esc",
  "↑↓ s c p d u r Esc",
];
const NONE_YET = [
  "The delegate tool has run none since this session was opened.",
  "/receipts has the work of every agent, and of earlier sessions.",
];

interface Entry {
  batch: Batch;
  task: Task;
}

/** What the user asked for that needs a dialog, for which the browser closes. */
export type BrowserRequest =
  { action: RestoreDirection; receipt: string } | ({ action: "steer" | "cancel" } & Entry) | { action: "proposals" };

export class Browser implements View<BrowserRequest> {
  readonly #delegation: Delegation;
  #selected?: Task;
  #pane: (typeof PANES)[number] = "tools";
  #scroller = new Scroller("end");
  /** The answer to the last key, until the next. */
  #message = "";
  #laidOut?: { key: string; task: Task; lines: string[] };
  readonly #receipts: TaskReceipts;

  constructor(delegation: Delegation, history: ReceiptHistory) {
    this.#delegation = delegation;
    this.#receipts = new TaskReceipts(history, delegation.ctx.cwd);
  }

  /** Shows `message` in place of the keys, until the next key. */
  tell(message: string): void {
    this.#message = plain(oneLine(message, 200));
  }

  press(key: string): BrowserRequest | undefined {
    const { entries, position } = this.#selection();
    const entry = entries[position];
    this.#message = "";
    if (matchesKey(key, "o")) return { action: "proposals" };
    if (!entry) return undefined;
    if (matchesKey(key, "up") || matchesKey(key, "down")) {
      this.#selected = (entries[position + (matchesKey(key, "up") ? -1 : 1)] ?? entry).task;
      this.#show(this.#pane);
    } else if (matchesKey(key, "tab") || matchesKey(key, "left") || matchesKey(key, "right")) {
      this.#show(this.#pane === "tools" ? "responses" : "tools");
    } else if (matchesKey(key, "d")) {
      this.#show(this.#pane === "diff" ? "tools" : "diff");
    } else if (matchesKey(key, "p")) {
      if (entry.batch.status === "running") setPaused(entry.batch, entry.batch.pause.state === "running");
      else this.#message = `This batch is ${entry.batch.status}.`;
    } else if (matchesKey(key, "s") || matchesKey(key, "c")) {
      if (!entry.task.hasEnded) return { action: matchesKey(key, "s") ? "steer" : "cancel", ...entry };
      this.#message = "This task has ended.";
    } else if (matchesKey(key, "u") || matchesKey(key, "r")) {
      const { receipt } = entry.task.result;
      if (receipt && entry.task.hasEnded)
        return { action: matchesKey(key, "u") ? "undo" : "redo", receipt: receipt.id };
      this.#message = "This task has no receipt.";
    } else {
      this.#scroller.press(key);
    }
    return undefined;
  }

  draw(width: number, height: number, theme: Theme): string[] {
    const { entries, position } = this.#selection();
    const entry = entries[position];
    const isAsked = entries.some(({ task }) => task.openQuestions > 0);
    const invitation = entry?.task.question ? "Press s to answer this question." : "";
    const message = isAsked ? "Press Esc to answer a subagent's question." : this.#message || invitation;
    const foot = hintLine(message, KEY_HINTS, width, theme);
    if (!entry) return [...this.#scroller.window([theme.bold("Subagents"), ...NONE_YET], height - 1), foot];

    const progress = ({ batch, task }: Entry) => task.progress(batch.pause.isParked(task.index));
    const listed = Math.min(LISTED_TASKS, entries.length, Math.max(1, height - 8));
    const rows = windowAround(entries, position, listed).map((each) => {
      const row = taskRow(progress(each), theme, this.#receipts.mark(each.task));
      return `${each === entry ? theme.fg("accent", "›") : " "} ${row}`;
    });
    const { phase, durationMs, tokens, cost, toolUses, model } = progress(entry);
    const { activity, launch, result, status } = entry.task;
    const age = status === "running" && `last event ${duration(Date.now() - activity.lastEventAt)} ago`;
    const facts = [
      oneLine(phase, 40),
      duration(durationMs),
      count(tokens, "token"),
      cost && dollars(cost),
      count(toolUses, "tool"),
      model,
      age,
    ];
    const tabs = PANES.map((pane) => (pane === this.#pane ? theme.fg("accent", `[${pane}]`) : theme.fg("dim", pane)));
    const top = [
      `${theme.bold(`Subagents ${position + 1}/${entries.length}`)} ${header(entry.batch.details(), theme)}`,
      ...rows,
      theme.fg("border", "─".repeat(width)),
      theme.fg("muted", plain(facts.filter(Boolean).join(" · "))),
      plain(oneLine(launch.prompt, 400)),
      ...(result.error ? [theme.fg("error", plain(oneLine(result.error, 400)))] : []),
      tabs.join(" "),
    ];
    return [...top, ...this.#body(entry.task, width, Math.max(0, height - top.length - 1), theme), foot];
  }

  /** Every task, live batches first and then the newest, and where the selected one now is. */
  #selection(): { entries: Entry[]; position: number } {
    const batches = this.#delegation.batches.toReversed().toSorted((a, b) => Number(b.isLive) - Number(a.isLive));
    const entries = batches.flatMap((batch) => batch.tasks.map((task) => ({ batch, task })));
    // The browser opens on a task that waits for an answer.
    const position = Math.max(
      0,
      entries.findIndex(({ task }) => (this.#selected ? task === this.#selected : task.question)),
    );
    this.#selected = entries[position]?.task;
    return { entries, position };
  }

  #show(pane: (typeof PANES)[number]): void {
    this.#pane = pane;
    this.#laidOut = undefined;
    this.#scroller = new Scroller(pane === "diff" ? "top" : "end");
  }

  #body(task: Task, width: number, height: number, theme: Theme): string[] {
    if (this.#pane === "diff") return this.#scroller.window(this.#receipts.diffRows(task, width, theme), height);
    // Wrapping is the slow part of a redraw, and most redraws find nothing new.
    const key = `${width} ${task.activity.revision} ${task.status} ${task.question !== undefined}`;
    if (this.#laidOut?.key !== key || this.#laidOut.task !== task)
      this.#laidOut = { key, task, lines: this.#layOut(task, width, theme) };
    return this.#scroller.window(this.#laidOut.lines, height);
  }

  #layOut(task: Task, width: number, theme: Theme): string[] {
    const { calls, responses } = task.activity;
    const colours = { RUNNING: "warning", DONE: "success", FAILED: "error" } as const;
    const tools = () =>
      calls.flatMap(({ status, name, args, output }) => [
        `${theme.fg(colours[status], status)} ${plain(`${name} ${args}`)}`,
        ...(output.trim() ? coloured(output.trimEnd(), "dim", theme) : []),
      ]);
    const lines = this.#pane === "tools" ? tools() : responses ? plain(responses).split("\n") : [];
    const warnings = task.result.warnings.flatMap((warning) => coloured(warning, "warning", theme));
    const question = task.question ? coloured(`It asks: ${task.question.text}`, "warning", theme) : [];
    const all = [...(lines.length > 0 ? lines : [theme.fg("dim", `No ${this.#pane} yet.`)]), ...warnings, ...question];
    return all.flatMap((line) => wrapTextWithAnsi(line, width));
  }
}
