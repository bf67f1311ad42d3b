// Follows docs/guide.md in Pi's TUI, once for each of its three kinds of reader, and compares what it shows.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { Receipts } from "../../index.js";
import { TINTINWEB } from "../other-agents/support.js";
import { OURS, PI, SUBAGENTS } from "../support/home.js";
import { bash, tool, writeFile } from "../support/model.js";
import { until } from "../support/pi.js";
import { read, scratch, sh } from "../support/repo.js";
import { startTui } from "../support/tmux.js";

const GUIDE = read(OURS, "docs/guide.md");
const [FIX, DOCUMENT] = ["Fix the sum", "Document it"];

/** By the heading of a reader's section: what they have installed, the section's prompt, and the model's tool calls. */
const READERS = {
  "With pi-subagents": {
    packages: [SUBAGENTS],
    prompt: "Have one worker fix the empty cart, and another document it",
    calls: [FIX, DOCUMENT].map((task) => tool("subagent", { agent: "worker", task, async: false })),
  },
  "With another extension": {
    packages: [TINTINWEB],
    prompt: "Have one agent fix the empty cart, and another document it",
    calls: [FIX, DOCUMENT].map((prompt) =>
      tool("Agent", { subagent_type: "general-purpose", description: prompt, prompt, run_in_background: false }),
    ),
  },
  "With no other extension": {
    packages: [],
    prompt: "Delegate two tasks: fix the empty cart, and document it",
    calls: [
      tool("delegate", {
        tasks: [
          { id: "fix", agent: "coder", prompt: FIX, writes: ["cart.js"] },
          { id: "docs", agent: "coder", prompt: DOCUMENT, writes: ["*.md"] },
        ],
      }),
    ],
  },
};

function scriptModel({ model, env }, project, { prompt, calls }) {
  const receipts = () => new Receipts(env.PI_CODING_AGENT_DIR).list(project, 9);
  const afterTheFix = (step) => () => until(async () => (await receipts()).length === 2).then(() => step);
  const fix = tool("edit", { path: "cart.js", edits: [{ oldText: "a + b)", newText: "a + b, 0)" }] });
  model.answer("Add a changelog", writeFile("CHANGELOG.md", "# Changelog\n"), "Added CHANGELOG.md.");
  model.answer(prompt, ...calls, "The cart is fixed and documented.");
  model.answer(FIX, fix, "An empty cart now totals 0.");
  model.answer(
    DOCUMENT,
    writeFile("README.md", "# Shop\n\nAn empty cart totals 0.\n"),
    // The guard would stop a child that replaces lines which it has not seen.
    tool("read", { path: "CHANGELOG.md" }),
    afterTheFix(bash("echo '# Release notes' > CHANGELOG.md")),
    "I only changed the README.",
  );
  model.answer("Tidy up cart.js", bash("git checkout cart.js"), "It is tidy.");
  const format = "export const format = (price) => price.toFixed(2);";
  const edits = [
    { oldText: "export function", newText: "// Copyright Example Inc.\nexport function" },
    { oldText: "taxes\n", newText: `taxes\n${format}\n` },
  ];
  model.answer("Add a function that formats a price", tool("edit", { path: "cart.js", edits }), "Added format.");
}

/** The guide's steps for one reader. Each has a `kind` (`$`, `>` or `[`), an `input`, and the lines that it `shows`. */
function stepsFor(reader) {
  const sections = GUIDE.split(/^(?=##+ )/m).filter(
    (text) => !/^### /.test(text) || text.startsWith(`### ${reader}\n`),
  );
  return Array.from(sections.join("").matchAll(/^```(\w*)\n(.*?)^```/gms)).flatMap(([, language, code]) => {
    if (language === "sh") return [{ kind: "$", input: code, shows: [] }];
    assert.equal(language, "console");
    return code.split(/^(?=[$>] |\[\w+]$)/m).map((step) => {
      const [first, ...shows] = step.trimEnd().split("\n");
      return { kind: first[0], input: first.replace(/^[$>] |^\[|]$/g, ""), shows };
    });
  });
}

const GUIDES_ID = /(?<![#\w])(?:\d[a-z]){4}\b/g;

/** Takes out of some lines the margins, the frame, and all that differs between runs or readers except receipts' ids. */
function normalise(lines) {
  const text = lines.map((line) => (line.match(/│ (.*) │/)?.[1] ?? line).trim().replace(/ +/g, " "));
  return text
    .filter(Boolean)
    .join("\n")
    .replace(/[\w-]+#[0-9a-f]{8}|task \w+ \(coder\)/g, "AGENT")
    .replace(/(\d{4}-\d\d-\d\d )?\d\d:\d\d/g, "TIME")
    .replace(/(main agent \w{8}), (AGENT \w{8})/g, "$2, $1")
    .replace(/Committed \w{7}/g, "Committed COMMIT")
    .replace(/\b(\d+ms|\d+\.\ds|\d+m\d+s)\b/g, "DURATION");
}

/** Whether `output` has the lines that the guide shows. `ids` learns which real id each of the guide's stands for. */
function hasLines(output, shown, ids) {
  const unknown = [];
  const pattern = normalise(shown)
    .replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")
    .replace(/\n?⋮\n?/g, "[^]*?")
    .replace(
      GUIDES_ID,
      (id) => ids.get(id) ?? (unknown.includes(id) ? `\\k<_${id}>` : unknown.push(id) && `(?<_${id}>\\w{8})`),
    );
  const match = new RegExp(`^${pattern}$`, "m").exec(normalise(output.split("\n")));
  for (const id of match ? unknown : []) ids.set(id, match.groups[`_${id}`]);
  return match !== null;
}

for (const reader of Object.keys(READERS)) {
  test(`the guide is true ${reader.replace("With", "with")}`, async (t) => {
    assert.ok(GUIDE.includes(`\n### ${reader}\n`));
    let cwd = scratch();
    const tui = await startTui(t, { cwd, packages: READERS[reader].packages });
    tui.resize(80, 40);
    scriptModel(tui, join(cwd, "shop"), READERS[reader]);
    const ids = new Map();

    const shell = (command) => {
      // This checkout stands in for the registry's copy.
      const local = command.replace("npm:pi-native-subagents", OURS);
      const script = `pi() { "${process.execPath}" "${PI}" "$@" </dev/null; }\n${local}\npwd`;
      const output = sh(cwd, script, tui.env).trimEnd().split("\n");
      cwd = output.pop();
      return output.join("\n");
    };
    const startPiInProject = async () => {
      tui.tmux("respawn-pane", "-k", "-c", cwd, process.execPath, PI);
      await tui.shows(/shop \(\w+\)\n.*main\s*$/);
    };

    for (const { kind, input, shows } of stepsFor(reader)) {
      const typed = input.replace(GUIDES_ID, (id) => ids.get(id));
      let printed;
      if (kind === ">") await tui.enter(typed);
      else if (kind === "[") tui.keys(typed);
      else if (typed === "pi") await startPiInProject();
      else printed = shell(typed);

      const output = () => printed ?? tui.screen();
      if (shows.length > 0) {
        await until(
          () => hasLines(output(), shows, ids),
          () => `After ${input}, the guide shows:\n${shows.join("\n")}\nBut there is:\n${output()}`,
        );
      } else if (kind === "[") await tui.overlayClosed();
    }
    assert.equal(new Set(ids.values()).size, new Set(GUIDE.match(GUIDES_ID)).size);
  });
}
