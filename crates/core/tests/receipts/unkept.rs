//! Undo beside what the store does not hold: ignored and large files, and the stash.

use super::*;

/// `large` and `src/large` are past the limit for one file, and only the second is committed.
fn scene(dirt: &str) -> Scene {
    let mut scene = Scene::new(
        Repo::new(),
        &format!(
            "printf '*.db\\n*.o\\nnode_modules\\ndata/\\ntarget/\\ncachy/\\n' > .gitignore; mkdir src; echo x > src/x; seq 3000 > src/large; commit; seq 4000 > large; {dirt}\nsleep .05"
        ),
    );
    scene.limits.max_file_bytes = 5000;
    scene
}

/// Runs each of the scripts between `|||` as a shell call of one task.
fn run(scene: &Scene, calls: &str) -> TaskRecord {
    let mut recorder = scene.start("child");
    for script in calls.split("|||") {
        scene.call(&mut recorder, None, script);
    }
    finish(recorder)
}

fn assert_round_trip(dirt: &str, calls: &str) {
    let scene = scene(dirt);
    let before = scene.repo.work_tree();
    let (record, after) = (run(&scene, calls), scene.repo.work_tree());
    scene.undo(&record);
    let names = |tree: &support::Picture| Vec::from_iter(tree.keys().cloned());
    assert_eq!(names(&scene.repo.work_tree()), names(&before), "{calls}");
    assert!(scene.repo.work_tree() == before, "{calls}");
    scene
        .restore(&record.receipt.unwrap(), Direction::Redo)
        .unwrap();
    assert!(scene.repo.work_tree() == after, "redo of {calls}");
}

#[test]
fn a_large_file_that_git_holds_comes_back() {
    for dirt in [
        "",
        "echo '* text=auto' > .gitattributes; git add .gitattributes; git commit -qm rules",
    ] {
        for calls in [
            "mv src lib",
            "rm src/large",
            "echo short > src/large",
            "git mv src lib",
            "git mv src lib; git commit -qm moved",
            "mv src lib ||| touch lib/large ||| mv lib/large top",
            "cp src/large copy; chmod 600 src/large",
        ] {
            assert_round_trip(dirt, calls);
        }
    }
}

#[test]
fn what_is_not_kept_moves_back_with_its_folder() {
    let dirt = "mkdir -p src/{a,b}/node_modules; echo 1 > src/a/node_modules/f; echo 2 > src/b/node_modules/f; echo only > src/dev.db; seq 5000 > src/untracked";
    for (more, calls) in [
        ("", "mv src lib"),
        ("", "mv src lib ||| mkdir deep; mv lib deep/er"),
        ("", "mv src/a t; mv src/b src/a; mv t src/b; echo n > n"),
        ("", "mv src lib ||| mv lib src; echo n > n"),
        (
            "echo /src/own > .git/info/exclude; echo only > src/own",
            "mv src lib",
        ),
        (
            "mkdir src/data; echo k | tee src/data/.keep src/data/f; git add -f src/data/.keep; git commit -qm keep",
            "mv src lib",
        ),
    ] {
        assert_round_trip(&format!("{dirt}; {more}"), calls);
    }
}

#[test]
fn no_new_file_is_deleted_once_something_unkept_has_vanished() {
    let dirt = "echo only > app.db; mkdir data; echo only > data/f; echo only > src/dev.db";
    for (calls, gone) in [
        ("cp app.db seed ||| rm app.db", "app.db"),
        ("gzip < app.db > seed; : > app.db", "app.db"),
        (
            "gzip < app.db > seed ||| rm app.db ||| echo new > app.db ||| rm app.db",
            "app.db",
        ),
        ("tar czf seed data; rm -r data", "data"),
        ("head -5 large > seed; rm large", "large"),
        (
            "mv src lib ||| gzip < lib/dev.db > seed ||| rm lib/dev.db",
            "src/dev.db",
        ),
    ] {
        let scene = scene(dirt);
        let record = run(&scene, &format!("echo x >> a; {calls}"));
        assert!(record.summary.contains(gone), "{}", record.summary);
        scene.undo(&record);
        assert_eq!(scene.repo.sh("ls seed; cat a"), "seed\naaa\n", "{calls}");
    }
}

#[test]
fn what_a_tool_rebuilds_or_the_task_made_has_not_vanished() {
    let dirt = "mkdir -p node_modules target cachy .tool/v; echo x | tee {node_modules,target,.tool/v}/f {cachy,.tool}/CACHEDIR.TAG x.o; echo '*' > .tool/.gitignore";
    for calls in [
        "rm -r node_modules target cachy .tool x.o",
        "echo x > t.db; mkdir data; seq 6000 > t ||| rm -r t.db data t",
        "mkdir d; echo x > d/t.db ||| mv d e ||| rm -r e",
        "seq 6000 >> b ||| rm b",
    ] {
        let scene = scene(dirt);
        let record = run(&scene, &format!("echo new file > n; {calls}"));
        scene.undo(&record);
        assert!(!scene.repo.root.join("n").exists(), "{calls}");
    }
}

#[test]
fn work_that_was_taken_out_of_the_stash_survives_an_undo() {
    const STASH: &str = "echo mine >> a; echo mine > notes; git stash -uq";
    for (format, is_stashed_meanwhile, calls) in [
        ("", false, "git stash pop -q"),
        ("", false, "git stash apply -q ||| git stash drop -q"),
        ("", false, "git stash apply -q"),
        ("", false, "git stash pop -q; git gc -q --prune=now"),
        ("", true, "git stash pop -q"),
        ("--ref-format=reftable", false, "git stash pop -q"),
    ] {
        let scene = Scene::new(
            Repo::init(format),
            if is_stashed_meanwhile { "" } else { STASH },
        );
        let mut recorder = scene.start("child");
        scene.call(&mut recorder, Some("b"), "echo x >> b");
        if is_stashed_meanwhile {
            scene.repo.sh(&format!("{STASH} -- a notes"));
        }
        for script in calls.split("|||") {
            scene.call(&mut recorder, None, script);
        }
        let record = finish(recorder);
        scene.undo(&record);
        let work = scene.repo.sh("git stash pop -q || :; cat a notes b");
        assert_eq!(work, "aaa\nmine\nmine\nbbb\n", "{calls}");
    }
}

#[test]
fn a_stash_that_someone_else_pops_holds_no_undo_back_but_one_that_they_drop_does() {
    for (dirt, work, meanwhile, left) in [
        (
            "",
            "echo x >> a",
            ["git stash -q", "git stash pop -q"],
            "aaa\n",
        ),
        (
            "echo mine >> a; git stash -q",
            "git stash apply -q",
            [":", "git stash drop -q"],
            "aaa\nmine\n",
        ),
    ] {
        let scene = Scene::new(Repo::new(), dirt);
        let mut recorder = scene.start("child");
        scene.call(&mut recorder, None, work);
        for script in meanwhile {
            scene.repo.sh(script);
            scene.task(":");
        }
        scene.call(&mut recorder, None, "echo x >> b");
        scene.undo(&finish(recorder));
        assert_eq!(scene.repo.sh("cat a"), left, "{work}");
    }
}

#[test]
fn a_stash_of_the_tasks_own_holds_no_undo_back() {
    let work = "echo x >> a; git stash -q ||| git stash pop -q";
    assert_round_trip("echo mine >> b; git stash -q", work);
}
