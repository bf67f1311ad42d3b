// Replays a day's work on a real project in real Pi, with a scripted model, while a user edits by hand.
// It needs the npm registry, so it runs by itself: `node bench/day.js`.

import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Receipts } from "../index.js";
import { bash, textOf, tool, writeFile } from "../tests/support/model.js";
import { startPi } from "../tests/support/pi.js";
import { scratch, sh } from "../tests/support/repo.js";
import { withCleanup } from "./in-pi.js";

/** How long after the model asks for a command the user saves their file. */
const SAVE_AFTER_MS = 700;
const MARK = "by hand";
const STOPPED = /^STOPPED/i;

const [cwd, colleague] = [scratch(), scratch()];
sh(
  cwd,
  `npm pack --silent minimist@1.2.8 | xargs -I{} sh -c 'tar xf {} --strip-components=1; rm {}'
  npm pkg delete devDependencies scripts
  npm pkg set scripts.test="c8 tape 'test/*.js'" scripts.format='prettier --write index.js example test'
  printf 'node_modules\\ncoverage\\n' > .gitignore
  git init -q -b main; git add -A; git commit -qm 'Release 1.2.8'
  git clone -q . ${colleague}; git remote add origin ${colleague}; git fetch -q; git branch -qu origin/main`,
);

/** @type {{ path: string, text: string, command?: string }[]} */
const handEdits = [];

/** @param {string} path @param {string} [command] The one that is running. */
function editByHand(path, command) {
  const text = `${MARK} ${handEdits.length}.`;
  appendFileSync(join(cwd, path), path.endsWith(".js") ? `// ${text}\n` : `${text}\n`);
  handEdits.push({ path, text, command });
}

/** @type {Promise<void>[]} */
const saves = [];
/** A command during which the user saves `path`. @param {string} command @param {string} path */
const whileSaving = (command, path) => () => {
  saves.push(sleep(SAVE_AFTER_MS).then(() => editByHand(path, command)));
  return bash(command);
};
/** A step before which the user saves `path`. @param {string} path @param {unknown} step */
const afterSaving = (path, step) => () => {
  editByHand(path);
  return step;
};
/** A step before which a colleague publishes a commit. @param {string} script @param {unknown} step */
const afterColleague = (script, step) => () => {
  sh(colleague, `${script}; git add -A; git commit -qm work`);
  return step;
};
/** @param {string} path @param {string} oldText @param {string} newText */
const edit = (path, oldText, newText) => tool("edit", { path, edits: [{ oldText, newText }] });
/** @param {string} name */
const testOf = (name) =>
  `var parse = require('../');\nvar test = require('tape');\n\ntest('${name}', function (t) {\n\tt.equal(parse(['--${name}'])['${name}'], true);\n\tt.end();\n});\n`;

/** Each prompt's steps. @param {import("../tests/support/model.js").Model} model */
const day = (model) => [
  [
    bash("git status --short && ls -la && cat package.json"),
    whileSaving("npm install --save-dev tape@5 c8@10 prettier@3", "NOTES.md"),
    whileSaving("npm test 2>&1 | tail -20", "README.md"),
    bash("git add package.json package-lock.json && git commit -m 'Add the tools'"),
  ],
  [
    writeFile(".prettierrc", '{ "useTabs": true, "singleQuote": true }\n'),
    whileSaving("npx prettier --write index.js example test && npm test 2>&1 | tail -5", "NOTES.md"),
    bash("git add .prettierrc index.js example test && git commit -m 'Format the code'"),
  ],
  [
    bash("grep -rn hasKey --include='*.js' index.js test"),
    whileSaving("sed -i 's/hasKey/hasPath/g' index.js && npm test 2>&1 | tail -5", "example/parse.js"),
    afterSaving("README.md", writeFile("test/flag.js", testOf("flag"))),
    whileSaving(`cat > test/quiet.js <<'EOF'\n${testOf("quiet")}EOF\nnpm test | tail`, "TODO.md"),
    bash("git add index.js test && git commit -m 'Rename hasKey'"),
  ],
  [
    afterColleague(
      "echo 'Thanks to all.' > THANKS.md; echo '- Thanks' >> CHANGELOG.md",
      bash("git pull --rebase --autostash"),
    ),
    edit("index.js", "function isNumber(x) {", "/** Whether `x` reads as a number. */\nfunction isNumber( x ){"),
    writeFile("test/loud.js", testOf("loud").replaceAll("\t", "  ")),
    whileSaving("npm run format && npm test 2>&1 | tail -5", "NOTES.md"),
    bash("git commit -m 'Describe isNumber' index.js"),
  ],
  [
    bash("git checkout -b split"),
    bash("mkdir -p lib && git mv index.js lib/parse.js"),
    writeFile("index.js", "'use strict';\n\nmodule.exports = require('./lib/parse');\n"),
    whileSaving("npm test 2>&1 | tail -5", "example/parse.js"),
    bash("git add index.js lib test && git commit -m 'Move the parser'"),
    bash("git checkout main && git merge split && git branch -d split"),
  ],
  [
    tool("delegate", {
      tasks: [
        {
          writes: ["test/**"],
          prompt: model.script(
            "tests",
            writeFile("test/dry.js", testOf("dry")),
            whileSaving("npm test 2>&1 | tail -5", "TODO.md"),
            bash("sed -i \"s/'dry', f/'a dry run', f/\" test/dry.js && npx tape test/dry.js"),
            "Done.",
          ),
        },
        {
          writes: ["lib/**", "docs/**"],
          prompt: model.script(
            "docs",
            bash("sed -i 's/argDefined/isDefined/g' lib/parse.js"),
            bash("mkdir -p docs && printf '# Options\\n' > docs/options.md"),
            whileSaving("npm test 2>&1 | tail -5", "README.md"),
            "Done.",
          ),
        },
      ],
    }),
    bash("git add test lib docs && git commit -m 'Add a test and a page'"),
  ],
  [
    bash(
      `python3 - <<'EOF'\nimport re\ns = open('test/num.js').read()\nopen('test/num.js', 'w').write(re.sub('nums', 'numbers', s))\nEOF`,
    ),
    bash(`node -e "fs.writeFileSync('docs/scripts.md', Object.keys(require('./package.json').scripts).join('\\n'))"`),
    // A script that writes, in one call with the tests: nothing shows whose its file is.
    whileSaving(
      `node -e "fs.writeFileSync('docs/version.md', require('./package.json').version)" && npm test | tail -3`,
      "NOTES.md",
    ),
    bash("rm -rf coverage docs/scripts.md"),
  ],
  [
    edit("lib/parse.js", "function isNumber(x) {", "function isNumber(x) {\n\tif (x === '') return false;"),
    // The user and the agent work on one file.
    whileSaving("npm test 2>&1 | tail -5", "lib/parse.js"),
    bash("git diff --stat"),
  ],
  [
    bash("echo 'throw 1' >> test/bool.js; npx tape test/bool.js 2>&1 | tail -3; git checkout test/bool.js"),
    whileSaving("npm install --save-dev has-flag@4 && npm test | tail -3", "CHANGELOG.md"),
    bash("npm version patch --no-git-tag-version"),
    afterSaving("TODO.md", bash("git log --oneline | head")),
    whileSaving("npx prettier --write . && npm test | tail -3", "test/dash.js"),
  ],
];

await withCleanup(async (t) => {
  // Pi has a home of its own, but npm needs the user's settings to reach their registry.
  const [npm_config_userconfig, npm_config_cache] = ["userconfig", "cache"].map((name) =>
    sh(cwd, `npm config get ${name}`).trim(),
  );
  const { NODE_EXTRA_CA_CERTS } = process.env;
  const pi = await startPi(t, { cwd, env: { npm_config_userconfig, npm_config_cache, NODE_EXTRA_CA_CERTS } });
  for (const steps of day(pi.model)) {
    const from = pi.events.length;
    pi.model.parentSteps.push(...steps);
    await pi.send("prompt", { message: "parent: go on" });
    await pi.event((/** @type {{ type: string }} */ { type }) => type === "agent_settled", from);
    await Promise.all(saves);
  }

  const { agentDir } = /** @type {typeof pi & { agentDir: string }} */ (pi);
  const conversations = [pi.model.parentRequests, pi.model.requestsOf("tests"), pi.model.requestsOf("docs")];
  const messages = conversations.flatMap((requests) => requests.at(-1).body.messages);
  const results = messages.filter(({ role }) => role === "tool").map(textOf);
  const failed = results.filter((text) => /Command exited with code|Could not find/.test(text));
  if (failed.length > 0) throw new Error(`The day went wrong:\n${failed.join("\n\n")}`);

  /** @type {Set<(typeof handEdits)[number]>} */
  const certain = new Set();
  const own = [];
  for (const { files, patchPath } of await new Receipts(agentDir).list(cwd, 100)) {
    const patches = readFileSync(patchPath, "utf8").split(/^diff --git /m);
    for (const file of files.filter(({ attribution }) => attribution !== "external")) {
      const added = patches.find((patch) => patch.startsWith(`a/${file.path} `))?.match(/^\+.*/gm) ?? [];
      const byHand = handEdits.filter(({ text }) => added.some((line) => line.endsWith(text)));
      if (file.attribution === "certain") for (const handEdit of byHand) certain.add(handEdit);
      if (byHand.length > 0 && file.linesAdded + file.linesRemoved === byHand.length) continue;
      own.push(file);
    }
  }
  const asked = own.filter(({ attribution }) => attribution === "ambiguous");
  const stopped = results.filter((text) => STOPPED.test(text));
  const during = handEdits.filter(({ command }) => command).length;
  console.log(
    `Hand edits that became certain: ${certain.size} of ${handEdits.length}, of which ${during} came during a call`,
  );
  for (const { path, command } of certain) console.log(`  ${path}: ${command}`);
  console.log(`The agents' changes that need a question: ${asked.length} of ${own.length}`);
  for (const { path, command } of asked) console.log(`  ${path}: ${command}`);
  console.log(`Calls that were stopped: ${stopped.length} of ${results.length}`);
  for (const text of stopped) console.log(text);
});
