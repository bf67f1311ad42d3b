// Timing rivals in turn, so that a noisy machine slows them alike.

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export async function time(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The median of what each rival gives over `rounds` turns, after one turn to warm up. */
export async function interleave(rounds, rivals) {
  const entries = Object.entries(rivals).map(([name, measure]) => ({ name, measure, samples: [] }));
  for (let round = 0; round <= rounds; round++) {
    for (const { measure, samples } of round % 2 ? entries : entries.toReversed()) samples.push(await measure());
  }
  return Object.fromEntries(entries.map(({ name, samples }) => [name, median(samples.slice(1))]));
}

/** The same for plain functions: the median milliseconds of one call, each turn making `calls`. */
export function race(rounds, rivals, calls = 1) {
  const timed = (work) => async () =>
    (await time(async () => {
      for (let call = 1; call < calls; call++) work();
      await work();
    })) / calls;
  return interleave(rounds, Object.fromEntries(Object.entries(rivals).map(([name, work]) => [name, timed(work)])));
}

export const ms = (value) =>
  value < 1 ? `${(value * 1000).toFixed(1)} µs` : `${value.toFixed(value < 100 ? 1 : 0)} ms`;
export const mb = (bytes) => `${(bytes / 2 ** 20).toFixed(0)} MB`;
export const times = (ratio) => `${ratio.toFixed(ratio < 10 ? 2 : 0)}×`;

/** Starts a Markdown table, and gives the function that adds a row. */
export function table(title, ...columns) {
  const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);
  console.log(`\n### ${title}\n`);
  row(...columns);
  row(...columns.map(() => "---"));
  return row;
}
