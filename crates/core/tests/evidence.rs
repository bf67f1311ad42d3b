//! Mutation evidence in each of git's corners.

mod support;

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use subagents_core::base::json;
use subagents_core::evidence::{Evidence, Snapshot, collect, snapshot};
use subagents_core::{Cancel, Code};
use support::{Repo, action, picture, seeded};

fn take(cwd: &str) -> Snapshot {
    // Through JSON, as callers get it.
    json::parse(&json::text(&snapshot(cwd, &Cancel::default()).unwrap())).unwrap()
}

fn since(snapshot: &Snapshot) -> Evidence {
    collect(snapshot, None, &Cancel::default()).unwrap()
}

/// Runs `before`, takes a snapshot in `folder`, runs `during` and collects. Neither scan may touch `.git`.
fn changed(repo: &Repo, folder: &str, before: &str, during: &str) -> Vec<String> {
    let git_dir = || {
        [repo.root.join(".git"), repo.root.join("../main/.git")]
            .map(|path| path.is_dir().then(|| picture(&path)))
    };
    repo.sh(before);
    let untouched = git_dir();
    let snapshot = take(&format!("{}/{folder}", repo.cwd()));
    assert!(git_dir() == untouched, "the snapshot wrote to .git");
    repo.sh(during);
    let untouched = git_dir();
    let evidence = since(&snapshot);
    assert!(git_dir() == untouched, "collecting wrote to .git");
    assert_eq!(evidence.unavailable, None);
    evidence.changed_files
}

macro_rules! cases {
    ($($name:ident: $before:expr, $during:expr => $changed:expr;)*) => {$(
        #[test]
        fn $name() {
            assert_eq!(changed(&Repo::new(), "", $before, $during), &$changed as &[&str]);
        }
    )*};
}

const SUBMODULE: &str =
    "git init -q sm; (cd sm; echo one>f; commit); git submodule add -q ./sm sm; git commit -qm s";
const SPARSE: &str =
    "mkdir out; echo o>out/o; commit; git sparse-checkout set --cone --sparse-index sub";
const CRLF: &str =
    "echo 'a text eol=crlf'>.gitattributes; commit; rm a; git checkout -q a; sleep .05; git status";

cases! {
    edit_a_clean_file: "", "echo x>>a" => ["a"];
    edit_a_dirty_file_again: "echo x>>a", "echo y>>a" => ["a"];
    leave_a_dirty_file_alone: "echo x>>a", ":" => [];
    revert_a_dirty_file: "echo x>>a", "git checkout -q a" => ["a"];
    delete_and_chmod: "", "rm a; chmod +x b" => ["a", "b"];
    touch_only: "", "touch a" => [];
    stage_only: "echo x>>a", "git add a" => [];
    many_dirty_edit_a_clean_file: "mkdir m; for i in $(seq -w 600); do echo $i>m/$i; done; commit; for f in m/*; do echo x>>$f; done", "echo y>>a" => ["a"];
    many_dirty_edit_the_last_again: "mkdir m; for i in $(seq -w 600); do echo $i>m/$i; done; commit; for f in m/*; do echo x>>$f; done", "echo y>>m/600" => ["m/600"];
    commit_the_edit: "", "echo x>>a; git commit -qam e" => ["a"];
    commit_earlier_dirt_without_editing: "echo x>>a", "git commit -qam e" => [];
    create_a_file_and_commit_it: "", "echo n>n; commit" => ["n"];
    switch_branch: "git checkout -qb o; echo x>>a; git commit -qam o; git checkout -q main", "git checkout -q o" => ["a"];
    stash_earlier_dirt: "echo x>>a", "git stash -q" => ["a"];
    stash_and_pop: "echo x>>a", "git stash -q; git stash pop -q" => [];
    git_mv: "", "git mv big big2" => ["big", "big2"];
    git_rm_cached: "", "git rm -q --cached a" => [];
    glob_characters_in_a_name: "mkdir -p 'app/[id]' app/i; echo p>'app/[id]/page.tsx'; echo q>app/i/page.tsx; commit; echo x>>'app/[id]/page.tsx'", "echo y>>app/i/page.tsx" => ["app/i/page.tsx"];
    chinese_name_with_a_space: "echo p>'公共 函数.cpp'; commit; echo x>>'公共 函数.cpp'", "echo y>>'公共 函数.cpp'" => ["公共 函数.cpp"];
    name_that_is_not_utf_8: "echo p>$'n\\xe9'; commit; echo x>>$'n\\xe9'", "echo y>>$'n\\xe9'" => ["n�"];
    file_named_proto: "echo p>__proto__; commit; echo x>>__proto__", "echo y>>a" => ["a"];
    no_commit_yet: "rm -rf .git; git init -q; git add -A", "echo x>>a" => ["a"];
    assume_unchanged: "git update-index --assume-unchanged a", "echo x>>a" => ["a"];
    same_size_and_mtime: "touch -d 2020-01-01 a; git update-index --refresh; sleep .05", "echo zzz>a; touch -d 2020-01-01 a" => ["a"];
    edit_again_inside_a_dirty_submodule: "git init -q sm; (cd sm; echo one>f; commit); git submodule add -q ./sm sm; git commit -qm s; echo x>>sm/f", "echo y>>sm/f" => ["sm/f"];
    retarget_a_symlink: "ln -s a l; commit", "ln -sfn b l" => ["l"];
    binary_file: "printf '\\0a'>a", "printf '\\0b'>a" => ["a"];
    large_dirty_file: "seq 400000 >big", "echo x>>big" => ["big"];
    eol_crlf_file_only_touched: "echo 'a text eol=crlf'>.gitattributes; commit; rm a; git checkout -q a", "touch -d 2020-01-01 a; echo x>>b" => ["b"];
    filtered_file_as_lfs_only_touched: "git config filter.u.clean 'tr a-z A-Z'; echo 'f filter=u'>.gitattributes; echo low>f; commit; sleep 1.1; git update-index --refresh", "touch -d 2020-01-01 f; echo x>>b" => ["b"];
    fsmonitor_hook_that_hangs: "printf '#!/bin/sh\\nsleep 20\\n'>.git/slow; chmod +x .git/slow; git config core.fsmonitor .git/slow", "echo x>>a" => ["a"];
    split_index: "git update-index --split-index; echo x>>a; echo x>>b", "echo y>>a; echo y>>sub/s" => ["a", "sub/s"];
    feature_manyfiles: "git config feature.manyFiles true; git update-index --index-version 4; echo x>>a; echo x>>b", "echo y>>a; echo y>>sub/s" => ["a", "sub/s"];
    sparse_index: "mkdir out; echo o>out/o; commit; git sparse-checkout set --cone --sparse-index sub; echo x>>a; echo x>>b", "echo y>>a; echo y>>sub/s" => ["a", "sub/s"];
    merge_conflict_in_progress: "git checkout -qb o; echo o>a; commit; git checkout -q main; echo m>a; commit; git merge -q o || :", "echo r>a" => ["a"];

    // Submodules and sparse checkouts that come and go.
    commit_inside_a_submodule: SUBMODULE, "cd sm; echo y>>f; commit" => ["sm/f"];
    remove_a_submodule: SUBMODULE, "git submodule -q absorbgitdirs; git rm -qf sm" => [".gitmodules", "sm/f"];
    add_a_submodule: "", SUBMODULE => [".gitmodules", "sm/f"];
    widen_a_sparse_checkout: SPARSE, "git sparse-checkout disable" => ["out/o"];
    narrow_to_a_sparse_checkout: "mkdir out; echo o>out/o; commit", "git sparse-checkout set --sparse-index sub" => ["out/o"];
    write_into_a_collapsed_folder: SPARSE, "mkdir out; echo x>out/o" => ["out/o"];
    switch_branch_outside_the_cone: "git checkout -qb o; mkdir out; echo o>out/o; commit; git checkout -q main; git sparse-checkout set sub", "git checkout -q o" => [];
    skip_worktree: "git update-index --skip-worktree a", "echo x>>a" => ["a"];

    // Types.
    file_becomes_folder: "", "rm a; mkdir a; echo x>a/x; commit" => ["a", "a/x"];
    folder_becomes_symlink_to_the_same_files: "", "mv sub elsewhere; ln -s elsewhere sub" => ["sub/s"];
    file_becomes_fifo: "", "rm a; mkfifo a" => ["a"];
    executable_only_in_the_index: "", "git update-index --chmod=+x a; git commit -qm x" => [];
    file_mode_off: "git config core.fileMode false", "chmod +x a; echo x>>b" => ["b"];

    // Files that were untracked.
    add_a_file_that_was_there: "echo n>sub/n; sleep .05", "commit" => [];
    add_a_folder_that_was_moved_in: "mkdir old; echo n>old/n; sleep .05", "mv old new; commit" => ["new/n"];
    intent_to_add: "", "echo n>n; git add -N n" => ["n"];
    untracked_files_do_not_count: "", "echo n>n" => [];

    // Conversions.
    edit_a_crlf_file: CRLF, "printf 'x\\r\\n'>>a" => ["a"];
    rewrite_a_crlf_file_alike: CRLF, "rm a; git checkout -q a" => [];
    renormalize: "printf 'x\\r\\n'>a; commit; sleep .05; git status", "echo 'a text'>.git/info/attributes; git add --renormalize a; git commit -qm n" => [];
    newline_in_a_converted_name: "git config core.autocrlf true; printf 'x\\r\\n'>$'n\\n\"'; sleep .05; commit", "touch n*" => [];
    linked_worktree: "mv ../repo ../main; cd ../main; git worktree add -q ../repo; echo x>>../repo/a", "echo y>>a; echo y>>b; git commit -qam e" => ["a", "b"];
}

#[test]
fn from_a_subfolder() {
    assert_eq!(
        changed(&Repo::new(), "sub", "echo x>>sub/s", "echo y>>sub/s"),
        ["sub/s"]
    );
}

#[test]
fn repositories_that_libgit2_cannot_open() {
    for format in ["--ref-format=reftable", "--object-format=sha256"] {
        let dirt = "echo x>>a; echo x>>b";
        assert_eq!(
            changed(&Repo::init(format), "", dirt, "echo y>>a; echo y>>sub/s"),
            ["a", "sub/s"]
        );
        assert_eq!(
            changed(&Repo::init(format), "sub", dirt, "echo y>>sub/s; commit"),
            ["sub/s"]
        );
        let unborn = format!("rm -rf .git; git init -q {format}; git add -A");
        assert_eq!(changed(&Repo::new(), "", &unborn, "echo y>>a"), ["a"]);
    }
}

#[test]
fn a_snapshot_grows_with_the_dirty_files_only() {
    let repo = Repo::new();
    let clean = json::text(&take(repo.cwd())).len();
    repo.sh("mkdir in out; for i in $(seq 300); do echo $i>in/$i; echo $i>out/$i; done; commit; git sparse-checkout set in sub");
    repo.sh(CRLF);
    repo.sh("touch a in/*");
    let snapshot = take(repo.cwd());
    assert!(
        snapshot.dirty_files.is_empty() && json::text(&snapshot).len() < clean + 20,
        "{snapshot:?}"
    );
}

#[test]
fn no_answer_is_not_no_change() {
    for (damage, reason) in [
        ("truncate -s 100 .git/index", "index"),
        ("truncate -s 0 .git/index", "index"),
        ("rm -rf .git", "not in a git repository"),
        (
            "rm -rf .git; git init -q; echo x>a; commit",
            "cannot read the snapshot's commit",
        ),
    ] {
        let repo = Repo::new();
        let snapshot = take(repo.cwd());
        repo.sh(damage);
        let unavailable = since(&snapshot).unavailable.unwrap_or_default();
        assert!(unavailable.contains(reason), "{damage}: {unavailable}");
    }
}

#[test]
fn a_cancelled_scan_is_an_error() {
    let cancel = Cancel::default();
    cancel.cancel();
    assert_eq!(
        snapshot(Repo::new().cwd(), &cancel).unwrap_err().code,
        Code::Aborted
    );
}

fn tracked(repo: &Repo) -> BTreeSet<String> {
    repo.sh("git ls-files -z; git ls-tree -rz --name-only HEAD")
        .split_terminator('\0')
        .map(String::from)
        .collect()
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn evidence_is_what_happened_on_disk(before in vec(action(), 0..8), during in vec(action(), 1..8)) {
        let repo = Repo::new();
        repo.sh(&before.join("\n"));
        let (tracked_then, disk_then, snapshot) = (tracked(&repo), repo.work_tree(), take(repo.cwd()));
        repo.sh(&during.join("\n"));
        let (tracked_now, disk_now, evidence) = (tracked(&repo), repo.work_tree(), since(&snapshot));

        prop_assert_eq!(evidence.unavailable, None);
        let listed = BTreeSet::from_iter(evidence.changed_files);
        for path in tracked_then.union(&tracked_now).chain(&listed) {
            let state = |disk: &support::Picture| disk.get(path).map(|(mode, bytes)| (*mode == 0, mode & 0o100, bytes.clone()));
            let differs = state(&disk_then) != state(&disk_now);
            if tracked_then.contains(path) {
                prop_assert_eq!(listed.contains(path), differs, "{}", path);
            } else {
                // A path that was untracked may be listed needlessly, but never missed.
                prop_assert!(tracked_now.contains(path) && (listed.contains(path) || !differs), "{}", path);
            }
        }
    }
}
