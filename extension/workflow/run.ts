// Running a workflow script in the QuickJS sandbox that Pi uses.

import type { CodemodeResult } from "@earendil-works/pi-codemode";
import type { Dispatch } from "../delegate/dispatch.ts";
import { excerpt, spill } from "../delegate/report/spill.ts";
import type { WorkflowOutcome } from "../delegate/result.ts";
import { isAsking } from "../delegate/tickets.ts";
import { after, Countdown } from "../delegate/waiting.ts";
import { duration, messageOf, textOf } from "../text.ts";
import { Launcher } from "./launcher.ts";
import { hostWorkflow } from "./prelude.ts";

type Ending = Pick<WorkflowOutcome, "value" | "text" | "error"> & { isLost?: boolean };

/** Runs the script to its end, waits for its children, and sets the batch's `workflow`. It never rejects. */
export async function runWorkflow(dispatch: Dispatch, script: string): Promise<void> {
  const { batch } = dispatch;
  const launcher = new Launcher(dispatch);
  const ending: Ending = await evaluate(dispatch, script, launcher).catch((error) => ({
    text: "",
    error: messageOf(error),
    isLost: true,
  }));
  const interrupted = batch.tasks.find(({ stopped }) => stopped?.kind === "cancelled");
  const failed = batch.tasks.find(({ status }) => status === "failed");
  await launcher.close(ending.error && "Cancelled, because its workflow failed.");

  // A script can catch a child's failure and go on, but someone's cancel it cannot overrule.
  const cause = ending.isLost ? `unsupported-continuation: ${ending.error}` : ending.error;
  const error = cause ?? (interrupted && `Run '${interrupted.name}' was interrupted: ${interrupted.stopped?.message}`);
  const resolution = interrupted
    ? "interrupted-child"
    : failed
      ? "failed-child"
      : ending.isLost
        ? "settled-awaiting-resume"
        : undefined;
  const text = excerpt(ending.text, await spill(ending.text, batch.config.output), batch.config.output);
  batch.workflow = error
    ? { status: "failed", text, error, resolution }
    : { status: "complete", text, value: ending.value };
}

async function evaluate({ batch }: Dispatch, script: string, launcher: Launcher): Promise<Ending> {
  const { CodemodeSandbox } = await import("@earendil-works/pi-codemode");
  const { timeoutMs, computeMs, memoryBytes } = batch.config.workflow;
  const tooBusy = new AbortController();
  let [launching, clock] = [0, undefined as NodeJS.Timeout | undefined];
  // A script's own work is short. This clock runs only while it waits for no child.
  const setClock = () => {
    clearTimeout(clock);
    if (launching === 0 && computeMs > 0) clock = after(computeMs, () => tooBusy.abort());
  };
  const execute = async (requests: unknown) => {
    launching++;
    setClock();
    return launcher.launch(requests).finally(() => {
      launching--;
      setClock();
    });
  };

  const tooLong = new AbortController();
  const limit = new Countdown(timeoutMs, () => tooLong.abort());
  const unwatch = batch.watch(() => limit.setHeld(isAsking(batch)));

  const sandbox = new CodemodeSandbox({
    globals: [{ name: "__launch", execute }],
    timeoutMs: Number.POSITIVE_INFINITY,
    memoryLimitBytes: memoryBytes,
    onWorkerStarted: setClock,
  });
  // The script comes first, so that its errors give its own line numbers.
  const code = `return ${hostWorkflow.name}(async (runs, Promise) => { ${script}\n}, __launch);\n${hostWorkflow}`;
  try {
    const signal = AbortSignal.any([batch.signal, tooBusy.signal, tooLong.signal]);
    const result = await sandbox.execute(code, { signal });
    if (tooBusy.signal.aborted)
      return {
        text: "",
        error: `the script computed for ${duration(computeMs)} without a child running (workflow.computeMs).`,
        isLost: true,
      };
    return interpret(result, tooLong.signal.aborted ? timeoutMs : undefined);
  } finally {
    // Launches that end later must not set the clock again.
    launching = Number.POSITIVE_INFINITY;
    setClock();
    unwatch();
    limit.cancel();
    await sandbox.close();
  }
}

/** @param exceededMs The time limit, if that is what stopped the script. */
function interpret(result: CodemodeResult, exceededMs?: number): Ending {
  const printed = textOf(result.output);
  if (!result.ok) {
    const { kind, name, message } = result.error;
    if (kind === "script") return { text: printed, error: name && name !== "Error" ? `${name}: ${message}` : message };
    const whyAborted = exceededMs
      ? `the script timed out after ${duration(exceededMs)} (workflow.timeoutMs).`
      : "the workflow was cancelled.";
    return { text: printed, error: kind === "aborted" ? whyAborted : message, isLost: true };
  }
  const returned = result.value as Awaited<ReturnType<typeof hostWorkflow>> | undefined;
  if (!Array.isArray(returned?.unawaited))
    return { text: printed, error: "the script left through exit(). End it with return.", isLost: true };
  const text = [printed, returned.text].filter(Boolean).join("\n");
  const keys = returned.unawaited.map((key) => `'${key}'`).join(", ");
  return keys
    ? { text, error: `workflowScript completed with unawaited runs.run launch(es): ${keys}` }
    : { text, value: returned.value };
}
