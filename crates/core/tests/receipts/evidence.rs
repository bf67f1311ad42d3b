//! What a call's command, and git's reflog, show about who made a change.

use std::time::{Duration, Instant};

use subagents_core::receipt::Caller;

use super::*;

fn open(recorder: &mut Recorder, command: &str) {
    recorder.before(ToolCall {
        id: command.into(),
        command: Some(command.into()),
        ..ToolCall::default()
    });
}

fn outlast_a_brief_call() {
    std::thread::sleep(Duration::from_millis(1100));
}

/// The task's own files, marked as by [`listed`].
fn own(record: &TaskRecord) -> Vec<String> {
    let files = listed(record)
        .into_iter()
        .zip(&record.receipt.as_ref().unwrap().files);
    let own = files.filter(|(_, file)| file.attribution != Attribution::External);
    own.map(|(line, _)| line).collect()
}

impl Scene {
    /// A task that runs each command as a call.
    fn commands(&self, commands: &[&str]) -> TaskRecord {
        let mut recorder = self.start("child");
        for command in commands {
            open(&mut recorder, command);
            self.repo.try_sh(command);
            recorder.after(command);
        }
        finish(recorder)
    }

    /// A task whose one call gives `command`, while `script` is what happens.
    fn during(&self, command: &str, script: &str) -> TaskRecord {
        let mut recorder = self.start("child");
        open(&mut recorder, command);
        self.repo.sh(script);
        finish(recorder)
    }

    /// The branch `theirs` is one commit ahead: it changes `big`'s first line and `b`, and adds `new/n`.
    fn behind() -> Self {
        let ahead = "git checkout -qb theirs; { echo theirs; seq 2 100; } > big; echo theirs > b; mkdir new; echo n > new/n; commit";
        Self::new(Repo::new(), &format!("{ahead}; git checkout -q main"))
    }
}

#[test]
fn a_long_call_is_certain_only_of_what_its_command_explains() {
    let scene = Scene::new(Repo::new(), "ln -s sub link");
    let command = "echo x >> a; mkdir -p d/e; echo x >> link/s; npm test";
    let record = scene.during(
        command,
        "echo x | tee -a a sub/s NOTES.md; mkdir -p d/e; sleep 1.1",
    );
    assert_eq!(
        own(&record),
        ["added NOTES.md?", "modified a", "modified sub/s"]
    );
    let commands = record
        .receipt
        .iter()
        .flat_map(|receipt| &receipt.files)
        .map(|file| file.command.as_deref());
    assert_eq!(Vec::from_iter(commands), [Some(command), None, None]);
    scene.undo(&record);
    assert_eq!(
        scene.repo.sh("git status --porcelain; test ! -e d"),
        "?? NOTES.md\n?? link\n"
    );
}

#[test]
fn a_brief_call_is_certain_unless_the_user_is_editing_the_file() {
    // On a busy machine a call may not be brief, and is then made again.
    let record = (0..20).find_map(|_| {
        let scene = Scene::new(Repo::new(), "echo mine >> b");
        let (mut recorder, began) = (scene.start("child"), Instant::now());
        open(&mut recorder, "./generate");
        scene.repo.sh("echo x | tee -a a b");
        recorder.after("./generate");
        (began.elapsed() < Duration::from_secs(1)).then(|| finish(recorder))
    });
    assert_eq!(own(&record.unwrap()), ["modified a", "modified b?"]);
}

#[test]
fn a_scan_early_in_a_long_call_does_not_make_it_brief() {
    let scene = Scene::new(Repo::new(), "");
    let mut tester = scene.start("tester");
    open(&mut tester, "npm test");
    scene.repo.sh("echo mine > NOTES.md");
    assert!(own(&scene.commands(&["ls"])).is_empty());
    outlast_a_brief_call();
    assert_eq!(own(&finish(tester)), ["added NOTES.md?"]);
}

#[test]
fn a_command_that_names_its_file_is_the_author_and_one_that_reads_is_none() {
    let scene = Scene::new(Repo::new(), "");
    assert!(own(&scene.during("cat a | grep -c x > /dev/null", "echo mine >> b")).is_empty());
    let mut tester = scene.start("tester");
    open(&mut tester, "npm test");
    let record = scene.commands(&["cd sub && sed -i.bak s/s/t/ s && rm s.bak"]);
    assert_eq!(own(&record), ["modified sub/s"]);
    assert!(own(&finish(tester)).is_empty());
}

#[test]
fn a_formatter_explains_layout_alone() {
    let scene = Scene::new(Repo::new(), "echo '* a' | tee c.js c.md; commit");
    let record = scene.during(
        "npx prettier --write .",
        "echo 'a a a;' > a; echo mine >> b; echo '- a' | tee c.js c.md; sleep 1.1",
    );
    assert_eq!(
        own(&record),
        [
            "modified a",
            "modified b?",
            "modified c.js?",
            "modified c.md"
        ]
    );

    // A script may be a formatter too, which is harmless on the task's own text.
    let mut recorder = scene.start("child");
    scene.call(&mut recorder, Some("new"), "echo 'f(x )' > new");
    open(&mut recorder, "npm run format");
    scene
        .repo
        .sh("echo 'f(x);' > new; echo ' sss' > sub/s; sleep 1.1");
    assert_eq!(own(&finish(recorder)), ["added new", "modified sub/s?"]);
}

#[test]
fn a_rewind_asks_about_a_change_that_the_user_can_have_made() {
    let scene = Scene::new(Repo::new(), "");
    let mut recorders = [scene.start("left"), scene.start("right")];
    recorders
        .iter_mut()
        .for_each(|recorder| open(recorder, "echo x >> a; npm test"));
    scene.repo.sh("echo x | tee -a a NOTES.md");
    let [left, _] = recorders.map(finish);
    let record = scene.in_store(&format!("cat records/{}.json", left.receipt.unwrap().id));
    let record: serde_json::Value = serde_json::from_str(&record).unwrap();
    assert_eq!(
        record["steps"]["a"][0]["suspects"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(record["edits"]["NOTES.md"]["ambiguous"], true);
    assert!(
        record["steps"]["NOTES.md"].is_null() && record["edits"]["NOTES.md"]["suspects"].is_null()
    );
}

#[test]
fn what_the_users_command_changes_is_not_the_agents() {
    let scene = Scene::new(Repo::new(), "");
    let (mut agent, mut user) = (scene.start("agent"), scene.start("user"));
    open(&mut agent, "echo x >> a; npm test");
    user.before(ToolCall {
        command: Some("echo mine >> b".into()),
        caller: Some(Caller::User),
        ..ToolCall::default()
    });
    scene.repo.sh("echo x >> a; echo mine >> b");
    assert!(own(&finish(user)).is_empty());
    assert_eq!(own(&finish(agent)), ["modified a"]);
}

#[test]
fn a_receipt_keeps_no_secret_of_a_command() {
    let scene = Scene::new(
        Repo::new(),
        "echo .env > .gitignore; echo DB_PASSWORD=correct-horse > .env; commit",
    );
    for (command, script, kept) in [
        (
            "echo >> a; login correct-horse now",
            "",
            "echo >> a; login …",
        ),
        ("echo >> a; API_KEY=abc npm test", "", "echo >> a; …"),
        (
            "echo >> a; curl -H 'Authorization: Bearer abc'",
            "",
            "echo >> a; curl -H …",
        ),
        ("echo >> a; db --password abc", "", "echo >> a; db …"),
        (
            "echo >> a; psql postgres://me:abc@host",
            "",
            "echo >> a; psql …",
        ),
        ("cat >> a <<E\nabc\nE", "", "cat >> a <<E …"),
        (
            "echo PIN=12 | tee -a a .env",
            "echo PIN=12 >> .env",
            "echo …",
        ),
        ("echo >> a\n\u{1b}[2Jls", "", "echo >> a [2Jls"),
    ] {
        let record = scene.during(command, &format!("echo x >> a; {script}"));
        let record = scene.in_store(&format!("cat records/{}.json", record.receipt.unwrap().id));
        let record: serde_json::Value = serde_json::from_str(&record).unwrap();
        assert_eq!(record["edits"]["a"]["command"], kept);
    }
}

#[test]
fn a_checkout_is_one_line_and_undo_leaves_it() {
    let scene = Scene::behind();
    let record = scene.commands(&["git checkout -q theirs"]);
    let receipt = record.receipt.as_ref().unwrap();
    assert!(receipt.files.is_empty() && !receipt.committed && record.committed);
    assert!(
        record
            .summary
            .contains("Git moved HEAD from main to theirs."),
        "{}",
        record.summary
    );
    assert_eq!(
        receipt.moves.as_ref().unwrap()[0].back,
        ["checkout", "main"]
    );
    let copies = format!(
        "find . -name \"*$(git -C '{}' rev-parse theirs:b | cut -c3-)\"",
        scene.repo.cwd()
    );
    assert_eq!(scene.in_store(&copies), "");

    let record = scene.commands(&["git checkout -q main"]);
    scene.undo(&record);
    assert_eq!(scene.repo.sh("git status --porcelain; test ! -e new"), "");
}

#[test]
fn undo_takes_back_the_tasks_edit_and_keeps_what_git_brought() {
    let (pull, edit, commit) = (
        "git pull -q --rebase --autostash . theirs",
        "echo own >> big",
        "git commit -qam own",
    );
    let branch = format!(
        "git checkout -qb f; {edit}; {commit}; git checkout -q main; {pull}; git merge -q --no-edit f"
    );
    for steps in [
        &[pull, edit][..],
        &[edit, pull],
        &[pull, edit, commit],
        &[edit, commit, pull],
        &[&branch],
    ] {
        for calls in [steps, &[&steps.join(" && ")]] {
            let scene = Scene::behind();
            let record = scene.commands(calls);
            assert_eq!(own(&record), ["modified big"], "{calls:?}");
            let receipt = record.receipt.as_ref().unwrap();
            assert_eq!(
                (receipt.files[0].lines_added, receipt.files[0].lines_removed),
                (1, 0),
                "{calls:?}"
            );
            assert_eq!(
                receipt.committed,
                calls.concat().contains(commit),
                "{calls:?}"
            );
            assert_eq!(record.warnings, [""; 0], "{calls:?}");
            scene.undo(&record);
            assert_eq!(scene.repo.sh("git diff theirs"), "", "{calls:?}");
        }
    }
}

#[test]
fn work_that_a_move_discards_or_leaves_in_place_is_not_gits() {
    let scene = Scene::behind();
    scene.repo.sh("echo mine >> b");
    let record = scene.commands(&["git checkout -qf theirs"]);
    assert_eq!(
        (own(&record), record.lost_work.len()),
        (vec!["modified b".into()], 1)
    );
    scene.undo(&record);
    assert_eq!(scene.repo.sh("cat b; git checkout -q b"), "bbb\nmine\n");

    scene.undo(&scene.commands(&["git reset -q HEAD~1 && echo own >> b"]));
    assert_eq!(scene.repo.sh("cat b"), "theirs\n");
}

#[test]
fn without_a_reflog_the_command_tells_a_move_from_a_commit() {
    let scene = Scene::behind();
    scene
        .repo
        .sh("git config core.logAllRefUpdates false; rm -r .git/logs");
    let record = scene.commands(&["git merge -q theirs", "echo own >> a; git commit -qam own"]);
    assert_eq!(own(&record), ["modified a"]);
    assert_eq!(
        record.receipt.unwrap().moves.unwrap()[0].back[..2],
        ["reset", "--keep"]
    );
}

#[test]
fn a_write_through_a_new_hard_link_is_the_tasks_although_the_monitor_misses_it() {
    let scene = Scene::new(Repo::new(), "echo dist > .gitignore; commit; mkdir dist");
    // The first task starts the monitor.
    scene.commands(&["sleep .2; touch dist/x"]);
    let record = scene.commands(&[
        "ln a dist/a; echo x >>dist/a; sleep .02",
        "sleep .02; touch dist/y",
    ]);
    assert_eq!(own(&record), ["modified a"]);
}
