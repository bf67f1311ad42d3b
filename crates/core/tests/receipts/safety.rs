//! Undo never removes what it is not known to have been created, and changes all files or none.

use super::*;

#[test]
fn ignored_files_are_left_out_and_never_taken_for_new() {
    let scene = Scene::new(
        Repo::new(),
        "printf '.env\\nbuild/\\n*.{o,a}\\n' > .gitignore; mkdir build; echo k > build/kept; git add -f build; commit; echo s > .env; echo o > build/old; sleep .05",
    );
    assert_eq!(
        listed(&scene.task("echo x >> build/kept; echo x > build/out; echo x > x.o")),
        ["modified build/kept", "added x.o"]
    );
    assert_eq!(
        listed(&scene.task(
            "sleep .05; echo '!*.log' > sub/.gitignore; echo '*.log' >> .git/info/exclude; touch a.log sub/b.log"
        )),
        ["added sub/.gitignore", "added sub/b.log"]
    );
    // Undoing this must not delete files that were there all along.
    assert_eq!(
        listed(&scene.task("echo x >> .env; echo x >> build/old; rm .gitignore")),
        ["modified .env", "deleted .gitignore", "modified build/old!"]
    );
}

#[test]
fn a_tampered_receipt_cannot_write_outside_the_tree() {
    let scene = Scene::new(Repo::new(), "");
    let receipt = scene.task("rm a").receipt.unwrap();
    let file = receipt.patch_path.replace(".patch", ".json");
    let original = std::fs::read_to_string(&file).unwrap();
    for path in [
        "../escaped",
        ".git/hooks/pre-commit",
        "/tmp/escaped",
        "sub/.GIT/config",
    ] {
        std::fs::write(&file, original.replace("\"a\"", &format!("\"{path}\""))).unwrap();
        assert_eq!(
            scene.restore(&receipt, Direction::Undo).unwrap_err().code,
            Code::Refused,
            "{path}"
        );
    }
}

#[test]
fn a_file_that_only_came_into_view_survives_undo() {
    let dirt = "printf 'cache.db\\nbuild/\\n' > .gitignore; commit; mkdir build ../outside; echo only > cache.db; echo only > build/deep; echo only > ../outside/f";
    for (calls, survivor) in [
        (&["mv cache.db seed.db"][..], "seed.db"),
        (&["mv build/deep deep"], "deep"),
        (&["mv build dist"], "dist/deep"),
        (&["mv ../outside/f f"], "f"),
        (&["mv ../outside in"], "in/f"),
        (&["ln cache.db linked; rm cache.db"], "linked"),
        (&["cp cache.db copy; rm cache.db"], "copy"),
        (
            &["mv cache.db one", "mv one two", "sed -i s/zzz// two"],
            "two",
        ),
        (&["mv cache.db a"], "a.kept-*"),
        (&[": > .gitignore"], "cache.db"),
    ] {
        let scene = Scene::new(Repo::new(), dirt);
        let mut recorder = scene.start("child");
        calls
            .iter()
            .for_each(|script| scene.call(&mut recorder, None, script));
        scene.undo(&finish(recorder));
        assert_eq!(
            scene.repo.sh(&format!("cat {survivor} a")),
            "only\naaa\n",
            "{calls:?}"
        );
    }
}

#[test]
fn a_moved_file_goes_only_when_its_source_comes_back() {
    let mut scene = Scene::new(Repo::new(), "echo mine > notes; seq 5000 > large");
    scene.limits.max_file_bytes = 1000;
    let before = scene.repo.work_tree();
    let record = scene.task("mv notes moved; mv large huge; : > huge.tmp");
    let request = RestoreRequest {
        id: record.receipt.as_ref().unwrap().id.clone(),
        direction: Direction::Undo,
        ambiguous: None,
        paths: Some(vec!["moved".into()]),
        ..Default::default()
    };
    History::new(&scene.agent_dir).restore(&request).unwrap();
    assert_eq!(
        scene.repo.sh("cat notes; ls moved 2>/dev/null || :"),
        "mine\n"
    );
    scene.undo(&record);
    assert_eq!(scene.repo.work_tree()["huge"], before["large"]);
}

#[test]
fn small_ignored_files_are_restored_and_their_content_is_never_shown() {
    let dirt = "printf '.env*\\n*.local\\nbuild/\\n' > .gitignore; commit; mkdir build; echo KEY=old | tee .env sub/.env.test sub/x.local build/.env";
    let scene = Scene::new(Repo::new(), dirt);
    let before = scene.repo.work_tree();
    let record =
        scene.task("cp .env leak; echo KEY=new | tee .env .env.new; rm sub/.env.test sub/x.local");
    assert_eq!(
        listed(&record),
        [
            "modified .env",
            "added .env.new",
            "added leak",
            "deleted sub/.env.test",
            "deleted sub/x.local"
        ]
    );
    let patch = std::fs::read_to_string(&record.receipt.as_ref().unwrap().patch_path).unwrap();
    assert!(!(patch + &json::text(&record)).contains("KEY="));
    scene.undo(&record);
    assert_eq!(scene.repo.work_tree(), before);
}

#[test]
fn the_rules_of_a_very_large_gitignore_hold() {
    let scene = Scene::new(
        Repo::new(),
        "(seq -f 'pattern-%.0f' 100000; echo .env) > .gitignore; commit",
    );
    let receipt = scene.task("echo KEY=secret > .env").receipt.unwrap();
    assert!(
        !std::fs::read_to_string(receipt.patch_path)
            .unwrap()
            .contains("secret\n")
    );
    assert!(receipt.files[0].restorable && receipt.files[0].omitted.is_some());
}

#[test]
fn one_conflict_keeps_every_file_as_it_is() {
    for (later, reason) in [
        ("echo mine > a", "a later edit touches the same lines"),
        ("rm a", "it has been deleted since"),
        ("rm a; ln -s big a", "it has been replaced since"),
        (
            "echo mine >> new",
            "it has been edited since, and would be deleted",
        ),
        ("echo mine > b", "another file has taken its place"),
        ("mkdir b; echo mine > b/f", "b/f is in its way"),
        ("mkfifo b", "b is in its way"),
        (
            "mkdir ../elsewhere; ln -s ../elsewhere sub",
            "sub is in its way",
        ),
    ] {
        let scene = Scene::new(Repo::new(), "");
        let receipt = scene
            .task("echo x > a; rm -r b sub; echo n > new; echo x >> big")
            .receipt
            .unwrap();
        scene.repo.sh(later);
        let before = scene.repo.work_tree();
        let error = scene.restore(&receipt, Direction::Undo).unwrap_err();
        assert!(
            error.code == Code::Conflict && error.message.contains(reason),
            "{later}: {error}"
        );
        assert_eq!(scene.repo.work_tree(), before);
    }
}

#[test]
fn a_damaged_blob_stops_the_whole_undo() {
    let scene = Scene::new(Repo::new(), "echo mine > b");
    let receipt = scene.task("echo x > a; echo y > b").receipt.unwrap();
    scene
        .repo
        .sh("echo BBB > ../agent/native-subagents/receipts/blobs/$(echo mine | git hash-object --stdin)");
    let before = scene.repo.work_tree();
    assert_eq!(
        scene.restore(&receipt, Direction::Undo).unwrap_err().code,
        Code::Damaged
    );
    assert_eq!(scene.repo.work_tree(), before);
}

#[test]
fn undo_is_refused_while_a_task_writes_its_file_in_an_inner_repository() {
    let scene = Scene::new(
        Repo::new(),
        "git init -q inner; (cd inner; echo i > i; commit)",
    );
    let record = scene.task("echo x >> inner/i");
    let mut inner = scene.start_in("inner", "inner", None);
    inner.before(ToolCall {
        id: "write".into(),
        paths: Some(vec!["i".into()]),
        ..Default::default()
    });
    assert_eq!(
        scene
            .restore(record.receipt.as_ref().unwrap(), Direction::Undo)
            .unwrap_err()
            .code,
        Code::Refused
    );
    drop(inner);
    scene.undo(&record);
    assert_eq!(scene.repo.sh("cat inner/i"), "i\n");
}
