//! What a task replaces can be given back, also where git ignores it, holds it alone, or is gone.

use super::*;

fn patch(record: &TaskRecord) -> String {
    std::fs::read_to_string(&record.receipt.as_ref().unwrap().patch_path).unwrap()
}

#[test]
fn an_ignored_file_that_a_file_tool_names_is_restored_and_never_shown() {
    let dirt = "printf '*.yml\\nbuild/\\ndist/\\n' > .gitignore; commit; mkdir -p build/deep; echo KEY=old | tee config.yml build/deep/f";
    for (path, change) in [
        ("config.yml", "modified"),
        ("build/deep/f", "modified"),
        ("new.yml", "added"),
        ("build/new/f", "added"),
        ("dist/f", "added"),
    ] {
        for is_scanned_meanwhile in [false, true] {
            let scene = Scene::new(Repo::new(), dirt);
            let (mut recorder, mut other) = (scene.start("child"), scene.start("other"));
            scene.call(
                &mut recorder,
                None,
                "echo KEY=shell | tee -a config.yml build/deep/f",
            );
            let before = scene.repo.work_tree();
            recorder.before(ToolCall {
                id: "write".into(),
                paths: Some(vec![path.into()]),
                ..ToolCall::default()
            });
            let write = format!("mkdir -p $(dirname {path}); echo KEY=new > {path}");
            if is_scanned_meanwhile {
                scene.call(&mut other, None, &write);
            } else {
                scene.repo.sh(&write);
            }
            drop(other);
            let record = finish(recorder);
            assert_eq!(listed(&record), [format!("{change} {path}")]);
            assert!(!(patch(&record) + &json::text(&record)).contains("KEY="));
            scene.undo(&record);
            assert_eq!(scene.repo.work_tree(), before, "{path}");
        }
    }
}

#[test]
fn a_file_inside_git_is_named_and_does_not_stop_an_undo() {
    let scene = Scene::new(Repo::new(), "");
    let mut recorder = scene.start("child");
    scene.call(
        &mut recorder,
        Some(".git/description"),
        "echo x > .git/description",
    );
    scene.call(&mut recorder, Some("a"), "echo x > a");
    let record = finish(recorder);
    assert_eq!(listed(&record), ["modified a"]);
    assert!(
        record.summary.contains(".git/description"),
        "{}",
        record.summary
    );
    scene.undo(&record);
}

#[test]
fn a_prompt_keeps_as_much_as_a_task() {
    let photos = "for n in $(seq 12); do head -c 40000 /dev/urandom > photo$n; done";
    let mut scene = Scene::new(Repo::new(), photos);
    scene.limits.max_total_bytes = 10 << 20;
    let before = scene.repo.work_tree();
    let options = RecordOptions {
        cwd: scene.repo.cwd().into(),
        limits: Some(scene.limits.clone()),
        about: Some(json::parse(r#"{"source": "prompt"}"#).unwrap()),
        ..Default::default()
    };
    let mut recorder = scene.receipts.record(options).unwrap();
    scene.call(&mut recorder, None, "git clean -fdq");
    scene.undo(&finish(recorder));
    assert_eq!(scene.repo.work_tree(), before);
}

#[test]
fn a_file_that_a_removed_rule_checked_out_with_crlf_is_restored() {
    let dirt = "rm big; git -c core.autocrlf=true checkout -q big; sleep .05; git -c core.autocrlf=true update-index -q --refresh; touch .git/index; grep -q $'\\r' big";
    for (work, files) in [
        ("sed -i s/7/x/ big", 1),
        ("rm big", 1),
        ("mv big moved", 2),
        ("touch big", 0),
    ] {
        let scene = Scene::new(Repo::new(), dirt);
        let receipt = scene.round_trip(|recorder| scene.call(recorder, None, work));
        assert_eq!(receipt.files.len(), files, "{work}");
    }
}

#[test]
fn uncommitted_work_is_restored_after_git_is_deleted() {
    for (calls, is_nested) in [
        (&["rm -rf .git", "echo new | tee b .env"][..], false),
        (&["rm -rf .git; echo new | tee b .env"], false),
        (&["rm -rf .git; echo new | tee b .env"], true),
        (&["rm -rf .git/*", "echo new | tee b .env"], false),
        (
            &["rm -rf .git", "git init -q", "echo new | tee b .env"],
            false,
        ),
        (
            &["rm -rf .git; git init -q; echo new | tee b .env; commit"],
            false,
        ),
    ] {
        let dirt = "echo .env > .gitignore; commit; echo KEY=1 > .env; echo mine >> b; sleep .05";
        let scene = Scene::new(Repo::new(), dirt);
        if is_nested {
            scene.repo.sh("git init -q ..; echo '*' > ../.gitignore");
        }
        let (before, mut recorder) = (scene.repo.work_tree(), scene.start("child"));
        for script in calls {
            scene.call(&mut recorder, None, script);
        }
        scene.call(&mut recorder, Some("a"), "echo new > a");
        let record = finish(recorder);
        assert_eq!(
            listed(&record),
            ["modified .env", "modified a", "modified b"],
            "{calls:?}"
        );
        assert!(
            record.summary.contains(".git is gone"),
            "{}",
            record.summary
        );
        assert!(!patch(&record).contains("KEY="));
        scene.undo(&record);
        assert_eq!(scene.repo.work_tree(), before, "{calls:?}");
    }
}

#[test]
fn git_init_during_a_task_loses_no_edit_and_adds_no_file() {
    let scene = Scene::new(Repo::without_git(), "echo mine | tee a b");
    let (before, mut recorder) = (scene.repo.work_tree(), scene.start("child"));
    scene.call(&mut recorder, Some("a"), "echo new > a");
    scene.call(&mut recorder, None, "git init -q; commit");
    scene.call(&mut recorder, Some("b"), "echo new > b");
    let record = finish(recorder);
    assert_eq!(listed(&record), ["modified a", "modified b"]);
    scene.undo(&record);
    assert_eq!(scene.repo.work_tree(), before);
}

#[test]
fn the_summary_names_the_limit_that_stopped_a_scan() {
    for (repo, dirt, limit) in [
        (
            Repo::new(),
            "git update-index --add --cacheinfo 100644,$(git rev-parse :a),$(printf 'd/%.0s' $(seq 260))f",
            "folders nest more than 256 deep",
        ),
        (
            Repo::without_git(),
            "git init -q --template= r; for n in $(seq 32); do cp -r r r$n; done",
            "more than 32 repositories",
        ),
    ] {
        let summary = Scene::new(repo, dirt).task("echo x > a").summary;
        assert!(
            summary.contains(limit) && !summary.contains("Outside git"),
            "{summary}"
        );
    }
}
