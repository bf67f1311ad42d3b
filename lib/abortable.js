// The exports that take an AbortSignal.

import { failure, raw } from "./binding.js";

/**
 * The same as `snapshotTrackedMutations`, off the JS thread. Once `signal` aborts, it rejects with an
 * `AbortError` whose code is `ABORT_ERR`.
 * @param {string} cwd
 * @param {{ signal?: AbortSignal }} [options]
 * @returns {Promise<import("../index.js").TrackedMutationSnapshot>}
 */
export async function snapshotTrackedMutationsAsync(cwd, options) {
  const snapshot = await abortable(options?.signal, (canceller) => raw.snapshotLater(cwd, canceller));
  if (options?.signal?.aborted) throw abortError(options.signal);
  return snapshot;
}

/**
 * Copies the git root that holds `cwd`, or else `cwd`, with reflinks where the file system has them.
 * Ignored files come along as `settings` allows, and the copy has a git folder of its own.
 * @param {string} agentDir
 * @param {string} cwd
 * @param {import("../index.js").WorkspaceOptions & { signal?: AbortSignal }} [options]
 * @returns {Promise<import("../index.js").ScratchWorkspace>}
 */
export function createScratchWorkspace(agentDir, cwd, options) {
  const { signal, ...rest } = options ?? {};
  return abortable(signal, (canceller) => raw.createScratch(agentDir, cwd, rest, canceller));
}

/**
 * Makes such a copy for each of `cwds`, whose changes can be applied to the original. Rejects outside git.
 * @param {string} agentDir
 * @param {string[]} cwds
 * @param {import("../index.js").WorkspaceOptions & { signal?: AbortSignal }} [options]
 * @returns {Promise<import("../index.js").IsolatedWorkspace[]>}
 */
export function createIsolatedWorkspaces(agentDir, cwds, options) {
  const { signal, ...rest } = options ?? {};
  return abortable(signal, (canceller) => raw.createIsolated(agentDir, cwds, rest, canceller));
}

/**
 * Work that finished before it noticed an abort still gives its result, which may need cleaning up.
 * @template T
 * @param {AbortSignal | undefined} signal
 * @param {(canceller: unknown) => Promise<T>} start
 * @returns {Promise<T>}
 */
async function abortable(signal, start) {
  if (signal?.aborted) throw abortError(signal);
  const canceller = new raw.Canceller();
  const cancel = () => canceller.cancel();
  signal?.addEventListener("abort", cancel);
  try {
    return await start(canceller);
  } catch (error) {
    throw signal?.aborted ? abortError(signal) : error;
  } finally {
    signal?.removeEventListener("abort", cancel);
  }
}

/** @param {AbortSignal} signal */
function abortError(signal) {
  return Object.assign(failure("ABORT_ERR", "The operation was aborted"), { name: "AbortError", cause: signal.reason });
}
