// What receipts add to an agent's work in real Pi, beside a Pi that has them turned off.

import { OURS, SUBAGENTS } from "../tests/support/home.js";
import { bash, tool } from "../tests/support/model.js";
import { until } from "../tests/support/pi.js";
import { makeDirty } from "../tests/support/repo.js";
import { startWithSubagents } from "../tests/support/subagents.js";
import { withCleanup } from "./in-pi.js";
import { median, ms, table, times } from "./measure.js";

const CALLS = 20;
const ROUNDS = 21;
/** The values of the setting `receipts.record`. */
const RIVALS = { on: ["prompts", "subagents"], off: [] };
const SIDES = /** @type {const} */ (["on", "off"]);

/** @typedef {{ at: number }} Moment */
/** @typedef {(pi: any, steps: unknown[]) => Promise<{ requests: Moment[], end: Moment }>} Agent */

/** @type {Agent} */
async function mainAgent(pi, steps) {
  const [from, sent] = [pi.events.length, pi.model.parentRequests.length];
  pi.model.parentSteps.push(...steps);
  await pi.send("prompt", { message: "parent: go" });
  const end = await pi.event((/** @type {{ type: string }} */ { type }) => type === "agent_settled", from);
  return { requests: pi.model.parentRequests.slice(sent), end };
}

/** @type {(background: boolean) => Agent} */
const child = (background) => async (pi, steps) => {
  const name = `child${pi.model.requests.length}`;
  const task = pi.model.script(name, ...steps, "Done.");
  const { requests } = await mainAgent(pi, [tool("subagent", { agent: "hand", task, async: background })]);
  // The main agent's request that carries the child's answer: the tool's result, or else the notice.
  const end = background
    ? await until(() => pi.model.parentRequests.find((/** @type {Moment} */ { at }) => at > Number(requests[1]?.at)))
    : requests[1];
  await pi.idle();
  return { requests: pi.model.requestsOf(name), end };
};

const AGENTS = { "Pi's main agent": mainAgent, "A foreground child": child(false), "A background child": child(true) };

/**
 * The times between an agent's requests, each of which spans one tool call.
 * @param {Awaited<ReturnType<Agent>>} run
 */
function figuresOf({ requests, end }) {
  const [first = Number.NaN, ...later] = requests.slice(1).map(({ at }, index) => at - Number(requests[index]?.at));
  return {
    "A warm shell call": median(later),
    "Its first shell call": first,
    "Its end": end.at - Number(requests.at(-1)?.at),
  };
}

/** @param {import("./main.js").Tree} tree */
export async function recording({ root, files, clean }) {
  const [edited] = makeDirty(root, Math.min(20, files));
  const steps = Array(CALLS).fill(bash(`echo more >> '${edited}'`));
  const row = table(
    `Receipts in real Pi, ${files} files, 20 dirty: from one request to the next`,
    "Agent",
    "Step",
    "Recorded",
    "Not recorded",
    "Added",
    "Ratio",
  );
  for (const [name, agent] of Object.entries(AGENTS)) {
    await withCleanup(async (t) => {
      /** @param {keyof typeof RIVALS} side */
      const start = async (side) => ({
        pi: await startWithSubagents(t, {
          cwd: root,
          packages: [SUBAGENTS, OURS],
          config: { receipts: { record: RIVALS[side] } },
          // A spare runner would load while the calls are timed.
          env: { PI_NATIVE_SUBAGENTS_SPARE: "off" },
        }),
        samples: /** @type {Record<string, number>[]} */ ([]),
      });
      const sides = { on: await start("on"), off: await start("off") };
      for (let round = 0; round <= ROUNDS; round++) {
        for (const side of round % 2 ? SIDES : SIDES.toReversed())
          sides[side].samples.push(figuresOf(await agent(sides[side].pi, steps)));
      }
      for (const step of Object.keys(sides.on.samples[0] ?? {})) {
        const of = (/** @type {keyof typeof RIVALS} */ side) =>
          median(sides[side].samples.slice(1).map((figures) => Number(figures[step])));
        const [on, off] = [of("on"), of("off")];
        row(name, step, ms(on), ms(off), `${(on - off).toFixed(1)} ms`, times(on / off));
      }
    });
  }
  clean();
}
