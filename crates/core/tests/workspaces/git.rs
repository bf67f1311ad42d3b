//! Git's settings change nothing of what is applied, and git in a workspace moves nothing at home.

use super::*;

#[test]
fn filters_line_endings_and_index_flags_change_nothing() {
    let strip = "git config filter.s.clean 'grep -v out'; echo 'nb filter=s' >.gitattributes; printf 'in\\nout\\n' >nb; commit";
    let crypt = "echo k >.git/key; for way in clean smudge; do git config filter.c.$way 'test -f $(git rev-parse --git-dir)/key && tr a-mn-z n-za-m'; done; git config filter.c.required true; echo 'nb filter=c' >.gitattributes; echo secret >nb; commit";
    for (before, child, file, expected) in [
        (
            "echo KEY >.env; commit",
            "git rm -q --cached .env; echo .env >.gitignore",
            ".env",
            "KEY\n",
        ),
        (
            strip,
            "echo more >>nb; git commit -qam x",
            "nb",
            "in\nout\nmore\n",
        ),
        (
            crypt,
            "echo more >>nb; git diff | grep -q +zber; git commit -qam x",
            "nb",
            "secret\nmore\n",
        ),
        (
            "git config core.autocrlf true",
            "echo x >>a",
            "a",
            "aaa\nx\n",
        ),
        (
            "git config core.autocrlf true; rm a; git checkout -q a",
            "echo x >>a",
            "a",
            "aaa\r\nx\n",
        ),
        (
            "git update-index --assume-unchanged a; echo mine >>a",
            "echo x >>a",
            "a",
            "aaa\nmine\nx\n",
        ),
        (
            "git update-index --skip-worktree a; echo mine >>a",
            "echo x >>a",
            "a",
            "aaa\nmine\nx\n",
        ),
        (
            "git update-index --split-index",
            "echo x >>a; git commit -qam x",
            "a",
            "aaa\nx\n",
        ),
        (
            ":",
            "git sparse-checkout set other; test ! -e sub/s",
            "sub/s",
            "sss\n",
        ),
        (":", "rm -rf .git; echo x >>a", "a", "aaa\nx\n"),
    ] {
        let repo = Repo::new();
        repo.sh(before);
        applied(&repo, child);
        assert_eq!(repo.sh(&format!("cat {file}")), expected, "{before}");
    }
    for flag in ["--sparse-index", "--no-sparse-index"] {
        let repo = Repo::new();
        repo.sh(&format!("git sparse-checkout set {flag} other"));
        assert_eq!(
            applied(
                &repo,
                "test -z \"$(git status -s)\"; git sparse-checkout disable; test -f sub/s; mkdir far; echo n >far/n"
            ),
            "far/n"
        );
    }
}

#[test]
fn git_works_as_at_home_and_moves_nothing_there() {
    for flags in ["", "--object-format=sha256", "--ref-format=reftable"] {
        for is_linked in [false, true] {
            let mut repo = Repo::init(flags);
            if is_linked {
                repo.sh("git worktree add -q ../linked");
                repo.root.set_file_name("linked");
            }
            repo.sh("echo stashed >>b; git stash -q; git tag v1; git pack-refs --all; echo staged >>a; git add a; echo dirty >>a; echo u >u; git add -N u");
            let view = "git status -sb; git diff; git diff --cached; git log --format='%H %s' main";
            let workspace = open(&repo);
            assert_eq!(
                inside(&repo, &workspace, view),
                repo.sh(view),
                "{flags} {is_linked}"
            );
            settle(workspace, Settlement::Discard);
            let child = "if git stash pop; then exit 1; fi; git checkout -qb mine; echo x >>big; commit; git tag -d v1; git config user.name Child; git gc -q --prune=now; git fsck";
            assert_eq!(applied(&repo, child), "big");
            repo.sh("git fsck");
        }
    }
}

#[test]
fn an_identity_that_depends_on_the_projects_place_holds_in_the_workspace() {
    let repo = Repo::new();
    repo.sh("git config -f ../work user.email me@work.test; git config \"includeIf.gitdir:$PWD/.path\" $PWD/../work");
    assert_eq!(
        inside(&repo, &open(&repo), "git config user.email"),
        "me@work.test\n"
    );
}

#[test]
fn submodules_and_nested_repositories_work() {
    let repo = Repo::new();
    repo.sh("git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib lib; echo trees/ >.gitignore; commit; git init -q fresh; echo f >fresh/f; git worktree add -q trees/other");
    let inner_state = format!("for inner in lib trees/other; do (cd $inner; {GIT_STATE}); done");
    let before = repo.sh(&inner_state);
    let child = "test \"$(git status -s)\" = '?? fresh/'; for inner in lib fresh trees/other; do (cd $inner; echo x >>a; commit); done; git init -q own; echo o >own/o";
    assert_eq!(applied(&repo, child), "fresh/a lib/a own/o");
    assert_eq!(repo.sh(&inner_state), before);
    assert_eq!(
        run(&repo, "sed -i 1s/1/top/ lib/big", "echo end >>lib/big").status,
        Status::AppliedUnverified
    );
    assert_eq!(repo.sh("sed -n '1p;$p' lib/big"), "top\nend\n");
}

#[test]
fn a_submodule_that_the_task_checks_out_gives_only_what_the_task_changed_in_it() {
    let submodule = "git -c protocol.file.allow=always submodule -q";
    for (child, expected) in [
        (":", ""),
        ("echo x >>lib/a", "lib/a"),
        (
            "cd lib/deep; git rm -rq b big sub; echo x >>a; commit",
            "lib/deep/a",
        ),
    ] {
        let repo = Repo::new();
        repo.sh(&format!("git clone -q . ../deep; git clone -q . ../lib; (cd ../lib; {submodule} add $PWD/../deep deep; commit); {submodule} add $PWD/../lib lib; commit; {submodule} deinit --all; rm -rf .git/modules"));
        assert_eq!(
            applied(
                &repo,
                &format!("{submodule} update --init --recursive; {child}")
            ),
            expected
        );
    }
}

#[test]
fn the_tasks_git_outlives_whatever_the_user_prunes() {
    for pack in [":", "git gc -q"] {
        let repo = Repo::new();
        repo.sh(&format!("git checkout -qb pr; echo pr >>b; commit; git checkout -q main; echo staged >>a; git add a; {pack}"));
        let workspace = open(&repo);
        repo.sh("git branch -qD pr; git reset -q; sed -i 1s/1/top/ big; git commit -q --amend -m other big; git reflog expire --expire=now --all; git gc -q --prune=now");
        let child = "git diff --cached | grep -q staged; git show pr:b | grep -q pr; git fsck; echo end >>big; git commit -qm x big";
        inside(&repo, &workspace, child);
        assert_eq!(settle(workspace, Settlement::Apply).error, None);
        assert_eq!(repo.sh("sed -n '1p;$p' big"), "top\nend\n");
    }
}
