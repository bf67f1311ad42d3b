// The part of a workflow that runs inside the sandbox, around the user's script. It gets there as
// source text, so it must refer to nothing outside itself.

interface RunResult {
  key: string;
  ok: boolean;
  output: string;
  error?: string;
  runId?: string;
}

/** Runs `script`, and tells which launches nobody waited for. */
export async function hostWorkflow(
  script: (runs: object, promise: object) => Promise<unknown>,
  launch: (launches: unknown) => Promise<RunResult[]>,
): Promise<{ value: unknown; text: string; unawaited: string[] }> {
  const awaited: Tracked[] = [];

  /** A promise that knows which launches it stands for, and notices being awaited. */
  class Tracked {
    /** A combinator may settle while some of its sources still run. */
    isCombinator = false;
    readonly promise: Promise<unknown>;
    readonly sources: Tracked[];

    constructor(promise: Promise<unknown>, sources: Tracked[]) {
      this.promise = promise;
      this.sources = sources;
    }

    // biome-ignore lint/suspicious/noThenProperty: being a thenable is how it sees `await`
    then(onValue?: unknown, onError?: unknown): Tracked {
      // `await` and `return` call this with the engine's own two functions; a script's `.then()` does not.
      const isNative = (handler: unknown) => typeof handler === "function" && String(handler).includes("[native code]");
      if (isNative(onValue) && isNative(onError)) awaited.push(this);
      const sources: Tracked[] = [this];
      const adopting = (handler: unknown) =>
        typeof handler === "function" ? (input: unknown) => adopt(handler(input), sources) : undefined;
      return new Tracked(this.promise.then(adopting(onValue), adopting(onError)), sources);
    }

    catch(onError: unknown) {
      return this.then(undefined, onError);
    }

    finally(onEnd: () => unknown) {
      const sources: Tracked[] = [this];
      return new Tracked(
        this.promise.finally(() => adopt(onEnd(), sources)),
        sources,
      );
    }
  }

  const adopt = (value: unknown, sources: Tracked[]): unknown =>
    value instanceof Tracked && sources.push(value) ? value.promise : value;

  class TrackingPromise extends Promise<unknown> {}
  for (const name of ["all", "allSettled", "race", "any"] as const) {
    const combine = (values: Iterable<unknown>) => {
      const sources: Tracked[] = [];
      const promises = [...values].map((value) => adopt(value, sources));
      return Object.assign(new Tracked(Reflect.apply(Promise[name], Promise, [promises]), sources), {
        isCombinator: true,
      });
    };
    Object.defineProperty(TrackingPromise, name, { value: combine });
  }
  Reflect.defineProperty(TrackingPromise, "resolve", {
    value: (value: unknown) => (value instanceof Tracked ? value : Promise.resolve(value)),
  });

  const results = new Set<unknown>();
  function readable(result: RunResult) {
    results.add(result);
    return Object.defineProperty(result, "toString", {
      value: () => result.output.trim() || `[run ${result.key}; id=${(result.runId ?? "none").slice(0, 8)}]`,
    });
  }

  const launches: { keys: string[]; tracked: Tracked; running: boolean }[] = [];
  function start(requests: unknown, shape: (results: RunResult[]) => unknown): Tracked {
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
    run: (key: string, task: object) =>
      start([{ ...task, key }], ([result]) => {
        if (!result?.ok) throw Object.assign(new Error(`Run '${key}' failed: ${result?.error}`), { result });
        return result;
      }),
    all: (tasks: unknown) =>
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

  const value = await script(runs, TrackingPromise);

  // Whatever an awaited promise came from is awaited too.
  const reach = (from: Tracked[]) => {
    const reached = new Set(from);
    for (const tracked of reached) for (const source of tracked.sources) reached.add(source);
    return reached;
  };
  const observed = reach(awaited);
  const mayRunOn = reach([...observed].filter(({ isCombinator }) => isCombinator));
  // One that is awaited and still running was awaited by an async function that nobody waited for.
  const isFine = ({ tracked, running }: (typeof launches)[number]) =>
    observed.has(tracked) && (!running || mayRunOn.has(tracked));
  const fine = new Set(launches.filter(isFine).flatMap(({ keys }) => keys));
  const unawaited = [...new Set(launches.flatMap(({ keys }) => keys))].filter((key) => !fine.has(key));

  const show = (item: unknown): string => {
    if (typeof item === "string" || results.has(item)) return String(item);
    if (Array.isArray(item) && item.length > 0 && item.every((entry) => results.has(entry)))
      return item.map((entry) => `${entry.key}: ${entry}`).join("\n\n");
    return JSON.stringify(item, null, 2) ?? "";
  };
  return { value, text: show(value), unawaited };
}
