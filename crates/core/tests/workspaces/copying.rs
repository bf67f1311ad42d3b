//! What a workspace is made of.

use super::*;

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
        ..WorkspaceSettings::default()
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
fn only_a_scratch_copy_is_made_where_no_later_pi_would_find_it() {
    let repo = Repo::new();
    repo.sh("echo 'a file in the place of the folder' >../agent");
    let (options, cancel) = (WorkspaceOptions::default(), Cancel::default());
    let scratch = Workspace::scratch(&agent_dir(&repo), &repo.root, &options, &cancel).unwrap();
    assert_eq!(picture(&scratch.cwd), repo.work_tree());
    let isolated = Workspace::isolated(&agent_dir(&repo), &[repo.cwd().into()], &options, &cancel);
    assert!(isolated.is_err_and(|error| error.message.contains("Not a directory")));
}

#[test]
fn a_sparse_file_stays_sparse() {
    let repo = Repo::new();
    repo.sh("echo '*.img' >.gitignore; truncate -s 1500M hole.img; echo head >parts.img; truncate -s 9M parts.img; seq 9999 >>parts.img; truncate -s 20M parts.img; cp parts.img .git/cache");
    let workspace = open(&repo);
    let same = format!(
        "cmp parts.img {0}/parts.img; cmp .git/cache {0}/parts.img",
        repo.cwd()
    );
    let sizes = "stat -c %s hole.img; du -cm *.img .git/cache | tail -1";
    assert_eq!(
        inside(&repo, &workspace, &format!("{same}; {sizes}")),
        "1572864000\n1\ttotal\n"
    );
}

#[test]
fn other_programs_files_in_the_git_folder_share_the_budget() {
    let repo = Repo::new();
    repo.sh("cd .git; mkdir -p annex/objects cache keys; truncate -s 3M annex/objects/o; truncate -s 2M cache/c; echo key >keys/k");
    for (max_ignored_bytes, present, left_out) in [
        (6 << 20, "annex cache keys", ""),
        (4 << 20, "cache keys", ".git/annex"),
        (0, "keys", ".git/annex .git/cache"),
    ] {
        let settings = WorkspaceSettings {
            max_ignored_bytes,
            ..WorkspaceSettings::default()
        };
        let workspace = open_with(&repo, settings);
        let found = inside(
            &repo,
            &workspace,
            "git status -s; echo $(ls .git | grep -E 'annex|cache|keys')",
        );
        let named = Vec::from_iter(workspace.left_out.iter().map(|left| left.path.as_str()));
        assert_eq!(
            (found.trim(), named.join(" ").as_str()),
            (present, left_out)
        );
    }
}

#[test]
fn a_hook_that_is_a_link_finds_the_files_beside_its_target() {
    for (folder, install) in [
        ("tools", "ln -s ../../tools/pre-commit .git/hooks"),
        ("tools", "rm -r .git/hooks; ln -s $PWD/tools .git/hooks"),
        ("../shared", "ln -s ../../../shared/pre-commit .git/hooks"),
        (
            "../shared",
            "rm -r .git/hooks; ln -s ../../shared .git/hooks",
        ),
        (".git/hooks/all", "ln -s all/pre-commit .git/hooks"),
    ] {
        let repo = Repo::new();
        repo.sh(&format!(r#"mkdir {folder}; echo 'touch hooked' >{folder}/lib; echo '. "$(dirname "$(readlink -f "$0")")/lib"' >{folder}/pre-commit; chmod +x {folder}/pre-commit; commit || :; {install}"#));
        let workspace = open(&repo);
        inside(
            &repo,
            &workspace,
            "echo x >>a; commit; test -e hooked; touch .git/hooks/new",
        );
        repo.sh("test ! -e .git/hooks/new");
    }
}
