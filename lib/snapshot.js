import { failure, raw } from "./binding.js";

/**
 * The same as `snapshotTrackedMutations`, off the JS thread. Once `signal` aborts, it rejects with an
 * `AbortError` whose code is `ABORT_ERR`.
 * @param {string} cwd
 * @param {{ signal?: AbortSignal }} [options]
 * @returns {Promise<import("../index.js").TrackedMutationSnapshot>}
 */
export async function snapshotTrackedMutationsAsync(cwd, options) {
  const signal = options?.signal;
  const canceller = new raw.Canceller();
  const cancel = () => canceller.cancel();
  signal?.addEventListener("abort", cancel);
  try {
    if (!signal?.aborted) {
      const snapshot = await raw.snapshotLater(cwd, canceller);
      if (!signal?.aborted) return snapshot;
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  } finally {
    signal?.removeEventListener("abort", cancel);
  }
  throw Object.assign(failure("ABORT_ERR", "The snapshot was aborted"), { name: "AbortError", cause: signal?.reason });
}
