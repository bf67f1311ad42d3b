// The part of a workflow that runs inside the sandbox, around the user's script. It gets there as
// source text, so it must be plain JavaScript and refer to nothing outside itself.

/**
 * @typedef {object} RunResult
 * @property {string} key
 * @property {boolean} ok
 * @property {string} output
 * @property {string} [error]
 * @property {string} [runId]
 */

/**
 * Runs `script`, and tells which launches nobody waited for.
 * @param {(runs: object, promise: PromiseConstructor) => Promise<unknown>} script
 * @param {(launches: unknown) => Promise<RunResult[]>} launch
 * @returns {Promise<{ value: unknown, text: string, unawaited: string[] }>}
 */
export async function hostWorkflow(script, launch) {
  /** @type {Tracked[]} */
  const awaited = [];

  /** A promise that knows which launches it stands for, and notices being awaited. */
  class Tracked {
    /** A combinator may settle while some of its sources still run. */
    isCombinator = false;

    /**
     * @param {Promise<any>} promise
     * @param {Tracked[]} sources
     */
    constructor(promise, sources) {
      this.promise = promise;
      this.sources = sources;
    }

    /**
     * @param {any} [onValue]
     * @param {any} [onError]
     * @returns {Tracked}
     */
    // biome-ignore lint/suspicious/noThenProperty: being a thenable is how it sees `await`
    then(onValue, onError) {
      // `await` and `return` call this with the engine's own two functions; a script's `.then()` does not.
      const isNative = (/** @type {unknown} */ handler) =>
        typeof handler === "function" && String(handler).includes("[native code]");
      if (isNative(onValue) && isNative(onError)) awaited.push(this);
      /** @type {Tracked[]} */
      const sources = [this];
      const adopting = (/** @type {any} */ handler) =>
        typeof handler === "function" ? (/** @type {unknown} */ input) => adopt(handler(input), sources) : handler;
      return new Tracked(this.promise.then(adopting(onValue), adopting(onError)), sources);
    }

    /** @param {any} onError */
    catch(onError) {
      return this.then(undefined, onError);
    }

    /** @param {() => unknown} onEnd */
    finally(onEnd) {
      /** @type {Tracked[]} */
      const sources = [this];
      return new Tracked(
        this.promise.finally(() => adopt(onEnd(), sources)),
        sources,
      );
    }
  }

  /** @type {(value: unknown, sources: Tracked[]) => unknown} */
  const adopt = (value, sources) => (value instanceof Tracked && sources.push(value) ? value.promise : value);

  /** @extends {Promise<unknown>} */
  class TrackingPromise extends Promise {}
  for (const name of /** @type {const} */ (["all", "allSettled", "race", "any"])) {
    const combine = (/** @type {Iterable<unknown>} */ values) => {
      /** @type {Tracked[]} */
      const sources = [];
      const promises = [...values].map((value) => adopt(value, sources));
      return Object.assign(new Tracked(Reflect.apply(Promise[name], Promise, [promises]), sources), {
        isCombinator: true,
      });
    };
    Object.defineProperty(TrackingPromise, name, { value: combine });
  }
  Reflect.defineProperty(TrackingPromise, "resolve", {
    value: (/** @type {unknown} */ value) => (value instanceof Tracked ? value : Promise.resolve(value)),
  });

  const results = new WeakSet();
  /** @param {RunResult} result */
  function readable(result) {
    results.add(result);
    return Object.defineProperty(result, "toString", {
      value: () => result.output.trim() || `[run ${result.key}; id=${(result.runId ?? "none").slice(0, 8)}]`,
    });
  }

  /** @type {{ keys: string[], tracked: Tracked, running: boolean }[]} */
  const launches = [];
  /** @type {(requests: any, shape: (results: RunResult[]) => unknown) => Tracked} */
  function start(requests, shape) {
    const ended = launch(requests).finally(() => {
      entry.running = false;
    });
    const keys = Array.isArray(requests) ? requests.map((request) => String(request?.key)) : [];
    const entry = {
      keys,
      running: true,
      tracked: new Tracked(
        ended.then((all) => shape(all.map(readable))),
        [],
      ),
    };
    launches.push(entry);
    return entry.tracked;
  }

  const runs = {
    run: (/** @type {string} */ key, /** @type {object} */ task) =>
      start([{ ...task, key }], ([result]) => {
        if (!result?.ok) throw Object.assign(new Error(`Run '${key}' failed: ${result?.error}`), { result });
        return result;
      }),
    all: (/** @type {unknown} */ tasks) =>
      start(tasks, (all) => {
        for (const { key } of all.filter((result) => !(result.key in all) && !/^(then|toJSON|\d+)$/.test(result.key))) {
          Object.defineProperty(all, key, {
            get() {
              throw new Error(
                `runs.all gives an array in launch order, not a map: use an index or .find(), not '.${key}'.`,
              );
            },
          });
        }
        return all;
      }),
  };

  const value = await script(runs, /** @type {any} */ (TrackingPromise));

  // Whatever an awaited promise came from is awaited too.
  const reach = (/** @type {Tracked[]} */ from) => {
    const reached = new Set(from);
    for (const tracked of reached) for (const source of tracked.sources) reached.add(source);
    return reached;
  };
  const observed = reach(awaited);
  const mayRunOn = reach([...observed].filter(({ isCombinator }) => isCombinator));
  // One that is awaited and still running was awaited by an async function that nobody waited for.
  const isFine = (/** @type {typeof launches[number]} */ { tracked, running }) =>
    observed.has(tracked) && (!running || mayRunOn.has(tracked));
  const fine = new Set(launches.filter(isFine).flatMap(({ keys }) => keys));
  const unawaited = [...new Set(launches.flatMap(({ keys }) => keys))].filter((key) => !fine.has(key));

  /** @type {(item: any) => string} */
  const show = (item) => {
    if (typeof item === "string" || results.has(item)) return String(item);
    if (Array.isArray(item) && item.length > 0 && item.every((entry) => results.has(entry)))
      return item.map((entry) => `${entry.key}: ${entry}`).join("\n\n");
    return JSON.stringify(item, null, 2) ?? "";
  };
  return { value, text: show(value), unawaited };
}
