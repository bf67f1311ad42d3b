// Staging and committing receipts through the addon, with git itself as the judge.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { ReceiptHistory, Receipts } from "../../index.js";
import { seeded } from "../support/random.js";
import { read, repository, scratch, sh, workTree, write } from "../support/repo.js";

const numbered = (count) => Array.from({ length: count }, (_, index) => `${index + 1}\n`).join("");

function project(files = { f: numbered(20), g: "g\n" }, cwd = repository(files)) {
  const agentDir = scratch();
  const [receipts, history] = [new Receipts(agentDir), new ReceiptHistory(agentDir)];
  return {
    cwd,
    receipts,
    sh: (script) => sh(cwd, script),
    hook: (name, script) =>
      sh(write(cwd, { [`.git/hooks/${name}`]: `#!/bin/sh\n${script}\n` }), "chmod +x .git/hooks/*"),
    /** The signs and texts of the lines that a git command shows as changed. */
    changed: (command) => sh(cwd, `git ${command}`).match(/^[+-](?![+-]{2}).*/gm) ?? [],
    /** Records a script, or the writing of some files, as one task. Gives its receipt's id. */
    async task(label, work) {
      const about = { source: "prompt", conversation: "one", prompt: `Do ${label}` };
      const recorder = await receipts.record({ cwd, label, about });
      await recorder.before({ id: "call", paths: typeof work === "string" ? undefined : Object.keys(work) });
      if (typeof work === "string") sh(cwd, work);
      else write(cwd, work);
      await recorder.after("call");
      return (await recorder.finish()).receipt.id;
    },
    stage: (id, choices) => history.stage({ cwd, id, ambiguous: true, ...choices }),
    commit: (id, choices) => history.commit({ cwd, id, ambiguous: true, ...choices }),
    diff: (lookup) => history.diff({ cwd, conversation: "one", ...lookup }),
  };
}

test("a commit holds one agent's lines, and the work tree and what was staged stay", async () => {
  const p = project();
  p.sh("sed -i 's/^1$/staged/' f; echo staged >> g; git add .; sed -i 's/^9$/mine/' f");
  const first = await p.task("first", "sed -i 's/^10$/ten/' f; echo 'echo' > run; chmod +x run; ln -s f link");
  const second = await p.task("second", "sed -i 's/^11$/eleven/' f");
  p.hook("pre-commit", "git diff --cached --name-only > .git/seen");
  p.hook("commit-msg", 'echo "Hooked: yes" >> "$1"');
  const [before, objects] = [workTree(p.cwd), p.sh("git count-objects")];
  assert.equal((await p.commit(first, { preview: true })).files.length, 3);
  assert.equal(p.sh("git count-objects"), objects);

  assert.equal((await p.commit(first)).commit, p.sh("git rev-parse HEAD").trim());
  assert.deepEqual(p.changed("show f"), ["-10", "+ten"]);
  assert.equal(p.sh("git ls-tree HEAD link run | cut -c1-6"), "120000\n100755\n");
  assert.match(p.sh("git log -1 --format=%B"), /^Do first\n+Hooked: yes/);
  assert.equal(read(p.cwd, ".git/seen"), "f\nlink\nrun\n");
  assert.deepEqual(p.changed("diff --cached"), ["-1", "+staged", "+staged"]);
  assert.deepEqual((await p.commit(first)).files, []);

  await p.stage(second);
  assert.deepEqual(p.changed("diff"), ["-9", "+mine"]);
  await p.commit(second, { message: "Eleven" });
  assert.deepEqual(p.changed("show"), ["-11", "+eleven"]);
  assert.deepEqual(p.changed("diff --cached"), ["-1", "+staged", "+staged"]);
  assert.equal(workTree(p.cwd), before);
});

test("files and hunks can be chosen, and a rejected hunk stays out", async () => {
  const p = project();
  const id = await p.task("a", "sed -i 's/^1$/one/; s/^10$/ten/; s/^20$/twenty/' f; mv g h");
  const [one, ten] = (await p.diff({ name: id, files: ["f"] })).files[0].hunks.map(({ range }) => range);
  await p.commit(id, { hunks: { f: [ten] } });
  assert.deepEqual(p.changed("show"), ["-10", "+ten"]);
  await p.commit(id, { paths: ["h"] });
  assert.equal(p.sh("git ls-tree --name-only HEAD"), "f\nh\n");
  await p.receipts.restore({ id, direction: "undo", hunks: { f: [one] }, ambiguous: true });
  await p.commit(id);
  assert.deepEqual(p.changed("show"), ["-20", "+twenty"]);
  assert.equal(p.sh("git status --porcelain"), "");
  await assert.rejects(p.commit(id, { paths: ["nothing"] }), { code: "ERR_NOT_FOUND" });
});

test("lines that build on another receipt name it, and later work goes on from a commit", async () => {
  const p = project();
  const base = await p.task("base", "sed -i 's/^5$/five/' f");
  await p.task("unrelated", "sed -i 's/^15$/fifteen/' f");
  const top = await p.task("top", "sed -i 's/^five$/FIVE/' f");
  assert.deepEqual(
    (await p.commit(top, { preview: true })).needs.map(({ id }) => id),
    [base],
  );
  await assert.rejects(p.commit(top), { code: "ERR_CONFLICT" });
  assert.equal((await p.commit(`${top},${base}`)).message, "Do base\n\nDo top");
  assert.deepEqual(p.changed("show"), ["-5", "+FIVE"]);
  const last = await p.task("last", "sed -i 's/^FIVE$/5/' f");
  await p.commit(`${base},${top},${last}`);
  assert.deepEqual(p.changed("show"), ["-FIVE", "+5"]);

  p.sh("echo mine > untracked");
  const plan = await p.commit(await p.task("edit", "echo more >> untracked"), { preview: true });
  assert.deepEqual([plan.needs, plan.steps[0].reason], [[], "git does not have the file that was changed"]);
});

test("a hook that refuses, or that sweeps other lines in, leaves no commit", async () => {
  const p = project();
  p.sh("echo mine >> f");
  const id = await p.task("a", "sed -i 's/^1$/one/' f; echo new > new");
  const state = () => p.sh("git rev-parse HEAD; git ls-files -s; git status --porcelain; ls .git | grep -v MSG");
  const before = state();
  p.hook("pre-commit", "echo 'lint failed'; exit 1");
  await assert.rejects(p.commit(id), { code: "ERR_GIT", message: /lint failed/ });
  p.hook("pre-commit", "git add f");
  await assert.rejects(p.commit(id), { code: "ERR_REFUSED", message: /other uncommitted changes in f,/ });
  await assert.rejects(p.commit(id, { message: " " }), { message: /message is empty/ });
  p.sh("git rev-parse HEAD > .git/MERGE_HEAD");
  await assert.rejects(p.commit(id), { message: /a merge is in progress/ });
  p.sh("rm .git/MERGE_HEAD");
  assert.equal(state(), before);

  p.hook("pre-commit", "echo formatted > new; git add new");
  await p.commit(id);
  assert.deepEqual(p.changed("show"), ["-1", "+one", "+formatted"]);
  assert.equal(p.sh("git status --porcelain"), " M f\n");
});

test("private content reaches no git object, while filtered and large files are committed as git would", async () => {
  const attributes = "*.up filter=up\n*.bat text eol=crlf\n";
  const p = project({ ".gitignore": ".env\n", ".gitattributes": attributes, "a.up": "A\nB\nC\n" });
  p.sh(
    "git config filter.up.clean 'tr a-z A-Z'; printf 'a\\r\\nb\\r\\nc\\r\\n' > x.bat; git add x.bat; git commit -qm bat",
  );
  p.sh(
    "printf 'mine\\r\\n' >> x.bat; printf 'a\\nb\\nc\\nmine\\n' > a.up; echo 'API_KEY=sk-9f8e7d6c5b4a39281706' > .env",
  );
  const id = await p.task("a", {
    ".env": "API_KEY=sk-0a1b2c3d4e5f60718293\n",
    copy: "API_KEY=sk-0a1b2c3d4e5f60718293\n",
    later: "ignored afterwards\n",
    "a.up": "new\nb\nc\nmine\n",
    "x.bat": "new\r\nb\r\nc\r\nmine\r\n",
    big: Buffer.concat([Buffer.from([0]), randomBytes(4 << 20)]),
  });
  p.sh("echo later >> .git/info/exclude");
  const { steps } = await p.commit(id);
  assert.deepEqual(
    steps.map(({ path, reason }) => `${path} ${reason.split(":")[0]}`),
    [".env private", "copy private", "later private"],
  );
  assert.equal(p.sh("git show HEAD:a.up HEAD:x.bat"), "NEW\nB\nC\nnew\nb\nc\n");
  assert.equal(p.sh("git rev-parse HEAD:big"), p.sh("git hash-object big"));
  assert.equal(p.sh("git cat-file --batch-all-objects --batch | grep -aic -e API_KEY -e mine || true"), "0\n");
});

test("the first commit, a file in a folder's place, and a repository inside", async () => {
  const cwd = scratch();
  sh(cwd, "git init -q");
  const p = project({}, cwd);
  await p.commit(await p.task("a", "mkdir d; echo x > d/x; echo y > 'sp ace\"'"));
  assert.equal(p.sh("git status --porcelain; git rev-list --count HEAD"), "1\n");
  p.sh("git init -q inner; echo i > inner/i");
  const id = await p.task("b", "rm -r d; echo file > d; echo more >> inner/i");
  await assert.rejects(p.commit(id, { paths: ["d"] }), { code: "ERR_CONFLICT" });
  assert.deepEqual(
    (await p.commit(id)).files.map(({ path }) => path),
    ["d", "d/x"],
  );
  assert.equal(p.sh("git status --porcelain"), "?? inner/\n");
});

test("the conversation's diff leaves the user's edits out, and names each hunk's authors", async () => {
  const p = project();
  const first = await p.task("first", "sed -i 's/^1$/one/' f; echo x > gone; echo SECRET=hunter2hunter2 > .env");
  p.sh("sed -i 's/^10$/mine/' f");
  const second = await p.task("second", "sed -i '/^20$/d; s/^2$/two/' f; rm gone");
  const { entry, files } = await p.diff({ all: true });
  assert.equal(entry.receipt.id, `${first},${second}`);
  assert.deepEqual(
    files.map(({ path, linesAdded, linesRemoved }) => [path, linesAdded, linesRemoved]),
    [
      [".env", 0, 0],
      ["f", 2, 3],
    ],
  );
  assert.deepEqual(files[0].hunks, []);
  assert.deepEqual(
    files[1].hunks.map(({ authors }) => authors),
    [{ [first]: "first", [second]: "second" }, { [second]: "second" }],
  );
  assert.deepEqual((await p.diff({ name: "second,first", files: ["f"] })).files, [files[1]]);
  await p.commit(entry.receipt.id, { hunks: { f: [files[1].hunks[1].range] } });
  assert.deepEqual(p.changed("show"), ["-20"]);
  await assert.rejects(p.diff({ name: "first," }), { message: /A name is missing/ });
  await assert.rejects(p.diff({ all: true, conversation: "other" }), { code: "ERR_NOT_FOUND" });
});

for (let seed = 1; seed <= Number(process.env.TEST_SEEDS ?? 8); seed++) {
  test(`committing every receipt in any order leaves only the user's lines (seed ${seed})`, async () => {
    const { below } = seeded(seed);
    const p = project({ f: numbered(9) });
    // Every line that the file ever has, in order, with who added it and who removed it.
    const lines = numbered(9)
      .match(/.*\n/g)
      .map((text) => ({ text }));
    const original = [...lines];
    const textWith = (authors) => {
      const held = lines.filter(({ by, removedBy }) => (!by || authors.includes(by)) && !authors.includes(removedBy));
      return held.map(({ text }) => text).join("");
    };
    const [tasks, authors] = [[], []];
    for (const [turn, by] of ["user", "a", "b", "user", "c", "d", "user"].entries()) {
      // Lines 3 to 7 are replaced or removed, and new ones go at the start or the end.
      const line = original[2 + below(5)];
      if (!line.removedBy && below(2) === 0) {
        line.removedBy = by;
        if (below(3) > 0) lines.splice(lines.indexOf(line), 0, { text: `${by} for ${line.text}`, by });
      }
      lines.splice(below(4) === 0 ? 0 : lines.length, 0, { text: `${by} ${turn}\n`, by });
      authors.push(by);
      if (by === "user") write(p.cwd, { f: textWith(authors) });
      else tasks.splice(below(tasks.length + 1), 0, { by, id: await p.task(by, { f: textWith(authors) }) });
    }
    const committed = [];
    for (const { by, id } of tasks) {
      await p.commit(id);
      committed.push(by);
      assert.equal(p.sh("git show HEAD:f"), textWith(committed));
    }
    assert.equal(read(p.cwd, "f"), textWith(authors));
    const own = lines.flatMap(({ text, by, removedBy }) =>
      by === "user" ? `+${text.trim()}` : removedBy === "user" ? `-${text.trim()}` : [],
    );
    assert.deepEqual(p.changed("diff").sort(), own.sort());
    assert.equal(p.sh("git diff --cached"), "");
  });
}

test("a commit is signed in a linked worktree, keeps committed CR LF, and staging works during a merge", async () => {
  const home = repository({ f: numbered(9), dos: "a\r\nb\r\nc\r\n", both: "base\n" });
  const cwd = `${scratch()}/linked`;
  sh(home, `git worktree add -q ${cwd}; echo theirs > both; git commit -qam theirs; git tag theirs`);
  const p = project({}, cwd);
  const signer = `${scratch()}/sign`;
  const signs = 'cat > /dev/null; printf "\\n[GNUPG:] SIG_CREATED \\n" >&2; echo "a signature"';
  write("/", { [signer]: `#!/bin/sh\n${signs}\n` });
  p.sh(`chmod +x ${signer}; git config gpg.program ${signer}; git config commit.gpgSign true`);
  p.sh("git config core.autocrlf true; printf 'mine\\r\\n' >> dos");
  await p.commit(await p.task("a", "sed -i s/a/A/ dos; echo ours > both"));
  assert.match(p.sh("git cat-file commit HEAD"), /^gpgsig a signature/m);
  assert.equal(p.sh("git show HEAD:dos"), "A\r\nb\r\nc\r\n");

  p.sh("git merge -q theirs || true");
  const id = await p.task("b", "sed -i s/^1$/one/ f; echo resolved > both");
  await assert.rejects(p.stage(id), { message: /conflict in both/ });
  await p.stage(id, { paths: ["f"] });
  assert.deepEqual(p.changed("diff --cached f"), ["-1", "+one"]);
});
