//! Who wrote a line, and finding receipts by their lines, on real repositories.

mod support;

use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;
use subagents_core::base::json;
use subagents_core::history::{History, HistoryPage, HistoryQuery};
use subagents_core::receipt::{Receipts, RecordOptions, Recorder};
use subagents_core::{Code, Result};
use support::{Repo, seeded};

struct Project {
    repo: Repo,
    receipts: Receipts,
    history: History,
}

impl Project {
    fn new(setup: &str) -> Self {
        let repo = Repo::new();
        repo.sh(setup);
        let agent_dir = repo.beside.path().join("agent");
        let (receipts, history) = (Receipts::new(&agent_dir), History::new(&agent_dir));
        Self {
            repo,
            receipts,
            history,
        }
    }

    fn start(&self, label: &str) -> Recorder {
        let options = RecordOptions {
            cwd: self.repo.cwd().into(),
            label: label.into(),
            ..Default::default()
        };
        self.receipts.record(options).unwrap()
    }

    fn call(&self, recorder: &mut Recorder, work: impl FnOnce()) {
        recorder.before(json::convert(json!({ "id": "call" })).unwrap());
        work();
        recorder.after("call");
    }

    fn task(&self, label: &str, script: &str) -> String {
        let mut recorder = self.start(label);
        self.call(&mut recorder, || drop(self.repo.sh(script)));
        recorder.finish(Default::default()).receipt.unwrap().id
    }

    fn restore(&self, request: serde_json::Value) {
        self.history
            .restore(&json::convert(request).unwrap())
            .unwrap();
    }

    fn list(&self, filter: &str) -> Result<HistoryPage> {
        self.history.list(&HistoryQuery {
            cwd: self.repo.cwd().into(),
            filter: Some(filter.into()),
            most: 10,
            ..Default::default()
        })
    }

    fn labels(&self, filter: &str) -> String {
        let entries = self.list(filter).unwrap().entries.into_iter();
        Vec::from_iter(entries.map(|entry| entry.receipt.label)).join(" ")
    }

    /// For each line of the file, its task's label, or else its origin.
    fn authors(&self, file: &str) -> String {
        let text = fs::read_to_string(self.repo.root.join(file)).unwrap();
        let author = |line| {
            let page = self.list(&format!("{file}:{line}")).unwrap();
            let origin = json::text(&page.blame.unwrap().origin).replace('"', "");
            page.entries
                .first()
                .map_or(origin, |entry| entry.receipt.label.clone())
        };
        Vec::from_iter((1..=text.lines().count()).map(author)).join(" ")
    }
}

#[test]
fn lines_keep_their_authors_through_edits_and_renames() {
    let project = Project::new("seq 101 104 > f; git add f; git commit -qm f");
    assert_eq!(project.authors("f"), "older older older older");
    project.task("one", "sed -i 's/102/one/' f");
    project.repo.sh("sed -i '1i mine' f");
    project.task("two", "mv f g; echo two >> g");
    let all = "user older one older older two";
    assert_eq!(project.authors("g"), all);
    project.task("copy", "cat g > h; echo copy >> h; rm g");
    project
        .repo
        .sh("mv h 'a b'; sed -i 's/$/\r/' 'a b'; printf last >> 'a b'");
    assert_eq!(project.authors("a b"), format!("{all} copy user"));
    let blame = project.list("./a b:3:14:").unwrap().blame.unwrap();
    assert_eq!(
        (blame.renamed_from.as_deref(), blame.text.as_deref()),
        (Some("f"), Some("one"))
    );
}

#[test]
fn a_line_that_an_undo_or_redo_brings_back_has_its_first_author() {
    let project = Project::new("seq 1 12 > f");
    let older = ["older"; 10].join(" ");
    project.task("one", "sed -i '1s/.*/a/' f");
    let two = project.task("two", "sed -i '1s/.*/b/;12s/.*/c/' f");
    project.task("three", "sed -i 6s/.*/d/ f");
    let with = |first, last| {
        format!(
            "{first} {} {last}",
            older.replacen(
                "older older older older older",
                "older older older older three",
                1
            )
        )
    };
    project.restore(json!({ "id": two, "direction": "undo" }));
    assert_eq!(project.authors("f"), with("one", "older"));
    project.task("mode", "chmod +x f");
    project.restore(json!({ "id": two, "direction": "redo" }));
    assert_eq!(project.authors("f"), with("two", "two"));
    let hunk = json!({ "oldStart": 0, "oldLines": 1, "newStart": 0, "newLines": 1 });
    project.restore(json!({ "id": two, "direction": "undo", "hunks": { "f": [hunk] } }));
    assert_eq!(project.authors("f"), with("one", "two"));
}

#[test]
fn a_line_that_the_user_moves_stays_its_authors_unless_anyone_might_type_it() {
    let project = Project::new("seq 1 3 > f");
    project.task(
        "one",
        "printf 'const answer = computeTheAnswer();\n}\n' >> f",
    );
    project.repo.sh("(tail -2 f; seq 1 3) > g; cat g > f");
    assert_eq!(project.authors("f"), "one user older older older");
}

#[test]
fn a_place_that_is_no_line_is_explained() {
    let project = Project::new("seq 1 3 > f; printf '\\0' > b");
    for (place, code) in [
        ("f:4", Code::NotFound),
        ("f:0", Code::NotFound),
        ("b:1", Code::Invalid),
    ] {
        assert_eq!(project.list(place).unwrap_err().code, code, "{place}");
    }
    project.task("one", "echo localhost:8080 >> f");
    assert_eq!(project.labels("localhost:8080"), "one");
}

#[test]
fn words_are_found_in_changed_lines_and_never_in_private_files() {
    let project =
        Project::new("printf 'context\nOld Words\n' > f; echo .env > .gitignore; echo A=1 > .env");
    project.task(
        "one",
        "printf 'context\n++ Gültige CHOICES\n' > f; echo B=hunter2 >> .env",
    );
    project.task("two", "cp .env copy");
    for words in ["GÜLTIGE choices", "old words", "one choices"] {
        assert_eq!(project.labels(words), "one", "{words}");
    }
    for words in ["context", "hunter2", "b/f", "choices missing"] {
        assert_eq!(project.labels(words), "", "{words}");
    }
    let page = project.list("copy:2").unwrap();
    assert_eq!((page.total, page.blame.unwrap().text), (1, None));
}

proptest! {
    #![proptest_config(seeded(24))]

    /// Two tasks at a time and the user take turns. A turn replaces some lines with new ones, and a
    /// task's turn may rename the file or end the task.
    #[test]
    fn blame_agrees_with_a_model_that_tags_every_line(
        turns in vec((0..3usize, 0..40usize, 0..3usize, 0..3usize, 0..8u8), 1..12),
    ) {
        let project = Project::new("seq 1 6 > f; echo x > other");
        let mut model = Vec::from_iter((1..=6).map(|line| (format!("{line}\n"), "older".to_owned())));
        let (mut name, mut tasks) = ("f".to_owned(), [None::<(String, Recorder)>, None]);
        let mut has_history = false;
        for (turn, (who, at, removed, added, extra)) in turns.into_iter().enumerate() {
            let mut task = tasks.get_mut(who).map(|task| {
                task.get_or_insert_with(|| (format!("t{turn}"), project.start(&format!("t{turn}"))))
            });
            let at = at % (model.len() + 1);
            let replaced = at..(at + removed).min(model.len());
            let is_renamed = task.is_some() && extra == 0 && !model.is_empty();
            has_history |= task.is_some() && (added > 0 || !replaced.is_empty() || is_renamed);
            let users = if has_history { "user" } else { "older" };
            let author = task.as_ref().map_or(users, |(label, _)| label).to_owned();
            let old = project.repo.root.join(&name);
            if is_renamed {
                name = format!("f{turn}");
            } else {
                model.splice(replaced, (0..added).map(|line| (format!("{turn}.{line}\n"), author.clone())));
            }
            let work = || match is_renamed {
                true => fs::rename(&old, project.repo.root.join(&name)).unwrap(),
                false => fs::write(&old, String::from_iter(model.iter().map(|(line, _)| line.as_str()))).unwrap(),
            };
            match &mut task {
                Some((_, recorder)) => project.call(recorder, work),
                None => work(),
            }
            if extra < 4 && let Some((_, recorder)) = tasks.get_mut(who).and_then(Option::take) {
                recorder.finish(Default::default());
            }
        }
        for (_, recorder) in tasks.into_iter().flatten() {
            recorder.finish(Default::default());
        }
        let expected = Vec::from_iter(model.into_iter().map(|(_, author)| author));
        prop_assert_eq!(project.authors(&name), expected.join(" "));
    }
}
