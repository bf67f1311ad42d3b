// Whether a file is ignored, beside the answer of the git program.

import assert from "node:assert/strict";
import { userInfo } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { LOAD, runInNode } from "../support/node.js";
import { read, repository, scratch, sh, write } from "../support/repo.js";

/**
 * Runs `setUp` in a new repository at `~/work/project`, and then has a task create `files`. The receipt must list
 * those that git does not ignore. Gives the others, and whether the git program had to read the configuration.
 */
function ignoredAfter(setUp, { env = () => ({}), files = ["key", "sub/key", "plain"] } = {}) {
  const home = write(scratch(), { rules: "key\n", hiding: "[core]\nexcludesFile = ~/rules\n" });
  const [root, log] = [join(home, "work/project"), join(home, "log")];
  const environment = {
    HOME: home,
    XDG_CONFIG_HOME: undefined,
    GIT_CONFIG_GLOBAL: undefined,
    PI_NATIVE_SUBAGENTS_LOG: log,
    ...env(home),
  };
  sh(home, `mkdir work; cp -a ${TEMPLATE} ${root}; cd ${root}; ${PRELUDE} ${setUp}`, environment);
  const { printed } = runInNode(
    `const recorder = await new (${LOAD}).Receipts("${scratch()}").record({ cwd: "${root}", label: "child" });
    await recorder.before({ id: "call" });
    for (const path of ${JSON.stringify(files)}) {
      fs.mkdirSync("${root}/" + path.replace(/[^/]*$/, ""), { recursive: true });
      fs.writeFileSync("${root}/" + path, path);
    }
    print((await recorder.finish()).receipt.files.map(({ path }) => path));`,
    environment,
  );
  const listed = sh(root, "git ls-files -z --others --exclude-standard", environment).split("\0");
  assert.deepEqual(printed.sort(), files.filter((path) => listed.includes(path)).sort());
  return { ignored: files.filter((path) => !listed.includes(path)), askedGit: /config without git/.test(read(log)) };
}

const TEMPLATE = repository({ a: "a\n", "sub/s": "s\n" });
const PRELUDE = `
  git remote add origin https://example.com/team/project.git
  when() { git config --file "\${2:-$HOME/.gitconfig}" "includeIf.$1.path" "$HOME/hiding"; }
  commit() { git add -A; git commit -qm commit; };`;
const TEAM = "'hasconfig:remote.*.url:https://example.com/team/**'";
const [HIDDEN, SHOWN] = [["key", "sub/key"], []];

for (const [name, setUp, ignored, env] of [
  ["no configuration", ":", SHOWN],
  ["the default excludes file", "mkdir -p ~/.config/git; cp ~/rules ~/.config/git/ignore", HIDDEN],
  [
    "an empty excludes file name",
    "mkdir -p ~/.config/git; cp ~/rules ~/.config/git/ignore; git config core.excludesFile ''",
    SHOWN,
  ],
  ["a relative excludes file", "git config --global core.excludesFile ../../rules", HIDDEN],
  [
    "a config with a BOM, CRLF, quotes and odd case",
    `printf '\\xef\\xbb\\xbf[CORE]\\r\\n EXCLUDESfile = "~/ru"les ; why\\r\\n' >~/.gitconfig`,
    HIDDEN,
  ],
  [
    "XDG_CONFIG_HOME",
    "mkdir -p ~/xdg/git; cp ~/hiding ~/xdg/git/config",
    HIDDEN,
    (home) => ({ XDG_CONFIG_HOME: `${home}/xdg` }),
  ],
  ["GIT_CONFIG_GLOBAL", ":", HIDDEN, (home) => ({ GIT_CONFIG_GLOBAL: `${home}/hiding` })],
  ["an empty GIT_CONFIG_GLOBAL", "cp ~/hiding ~/.gitconfig", SHOWN, () => ({ GIT_CONFIG_GLOBAL: "" })],
  ["GIT_CONFIG_SYSTEM", ":", HIDDEN, (home) => ({ GIT_CONFIG_SYSTEM: `${home}/hiding`, GIT_CONFIG_NOSYSTEM: "0" })],
  ["GIT_CONFIG_NOSYSTEM", ":", SHOWN, (home) => ({ GIT_CONFIG_SYSTEM: `${home}/hiding` })],
  [
    "GIT_CONFIG_COUNT",
    "git config core.excludesFile none",
    HIDDEN,
    () => ({ GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "core.excludesFile", GIT_CONFIG_VALUE_0: "~/rules" }),
  ],
  ["a work tree's own config", "git config extensions.worktreeConfig true; cp ~/hiding .git/config.worktree", HIDDEN],
  ["a work tree's config that is not turned on", "cp ~/hiding .git/config.worktree", SHOWN],
  ["a relative include", "git config include.path ../../../hiding", HIDDEN],
  [
    "an include that the repository overrides",
    "git config --global include.path hiding; git config core.excludesFile none",
    SHOWN,
  ],
  ["an include for this remote", `when ${TEAM}`, HIDDEN],
  [
    "an include for another remote",
    `when ${TEAM}; git remote set-url origin https://example.com/other/project.git`,
    SHOWN,
  ],
  [
    "an include for this remote in an included file",
    `when ${TEAM} ~/one; git config --global include.path one`,
    HIDDEN,
  ],
  ["an include for this folder", "when 'gitdir:~/work/'", HIDDEN],
  ["an include for folders inside the git folder", "when 'gitdir:~/work/project/.git/'", SHOWN],
  [
    "an include for this folder, in a home behind a symlink",
    "when 'gitdir:~/work/'",
    HIDDEN,
    (home) => {
      sh(home, "ln -s . link");
      return { HOME: `${home}/link` };
    },
  ],
  [
    "an include for this folder, which the shell reached through a symlink",
    "ln -s work ~/link; when 'gitdir:~/link/'",
    HIDDEN,
    (home) => ({ PWD: `${home}/link/project` }),
  ],
  ["an include for this branch", "when onbranch:main", HIDDEN],
  ["an include for a branch without commits", "git checkout -q --orphan new/idea; when onbranch:new/", HIDDEN],
  ["an include for another branch", "when onbranch:release", SHOWN],
  [
    "an excludes file in a named user's home",
    `git config core.excludesFile "~${userInfo().username}/$(realpath --relative-to ${userInfo().homedir} ~/rules)"`,
    HIDDEN,
  ],
  [
    "a SHA-256 repository",
    `rm -rf .git; git init -q --object-format=sha256; commit; git config core.excludesFile ../../rules`,
    HIDDEN,
  ],
  ["core.ignoreCase", "echo KEY >.git/info/exclude; printf '[core]\\nignorecase\\n' >>.git/config", HIDDEN],
  [
    "a .gitignore that a sparse checkout leaves out",
    "echo key >.gitignore; commit; git sparse-checkout set --no-cone /sub/",
    HIDDEN,
  ],
  [
    "a .gitignore in a folder that a sparse index has collapsed",
    "echo key >sub/.gitignore; commit; git sparse-checkout set --sparse-index other",
    ["sub/key"],
  ],
]) {
  test(`${name} is read as git reads it`, () => {
    assert.deepEqual(ignoredAfter(setUp, { env }), { ignored, askedGit: false });
  });
}

for (const [name, setUp, env] of [
  ["the values of `git -c`", ":", () => ({ GIT_CONFIG_PARAMETERS: "'core.excludesFile'='~/rules'" })],
  [
    "an include for this remote, two files down",
    `when ${TEAM} ~/two; git config --file ~/one include.path two; git config --global include.path one`,
  ],
  [
    "an include for a remote that a later include adds",
    `when ${TEAM}; git remote rm origin; git config --file ~/remote remote.up.url https://example.com/team/x; git config include.path ~/remote`,
  ],
]) {
  test(`git itself is asked about ${name}`, () => {
    assert.deepEqual(ignoredAfter(setUp, { env }), { ignored: HIDDEN, askedGit: true });
  });
}

test("patterns as people write them ignore what git ignores", () => {
  const patterns = [
    ...["\ufeffbom", "crlf\r", "space  ", "kept\\ ", "\\#hash", "\\!bang", "$dollar", " lead", "tab\t", "/top", "dir/"],
    ...["*.log", "!keep.log", "deep/**/end", "all/**", "!all/back", "[a-c][[:digit:]]", "open[", "back\\", "cl\u00e9"],
    ...["gone/", "!gone/back", "star**s", "**/any/where", "./dot"],
  ];
  const names = [
    ...["bom", "crlf", "space", "space  ", "kept ", "kept", "#hash", "!bang", "$dollar", "dollar", " lead", "lead"],
    ...["tab", "tab\t", "top", "dir/file", "file/dir", "x.log", "keep.log", "deep/end", "deep/er/est/end", "all/one"],
    ...["all/back", "b1", "d1", "open[", "back", "back\\", "cl\u00e9", "cle\u0301", "gone/back", "starries"],
    ...["star/s", "any/where", "dot"],
  ];
  const rules = join(write(scratch(), { rules: patterns.join("\n") }), "rules");
  const files = names.flatMap((name) => [name, `sub/${name}`]);
  const { ignored } = ignoredAfter(`cp ${rules} .gitignore; echo '!x.log' >sub/.gitignore`, { files });
  assert.ok(ignored.length > 25 && ignored.length < files.length - 25, `${ignored.length} are ignored`);
});
