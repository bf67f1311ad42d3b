//! Alerts of lost work are true, and their commands bring it back.

use super::*;

#[test]
fn the_users_uncommitted_work_is_lost_only_when_it_is_gone() {
    for (work, lost) in [
        ("git checkout -q a", &["a"][..]),
        ("git stash -uq", &["a", "notes"]),
        ("echo replaced > a; rm notes", &["a", "notes"]),
        ("echo more >> a; echo more >> notes; rm b", &[]),
        ("git stash -uq; git stash pop -q", &[]),
        ("mv notes moved; chmod +x a; commit", &[]),
    ] {
        let scene = Scene::new(Repo::new(), "echo mine >> a; echo mine > notes");
        assert_eq!(
            Vec::from_iter(scene.task(work).lost_work.into_iter().map(|loss| loss.path)),
            lost,
            "{work}"
        );
    }
}

#[test]
fn the_users_work_is_told_from_committed_lines_in_every_repository_format() {
    for format in ["", "--object-format=sha256", "--ref-format=reftable"] {
        for (work, losses) in [("sed -i s/mine/other/ a", 1), ("sed -i s/aaa/other/ a", 0)] {
            let scene = Scene::new(Repo::init(format), "echo mine >> a");
            assert_eq!(scene.task(work).lost_work.len(), losses, "{format} {work}");
        }
    }
}

#[test]
fn a_concurrent_task_may_add_to_anothers_file_but_not_overwrite_it() {
    for (work, victims) in [
        ("echo second >> a", &[][..]),
        ("echo second > a", &["first"]),
    ] {
        let scene = Scene::new(Repo::new(), "");
        let (mut first, mut second) = (scene.start("first"), scene.start("second"));
        scene.call(&mut first, None, "echo first >> a");
        first.finish(Default::default());
        scene.call(&mut second, None, work);
        assert_eq!(
            Vec::from_iter(
                second
                    .finish(Default::default())
                    .lost_work
                    .into_iter()
                    .flat_map(|loss| loss.victim)
            ),
            victims,
            "{work}"
        );
    }
}

#[test]
fn a_later_task_may_rewrite_an_earlier_ones_file_but_not_stash_it() {
    for (work, victims) in [
        ("echo second > a", &[][..]),
        ("git stash -q", &[Some("child".to_owned())]),
    ] {
        let scene = Scene::new(Repo::new(), "");
        scene.task("echo first >> a");
        assert_eq!(
            Vec::from_iter(
                scene
                    .task(work)
                    .lost_work
                    .into_iter()
                    .map(|loss| loss.victim)
            ),
            victims,
            "{work}"
        );
    }
}

#[test]
fn a_damaged_index_makes_the_answer_unknown() {
    let scene = Scene::new(Repo::new(), "");
    let record = scene.task("echo x >> a; truncate -s 50 .git/index");
    assert!(record.receipt.is_none() && record.unavailable.unwrap().contains("index"));
}

/// Carries out the undo that an alert names.
fn bring_back(scene: &Scene, record: &TaskRecord) {
    let remedy = record.notices[0].undo.clone().unwrap();
    let request = RestoreRequest {
        id: remedy.id,
        direction: Direction::Undo,
        ambiguous: Some(remedy.ambiguous),
        paths: remedy.paths,
        ..Default::default()
    };
    History::new(&scene.agent_dir).restore(&request).unwrap();
}

#[test]
fn a_stash_that_is_popped_loses_nothing_whoever_else_scans_meanwhile() {
    for is_second_open_during in [[true, false], [false, true], [true, true], [false, false]] {
        let scene = Scene::new(Repo::new(), "echo mine >> a");
        let (mut first, mut second) = (scene.start("first"), scene.start("second"));
        scene.call(&mut second, Some("b"), "echo second >> b");
        open_shell(&mut first);
        for (script, is_open) in ["git stash -q", "git stash pop -q"]
            .into_iter()
            .zip(is_second_open_during)
        {
            if is_open {
                scene.call(&mut second, None, script);
            } else {
                scene.repo.sh(script);
                scene.call(&mut second, None, ":");
            }
        }
        let [first, second] = [first, second].map(finish);
        assert_eq!((&first.warnings, &second.warnings), (&vec![], &vec![]));
        assert_eq!(
            (listed(&first), listed(&second)),
            (vec![], vec!["modified b".into()])
        );
    }
}

#[test]
fn the_command_brings_the_work_back_and_keeps_what_the_task_did_besides() {
    let scene = Scene::new(Repo::new(), "sed -i 1s/1/mine/ big");
    let mut recorder = scene.start("child");
    scene.call(&mut recorder, None, "git checkout -q big");
    scene.call(&mut recorder, None, "echo child | tee -a big b");
    let record = finish(recorder);
    assert_eq!(record.warnings.len(), 1);
    bring_back(&scene, &record);
    assert_eq!(
        scene.repo.sh("sed -n '1p;$p' big; tail -1 b"),
        "mine\nchild\nchild\n"
    );
    assert_eq!(scene.receipts.list(&scene.repo.root, 9).unwrap().len(), 1);
}

#[test]
fn a_loss_that_two_tasks_can_have_caused_is_said_once() {
    let scene = Scene::new(Repo::new(), "echo mine >> a");
    let (mut first, mut second) = (scene.start("first"), scene.start("second"));
    open_shell(&mut first);
    scene.call(&mut second, None, "git checkout -q a");
    let [first, second] = [first, second].map(finish);
    assert_eq!(
        (first.lost_work.len(), second.lost_work[0].by.as_str()),
        (0, "first or second")
    );
    bring_back(&scene, &second);
    assert_eq!(scene.repo.sh("cat a"), "aaa\nmine\n");
}

#[test]
fn work_that_is_back_when_the_task_ends_is_not_lost() {
    let scene = Scene::new(Repo::new(), "echo mine >> a");
    let mut recorder = scene.start("child");
    for script in ["git stash -q", "git stash pop -q; echo child >> a"] {
        scene.call(&mut recorder, None, script);
    }
    assert_eq!(finish(recorder).warnings, [""; 0]);
}

#[test]
fn a_commit_that_sweeps_up_the_users_work_is_named() {
    let scene = Scene::new(Repo::new(), "echo mine >> a");
    assert_eq!(
        scene.task("echo x >> b; git commit -qam all").warnings,
        ["WARNING: child committed changes that were not its own: a"]
    );
    assert_eq!(
        scene.task("echo x >> b; git commit -qam own").warnings,
        [""; 0]
    );
}

#[test]
fn one_of_the_users_lines_is_lost_when_it_is_put_back_or_only_deleted() {
    for (work, losses) in [
        ("sed -i 's/first edit/1/' big", 1),
        ("sed -i '/first edit/d' big", 1),
        ("sed -i 's/first edit/improved/' big", 0),
        ("sed -i 's/ edit/    edit;/' big", 0),
    ] {
        let scene = Scene::new(
            Repo::new(),
            "sed -i '1s/.*/first edit/; 9s/.*/second edit/' big",
        );
        assert_eq!(scene.task(work).lost_work.len(), losses, "{work}");
    }
}

#[test]
fn staged_work_is_lost_when_head_moves_over_it() {
    let staged = "git branch other; echo x >> b; commit; echo mine >> a; git add a";
    for (work, losses) in [
        ("git reset -q --hard HEAD~1", 1),
        ("git checkout -qf other", 1),
        ("git commit -qm theirs; git checkout -q other", 0),
    ] {
        let scene = Scene::new(Repo::new(), staged);
        assert_eq!(scene.task(work).lost_work.len(), losses, "{work}");
    }
}

#[test]
fn pruning_a_branch_in_a_clean_tree_loses_no_uncommitted_work() {
    let scene = Scene::new(
        Repo::new(),
        "git checkout -qb feat; echo x >> a; echo x > new; commit",
    );
    let prune = "git checkout -q -; git branch -qD feat; git reflog expire --expire=now --all; git gc -q --prune=now";
    assert_eq!(scene.task(prune).lost_work, []);
}
