//! Merging with what the user has changed meanwhile.

use super::*;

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
        ("echo x >n", "echo y >n", Err("taken its place")),
        ("echo x >>a", "rm a", Err("has been deleted")),
        ("rm a", "echo y >>a", Err("would be deleted")),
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
