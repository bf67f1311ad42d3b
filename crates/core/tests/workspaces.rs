//! Workspaces and proposals on real repositories.
#![cfg(unix)]

mod support;

use std::path::PathBuf;

use proptest::prelude::*;
use subagents_core::Cancel;
use subagents_core::receipt::{Receipts, RecordOptions};
use subagents_core::workspace::{
    ApplyOutcome, ApplyRequest, Integration, IntegrationStatus as Status, LeftOutReason,
    OnConflict, Proposals, SettleRequest, Settlement, Workspace, WorkspaceOptions,
    WorkspaceSettings, recover,
};
use support::{Repo, action, picture, seeded};

const GIT_STATE: &str = "git for-each-ref; git stash list; git config --local -l; git worktree list; cksum <$(git rev-parse --git-path index)";

fn agent_dir(repo: &Repo) -> PathBuf {
    repo.beside.path().join("agent")
}

fn open_with(repo: &Repo, settings: WorkspaceSettings) -> Workspace {
    let options = WorkspaceOptions {
        settings: Some(settings),
        tasks: None,
    };
    Workspace::isolated(
        &agent_dir(repo),
        &[repo.cwd().into()],
        &options,
        &Cancel::default(),
    )
    .unwrap()
    .remove(0)
}

fn open(repo: &Repo) -> Workspace {
    open_with(repo, WorkspaceSettings::default())
}

fn inside(repo: &Repo, workspace: &Workspace, script: &str) -> String {
    repo.sh(&format!("cd '{}'; {script}", workspace.cwd.display()))
}

fn settle(workspace: Workspace, settlement: Settlement) -> Integration {
    workspace
        .settle(SettleRequest {
            settlement,
            task: None,
            receipt: None,
        })
        .integration
}

/// Runs `child` in a workspace and `user` at home meanwhile, and applies the result.
fn run(repo: &Repo, child: &str, user: &str) -> Integration {
    let workspace = open(repo);
    inside(repo, &workspace, child);
    repo.sh(user);
    settle(workspace, Settlement::Apply)
}

/// The files that are applied after `child` has run. The user's git state must not move.
fn applied(repo: &Repo, child: &str) -> String {
    let before = repo.sh(GIT_STATE);
    let integration = run(repo, child, ":");
    assert_eq!(integration.error, None);
    assert_eq!(repo.sh(GIT_STATE), before);
    integration.applied_files.join(" ")
}

fn apply(
    repo: &Repo,
    integration: &Integration,
    files: Option<&[&str]>,
    on_conflict: OnConflict,
) -> ApplyOutcome {
    let request = ApplyRequest {
        id: integration.proposal_id.clone().unwrap(),
        files: files.map(|files| files.iter().map(ToString::to_string).collect()),
        on_conflict: Some(on_conflict),
        limits: None,
    };
    Proposals::new(&agent_dir(repo)).apply(&request).unwrap()
}

fn undo(repo: &Repo, outcome: &ApplyOutcome) {
    let id = &outcome
        .record
        .as_ref()
        .unwrap()
        .receipt
        .as_ref()
        .unwrap()
        .id;
    let request = serde_json::json!({ "id": id, "direction": "undo" });
    Receipts::new(&agent_dir(repo))
        .restore(&serde_json::from_value(request).unwrap())
        .unwrap();
}

fn held(repo: &Repo) -> Vec<String> {
    let listed = Proposals::new(&agent_dir(repo)).list(&repo.root).unwrap();
    listed
        .into_iter()
        .flat_map(|proposal| proposal.files)
        .map(|file| file.path)
        .collect()
}

fn homes(repo: &Repo) -> usize {
    agent_dir(repo)
        .join("native-subagents/workspaces")
        .read_dir()
        .unwrap()
        .count()
}

#[test]
fn ignored_files_come_along_and_are_never_proposed() {
    let repo = Repo::new();
    repo.sh("printf 'node_modules/\\n.env\\n' >.gitignore; mkdir -p node_modules/m; echo m >node_modules/m/i.js; echo KEY >.env; chmod 600 .env; echo t >node_modules/tracked; git add -f node_modules/tracked; commit");
    let before = repo.work_tree();
    let workspace = open(&repo);
    assert_eq!(picture(&workspace.cwd), before);
    assert_eq!(inside(&repo, &workspace, "find . -type f -links +1"), "");
    settle(workspace, Settlement::Discard);

    assert_eq!(
        applied(
            &repo,
            "echo x >>.env; echo x >>node_modules/m/i.js; echo n >node_modules/new"
        ),
        ""
    );
    assert_eq!(repo.work_tree(), before);
    assert_eq!(
        applied(&repo, "echo x >>node_modules/tracked; git add -f .env"),
        "node_modules/tracked"
    );
    repo.sh("git rm -fq node_modules/tracked; commit");
    assert_eq!(
        applied(
            &repo,
            &format!("rm -r node_modules; ln -s {}/node_modules .", repo.cwd())
        ),
        ""
    );
    assert_eq!(
        applied(
            &repo,
            "rm .gitignore; echo x >>.env; echo n >node_modules/wanted"
        ),
        ".gitignore node_modules/wanted"
    );
    assert_eq!(homes(&repo), 0);
}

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
fn links_within_the_project_lead_to_the_copy_and_others_lead_where_they_did() {
    let repo = Repo::new();
    repo.sh("echo deps >.gitignore; echo far >../far; mkdir deps; ln -s ../sub deps/near; ln -s $PWD/sub deps/absolute; ln -s ../../repo/a deps/around; ln -s /bin/sh deps/out; ln -s $PWD/b tracked; ln -s ../far up; commit");
    let child = "echo 1 >>deps/near/s; echo 2 >>deps/absolute/s; echo 3 >>deps/around; echo 4 >>tracked; test $(readlink deps/out) = /bin/sh; grep -q far up; ln -s $PWD/a new";
    let (before, workspace) = (repo.work_tree(), open(&repo));
    inside(&repo, &workspace, child);
    assert_eq!(repo.work_tree(), before);
    assert_eq!(
        settle(workspace, Settlement::Apply).applied_files,
        ["a", "b", "new", "sub/s"]
    );
    assert_eq!(
        repo.root.join("new").read_link().unwrap(),
        repo.root.join("a")
    );
}

#[test]
fn the_budget_leaves_out_whole_folders_and_says_which() {
    let repo = Repo::new();
    repo.sh("printf 'small\\nlarge\\ncache\\n*.log\\n' >.gitignore; mkdir small large cache; echo s >small/s; echo l >small/x.log; seq 99999 >large/l; echo k >large/keep; echo c >cache/c");
    let settings = WorkspaceSettings {
        max_ignored_bytes: 100_000,
        include: vec!["./large/keep".into()],
        exclude: vec![" cache/ ".into(), "*.log".into()],
        review: false,
    };
    let workspace = open_with(&repo, settings);
    assert_eq!(
        inside(&repo, &workspace, "ls -d small/* large/*; test ! -e cache"),
        "large/keep\nsmall/s\n"
    );
    let left_out = Vec::from_iter(
        workspace
            .left_out
            .iter()
            .map(|found| (found.path.as_str(), found.reason)),
    );
    assert_eq!(
        left_out,
        [
            ("large", LeftOutReason::OverBudget),
            ("cache", LeftOutReason::Excluded),
            ("small/x.log", LeftOutReason::Excluded)
        ]
    );
    assert_eq!(
        settle(workspace, Settlement::Apply).status,
        Status::NoChanges
    );
}

#[test]
fn a_scratch_copy_of_a_plain_folder_gives_each_repository_its_own_git_folder() {
    let repo = Repo::without_git();
    repo.sh("echo n >notes; git init -q api; cd api; echo a >a; commit");
    let before = repo.sh("git -C api log; cat notes");
    let workspace = Workspace::scratch(
        &agent_dir(&repo),
        &repo.root,
        &WorkspaceOptions::default(),
        &Cancel::default(),
    )
    .unwrap();
    inside(
        &repo,
        &workspace,
        "echo x >>notes; cd api; echo x >>a; commit",
    );
    drop(workspace);
    assert_eq!(
        (repo.sh("git -C api log; cat notes"), homes(&repo)),
        (before, 0)
    );
}

#[test]
fn what_the_user_changed_meanwhile_is_merged_or_named() {
    for (child, user, expected) in [
        (
            "sed -i 1d big",
            "echo x >>big",
            Ok(("sed -n '1p;$p' big", "2\nx\n")),
        ),
        (
            "chmod +x a",
            "echo x >>a; chmod 640 a",
            Ok(("stat -c %a a; cat a", "751\naaa\nx\n")),
        ),
        (
            "echo x >>a",
            "chmod 600 a",
            Ok(("stat -c %a a; cat a", "600\naaa\nx\n")),
        ),
        (
            "echo same >n; rm a",
            "echo same >n; rm a",
            Ok(("cat n", "same\n")),
        ),
        (
            "sed -i 1,50d big",
            "sed -i '60,$d' big",
            Ok(("wc -l <big", "9\n")),
        ),
        ("rm -r sub", "echo n >sub/n", Ok(("ls sub", "n\n"))),
        ("echo n >n", "mkdir -p n/empty", Ok(("cat n", "n\n"))),
        ("echo x >>a", "echo y >>a", Err("same lines")),
        ("echo x >n", "echo y >n", Err("same lines")),
        ("echo x >>a", "rm a", Err("has been deleted")),
        ("rm a", "echo y >>a", Err("the task deletes it")),
        ("printf '\\0' >>big", "sed -i 1d big", Err("binary")),
        ("ln -sf b a", "echo y >>a", Err("symlink")),
        (
            "rm -r sub; echo f >sub",
            "echo n >sub/n",
            Err("sub/n is in its way"),
        ),
        (
            "mkdir n; echo x >n/x",
            "ln -s sub n",
            Err("n is in its way"),
        ),
    ] {
        let repo = Repo::new();
        let integration = run(&repo, &format!("{child}; echo x >>b"), user);
        match expected {
            Ok((look, seen)) => assert_eq!(
                (integration.error, repo.sh(look)),
                (None, seen.into()),
                "{child}"
            ),
            Err(reason) => {
                assert!(
                    integration.conflicts[0].reason.contains(reason),
                    "{child}: {integration:?}"
                );
                assert_eq!(repo.sh("cat b"), "bbb\n");
            }
        }
    }
}

#[test]
fn a_conflict_can_be_applied_in_part_or_with_markers_and_each_step_undone() {
    let repo = Repo::new();
    let integration = run(&repo, "echo x | tee -a a b sub/s big", "echo y >>a; rm big");
    let (before, workspace) = (
        repo.work_tree(),
        PathBuf::from(integration.worktree_path.as_ref().unwrap()),
    );
    assert!(
        apply(&repo, &integration, None, OnConflict::Stop)
            .applied_files
            .is_empty()
    );
    assert_eq!(repo.work_tree(), before);

    let chosen = apply(&repo, &integration, Some(&["./sub/"]), OnConflict::Stop);
    assert_eq!(held(&repo), ["a", "b", "big"]);
    let clean = apply(&repo, &integration, None, OnConflict::Skip);
    assert_eq!(held(&repo), ["a", "big"]);
    let marked = apply(&repo, &integration, None, OnConflict::Markers);
    assert_eq!(
        (held(&repo), &marked.marked_files),
        (vec!["big".into()], &vec!["a".into()])
    );
    assert_eq!(
        repo.sh("cat a"),
        "aaa\n<<<<<<< yours\ny\n=======\nx\n>>>>>>> proposal\n"
    );
    [marked, clean, chosen]
        .iter()
        .for_each(|outcome| undo(&repo, outcome));
    assert_eq!(repo.work_tree(), before);

    assert!(workspace.exists());
    Proposals::new(&agent_dir(&repo))
        .discard(&integration.proposal_id.unwrap())
        .unwrap();
    assert_eq!((held(&repo).len(), homes(&repo)), (0, 0));
}

#[test]
fn a_proposal_outlives_clean_up_and_expires_as_receipts_do() {
    let repo = Repo::new();
    let sweep = || {
        repo.sh("rm -f ../agent/native-subagents/receipts/swept");
        let options = RecordOptions {
            cwd: repo.cwd().into(),
            ..RecordOptions::default()
        };
        drop(Receipts::new(&agent_dir(&repo)).record(options).unwrap());
    };
    let [kept, old] = ["a", "b"].map(|file| {
        let workspace = open(&repo);
        inside(&repo, &workspace, &format!("echo x >>{file}"));
        settle(workspace, Settlement::Failed)
    });
    repo.sh(&format!(
        "touch -d '15 days ago' ../agent/native-subagents/proposals/{}.*",
        old.proposal_id.unwrap()
    ));
    sweep();
    assert_eq!(held(&repo), ["a"]);
    recover(&agent_dir(&repo), &repo.root);
    wait_until(|| homes(&repo) == 1);
    assert_eq!(
        apply(&repo, &kept, None, OnConflict::Stop).applied_files,
        ["a"]
    );
}

#[test]
fn recovery_holds_a_killed_tasks_work_and_leaves_live_workspaces_alone() {
    let repo = Repo::new();
    let [killed, idle, half_made, live] = [(); 4].map(|()| open(&repo));
    for workspace in [&killed, &half_made, &live] {
        inside(&repo, workspace, "echo x >>a");
    }
    inside(&repo, &half_made, "rm ../../../baseline.json");
    drop((killed, idle, half_made));
    assert_eq!(recover(&agent_dir(&repo), &repo.root).len(), 1);
    wait_until(|| homes(&repo) == 1);
    assert_eq!(
        (held(&repo), recover(&agent_dir(&repo), &repo.root).len()),
        (vec!["a".into()], 0)
    );
    assert!(live.cwd.join("a").exists());
}

fn wait_until(is_done: impl Fn() -> bool) {
    let started = std::time::Instant::now();
    while !is_done() {
        assert!(started.elapsed().as_secs() < 60);
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn acting_in_a_workspace_and_applying_equals_acting_in_place(
        before in prop::collection::vec(action(), 0..5),
        during in prop::collection::vec(action(), 1..8),
        converts in any::<bool>(),
    ) {
        // The user's stash is out of a workspace's reach.
        let set_up = format!("git config core.autocrlf {converts}; {}; git stash clear", [&before[..], &[":".into()]].concat().join("; "));
        let (in_place, isolated) = (Repo::new(), Repo::new());
        in_place.sh(&set_up);
        isolated.sh(&set_up);
        in_place.sh(&during.join("; "));

        let (at_first, workspace) = (isolated.work_tree(), open(&isolated));
        inside(&isolated, &workspace, &during.join("; "));
        let integration = settle(workspace, Settlement::Review);
        prop_assert_eq!(&isolated.work_tree(), &at_first);
        let outcome = integration.proposal_id.is_some().then(|| apply(&isolated, &integration, None, OnConflict::Stop));
        prop_assert_eq!(isolated.work_tree(), in_place.work_tree());
        outcome.iter().for_each(|outcome| undo(&isolated, outcome));
        prop_assert_eq!(isolated.work_tree(), at_first);
    }
}
