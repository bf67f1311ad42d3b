// The exports that touch no file: digests and overlap.

import assert from "node:assert/strict";
import { join } from "node:path";
import * as fc from "fast-check";
import * as ours from "../index.js";
import { SUBAGENTS } from "../tests/support/home.js";
import { interleave, ms, repeated, table, times } from "./measure.js";

const theirs = await import(join(SUBAGENTS, "src/shared/launch-contract.js"));

/**
 * Something shaped like a launch contract, of about `bytes` as JSON.
 * @param {number} bytes
 */
function contract(bytes) {
  /** @param {number} index */
  const step = (index) => ({
    name: `step-${index}`,
    model: "provider/some-model",
    thinking: "medium",
    tools: ["read", "bash", "edit", "write"],
    inheritSkills: index % 2 === 0,
    outputSchema: {
      type: "object",
      required: ["summary"],
      properties: { summary: { type: "string", maxLength: 400 + index } },
    },
    description: "Review the change and report what you find.",
  });
  return {
    version: 2,
    steps: Array.from({ length: Math.round(bytes / JSON.stringify(step(0)).length) }, (_, index) => step(index)),
  };
}

/**
 * Digests values of many shapes with both sides, as a long-lived Pi does. V8 then no longer has code that is
 * specialised for one kind of string, array or object.
 * @param {number} count
 */
async function digestVariedValues(count) {
  const text = fc.oneof(
    fc.string(),
    fc.string({ unit: "binary" }),
    fc.string({ minLength: 40, maxLength: 200 }).map((long) => long.slice(3)),
    fc.array(fc.string(), { maxLength: 4 }).map((parts) => parts.reduce((all, part) => all + part, "")),
  );
  const { value } = fc.letrec((/** @type {fc.LetrecTypedTie<{ value: unknown }>} */ tie) => ({
    value: fc.oneof(
      { depthSize: "small" },
      fc.oneof(text, fc.double(), fc.integer(), fc.boolean(), fc.constant(null)),
      fc.array(tie("value")),
      fc.dictionary(fc.string(), tie("value")),
    ),
  }));
  for (const sample of await fc.sample(value, { numRuns: count, seed: 1 })) {
    assert.equal(ours.stableJsonDigest(sample), theirs.stableJsonDigest(sample));
  }
}

/** @type {typeof ours.findTouchedOverlaps} */
function overlapsWithMap(results) {
  const [first, found] = [new Map(), new Set()];
  for (const result of results) {
    const group = result.incomplete === undefined ? result.serializedGroup : undefined;
    for (const file of result.attributedFiles ?? []) {
      const earlier = first.get(file);
      if (!earlier) first.set(file, { result, group });
      else if (earlier.result !== result && (group === undefined || group !== earlier.group)) found.add(file);
    }
  }
  return [...found].sort();
}

export async function pure() {
  const row = table("Digests and overlap", "Work", "Ours", "JavaScript", "Faster by", "Goal");
  /** @type {<T>(name: string, input: T, native: (input: T) => unknown, javaScript: (input: T) => unknown, calls: number, goal?: string) => Promise<void>} */
  const compare = async (name, input, native, javaScript, calls, goal = "") => {
    assert.deepEqual(native(input), javaScript(input));
    const took = await interleave(21, {
      ours: repeated(calls, () => native(input)),
      theirs: repeated(calls, () => javaScript(input)),
    });
    row(name, ms(took.ours), ms(took.theirs), times(took.theirs / took.ours), goal);
  };
  const prompt = Buffer.from(
    'Read the "notes" file first, then make the smallest change that fixes the fault.\n'.repeat(750),
  ).toString();
  for (const [when, before] of Object.entries({ "a fresh process": 0, "after 20,000 varied values": 20_000 })) {
    await digestVariedValues(before);
    const digests = /** @type {const} */ ([ours.stableJsonDigest, theirs.stableJsonDigest]);
    await compare(`Digest, 2 KB object, ${when}`, contract(2048), ...digests, 500);
    await compare(`Digest, 60 KB string, ${when}`, prompt, ...digests, 100);
    await compare(`Digest, 1 MB object, ${when}`, contract(2 ** 20), ...digests, 2, before > 0 ? "3×" : "");
  }

  // Each result shares a twentieth of its files with the next.
  /** @param {number} task */
  const files = (task) =>
    Array.from({ length: 1000 }, (_, index) => task * 950 + index).map(
      (id) => `/home/user/project/src/area${id % 40}/file${id}.ts`,
    );
  const results = JSON.parse(
    JSON.stringify(Array.from({ length: 64 }, (_, task) => ({ attributedFiles: files(task) }))),
  );
  await compare("Overlap, 64 results × 1,000 files", results, ours.findTouchedOverlaps, overlapsWithMap, 3);
}
