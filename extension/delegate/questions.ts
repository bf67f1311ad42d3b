// Letting the parent's extensions talk to the user on a child's behalf.

import type { ExtensionUIContext, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import { plain } from "../terminal.js";
import type { Execution } from "./execution.ts";

/**
 * Runs `work` with the parent's UI, in which each dialog names the task. From its first dialog until it
 * ends, no other child may ask, and the task does not count as stalled.
 */
export async function onBehalfOf<T>(execution: Execution, work: (ui: ExtensionUIContext) => Promise<T>): Promise<T> {
  const { delegation, batch, task } = execution;
  const { ui } = delegation.ctx;
  const who = plain(`Subagent ${task.label}${batch.isTicket ? ` of ${batch.label}` : ""}`);
  const releases: (() => void)[] = [];
  let turn: Promise<unknown> | undefined;
  let hasEnded = false;

  const takeTurn = async () => {
    const { phase } = task.activity;
    task.activity.phase = "waiting for your answer";
    batch.changed();
    releases.push(task.watchdog.hold(), () => Object.assign(task.activity, { phase }));
    const endTurn = await delegation.questions.take(task.signal);
    if (hasEnded) endTurn();
    else releases.push(endTurn);
  };
  const ask = async <Answer>(show: () => Promise<Answer>) => {
    // An extension may keep the context and ask later, when there is no call left to hold a turn for.
    if (!hasEnded) turn ??= takeTurn();
    await turn;
    return show();
  };
  const dismissible = (options?: ExtensionUIDialogOptions) => ({
    ...options,
    signal: AbortSignal.any([task.signal, ...(options?.signal ? [options.signal] : [])]),
  });
  // What a gate shows is usually the child's own command.
  const titled = (title: string) => `${who}: ${plain(title)}`;

  try {
    return await work({
      ...ui,
      select: (title, choices, options) => ask(() => ui.select(titled(title), choices, dismissible(options))),
      confirm: (title, message, options) => ask(() => ui.confirm(titled(title), plain(message), dismissible(options))),
      input: (title, hint, options) => ask(() => ui.input(titled(title), hint, dismissible(options))),
      editor: (title, text) => ask(() => ui.editor(titled(title), text)),
      custom: (factory, options) =>
        ask(() => {
          // A custom dialog has no title to put the name in.
          ui.notify(`${who} is asking.`, "info");
          return ui.custom(factory, options);
        }),
      notify: (message, level) => ui.notify(titled(message), level),
    });
  } finally {
    hasEnded = true;
    for (const release of releases) release();
  }
}
