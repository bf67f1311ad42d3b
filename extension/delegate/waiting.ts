// Ways to wait that an abort cuts short.

/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function after(ms: number, action: () => void): NodeJS.Timeout {
  return setTimeout(action, Math.min(ms, LONGEST_TIMER_MS));
}

/** Runs `action` when `signal` aborts, or now if it has. Gives the function that calls that off. */
export function onAbort(signal: AbortSignal | undefined, action: () => void): () => void {
  if (signal?.aborted) action();
  else signal?.addEventListener("abort", action, { once: true });
  return () => signal?.removeEventListener("abort", action);
}

/** Waits for `work`, but no longer than until `signal` aborts or `ms` have passed. */
export async function waitFor(work: Promise<unknown> | undefined, signal?: AbortSignal, ms?: number): Promise<void> {
  const cutShort = Promise.withResolvers<void>();
  const callOff = onAbort(signal, cutShort.resolve);
  const timer = ms === undefined ? undefined : after(ms, cutShort.resolve);
  try {
    await Promise.race(work ? [work, cutShort.promise] : [cutShort.promise]);
  } finally {
    callOff();
    clearTimeout(timer);
  }
}

/** Waits until `condition` holds, looking whenever `source` changes, but no longer than `waitFor` would. */
export async function waitUntil(
  source: { watch(listener: () => void): () => void },
  condition: () => boolean,
  signal?: AbortSignal,
  ms?: number,
): Promise<void> {
  if (condition()) return;
  const met = Promise.withResolvers<void>();
  const unwatch = source.watch(() => condition() && met.resolve());
  await waitFor(met.promise, signal, ms).finally(unwatch);
}

/** A time limit whose clock can be held. */
export class Countdown {
  #leftMs: number;
  #expire?: () => void;
  #running?: { timer: NodeJS.Timeout; since: number };

  /** Starts the clock. A limit of zero never expires. */
  constructor(limitMs: number, expire: () => void) {
    this.#leftMs = limitMs;
    this.#expire = limitMs > 0 ? expire : undefined;
    this.setHeld(false);
  }

  setHeld(isHeld: boolean): void {
    if (isHeld && this.#running) {
      clearTimeout(this.#running.timer);
      this.#leftMs = Math.max(0, this.#leftMs - (performance.now() - this.#running.since));
      this.#running = undefined;
    } else if (!isHeld && !this.#running && this.#expire) {
      this.#running = { timer: after(this.#leftMs, this.#expire), since: performance.now() };
    }
  }

  cancel(): void {
    this.#expire = undefined;
    this.setHeld(true);
  }
}

/** A first-come, first-served limit on how many may work at once. */
export class Slots {
  #limit: number;
  #taken = 0;
  readonly #queue = new Set<() => void>();

  constructor(limit: number) {
    this.#limit = limit;
  }

  get isIdle(): boolean {
    return this.#taken === 0;
  }

  resize(limit: number): void {
    this.#limit = limit;
    this.#admit();
  }

  /** Waits for a slot, and gives the function that frees it. Rejects, holding none, if `signal` aborts first. */
  take(signal?: AbortSignal): Promise<() => void> {
    return new Promise((resolve, reject) => {
      let callOff = () => {};
      const grant = () => {
        callOff();
        resolve(() => {
          this.#taken--;
          this.#admit();
        });
      };
      this.#queue.add(grant);
      callOff = onAbort(signal, () => {
        this.#queue.delete(grant);
        reject(signal?.reason);
      });
      this.#admit();
    });
  }

  /** Does `work` in a slot. */
  async run<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const free = await this.take(signal);
    try {
      return await work();
    } finally {
      free();
    }
  }

  /** Frees the caller's slot while it waits for `work`, and then queues for one. If `signal` aborts, it skips the queue. */
  async lend<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    this.#taken--;
    this.#admit();
    try {
      return await work();
    } finally {
      await this.take(signal).catch(() => this.#taken++);
    }
  }

  #admit(): void {
    for (const grant of this.#queue) {
      if (this.#taken >= this.#limit) return;
      this.#queue.delete(grant);
      this.#taken++;
      grant();
    }
  }
}
