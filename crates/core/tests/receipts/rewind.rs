//! A rewind is exact, however the tasks' calls interleaved, and marks only what it took back.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use proptest::prelude::*;
use subagents_core::history::{
    ReceiptLookup, ReceiptState, RewindPlan, RewindRequest, UnrewindRequest,
};

use super::*;

impl Scene {
    /// Starts a task of the one conversation.
    fn join(&self, label: &str) -> Recorder {
        // Receipts are dated to the millisecond.
        std::thread::sleep(Duration::from_millis(2));
        let about = serde_json::json!({ "source": "delegate", "conversation": "c", "entry": "e" });
        let options = RecordOptions {
            cwd: self.repo.cwd().into(),
            label: label.into(),
            about: Some(json::convert(about).unwrap()),
            limits: Some(self.limits.clone()),
            ..Default::default()
        };
        self.receipts.record(options).unwrap()
    }

    fn turn(&self, script: &str) -> String {
        let mut recorder = self.join("turn");
        self.call(&mut recorder, None, script);
        finish(recorder).receipt.unwrap().id
    }

    fn rewind_request(&self) -> RewindRequest {
        RewindRequest {
            cwd: self.repo.cwd().into(),
            entries: vec!["e".into()],
            ..Default::default()
        }
    }

    fn rewind(&self) -> Result<RewindPlan> {
        History::new(&self.agent_dir).rewind(&self.rewind_request())
    }

    fn unrewind(&self) {
        let request = UnrewindRequest {
            cwd: self.repo.cwd().into(),
            ..Default::default()
        };
        History::new(&self.agent_dir).unrewind(&request).unwrap();
    }

    fn state(&self, id: &str) -> ReceiptState {
        let lookup = ReceiptLookup {
            cwd: self.repo.cwd().into(),
            name: Some(id.into()),
            ..Default::default()
        };
        History::new(&self.agent_dir).find(&lookup).unwrap().state
    }
}

#[test]
fn overlapping_tasks_are_rewound_to_the_first_bytes() {
    // Each step is a script, after the tasks whose calls are open.
    for steps in [
        &["A echo 0 >a", "B git checkout -q a", "A echo 2 >a"][..],
        &["A echo 1 >n", "AB rm n", "A echo 2 >n"],
        &["A echo 1 >>a", "AB echo 2 >>a"],
        &["A chmod 600 a", "B chmod 755 a", "A chmod 644 a; echo x >a"],
        &[
            "A mkdir d",
            "B rmdir d",
            "A mkdir d",
            "A rmdir d; echo x >a",
        ],
        &["A mv a n", "B mv n m; mkdir a", "A mv m a/m"],
        &["A seq 9999 >a", "B echo small >a"],
    ] {
        let mut scene = Scene::new(Repo::new(), "");
        scene.limits.max_file_bytes = 1000;
        let look = || (scene.repo.work_tree(), scene.repo.sh("ls"));
        let (before, mut tasks) = (look(), [("A", scene.join("A")), ("B", scene.join("B"))]);
        for (open, script) in steps.iter().filter_map(|step| step.split_once(' ')) {
            let open = tasks.iter_mut().filter(|(name, _)| open.contains(name));
            let mut open = Vec::from_iter(open.map(|(_, task)| task));
            open.iter_mut().for_each(|task| open_shell(task));
            scene.repo.sh(script);
            open.iter_mut().for_each(|task| task.after("shell"));
        }
        tasks.into_iter().for_each(|(_, task)| drop(finish(task)));
        let plan = scene.rewind().unwrap();
        assert_eq!(look(), before, "{steps:?}: {:?}", plan.steps);
    }
}

#[test]
fn a_rewind_is_exact_after_an_undo_a_redo_or_an_unrewind_between_its_tasks() {
    let scene = Scene::new(Repo::new(), "");
    let before = scene.repo.work_tree();
    let first = scene
        .receipts
        .get(&scene.turn("sed -i 10s/$/first/ big"))
        .unwrap();
    scene.restore(&first, Direction::Undo).unwrap();
    scene.turn("sed -i 50s/$/second/ big");
    scene.restore(&first, Direction::Redo).unwrap();
    scene.rewind().unwrap();
    assert_eq!(scene.repo.work_tree(), before);

    scene.turn("sed -i 90s/$/third/ big");
    scene.unrewind();
    assert_eq!(
        scene.repo.sh("grep '[a-z]' big | xargs"),
        "10first 50second 90third\n"
    );
    scene.rewind().unwrap();
    assert_eq!(scene.repo.work_tree(), before);
}

#[test]
fn only_what_was_really_taken_back_is_marked_as_undone() {
    let scene = Scene::new(Repo::new(), "");
    let first = scene.turn("sed -i 10s/$/first/ big; commit; git branch other");
    let second = scene.turn("sed -i 50s/$/second/ big; echo x >>a; commit");
    scene.repo.sh("git checkout -q other");
    scene.rewind().unwrap();
    assert_eq!(
        [first, second].map(|id| scene.state(&id)),
        [ReceiptState::Undone, ReceiptState::Applied]
    );

    scene.repo.sh("git checkout -qf main");
    scene.rewind().unwrap();
    assert_eq!(scene.repo.sh("grep -h '[a-z]' big a"), "10first\naaa\n");
}

#[test]
fn a_damaged_record_in_the_stretch_is_named_and_needs_a_decision() {
    let scene = Scene::new(Repo::new(), "");
    scene.turn("echo x >>a");
    let damaged = scene.turn("echo x >>b");
    scene.repo.sh(&format!(
        "truncate -s 300 ../agent/native-subagents/receipts/records/{damaged}.json"
    ));
    let error = scene.rewind().unwrap_err();
    assert!(
        error.code == Code::Damaged && error.message.contains(&damaged),
        "{error}"
    );
    assert_eq!(scene.repo.sh("cat a"), "aaa\nx\n");

    let request = RewindRequest {
        skip_damaged: Some(true),
        ..scene.rewind_request()
    };
    assert_eq!(
        History::new(&scene.agent_dir)
            .rewind(&request)
            .unwrap()
            .damaged,
        [damaged]
    );
    assert_eq!(scene.repo.sh("cat a b"), "aaa\nbbb\nx\n");
}

#[test]
fn a_rewind_outside_git_says_that_shell_changes_were_not_seen() {
    let scene = Scene::new(Repo::without_git(), "echo a >a");
    let mut recorder = scene.join("main");
    scene.call(&mut recorder, None, "rm a");
    scene.call(&mut recorder, Some("n"), "echo n >n");
    finish(recorder);
    let notices = scene.rewind().unwrap().notices;
    assert!(
        notices[0]
            .message
            .contains("shell changes may not have been seen"),
        "{notices:?}"
    );
}

#[test]
fn a_rewind_keeps_a_copy_whose_original_a_later_task_removed() {
    let scene = Scene::new(
        Repo::new(),
        "echo '*.db' >.gitignore; echo only >app.db; sleep .05",
    );
    scene.turn("gzip <app.db >seed; echo x >>a");
    scene.turn("rm app.db");
    scene.rewind().unwrap();
    assert_eq!(scene.repo.sh("gunzip <seed; cat a"), "only\naaa\n");
}

/// A file of the model: a value in each of its slots, which lie several lines apart, and whether it is executable.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct File([u32; 4], bool);

impl File {
    fn text(self) -> String {
        let slot = |(slot, value)| {
            format!("slot {slot} holds {value}\n{slot}a\n{slot}b\n{slot}c\n{slot}d\n")
        };
        self.0.into_iter().enumerate().map(slot).collect()
    }

    fn script(self, name: &str) -> String {
        format!(
            "printf '{}' >{name}; chmod {} {name}",
            self.text(),
            if self.1 { 755 } else { 644 }
        )
    }
}

#[derive(Debug, Clone)]
enum Action {
    Edit(&'static str, usize),
    Revert(&'static str),
    Remove(&'static str),
    Move(&'static str, &'static str),
    Chmod(&'static str),
}

#[derive(Debug, Clone)]
enum Move {
    /// The action happens while the calls of these tasks are open. With none it is an edit by hand.
    Act(BTreeSet<usize>, Action),
    End(usize),
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let name = || proptest::sample::select(&["f", "g", "n"][..]);
    let edit = || (name(), 0..4usize).prop_map(|(name, slot)| Action::Edit(name, slot));
    let action = prop_oneof![
        4 => edit(),
        1 => name().prop_map(Action::Revert),
        1 => name().prop_map(Action::Remove),
        1 => (name(), name()).prop_map(|(old, new)| Action::Move(old, new)),
        1 => name().prop_map(Action::Chmod),
    ];
    let one = prop_oneof![
        8 => (proptest::collection::btree_set(0..3usize, 1..3), action).prop_map(|(open, action)| Move::Act(open, action)),
        2 => edit().prop_map(|action| Move::Act(BTreeSet::new(), action)),
        1 => (0..3usize).prop_map(Move::End),
    ];
    proptest::collection::vec(one, 2..12)
}

/// Makes `action` in the model, and gives the script that makes it on disk. `value` is new each time.
fn act(files: &mut BTreeMap<&'static str, File>, action: &Action, value: u32) -> String {
    match *action {
        Action::Edit(name, slot) => files.entry(name).or_default().0[slot] = value,
        Action::Revert(name) => _ = files.insert(name, File::default()),
        Action::Chmod(name) => files.entry(name).or_default().1 ^= true,
        Action::Remove(name) => {
            return files
                .remove(name)
                .map_or(":".into(), |_| format!("rm {name}"));
        }
        Action::Move(old, new) => {
            let moved = files.remove(old).map(|file| files.insert(new, file));
            return moved
                .filter(|_| old != new)
                .map_or(":".into(), |_| format!("mv {old} {new}"));
        }
    }
    let (Action::Edit(name, _) | Action::Revert(name) | Action::Chmod(name)) = *action else {
        unreachable!()
    };
    files[name].script(name)
}

proptest! {
    #![proptest_config(support::seeded(120))]

    #[test]
    fn a_rewind_gives_the_models_bytes_unless_a_kept_edit_clashes(moves in moves()) {
        let mut files = BTreeMap::from([("f", File::default()), ("g", File::default())]);
        let repo = Repo::without_git();
        let scene = Scene::new(repo, &format!("git init -q; {}; {}; git add f; git commit -qm f", files["f"].script("f"), files["g"].script("g")));
        // What the files would be if only the edits by hand had been made, and those on which that is undefined.
        let (mut expected, mut clashing) = (files.clone(), BTreeSet::new());
        let mut tasks: [Option<Recorder>; 3] = Default::default();
        for (value, step) in (1..).zip(&moves) {
            match step {
                Move::End(task) => drop(tasks[*task].take().map(finish)),
                Move::Act(open, action) => {
                    if let (true, &Action::Edit(name, slot)) = (open.is_empty(), action) {
                        match (files.get(name), expected.get(name)) {
                            (None, None) => {}
                            (Some(now), Some(kept)) if now.0[slot] == kept.0[slot] => {}
                            _ => _ = clashing.insert(name),
                        }
                        act(&mut expected, action, value);
                    }
                    open.iter().for_each(|task| open_shell(tasks[*task].get_or_insert_with(|| scene.join("task"))));
                    scene.repo.sh(&act(&mut files, action, value));
                    open.iter().for_each(|task| tasks[*task].as_mut().unwrap().after("shell"));
                }
            }
        }
        tasks.into_iter().flatten().for_each(|task| drop(finish(task)));

        let (after, rewound) = (scene.repo.work_tree(), scene.rewind());
        let mut tree = scene.repo.work_tree();
        match rewound {
            Err(error) => {
                prop_assert!(error.code == Code::Conflict && !clashing.is_empty(), "{error}");
                prop_assert_eq!(tree, after);
            }
            Ok(plan) => {
                tree.retain(|name, _| !clashing.contains(name.as_str()));
                expected.retain(|name, _| !clashing.contains(name));
                let on_disk = |(name, file): (&str, File)| (name.into(), (if file.1 { 0o755 } else { 0o644 }, file.text().into()));
                prop_assert!(tree == expected.into_iter().map(on_disk).collect(), "{:?}", plan.steps);
                if plan.id.is_some() {
                    scene.unrewind();
                }
                prop_assert_eq!(scene.repo.work_tree(), after);
            }
        }
    }
}
