// Running a Pi child until it succeeds or may not be tried again: fallback models, retries and the pool.

import { existsSync } from "node:fs";
import { rename } from "node:fs/promises";
import {
  checkPoolReuse,
  decideAfterFailure,
  excludeModel,
  leftoverProcesses,
  verifyModel,
} from "../../lib/internal.js";
import { someOf } from "../text.ts";
import type { Child } from "./child/child.ts";
import { converse, type Ending } from "./child/converse.ts";
import { openChild } from "./child/open.ts";
import type { Execution } from "./execution.ts";
import type { Pooled } from "./pool.ts";
import { waitFor } from "./waiting.ts";

/** The API that Pi gives a model which picks another for each request. */
const VIRTUAL_API = "pi-virtual";

export async function runAttempts(execution: Execution): Promise<void> {
  const { delegation, batch, parent, task, recording } = execution;
  const { launch, result } = task;
  const { config } = parent.host;
  const pooled = pooledFor(execution);
  const { models, restartable } = task.schedule;
  let [model, ...fallbacks] = pooled ? [pooled.child.model] : models;

  for (let retries = 0, attempt = 1; model; attempt++) {
    const name = `${model.provider}/${model.id}`;
    result.model = name;
    result.attemptedModels = [...new Set([...(result.attemptedModels ?? []), name])];
    const usesBefore = task.activity.toolUses;
    const child = pooled?.child ?? (await openChild(execution, model));
    warnIfUnpriced(execution, child);
    let ending: Ending = {};
    try {
      // Until a tool has run, we can start over or fall back, and Pi's own retries would only multiply ours.
      ending = await converse(execution, child, { deferRetries: restartable || fallbacks.length > 0 });
      if (ending.answeredBy && !launch.modelInherited) checkModel(execution, child, ending.answeredBy);
    } finally {
      if (recording.mayHaveWritten) await reportLeftovers(execution, child);
      await dispose(execution, child, ending.providerError === undefined);
    }
    const { providerError, retryable } = ending;
    if (providerError === undefined || task.stopped) return;

    const next = decideAfterFailure({
      error: providerError,
      retryable,
      modelExclusionMs: config.modelExclusionMs,
      retries,
      calledTool: task.activity.toolUses > usesBefore,
      mayHaveWritten: recording.mayHaveWritten,
      hasFallback: fallbacks.length > 0,
      restartable,
      limits: config.retry,
    });
    if (next.action === "stop") return task.fail(providerError, next.modelError ? "model_error" : undefined);
    if (next.action === "fallback") {
      // An exclusion only saves later launches time, so failing to store it changes nothing here.
      if (next.exclusionMs > 0) await excludeModel(delegation.agentDir, name, next.exclusionMs).catch(() => {});
      [model, ...fallbacks] = fallbacks;
      retries = 0;
    } else {
      retries++;
      task.activity.phase = `retry ${retries} after: ${providerError}`;
      await waitFor(
        undefined,
        task.signal,
        Math.min(next.delayMs, parent.settings.retry?.maxAgentDelayMs ?? next.delayMs),
      );
    }
    await batch.pause.checkpoint(task.index, task.signal);
    if (task.stopped) return;
    if (result.sessionFile && !launch.resumeFrom) {
      await rename(result.sessionFile, result.sessionFile.replace(/\.jsonl$/, `.attempt-${attempt}.jsonl`));
    }
  }
}

function pooledFor({ delegation, task: { launch } }: Execution): Pooled | undefined {
  const pooled = launch.sessionId === undefined ? undefined : delegation.pool.sessions.get(launch.sessionId);
  // It was checked at admission, but another call may have opened it while this task was queued.
  const refusal = pooled && checkPoolReuse(pooled.launch, launch);
  if (refusal) throw new Error(refusal.message);
  return pooled;
}

function checkModel({ task, parent }: Execution, { model, session }: Child, answeredBy: string): void {
  if (session.model?.api === VIRTUAL_API) return;
  const aliases = parent.host.config.modelResponseAliases[`${model.provider}/${model.id}`] ?? [];
  // Pi lets some providers answer with another model when the one that was asked for declines.
  const { allowedFallbackModels = [] } = (session.model?.compat ?? {}) as {
    allowedFallbackModels?: { model: string }[];
  };
  const error = verifyModel(model, answeredBy, [
    ...aliases,
    ...allowedFallbackModels.map((fallback) => fallback.model),
  ]);
  if (error) task.fail(error);
}

function warnIfUnpriced({ task }: Execution, { session: { model } }: Child): void {
  if (task.launch.limits?.maxCost && model && model.api !== VIRTUAL_API && !model.cost.input && !model.cost.output)
    task.notify(`Pi has no price for ${model.provider}/${model.id}, so maxCost cannot stop it.`);
}

/** Names what the child left running. It is not stopped, because starting a server may have been the task. */
async function reportLeftovers({ task }: Execution, { session }: Child): Promise<void> {
  const processes = await leftoverProcesses(session.sessionId);
  if (processes.length === 0) return;
  task.result.leftoverProcesses = processes;
  const named = processes.map(({ pid, command }) => `\`${command}\` (pid ${pid})`);
  task.result.warnings.push(`WARNING: ${task.label} left running: ${someOf(named, 10)}.`);
}

/** A session is pooled at its first success, and stays so until it is closed or cut off. */
async function dispose({ delegation, task, straggler }: Execution, child: Child, answered: boolean): Promise<void> {
  const { launch, result } = task;
  const { sessions } = delegation.pool;
  const { sessionFile } = child.session;
  result.sessionFile = sessionFile && existsSync(sessionFile) ? sessionFile : undefined;
  if (launch.sessionId !== undefined) {
    const pooled = sessions.get(launch.sessionId);
    if (!task.stopped && (pooled || (answered && result.error === undefined))) {
      sessions.set(launch.sessionId, { child, launch: pooled?.launch ?? launch, uses: (pooled?.uses ?? 0) + 1 });
      return;
    }
    sessions.delete(launch.sessionId);
  }
  if (straggler) void straggler.then(() => child.close());
  else await child.close();
}
