import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { findTouchedOverlaps, formatTouchedOverlapWarning } from "../../index.js";

test("overlaps are those of the rule, applied to every pair", async () => {
  const result = fc.record(
    {
      attributedFiles: fc.array(
        fc.constantFrom("a", "B", "", "__proto__", "a\0B", "\uff5e", "😀", "\ud800", "\ud801"),
        {
          maxLength: 4,
        },
      ),
      serializedGroup: fc.constantFrom(undefined, 0, 1),
      incomplete: fc.constantFrom(undefined, undefined, "quiescence_abandoned", false),
    },
    { requiredKeys: [] },
  );
  const ordered = (a, b) =>
    a.serializedGroup !== undefined &&
    a.serializedGroup === b.serializedGroup &&
    a.incomplete === undefined &&
    b.incomplete === undefined;
  const property = fc.property(fc.array(result, { maxLength: 5 }), (results) => {
    const pairs = results
      .flatMap((a, index) => results.slice(0, index).map((b) => [a, b]))
      .filter(([a, b]) => !ordered(a, b));
    const expected = new Set(
      pairs.flatMap(([a, b]) => (a.attributedFiles ?? []).filter((file) => b.attributedFiles?.includes(file))),
    );
    assert.deepEqual(findTouchedOverlaps(results), [...expected].sort());
  });
  await fc.assert(property, { seed: 20261225, numRuns: 3000 });
});

test("what is not a list of paths is refused", () => {
  for (const results of [undefined, [{ attributedFiles: "a" }], [{ attributedFiles: [1] }]]) {
    assert.throws(() => findTouchedOverlaps(results), { code: "ERR_INVALID_INPUT" });
  }
});

test("the warning names the files, and is null for none", () => {
  assert.equal(formatTouchedOverlapWarning([]), null);
  assert.match(formatTouchedOverlapWarning(["a", "b"]), /^WARNING: Tasks without a verified ordering .*a, b/);
});
