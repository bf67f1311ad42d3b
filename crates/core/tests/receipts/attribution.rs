//! Whose receipt a change goes on.

use super::*;

#[test]
fn a_file_that_a_tool_named_is_that_tasks_alone() {
    let scene = Scene::new(Repo::new(), "");
    let (mut writer, mut tester) = (scene.start("writer"), scene.start("tester"));
    open_shell(&mut tester);
    scene.call(&mut writer, Some("new/x"), "mkdir new; echo x > new/x");
    let [writer, tester] = [writer, tester].map(finish);
    assert_eq!(listed(&writer), ["added new/x"]);
    assert_eq!((listed(&tester), tester.changed_files), (vec![], vec![]));
}

#[test]
fn overlapping_shells_share_only_what_no_scope_settles() {
    let scene = Scene::new(Repo::new(), "");
    let (mut left, mut right) = (
        scene.start_in("", "left", Some("a")),
        scene.start_in("", "right", Some("sub/**")),
    );
    open_shell(&mut left);
    scene.call(&mut right, None, "echo x | tee -a a b sub/s");
    assert_eq!(listed(&finish(left)), ["modified a?", "modified b?"]);
    assert_eq!(listed(&finish(right)), ["modified b?", "modified sub/s?"]);
}

#[test]
fn a_shell_change_outside_the_scope_is_ambiguous() {
    let scene = Scene::new(Repo::new(), "");
    let mut recorder = scene.start_in("", "child", Some("sub/**"));
    scene.call(&mut recorder, None, "echo x | tee -a a sub/s");
    let record = finish(recorder);
    assert_eq!(listed(&record), ["modified a?", "modified sub/s"]);
    scene.undo(&record);
    assert_eq!(scene.repo.sh("git status --porcelain"), " M a\n");
    assert_eq!(record.receipt.unwrap().out_of_scope, ["a"]);
}

#[test]
fn tasks_in_nested_repositories_see_each_others_calls() {
    let scene = Scene::new(
        Repo::new(),
        "git init -q inner; (cd inner; echo i > i; commit)",
    );
    let (mut outer, mut inner) = (scene.start("outer"), scene.start_in("inner", "inner", None));
    open_shell(&mut outer);
    scene.call(&mut inner, None, "echo x | tee -a a inner/i");
    assert_eq!(listed(&finish(outer)), ["modified a", "modified inner/i?"]);
    assert_eq!(listed(&finish(inner)), ["modified i?"]);
}

#[test]
fn a_folder_of_repositories_is_covered() {
    let dirt = "for r in api apps/web; do git init -q $r; (cd $r; echo a > a; commit); done; echo n > notes";
    let scene = Scene::new(Repo::without_git(), dirt);
    let (before, mut recorder) = (scene.repo.work_tree(), scene.start("child"));
    scene.call(&mut recorder, None, "echo x >> api/a; rm apps/web/a");
    scene.call(&mut recorder, Some("notes"), "echo x >> notes");
    let record = finish(recorder);
    assert_eq!(
        listed(&record),
        ["modified api/a", "deleted apps/web/a", "modified notes"]
    );
    scene.undo(&record);
    assert_eq!(scene.repo.work_tree(), before);
}

#[test]
fn what_cannot_be_seen_never_reads_as_unchanged() {
    let ignored = "echo out/ > .gitignore; commit; mkdir out";
    let ignored_repository = format!("{ignored}; git init -q out");
    for (repo, dirt, folder) in [
        (Repo::without_git(), "mkdir out", ""),
        (Repo::new(), ignored, "out"),
        (Repo::new(), &ignored_repository, ""),
    ] {
        let scene = Scene::new(repo, dirt);
        let mut recorder = scene.start_in(folder, "child", None);
        scene.call(&mut recorder, None, "echo x > out/f");
        let record = finish(recorder);
        assert!(
            record.unavailable.is_some() && record.summary.contains("no changes seen"),
            "{record:?}"
        );
    }
    let scene = Scene::new(Repo::new(), &ignored_repository);
    let mut recorder = scene.start_in("out", "child", None);
    scene.call(&mut recorder, None, "echo x > out/f");
    assert_eq!(listed(&finish(recorder)), ["added f"]);
}

#[test]
fn the_monitor_misses_nothing_when_its_queue_overflows() {
    let scene = Scene::new(Repo::new(), "");
    let (mut first, mut second) = (scene.start("first"), scene.start("second"));
    let is_watched = |_| {
        scene.call(&mut first, None, "sleep 0.05");
        let trees = subagents_core::worktree::monitor_status().trees;
        trees
            .iter()
            .any(|tree| tree.root == scene.repo.cwd() && tree.watched_folders > 0)
    };
    assert!((0..200).any(is_watched), "the monitor never started");
    let flood = "n=$(cat /proc/sys/fs/inotify/max_queued_events); for ((i = 0; i < n; i++)); do : > x; : > y; done; rm x y";
    scene.call(
        &mut first,
        None,
        &format!("{flood}; mkdir late; echo x | tee -a a late/f"),
    );
    scene.call(&mut second, None, "echo x >> late/f");
    assert_eq!(listed(&finish(first)), ["modified a", "added late/f"]);
    assert_eq!(listed(&finish(second)), ["modified late/f"]);
}

#[test]
fn ignore_rules_agree_with_git() {
    const PATTERNS: &[&str] = &[
        "*.o",
        "!keep.o",
        "/top",
        "d/",
        "!d/",
        "d/*",
        "!d/f",
        "**/deep",
        "d/**/f",
        "[a-f]",
        "[!f]",
        "[[:digit:]]*",
        "\\#h",
        "#h",
        "sp\\ ",
        "sp ",
        "*.{o,a}",
        "e/**",
        "!*/",
        "*",
        "F",
        "f\r",
        "\u{feff}top",
        "?",
        "d/e",
        "\\!x",
    ];
    const FILES: &str = "x.o keep.o top f F '#h' 'sp ' sp 1st '!x' deep 'x.{o,a}'";
    let mut random = fastrand::Rng::with_seed(20_261_225);
    for _ in 0..25 {
        let scene = Scene::new(Repo::without_git(), "git init -q; mkdir -p d/e e");
        for file in [".gitignore", "d/.gitignore", ".git/info/exclude"] {
            let rules: Vec<&str> = (0..random.usize(..5))
                .map(|_| PATTERNS[random.usize(..PATTERNS.len())])
                .collect();
            std::fs::write(scene.repo.root.join(file), rules.join("\n")).unwrap();
        }
        scene
            .repo
            .sh(&format!("git config core.ignoreCase {}", random.bool()));
        let record = scene.task(&format!(
            "for d in . d d/e e; do (cd $d; touch {FILES}); done"
        ));
        let verdicts = scene
            .repo
            .sh("find * -type f ! -name .gitignore | git check-ignore --stdin -nv || :");
        let is_shown =
            |rule: &str| rule == "::" || rule.splitn(3, ':').nth(2).unwrap().starts_with('!');
        let shown = verdicts
            .split('\n')
            .filter_map(|line| line.rsplit_once('\t'))
            .filter(|(rule, _)| is_shown(rule));
        let mut expected: Vec<String> = shown.map(|(_, path)| format!("added {path}")).collect();
        expected.sort();
        assert_eq!(listed(&record), expected, "{verdicts}");
    }
}
