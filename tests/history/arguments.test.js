// The one reader of the arguments of `/delegate` and `/receipts`.

import assert from "node:assert/strict";
import { test } from "node:test";
import "../../scripts/build-extension.js";

const { Syntax } = await import("../../dist/arguments.js");
const syntax = new Syntax("/x", {
  undo: { operands: ["<receipt>", "[file…]"], flags: ["yes"], purpose: "Undo" },
  pause: { operands: ["[ticket]"], purpose: "Pause" },
  run: { operands: ["<agent>", "<prompt>"], endsInText: true, purpose: "Run" },
});
const parse = (line) => syntax.parse(line.split(/\s/)[0], line);

test("names may be quoted or follow --, flags may stand anywhere, and a text is kept as it was typed", () => {
  for (const [line, operands, flags = []] of [
    ["undo --yes  id\ta", ["id", "a"], ["yes"]],
    [
      String.raw`undo id "a b" 'c d' @"e f" "g\nh" "C:\my dir" it's`,
      ["id", "a b", "c d", "e f", "g\nh", "C:\\my dir", "it's"],
    ],
    ['undo id "--yes" -- -x --yes', ["id", "--yes", "-x", "--yes"]],
    ["pause", []],
    ['run "Code Reviewer" --yes  "say"\n-x', ["Code Reviewer", '--yes  "say"\n-x']],
  ])
    assert.deepEqual(parse(line), { operands, flags: new Set(flags) }, line);
});

test("a mistake is named, and followed by the usage", () => {
  for (const [line, problem] of [
    ["undo id --force", "undo has no option --force."],
    ["undo id --yes=no", "undo has no option --yes=no."],
    ["undo id -y", "undo has no option -y."],
    ['undo "" --yes', "undo needs <receipt>."],
    ["run scout", "run needs <prompt>."],
    ["pause a b", "pause has no use for b."],
  ])
    assert.throws(
      () => parse(line),
      ({ message }) => message.startsWith(`${problem}\nUsage: /x `),
      line,
    );
});
