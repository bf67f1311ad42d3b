//! Shapes of work that could cost the user a file, a receipt or a proposal.

use super::*;

/// Applies a proposal with a store of 64 KiB, for files of up to 1,000 bytes.
fn apply_within_tight_limits(repo: &Repo, integration: &Integration) -> ApplyOutcome {
    let request = ApplyRequest {
        id: integration.proposal_id.clone().unwrap(),
        limits: Some(tight_limits()),
        ..ApplyRequest::default()
    };
    Proposals::new(&agent_dir(repo)).apply(&request).unwrap()
}

fn tight_limits() -> ReceiptLimits {
    ReceiptLimits {
        max_file_bytes: 1000,
        max_total_bytes: 64 << 10,
        ..ReceiptLimits::default()
    }
}

#[test]
fn an_apply_can_be_undone_whatever_its_files_sizes_and_the_ignore_rules() {
    let many = "mkdir many; for n in $(seq 40); do echo $n >many/$n; done";
    for (before, child, meanwhile) in [
        ("seq 9999 >data", "echo short >data", ":"),
        ("seq 9999 >data", "rm data", ":"),
        ("seq 9999 >data", "chmod +x data", ":"),
        ("seq 9999 >data", "sed -i 1d data", "echo mine >>data"),
        ("seq 9999 >data; commit", "echo x >>data", ":"),
        (":", "seq 9999 >data", ":"),
        (many, "rm -r many", ":"),
        ("echo mine >notes", "rm notes", "echo notes >.gitignore"),
        (
            "mkdir d; echo mine >d/notes",
            "echo x >d/notes",
            "echo d >.gitignore",
        ),
    ] {
        let repo = Repo::new();
        repo.sh(before);
        let integration = hold(&repo, child);
        repo.sh(meanwhile);
        let at_first = repo.work_tree();
        let outcome = apply_within_tight_limits(&repo, &integration);
        assert_ne!(repo.work_tree(), at_first, "{child}");
        sweep(&repo, Some(tight_limits()));
        undo(&repo, &outcome);
        assert_eq!(repo.work_tree(), at_first, "{child}");
    }
}

#[test]
fn a_file_that_is_moved_to_an_ignored_path_arrives_there() {
    for (child, look) in [
        ("mv keys keys.local", "cat keys.local"),
        ("mkdir out/deep; mv keys out/deep", "cat out/deep/keys"),
        ("mkdir d; mv keys d; mv d out", "cat out/d/keys"),
        ("mv keys hidden; echo hidden >>.gitignore", "cat hidden"),
    ] {
        let repo = Repo::new();
        repo.sh("printf '*.local\\nout\\n' >.gitignore; mkdir out; echo secret >keys");
        let (at_first, integration) = (repo.work_tree(), hold(&repo, child));
        let outcome = apply(&repo, &integration, None, OnConflict::Stop);
        assert_eq!(repo.sh(&format!("test ! -e keys; {look}")), "secret\n");
        undo(&repo, &outcome);
        assert_eq!(repo.work_tree(), at_first, "{child}");
    }
    // Neither a copy nor a new file that gets the deleted one's inode has been moved.
    let repo = Repo::new();
    repo.sh("echo out >.gitignore; mkdir out");
    assert_eq!(
        applied(
            &repo,
            "cp -p a out/copy; rm a; for n in 1 2 3; do echo aaa >out/$n; done"
        ),
        "a"
    );
}

#[test]
fn the_clean_files_of_a_conflict_do_not_include_half_of_a_move() {
    for (child, user) in [
        ("mv big moved", "echo mine >moved"),
        ("mkdir n; mv big n/big", "echo mine >n"),
        ("mv big moved; mkdir big; mv a big/a", "echo mine >moved"),
    ] {
        let repo = Repo::new();
        let integration = run(&repo, &format!("{child}; echo x >>b"), user);
        let outcome = apply(&repo, &integration, None, OnConflict::Skip);
        assert_eq!(outcome.applied_files, ["b"], "{child}");
    }
}

#[test]
fn a_large_proposal_takes_no_room_from_receipts() {
    let repo = Repo::new();
    let at_first = repo.work_tree();
    let outcomes = ["a", "b"]
        .map(|file| apply_within_tight_limits(&repo, &hold(&repo, &format!("echo x >>{file}"))));
    hold(&repo, "seq 99999 >output");
    sweep(&repo, Some(tight_limits()));

    let options = RecordOptions {
        cwd: repo.cwd().into(),
        limits: Some(tight_limits()),
        ..RecordOptions::default()
    };
    let mut recorder = Receipts::new(&agent_dir(&repo)).record(options).unwrap();
    recorder.before(serde_json::from_value(serde_json::json!({ "id": "call" })).unwrap());
    repo.sh("echo x >>sub/s");
    assert!(recorder.finish(Default::default()).receipt.unwrap().files[0].restorable);

    repo.sh("git checkout -q sub");
    outcomes.iter().for_each(|outcome| undo(&repo, outcome));
    assert_eq!(repo.work_tree(), at_first);
    // Each apply that was undone is held again.
    let mut held = held(&repo);
    held.sort();
    assert_eq!(held, ["a", "b", "output"]);
}

#[test]
fn a_workspace_that_was_replaced_by_a_link_to_the_project_costs_the_project_nothing() {
    let repo = Repo::new();
    let before = (repo.sh(GIT_STATE), repo.work_tree());
    let child = format!("cd ..; rm -rf repo; ln -s {} repo", repo.cwd());
    assert!(run(&repo, &child, ":").error.unwrap().contains("symlink"));
    recover(&agent_dir(&repo), &repo.root);
    assert_eq!((repo.sh(GIT_STATE), repo.work_tree()), before);
}

#[test]
fn removing_a_folder_leaves_the_ignored_files_and_the_repository_in_it() {
    let repo = Repo::new();
    repo.sh("echo '*.db' >.gitignore; echo rows >sub/local.db; git init -q sub/inner; (cd sub/inner; echo i >i; commit)");
    assert_eq!(applied(&repo, "rm -rf sub"), "sub/inner/i sub/s");
    assert_eq!(
        repo.sh("cat sub/local.db; git -C sub/inner show HEAD:i"),
        "rows\ni\n"
    );
}
