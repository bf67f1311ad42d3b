//! The guard stops a call that would destroy someone else's work, and no other.

use subagents_core::receipt::{GuardedCall, GuardedWrite, SeenText};

use super::*;

impl Scene {
    /// Starts a prompt of the main agent in one conversation.
    pub(super) fn start_prompt(&self) -> Recorder {
        let about = serde_json::json!({"source": "prompt", "conversation": "talk"});
        let options = RecordOptions {
            cwd: self.repo.cwd().to_string(),
            label: "main agent".into(),
            about: Some(serde_json::from_value(about).unwrap()),
            limits: Some(self.limits.clone()),
            ..Default::default()
        };
        self.receipts.record(options).unwrap()
    }

    /// Asks the guard about a call, and runs it unless it is stopped. Gives the reason if it is.
    fn attempt(&self, recorder: &mut Recorder, call: &GuardedCall) -> Option<String> {
        let paths = call.write.as_ref().map(|write| [&write.path]);
        let opened = serde_json::json!({"id": call.id, "paths": paths, "command": call.command});
        recorder.before(serde_json::from_value(opened).unwrap());
        let verdict = recorder.guard(call);
        assert_eq!(verdict.needs_seen, None);
        if verdict.stop.is_none() {
            match &call.write {
                Some(write) => {
                    std::fs::write(self.repo.root.join(&write.path), &write.content).unwrap()
                }
                None => _ = self.repo.sh(call.command.as_ref().unwrap()),
            }
            recorder.after(&call.id);
        }
        verdict.stop
    }
}

fn shell(command: &str) -> GuardedCall {
    GuardedCall {
        id: "call".into(),
        command: Some(command.into()),
        seen: Some(Vec::new()),
        ..Default::default()
    }
}

/// A `write` by an agent that has been shown `seen`.
fn write(path: &str, content: &str, seen: &str) -> GuardedCall {
    GuardedCall {
        id: "call".into(),
        write: Some(GuardedWrite {
            path: path.into(),
            content: content.into(),
        }),
        seen: Some(vec![SeenText {
            text: seen.into(),
            path: None,
        }]),
        ..Default::default()
    }
}

fn repeated(call: GuardedCall) -> GuardedCall {
    GuardedCall {
        is_repeated: Some(true),
        ..call
    }
}

fn victims(record: &TaskRecord) -> Vec<Option<&str>> {
    Vec::from_iter(record.lost_work.iter().map(|loss| loss.victim.as_deref()))
}

const DIRT: &str = "git branch docs; echo mine >> a; mkdir docs; echo mine > docs/notes";

#[test]
fn a_child_is_stopped_before_it_takes_the_users_work() {
    let scene = Scene::new(Repo::new(), DIRT);
    let mut child = scene.start("child");
    scene.call(&mut child, Some("b"), "echo own >> b");
    scene.call(&mut child, Some("a"), "echo own >> a");
    for (command, file) in [
        ("git reset --hard", "a"),
        ("git checkout a", "a"),
        ("git checkout -f docs", "a"),
        ("cd docs && git restore ../a", "a"),
        ("git stash", "a"),
        ("git stash -u -- docs", "docs/notes"),
        ("git clean -fd", "docs/notes"),
        ("git add -A && git commit -m all", "a"),
        ("git commit -am all", "a"),
        ("rm -rf docs", "docs/notes"),
        ("find . -name 'note*' -delete", "docs/notes"),
        ("cat > a <<END\naaa\nown\nEND", "a"),
    ] {
        let stop = scene.attempt(&mut child, &shell(command)).expect(command);
        let shown = format!("\n{file}, changed by the user:\n  +mine\n");
        assert!(
            stop.contains(&shown) && !stop.contains("+own"),
            "{command}: {stop}"
        );
    }
    assert_eq!(
        scene.attempt(&mut child, &repeated(shell("git reset -q --hard"))),
        None
    );
    assert_eq!(victims(&finish(child)), [None]);
}

#[test]
fn a_command_that_takes_nobody_elses_work_runs() {
    let scene = Scene::new(Repo::new(), DIRT);
    let mut child = scene.start("child");
    for command in [
        "echo own >> b; echo own > new; echo own > other",
        "git checkout -q b; rm new; echo again > other",
        "git checkout -q docs",
        "git clean -fq",
        "git clean -fdq -e notes",
        "git clean -nd; git stash list; git reset -q",
        "echo own > new; git add new && git commit -qm own",
        "echo more >> b; git add -A -- . ':!a' ':(exclude)docs' && git commit -qm own",
        "find . -name notes -mtime +30 -delete",
        "grep -rl nowhere docs | xargs rm -f",
        "sort a > sorted && mv sorted a",
        "mkdir inner && cd inner && git init -q && git clean -fd",
        "cd inner && git reset -q --hard",
        "rm -rf \"$UNSET\" inner",
        "git add a; echo own >> a",
        "git checkout a",
    ] {
        assert_eq!(
            scene.attempt(&mut child, &shell(command)),
            None,
            "{command}"
        );
    }
    assert_eq!(finish(child).warnings, [""; 0]);
}

#[test]
fn the_main_agent_is_stopped_only_for_an_agent_that_still_runs() {
    let scene = Scene::new(Repo::new(), "echo mine >> a");
    let (mut main, mut child) = (scene.start_prompt(), scene.start("child"));
    scene.call(&mut child, Some("b"), "echo theirs >> b");
    assert_eq!(scene.attempt(&mut main, &shell("git checkout -q a")), None);
    let stop = scene.attempt(&mut main, &shell("git stash -q")).unwrap();
    assert!(
        stop.contains("b, changed by child (still running):\n  +theirs"),
        "{stop}"
    );
    finish(child);
    assert_eq!(scene.attempt(&mut main, &shell("git stash -q")), None);
}

#[test]
fn the_main_agents_commit_is_warned_of_only_for_the_users_work() {
    let scene = Scene::new(Repo::new(), "echo mine >> a");
    scene.task("echo child >> b");
    let mut main = scene.start_prompt();
    scene.call(&mut main, Some("a"), "echo own >> a");
    assert_eq!(
        scene.attempt(&mut main, &shell("git add -A && git commit -qm all")),
        None
    );
    assert_eq!(
        finish(main).warnings,
        ["WARNING: main agent committed changes that were not its own: a"]
    );
}

#[test]
fn a_stale_write_is_stopped_and_its_repeat_raises_an_alert() {
    let scene = Scene::new(Repo::new(), "");
    scene.task("echo 'their line' >> a");
    let (mut late, stale) = (scene.start("late"), write("a", "aaa\nown\n", "aaa"));
    let stop = scene.attempt(&mut late, &stale).unwrap();
    assert!(
        stop.contains("a, changed by child:\n  +their line\n"),
        "{stop}"
    );
    assert_eq!(scene.attempt(&mut late, &repeated(stale)), None);
    assert_eq!(victims(&finish(late)), [Some("child")]);
}

#[test]
fn a_write_may_drop_what_the_agent_has_seen_and_reformat_what_it_has_not() {
    for (content, seen) in [
        ("aaa\nother\n", "aaa\ncall('x', y)"),
        ("aaa\n", "     2\tcall('x', y)"),
        ("aaa\n", "a:2:call('x', y)"),
        ("aaa\n", "+call('x', y)"),
        ("aaa\n  call(\"x\", y);\n", ""),
        ("call(\n  'x',\n  y,\n)\n", ""),
    ] {
        let scene = Scene::new(Repo::new(), "echo \"call('x', y)\" >> a");
        let mut child = scene.start("child");
        assert_eq!(
            scene.attempt(&mut child, &write("a", content, seen)),
            None,
            "{content}"
        );
        assert_eq!(finish(child).warnings, [""; 0], "{content}");
    }
}

#[test]
fn an_agents_own_changes_in_earlier_prompts_do_not_stop_its_write() {
    let scene = Scene::new(Repo::new(), "");
    for script in ["echo generated >> a", "echo again >> a"] {
        let mut earlier = scene.start_prompt();
        scene.attempt(&mut earlier, &shell(script));
        finish(earlier);
    }
    let mut main = scene.start_prompt();
    assert_eq!(scene.attempt(&mut main, &write("a", "new\n", "")), None);
    scene.repo.sh("echo mine >> a");
    let stop = scene
        .attempt(&mut main, &write("a", "newer\n", ""))
        .unwrap();
    assert!(stop.contains("the user:\n  +mine\nRead"), "{stop}");
}

#[test]
fn a_stop_shows_nothing_private() {
    let dirt =
        "echo .env >> .git/info/exclude; echo API_KEY=sk4f9a8b7c6d5e4f3a > .env; cp .env copy";
    let scene = Scene::new(Repo::new(), dirt);
    let mut child = scene.start("child");
    for call in [
        write(".env", "", ""),
        write("copy", "", ""),
        shell("git clean -f"),
    ] {
        let stop = scene.attempt(&mut child, &call).unwrap();
        assert!(
            stop.contains("not shown") && !stop.contains("sk4f"),
            "{stop}"
        );
    }
}

const IGNORED: &str = "printf '%s\\n' data '*.db' node_modules cached >> .git/info/exclude
    mkdir -p data/deep node_modules cached; echo one > data/deep/one; echo two > my.db
    seq 999 > node_modules/large; seq 999 > cached/large; touch cached/CACHEDIR.TAG";

#[test]
fn ignored_files_are_kept_before_a_command_deletes_them() {
    for command in [
        "rm -rf data my.db",
        "git clean -fdxq",
        "rm data/deep/* *.db",
    ] {
        let mut scene = Scene::new(Repo::new(), IGNORED);
        scene.limits.max_file_bytes = 1000;
        let mut main = scene.start_prompt();
        assert_eq!(scene.attempt(&mut main, &shell(command)), None, "{command}");
        let record = finish(main);
        assert_eq!(listed(&record), ["deleted data/deep/one", "deleted my.db"]);
        scene.undo(&record);
        assert_eq!(scene.repo.sh("cat data/deep/one my.db"), "one\ntwo\n");
    }
}

#[test]
fn a_deletion_of_what_cannot_be_kept_is_stopped() {
    let mut scene = Scene::new(
        Repo::new(),
        &format!("{IGNORED}; seq 999 | tee data/large > video"),
    );
    scene.limits.max_file_bytes = 1000;
    let mut main = scene.start_prompt();
    for (command, file) in [("rm -r data", "data/large"), ("rm video", "video")] {
        let stop = scene.attempt(&mut main, &shell(command)).expect(command);
        assert!(stop.contains(&format!("a copy of: {file}.")), "{stop}");
    }
    let off = GuardedCall {
        is_off: Some(true),
        ..shell("rm video")
    };
    for call in [
        shell("rm -rf node_modules cached"),
        shell("seq 999 > own.db"),
        shell("rm own.db"),
        off,
    ] {
        assert_eq!(scene.attempt(&mut main, &call), None, "{call:?}");
    }
}

#[test]
fn a_failed_command_is_told_what_other_agents_changed_meanwhile() {
    let scene = Scene::new(Repo::new(), "");
    let (mut tester, mut other) = (scene.start("tester"), scene.start("other"));
    scene.call(&mut other, Some("b"), "echo earlier >> b");
    open_shell(&mut tester);
    scene.call(&mut other, Some("a"), "echo broken >> a");
    let note = tester.after_failing("shell").unwrap();
    assert!(note.contains("ran, other changed a. "), "{note}");
    open_shell(&mut tester);
    scene.repo.sh("echo own >> a");
    assert_eq!(tester.after_failing("shell"), None);
}

#[test]
fn where_scans_miss_the_shell_only_a_stale_read_stops_a_write() {
    let scene = Scene::new(Repo::new(), IGNORED);
    let mut main = scene.start_prompt();
    let mut stale = write("data/deep/one", "new\n", "as it was");
    stale.seen.as_mut().unwrap()[0].path = Some("data/deep/one".into());
    assert!(scene.attempt(&mut main, &stale).is_some());
    for call in [
        shell("seq 3 | tee data/made"),
        write("data/made", "new\n", ""),
    ] {
        assert_eq!(scene.attempt(&mut main, &call), None, "{call:?}");
    }
}
