// What we take a file tool's `path` to mean, beside what each release's real tool does with it.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { RELEASES } from "../support/home.js";
import { picture, read, scratch, write } from "../support/repo.js";

// The import above builds it.
const { toolPath } = await import("../../dist/receipts/tool-paths.js");

const NAMES = [
  ...["plain.md", "types/g.d.ts", "@types/g.d.ts", "@only", "bare", " padded ", "~tilde", "100%.md", "-dash"],
  ...["it’s.md", "both's.md", "both’s.md", "cafe\u0301.md", "d’e\u0301cran.png", "Shot 1\u202fPM.png"],
  ...["wide\u3000space", "narrow space", "two\u00a0ways", "two ways", "home/notes.md"],
];
const spellings = (cwd) => [
  ...NAMES,
  ...["@bare", "@@only", "./@types/g.d.ts", "types/../plain.md", "types//g.d.ts", "new/deep/file", "@new/file"],
  ...["it's.md", "caf\u00e9.md", "d'\u00e9cran.png", "Shot 1 PM.png", "wide space", "narrow\u2003space", "padded"],
  ...["~/notes.md", "@~/notes.md", join(cwd, "it's.md"), `@${cwd}/plain.md`, "plain.md/below", "file://%"],
  ...["plain.md", "it's.md", "wide\u3000space", "100%.md"].map((name) => pathToFileURL(join(cwd, name)).href),
];
const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
/** Where Pi's SDK is, from its command. */
const sdkOf = (cli) => import(pathToFileURL(join(cli, "../../index.js")));

for (const [release, cli] of Object.entries(RELEASES)) {
  test(`on ${release}, the file that we name is the one that the tool works on, and asking changes nothing`, async () => {
    const sdk = await sdkOf(cli);
    const cwd = scratch();
    process.env.HOME = join(cwd, "home");
    write(cwd, Object.fromEntries(NAMES.map((name) => [name, `<mark> ${join(cwd, name)}`])));
    const run = (create, input) => create(cwd).execute("call", input);
    const ask = (kind, path) => toolPath(sdk, kind, { path }, cwd).catch(() => undefined);
    const before = picture(cwd);
    for (const path of spellings(cwd)) for (const kind of ["read", "search", "edit", "write"]) await ask(kind, path);
    assert.equal(picture(cwd), before);

    // Each tool is run in a way that shows which file it used, if any.
    const holding = (text) => filesIn(cwd).find((file) => read(file).includes(text));
    const tools = {
      read: async (path) => (await run(sdk.createReadTool, { path })).content[0].text.slice("<mark> ".length),
      search: (path) =>
        run(sdk.createLsTool, { path }).catch(({ message }) => message.match(/^Not a directory: (.*)/)?.[1]),
      edit: (path, stamp) =>
        run(sdk.createEditTool, { path, edits: [{ oldText: "<mark>", newText: `<mark>${stamp}` }] }).then(() =>
          holding(stamp),
        ),
      write: (path, stamp) => run(sdk.createWriteTool, { path, content: stamp }).then(() => holding(stamp)),
    };
    for (const [kind, use] of Object.entries(tools)) {
      let used = 0;
      for (const [number, path] of spellings(cwd).entries()) {
        const named = await ask(kind, path);
        const existed = filesIn(cwd).includes(named);
        const actual = await use(path, `[${kind} ${number}]`).catch(() => undefined);
        if (actual) used++;
        // Where the tool fails, we must not have named a file that it could have used.
        assert.equal(actual || existed ? named : undefined, actual, `${kind} ${JSON.stringify(path)}`);
      }
      assert.ok(used > NAMES.length, `${kind} worked on only ${used} spellings`);
    }
  });
}

test("a Pi that ignored our file operations would still write nothing, and we would say that we do not know", async () => {
  const sdk = await sdkOf(Object.values(RELEASES)[0]);
  const deaf = {
    createWriteToolDefinition: (cwd) => sdk.createWriteToolDefinition(cwd),
    createEditToolDefinition: (cwd) => sdk.createEditToolDefinition(cwd),
  };
  const cwd = write(scratch(), { a: "mine" });
  for (const kind of ["write", "edit"])
    await assert.rejects(toolPath(deaf, kind, { path: "a" }, cwd), /does not say which file a is/);
  assert.equal(read(cwd, "a"), "mine");
});
