// What a tool call returns, and the progress that it streams meanwhile.

import type { AgentToolResult, AgentToolUpdateCallback, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Batch } from "./batch.ts";
import { finalText, liveText } from "./report/batch-text.ts";
import type { DelegateDetails } from "./result.ts";

/** Changes of state are sent at once, but no more often than this; time and tokens on a slower beat. */
const MIN_UPDATE_MS = 50;
const BEAT_MS = 500;

export type Answer = AgentToolResult<DelegateDetails>;

/** One call of the tool. */
export interface Invocation {
  ctx: ExtensionContext;
  signal?: AbortSignal;
  onUpdate?: AgentToolUpdateCallback<DelegateDetails>;
}

export function answer(text: string, details: Partial<DelegateDetails> = {}): Answer {
  return { content: [{ type: "text", text }], details: { tasks: [], results: [], progress: [], ...details } };
}

/** The batch as it stands, with `note` after it. */
export function answerWith(batch: Batch, note?: string): Answer {
  const details = batch.details();
  const text = batch.isLive ? liveText(details) : finalText(details, batch.config.output);
  return answer(note ? `${text}\n${note}` : text, details);
}

/** Sends the batch's progress for as long as `work` takes. */
export async function withProgress(batch: Batch, { onUpdate }: Invocation, work: Promise<unknown>): Promise<void> {
  let pending: NodeJS.Timeout | undefined;
  const send = () => {
    pending = undefined;
    if (!batch.isLive) return;
    // Without the results, which can be large and would be sent again and again.
    const details = batch.details();
    onUpdate?.(answer(liveText(details), { ...details, results: [] }));
  };
  const sendSoon = () => {
    pending ??= setTimeout(send, MIN_UPDATE_MS);
  };
  const [unwatch, beat] = [batch.watch(sendSoon), setInterval(sendSoon, BEAT_MS)];
  send();
  try {
    await work;
  } finally {
    unwatch();
    clearInterval(beat);
    clearTimeout(pending);
  }
}
