//! A proposal is the task's own work, all of it.

use super::*;

/// The user has a branch `pr` ahead of `main`, and uncommitted work in `sub/s` and `notes`.
const PROJECT: &str = "printf '.w\\n*.local*\\n.work\\n' >.gitignore; commit; git checkout -qb pr; echo pr >>b; sed -i 50s/$/pr/ big; mkdir dir; echo new >dir/pr; commit; git checkout -q main; echo mine >>sub/s; echo mine >notes";

/// The lines that the user's files have gained and lost since they were copied to `../before`.
fn difference(repo: &Repo) -> String {
    let diff = "diff -rN -U0 -x .git ../before . | grep -v '^\\(diff\\|@@\\|---\\)' | sed 's|^+++ ./||; s|\\t.*||'";
    repo.sh(diff).trim().replace('\n', " ")
}

/// Runs each child on a copy of one project. Gives what was applied, and then what each held proposal adds.
fn check(project: &Repo, cases: &[(&str, &str)]) {
    for (child, expected) in cases {
        let repo = Repo::without_git();
        repo.sh(&format!("cp -a {}/. .; cp -a . ../before", project.cwd()));
        let integration = run(&repo, child, ":");
        let mut found = vec![difference(&repo)];
        found
            .extend((integration.conflicts.iter()).map(|found| format!("conflict {}", found.path)));
        for aside in integration.held_aside.into_iter().flatten() {
            repo.sh("rm -rf ../before; cp -a . ../before");
            let request = ApplyRequest {
                id: aside.proposal_id,
                ..ApplyRequest::default()
            };
            Proposals::new(&agent_dir(&repo)).apply(&request).unwrap();
            let place = aside.place.split(" commit ").next().unwrap().to_owned();
            found.push(format!("{place}: {}", difference(&repo)));
        }
        assert_eq!(
            found.join(" | "),
            *expected,
            "{child}: {:?}",
            integration.error
        );
    }
}

fn project(flags: &str, more: &str) -> Repo {
    let repo = Repo::init(flags);
    repo.sh(&format!("{PROJECT}; {more}"));
    repo
}

#[test]
#[rustfmt::skip]
fn what_git_only_checked_out_is_not_proposed() {
    check(&project("", ":"), &[
        ("git checkout -q pr; cat b", ""),
        ("git stash -uq; git checkout -q pr", ""),
        ("git checkout -qf pr; git checkout -q main", ""),
        ("git reset -q --hard pr; echo end >>big", "big +end"),
        // After the pause, git's index vouches for the file.
        ("git checkout -q pr; echo end >>big; sleep 0.05; git add big", "big +end"),
        ("git checkout -q pr; echo end >>big; git commit -qm x big; echo x >>a; rm notes", "a +x big +end notes -mine"),
        ("git checkout -q pr; echo end >>big; git commit -q --amend -m x big", "big +end"),
        ("git checkout -q pr; echo x >>dir/pr", " | conflict dir/pr"),
        ("git fetch -q . pr:fetched; git merge -q fetched; echo x >>sub/s", "sub/s +x"),
        ("echo end >>big; git commit -qm x big; git pull -q --rebase --autostash . pr", "big +end"),
        ("echo end >>big; git commit -qm x big; git merge -q pr -m merge", "big +end"),
        ("git checkout -q main~; echo x >>a", "a +x"),
        ("rm -rf .git; git init -q; echo x >>a; commit", "a +x"),
        ("git checkout -q --orphan new; echo x >>a; commit", "a +x"),
        ("git cherry-pick pr", "b +pr big -50 +50pr dir/pr +new"),
    ]);
    // The user's branch has gone on, and the task rewrites or merges into it.
    check(&project("", "echo one >>a; sed -i 1s/$/main/ big; git commit -qm x a big"), &[
        ("echo end >>big; git commit -qm x big; git merge -q pr -m merge", "big +end"),
        ("git merge -q --no-commit pr; echo end >>big", "big +end"),
        ("git rebase -q --autostash pr; echo end >>big", "big +end"),
        ("sed -i s/one/two/ a; git commit -q --amend -m x a", "a -one +two"),
        ("git reset -q HEAD~; git checkout -q a", "a -one"),
        ("git reset -q --hard HEAD~; echo end >>big", "big +end"),
        ("sed -i s/one/two/ a; git commit -qm x a; GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -qi --autostash HEAD~2", "a -one +two"),
    ]);
}

#[test]
#[rustfmt::skip]
fn work_that_was_left_aside_is_held() {
    check(&project("", ":"), &[
        ("git checkout -qb f; echo x >>a; commit; git branch g; echo y >>sub/s; commit; git checkout -q main", " | on branch f: a +x sub/s +y"),
        ("git checkout -q --detach; echo x >>a; git commit -qm x a; git checkout -q main; echo y >>b", "b +y | in detached: a +x"),
        ("git checkout -q pr; echo end >>big; git commit -qm x big; git checkout -q main", " | on branch pr: big +end"),
        ("echo x >>a; echo n >n; git stash -uq; echo y >>b", "b +y | in stash@{0}: a +x n +n"),
        ("git worktree add -q .w/f; cd .w/f; echo x >>a; commit; rm b; echo n >n", " | in worktree .w/f: a +x b -bbb n +n"),
        ("git worktree add -q f; cd f; echo x >>a; sleep 0.05; git add a", " | in worktree f: a +x"),
        ("git worktree add -q f pr; echo x >>f/a; echo y >>b", "b +y | in worktree f: a +x"),
        ("git worktree add -q ../f; (cd ../f; echo x >>a; commit); git worktree remove ../f", " | on branch f: a +x"),
        // Work that reached the files, or that the task threw away, is not held.
        ("git checkout -qb f; echo x >>a; git commit -qm x a; git checkout -q main; git merge -q f", "a +x"),
        ("git checkout -qb f; echo x >>a; git commit -qm x a; git checkout -q main; git merge -q --squash f", "a +x"),
        ("git checkout -qb f; echo x >>a; git commit -qm x a; git checkout -q main; git branch -qD f", ""),
    ]);
    let both = [(
        "git checkout -qb f; sed -i 1d big; git commit -qm x big; git checkout -q pr; sed -i 99d big",
        "big -99 | on branch f: big -1",
    )];
    check(&project("--ref-format=reftable", ":"), &both);
    check(&project("--object-format=sha256", "git config core.logAllRefUpdates false"), &both);
    let converted = project("", "git config core.autocrlf true; rm big; git checkout -q big");
    check(&converted, &[(both[0].0, "big -99 | on branch f: big -1")]);
}

#[test]
fn ignored_files_that_were_named_or_moved_to_outlive_a_kill_and_stay_out_of_the_patch() {
    let repo = project(
        "",
        "echo '{\"key\": 1}' >keys.json; seq 9 >env.local; cp -a . ../before",
    );
    let workspace = open(&repo);
    for name in [".work/plan.md", "env.local", "unwritten.local"] {
        workspace.note_write(&workspace.root().join(name)).unwrap();
    }
    inside(
        &repo,
        &workspace,
        "git checkout -qb f; echo x >>a; git commit -qm x a; git checkout -q pr
         mkdir .work; echo hush >.work/plan.md; echo log >.work/log; echo hush >>env.local
         mv keys.json keys.local.json; sed -i s/key/hush/ keys.local.json; grep -v 77 sub/s >s.local; rm sub/s",
    );
    drop(workspace);
    repo.sh("sed -i 1d env.local");
    let rescued = recover(&agent_dir(&repo), &repo.root).remove(0);
    assert!(
        rescued
            .message
            .contains("left on branch f is held as proposal")
    );
    let (proposals, id) = (
        Proposals::new(&agent_dir(&repo)),
        rescued.proposal_id.unwrap(),
    );
    let patch = std::fs::read_to_string(proposals.get(&id).unwrap().patch_path).unwrap();
    assert!(!patch.contains("hush"), "{patch}");
    let request = ApplyRequest {
        id,
        ..ApplyRequest::default()
    };
    proposals.apply(&request).unwrap();
    assert_eq!(
        difference(&repo),
        ".work/plan.md +hush env.local -1 +hush keys.json -{\"key\": 1} keys.local.json +{\"hush\": 1} s.local +sss +mine sub/s -sss -mine"
    );
    assert_eq!(held(&repo), ["a"]);
}

#[test]
fn the_merged_tree_is_a_workspaces_own_only_while_nothing_else_has_changed() {
    let repo = project("", ":");
    let tasks = ["echo x >>a; git commit -qm x a", "echo y >>a", "rm b"].map(|child| {
        let workspace = open(&repo);
        inside(&repo, &workspace, child);
        (workspace.offer().unwrap().unwrap(), workspace)
    });
    let ids = tasks.each_ref().map(|(_, task)| task.id().to_owned());
    let merge = |ids: &[String], into| merge_proposals(&agent_dir(&repo), ids, into).unwrap();
    repo.sh("touch big; git commit -qm mine sub");
    assert_eq!(merge(&ids[..2], None).digest, tasks[0].0);
    repo.sh("echo later >>big");
    assert_ne!(merge(&ids[..1], None).digest, tasks[0].0);

    let (at_first, trial) = (repo.work_tree(), open(&repo));
    let root = trial.root();
    assert_eq!(merge(&ids, Some(&root)).merged, [&*ids[0], &*ids[2]]);
    assert_eq!(repo.work_tree(), at_first);
    for (_, task) in tasks {
        settle(task, Settlement::Apply);
    }
    assert_eq!(repo.work_tree(), picture(&root));
}
