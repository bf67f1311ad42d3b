// Letting the parent's extensions talk to the user on a child's behalf.

import type { ExtensionUIContext, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import { plain } from "../terminal.ts";
import type { Execution } from "./execution.ts";

/** The parent's UI, in which each dialog names the task and waits for its turn. Meanwhile the task does not stall. */
export function uiOnBehalfOf({ delegation, batch, task }: Execution): ExtensionUIContext {
  const { ui } = delegation.ctx;
  const who = plain(`Subagent ${task.label}${batch.isTicket ? ` of ${batch.label}` : ""}`);

  const ask = async <Answer>(show: () => Promise<Answer>) => {
    const endHold = task.watchdog.hold();
    task.openQuestions++;
    batch.changed();
    try {
      return await delegation.questions.run(show, task.signal);
    } finally {
      task.openQuestions--;
      endHold();
    }
  };
  const dismissible = (options?: ExtensionUIDialogOptions) => ({
    ...options,
    signal: AbortSignal.any([task.signal, ...(options?.signal ? [options.signal] : [])]),
  });
  // What a gate shows is usually the child's own command.
  const titled = (title: string) => `${who}: ${plain(title)}`;

  return {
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
  };
}
