// Each of the kernel's two boundaries, for an ordinary user and for root.

import assert from "node:assert/strict";
import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { ROOT } from "../../scripts/shell.js";
import { bash } from "../support/model.js";
import { WITHOUT_NAMESPACES } from "../support/namespaces.js";
import { startPi } from "../support/pi.js";
import { picture, read, repository, scratch, sh, write } from "../support/repo.js";

const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

const NOBODY = 65534;
const AS_NOBODY = `setpriv --reuid ${NOBODY} --regid ${NOBODY} --clear-groups`;
const USERS = {
  "an ordinary user": {
    owner: NOBODY,
    mount: AS_NOBODY,
    landlock: `${AS_NOBODY} ${WITHOUT_NAMESPACES.map(shellWord).join(" ")}`,
  },
  // Without that capability, root is as in a container.
  root: { owner: 0, mount: "", landlock: "setpriv --bounding-set -sys_admin" },
};

/** A home folder with a repository `main`, its linked worktree `project`, and dependencies that the two share. */
function createWorld(owner) {
  const top = scratch();
  write(top, {
    "home/main/.gitignore": "deps\n.env\ndisk\nnode_modules\n.agent\n",
    "home/main/a": "a\n",
    "home/main/package.json": JSON.stringify({ scripts: { test: "node -p \"require('tool')\"" } }),
    "home/shared/deps/d": "d\n",
    "home/shared/env": "e\n",
    "home/notes/n": "n\n",
    "home/.profile": "",
    "home/tool/package.json": JSON.stringify({ name: "tool", version: "1.0.0" }),
    "home/tool/index.js": "module.exports = 'installed'",
    "others/file": "",
  });
  sh(
    join(top, "home"),
    `cd main; git init -q; git add -A; git commit -qm initial; git worktree add -q ../project; cd ../project
     mkdir disk ${top}/package ${top}/node; ln -s ../shared/deps deps; ln -s ../shared/env .env; ln -s project ../alias; ln a ../twin
     chown -hR ${owner}:${owner} ${top}; chown -R 12345 ${top}/others; chmod 700 ${top}/others; chmod o+x ${dirname(top)}`,
  );
  return { top, home: join(top, "home"), project: join(top, "home/project") };
}

/** Runs tests/support/confined.js. This package and Node may lie where only root can look, so both are mounted anew. */
function runConfined({ top, home, project }, wrapper, agentDir, commands) {
  const script = `
    mount --make-rshared /
    mount --bind ${ROOT} ${top}/package; mount --bind ${dirname(dirname(realpathSync(process.execPath)))} ${top}/node
    mount -t tmpfs none disk; echo kept > disk/file; chmod 666 disk/file; mounts=$(grep ${top} /proc/self/mountinfo)
    PATH=${top}/node/bin:$PATH ${wrapper} node ${top}/package/tests/support/confined.js ${agentDir} ${commands.map(shellWord).join(" ")}
    test "$(cat disk/file)" = kept; test "$mounts" = "$(grep ${top} /proc/self/mountinfo)"`;
  const env = { HOME: home, TMPDIR: top, SCRIPT: script, PROJECT: project };
  const clean = "env $(env | sed -n 's/^\\(npm_[^=]*\\)=.*/-u \\1/Ip')";
  return JSON.parse(sh(project, `${clean} unshare --mount sh -ec "$SCRIPT"`, env));
}

const BLOCKED = [
  "echo x >> $PROJECT/a",
  "echo x > $PROJECT/new",
  "rm $PROJECT/a",
  "mv $PROJECT/a .",
  "node -e 'fs.truncateSync(process.env.PROJECT + `/a`)'",
  "echo x > ~/alias/a",
  "echo x > $(realpath --relative-to=. $PROJECT)/a",
  "echo x > $PROJECT/disk/file",
  "git -C $PROJECT branch other",
  "echo x >> ~/main/.git/config",
  "rm -r deps/*",
  "echo x > .env",
];
const ALLOWED = [
  "cat $PROJECT/a deps/d .env $PROJECT/disk/file > /dev/null",
  "echo x >> a; mkdir sub; mv a sub; git add -A; git commit -qm work; git gc -q",
  "echo x >> ~/.profile; echo x > ~/notes/new; echo x >> ~/main/a; mkdir -p ~/.cache/tool",
  "echo x > $(mktemp)",
  "rm deps; cp -r ~/shared/deps .; echo x > deps/d",
];

for (const [user, { owner, ...wrappers }] of Object.entries(USERS)) {
  for (const [boundary, wrapper] of Object.entries(wrappers)) {
    test(`${boundary} keeps the commands of ${user} from the project, and from nothing else`, () => {
      const world = createWorld(owner);
      const { top, home, project } = world;
      const guarded = () =>
        ["project", "main/.git", "shared"].map((it) => picture(join(home, it), "-name .agent -prune -o"));
      const before = guarded();
      const blocked = [...BLOCKED, ...(boundary === "mount" ? ["chmod 0 $PROJECT/a"] : [])];
      const allowed = [
        ...ALLOWED,
        ...(boundary === "mount" ? ["echo x > ~/.new"] : []),
        owner === 0
          ? `echo x > ${top}/others/file; chown 54321 ${top}/others/file`
          : "npm install --offline --install-links --no-audit ~/tool; npm test | grep -x installed",
      ];
      const movedIn = "echo x > $PROJECT/notes/n";
      const later = ["user:mkdir ~/later; mv ~/notes .", "echo x > ~/later/new", movedIn, "user:mv notes ~"];
      // Root's workspace lies inside the project.
      const agentDir = join(owner === 0 ? project : home, ".agent");
      const ran = runConfined(world, wrapper, agentDir, [...blocked, ...allowed, ...later]);

      assert.equal(ran.boundary, boundary);
      for (const { command, exitCode, output } of ran.results) {
        if ([...blocked, movedIn].includes(command))
          assert.match(output, boundary === "mount" ? /read-only file system/i : /permission denied/i, command);
        else assert.equal(exitCode, 0, `${command}\n${output}`);
      }
      assert.deepEqual(guarded(), before);
    });
  }
}

test("a command does not run if its boundary fails to come up", () => {
  const [world, marker] = [createWorld(0), join(scratch(), "ran")];
  const commands = ["user:echo 0 > /proc/sys/user/max_mnt_namespaces", `touch ${marker}`];
  const { boundary, results } = runConfined(world, "unshare --user --map-root-user --mount", scratch(), commands);
  assert.deepEqual([boundary, existsSync(marker)], ["mount", false]);
  assert.match(results[0].output, /cannot start bash behind the workspace's boundary/);
});

test("under Landlock a child is told where to write, and the doctor names it", async (t) => {
  const pi = await startPi(t, { cwd: repository(), wrapper: WITHOUT_NAMESPACES });
  assert.match(await pi.command("/delegate doctor"), /Workspace boundary: Landlock keeps/);
  const steps = [bash("pwd"), bash(`rm ${pi.cwd}/a.txt`), bash(`touch ${dirname(pi.cwd)}/new`)];
  const { outputs } = await pi.play({ workspace: "scratch" }, ...steps, "done");
  assert.ok(outputs[1].includes(`use ${outputs[0].trim()}/a.txt instead`), outputs[1]);
  assert.match(outputs[2], /directly in a folder above the project/);
  assert.equal(read(pi.cwd, "a.txt"), "a\n");
});
