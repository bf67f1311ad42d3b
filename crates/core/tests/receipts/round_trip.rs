//! Undo gives the tree before a task, redo the tree after it, and the patch turns one into the other.

use proptest::collection::vec;
use proptest::prelude::*;

use super::support::{action, seeded};
use super::*;

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn undo_and_redo_restore_each_state_byte_for_byte(
        dirt in vec(action(), 0..6),
        tasks in vec(vec((action(), any::<bool>()), 1..5), 1..3),
        conversion in prop::sample::select(&["", "", "git config core.autocrlf true", "echo '* text=auto' > .git/info/attributes"][..]),
    ) {
        let scene = Scene::new(Repo::new(), &format!("{conversion}\n{}", dirt.join("\n")));
        for calls in tasks {
            scene.round_trip(|recorder| {
                for (script, then_a_file_tool) in calls {
                    scene.call(recorder, None, &script);
                    if then_a_file_tool {
                        scene.call(recorder, Some("made/by tool"), "mkdir -p made; echo x >> 'made/by tool'");
                    }
                }
            });
        }
    }
}

#[test]
fn exact_bytes_survive_whatever_git_stores() {
    let settle = "sleep .05; commit; sleep .05; git status";
    let submodule = "git init -q sm; (cd sm; echo one>f; sleep .05; commit); git submodule add -q ./sm sm; commit";
    for (format, dirt, work) in [
        (
            "",
            format!("echo '* text' > .gitattributes; printf 'mixed\\r\\nends\\n' > a; {settle}"),
            "echo x > a",
        ),
        (
            "",
            format!(
                "git config filter.u.clean 'tr a-z A-Z'; echo 'f filter=u' > .gitattributes; echo low > f; {settle}"
            ),
            "rm f",
        ),
        (
            "",
            "echo staged > a; git add a".into(),
            "git reset -q --hard; git prune --expire=now",
        ),
        (
            "",
            "echo secret > key; chmod 600 key".into(),
            "rm key; chmod 640 a; printf 'no newline' > b; : > empty",
        ),
        (
            "",
            "echo x > $'n\\xe9\\n\"'".into(),
            "echo y >> n*; echo z > '公共 函数'; printf '\\0' > $'tab\\t'",
        ),
        ("", submodule.into(), "echo two >> sm/f; echo new > sm/g"),
        (
            "--object-format=sha256",
            String::new(),
            "printf '\\0' >> a; rm b; echo n > n",
        ),
        (
            "--ref-format=reftable",
            String::new(),
            "echo x >> a; commit",
        ),
    ] {
        let scene = Scene::new(Repo::init(format), &dirt);
        assert!(
            !scene
                .round_trip(|recorder| scene.call(recorder, None, work))
                .files
                .is_empty(),
            "{work}"
        );
    }
}

#[test]
fn undo_removes_the_folders_that_the_task_made_and_no_others() {
    let scene = Scene::new(Repo::new(), "mkdir -p empty/inner");
    let mut recorder = scene.start("child");
    scene.call(&mut recorder, None, "mkdir -p made/deep empty/inner/made");
    scene.call(&mut recorder, None, "touch made/deep/f empty/inner/made/f");
    let receipt = finish(recorder).receipt.unwrap();
    scene.restore(&receipt, Direction::Undo).unwrap();
    assert_eq!(
        scene
            .repo
            .sh("find . -name .git -prune -o -type d -print | sort | xargs"),
        ". ./empty ./empty/inner ./sub\n"
    );
}

#[test]
fn folders_come_back_with_their_modes() {
    let scene = Scene::new(
        Repo::new(),
        "mkdir -m 700 keys; echo k > keys/k; mkdir logs; mkdir -m 750 open",
    );
    let modes = || {
        scene
            .repo
            .sh("stat -c '%a %n' keys logs open 2>/dev/null | xargs")
    };
    let (before, record) = (modes(), scene.task("rm -r keys logs; chmod 777 open"));
    assert_eq!(scene.undo(&record).folders, ["keys", "logs", "open"]);
    assert_eq!(modes(), before);
    scene
        .restore(&record.receipt.unwrap(), Direction::Redo)
        .unwrap();
    assert_eq!(modes(), "777 open\n");
}

#[test]
fn redo_gives_the_tree_as_the_undo_found_it() {
    let scene = Scene::new(Repo::new(), "");
    let record = scene.task("echo n > n; sed -i 1s/1/one/ big");
    scene.repo.sh("chmod 600 n; echo mine >> big");
    let edited = scene.repo.work_tree();
    scene.undo(&record);
    assert_eq!(
        scene.repo.sh("ls n 2>/dev/null || sed -n '1p;$p' big"),
        "1\nmine\n"
    );
    scene
        .restore(&record.receipt.unwrap(), Direction::Redo)
        .unwrap();
    assert_eq!(scene.repo.work_tree(), edited);
}

#[test]
fn the_patch_names_what_it_leaves_out() {
    let dirt = "echo 'u working-tree-encoding=UTF-16' > .gitattributes; echo one | iconv -t UTF-16 > u; commit";
    let scene = Scene::new(Repo::new(), dirt);
    let record = scene
        .task("echo two | iconv -t UTF-16 > u; echo x >> a; head -c 5000000 /dev/zero > zeros");
    assert!(
        record.summary.contains("The patch leaves out: u, zeros"),
        "{}",
        record.summary
    );
    scene.undo(&record);
    scene.repo.sh(&format!(
        "test -z \"$(git status --porcelain)\"; git apply '{}'; grep -q x a",
        record.receipt.unwrap().patch_path
    ));
}

#[test]
fn a_diff_past_its_budget_still_applies() {
    let scene = Scene::new(Repo::new(), "seq 150000 > rows; commit");
    let receipt = scene.round_trip(|recorder| {
        scene.call(
            recorder,
            None,
            "shuf --random-source=rows -o ../rows rows; cat ../rows > rows",
        )
    });
    assert!(receipt.files[0].lines_added > 100_000);
}

#[test]
fn undo_says_what_is_still_staged() {
    let scene = Scene::new(Repo::new(), "echo mine >> b; git add b");
    let record = scene.task("git mv a c; echo x >> b");
    assert_eq!(
        record.receipt.as_ref().unwrap().files[2]
            .moved_from
            .as_deref(),
        Some("a")
    );
    assert_eq!(scene.undo(&record).staged, ["a", "c"]);
}
