// A child's question to its parent, from being asked to being answered or given up on.

import { oneLine } from "../text.ts";
import type { Execution } from "./execution.ts";
import type { Reply } from "./task.ts";
import { Countdown, onAbort } from "./waiting.ts";

const NO_ANSWER =
  "Nobody answered. Go on with your best judgement, and say in your final answer what you assumed. If you cannot go on safely, stop and say what you need.";
const QUOTED_CHARS = 300;

/**
 * Puts a question to the parent, and gives what the child is to read. While it waits the child neither stalls nor
 * nears its deadline, and others can use its slot: the parent may start a task to find the answer.
 */
export async function askParent(execution: Execution, text: string): Promise<string> {
  const { delegation, batch, task } = execution;
  const endHold = task.watchdog.hold();
  task.deadline?.setHeld(true);
  batch.pause.leave(task.index);
  try {
    const reply = await delegation.slots.lend(() => replyTo(execution, text), task.signal);
    task.signal.throwIfAborted();
    const asked = `It asked "${oneLine(text, QUOTED_CHARS)}"`;
    if (!reply) {
      task.notify(`${asked}, and went on without an answer.`);
      return NO_ANSWER;
    }
    if (reply.from === "user") task.notify(`${asked}, and the user answered "${oneLine(reply.text, QUOTED_CHARS)}".`);
    task.messages.push(`You asked: ${text}\nThe answer: ${reply.text}`);
    return `The ${reply.from} answers: ${reply.text}`;
  } finally {
    batch.pause.enter(task.index);
    task.deadline?.setHeld(false);
    endHold();
  }
}

/** Opens the question, and waits until it is answered, dismissed, out of time or its task is stopped. */
async function replyTo({ batch, task }: Execution, text: string): Promise<Reply | undefined> {
  if (task.stopped) return undefined;
  const { promise, resolve } = Promise.withResolvers<Reply | undefined>();
  const close = (reply?: Reply) => {
    task.question = undefined;
    resolve(reply);
  };
  const patience = new Countdown(batch.config.questionTimeoutMs, close);
  const undo = [
    onAbort(task.signal, () => close()),
    // Whoever pauses a batch is in no hurry, and its child could not go on anyway.
    batch.watch(() => patience.setHeld(batch.pause.state !== "running")),
    () => patience.cancel(),
  ];
  task.question = { text, isAnnounced: false, close };
  batch.changed();
  const reply = await promise;
  for (const each of undo) each();
  batch.changed();
  return reply;
}
