// The examples of the reference pages, run as they are written. The guide and the addon have tests of their own.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, globSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { loadDelegateConfig } from "../../index.js";
import { OURS } from "../support/home.js";
import { startPi } from "../support/pi.js";
import { read, repository, scratch, write } from "../support/repo.js";
import { examples } from "./pages.js";

const PAGES = globSync(["*.md", "docs/*.md"], { cwd: OURS });

/** Runs an example as a module that can import this package by name, and gives what it printed. */
function runModule(code) {
  const env = { ...process.env, PI_CODING_AGENT_DIR: scratch() };
  return execFileSync(process.execPath, ["--input-type=module", "-e", code], {
    cwd: OURS,
    env,
    encoding: "utf8",
  }).trim();
}

/** A Pi whose `coder` children need not change a file, since unscripted children only say "ok". */
const startLenientPi = (t) => startPi(t, { config: { agentOverrides: { coder: { completionGuard: false } } } });

test("every link leads to a file, and to a heading in it", () => {
  const anchor = ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-");
  const links = PAGES.flatMap((page) =>
    Array.from(read(OURS, page).matchAll(/]\((?!https:)([^)#]*)#?([^)]*)\)/g), ([, file, heading]) => ({
      page,
      file,
      heading,
    })),
  );
  const broken = links.filter(({ page, file, heading }) => {
    const target = file ? join(OURS, dirname(page), file) : join(OURS, page);
    return (
      !existsSync(target) || (heading && !Array.from(read(target).matchAll(/^#+ (.*)$/gm), anchor).includes(heading))
    );
  });
  assert.ok(links.length > PAGES.length);
  assert.deepEqual(broken, []);
});

test("the README's example is taken from the guide, whose test runs it", () => {
  const guide = read(OURS, "docs/guide.md").split("\n");
  const shown = examples("README.md", "console").join("").trim().split("\n");
  assert.deepEqual(
    shown.filter((line) => !line || !guide.includes(line)),
    [],
  );
});

test("each example of settings is read without a warning", async () => {
  const settings = PAGES.flatMap((page) => examples(page, "json"));
  assert.ok(settings.length > 0);
  for (const text of settings)
    assert.deepEqual((await loadDelegateConfig(write(scratch(), { "delegate.json": text }))).warnings, [], text);
});

test("the preflight example gives a digest", () => {
  const model = { provider: "local", id: "main" };
  const host = `const model = ${JSON.stringify(model)};
    const ctx = { cwd: "${repository()}", model, modelRegistry: { getAvailable: () => [model] }, isProjectTrusted: () => true };
    const pi = { getThinkingLevel: () => "off", getActiveTools: () => ["read", "bash", "edit", "write"] };`;
  assert.match(runModule(host + examples("docs/launch-contracts.md", "js")[0]), /^[0-9a-f]{64}$/);
});

test("the example calls of `delegate` and the example workflow run in Pi", async (t) => {
  const pi = await startLenientPi(t);
  const calls = examples("docs/delegate.md", "js").map((code) =>
    new Function("delegate", `return ${code}`)((call) => call),
  );
  for (const call of [...calls, { workflowScript: examples("docs/workflows.md", "js")[0] }]) {
    const { details, text } = await pi.delegate(call);
    assert.ok(details.results.length > 0 && details.results.every(({ ok }) => ok), text);
  }
});
