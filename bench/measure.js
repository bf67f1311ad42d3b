// Timing rivals in turn, so that a noisy machine slows them alike.

// Each Pi that is started from here on watches its event loop: see tests/support/controls.js.
process.env.MEASURE_FREEZES = "1";

/** @typedef {{ ms: number, bytes: number, kept?: number }} Cost */

/** @param {number[]} values */
export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN;

/** @param {() => unknown} work */
export async function time(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/**
 * The median of what each rival gives over `rounds` turns, after one turn to warm up.
 * @template {string} Name
 * @param {number} rounds
 * @param {Record<Name, () => number | Promise<number>>} rivals
 * @param {(samples: number[]) => number} [pick] Something other than the median.
 */
export async function interleave(rounds, rivals, pick = median) {
  const entries = Object.entries(rivals).map(([name, measure]) => ({
    name,
    measure,
    samples: /** @type {number[]} */ ([]),
  }));
  for (let round = 0; round <= rounds; round++) {
    for (const { measure, samples } of round % 2 ? entries : entries.toReversed()) samples.push(await measure());
  }
  const picked = entries.map(({ name, samples }) => [name, pick(samples.slice(1))]);
  return /** @type {Record<Name, number>} */ (Object.fromEntries(picked));
}

/**
 * A rival that makes `calls` calls in each turn, and gives the milliseconds of one.
 * @param {number} calls
 * @param {() => unknown} work
 */
export const repeated = (calls, work) => () => {
  const start = performance.now();
  for (let call = 0; call < calls; call++) work();
  return (performance.now() - start) / calls;
};

/** @param {number} value */
export const ms = (value) =>
  value < 1 ? `${(value * 1000).toFixed(1)} µs` : `${value.toFixed(value < 100 ? 1 : 0)} ms`;
/** @param {number} bytes */
export const mb = (bytes) => `${(bytes / 2 ** 20).toFixed(0)} MB`;
/** @param {number} ratio */
export const times = (ratio) => `${ratio.toFixed(ratio < 0.1 ? 3 : ratio < 10 ? 2 : 0)}×`;
/**
 * The cell that compares with another release. It is empty if the run has none, whose time is then zero.
 * @type {(ours: number, baseline: number) => string}
 */
export const overBaseline = (ours, baseline) => (baseline ? times(ours / baseline) : "");

/**
 * Starts a Markdown table, and gives the function that adds a row.
 * @param {string} title
 * @param {string[]} columns
 */
export function table(title, ...columns) {
  /** @param {unknown[]} cells */
  const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);
  console.log(`\n### ${title}\n`);
  row(...columns);
  row(...columns.map(() => "---"));
  return row;
}
