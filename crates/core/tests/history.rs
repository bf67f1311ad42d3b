//! The history, diffs for review and rewind, on real repositories.

mod support;

use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use subagents_core::base::json;
use subagents_core::history::{
    FileDiff, History, HistoryQuery, ReceiptLookup, ReceiptState, RewindPlan, RewindRequest,
    UnrewindRequest,
};
use subagents_core::receipt::{Receipts, RecordOptions, Recorder, ToolCall};
use subagents_core::{Code, Result};
use support::{Repo, action, seeded};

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
        Self {
            receipts: Receipts::new(&agent_dir),
            history: History::new(&agent_dir),
            repo,
        }
    }

    /// `who` is `conversation/entry/name`. The name `main` is the prompt's own.
    fn start(&self, who: &str) -> Recorder {
        self.start_scoped(who, None)
    }

    fn start_scoped(&self, who: &str, writes: Option<&str>) -> Recorder {
        let [conversation, entry, name] = who.split('/').collect::<Vec<_>>()[..] else {
            panic!("{who}");
        };
        let source = if name == "main" { "prompt" } else { "delegate" };
        let about = serde_json::json!({
            "source": source, "name": name, "agent": "worker", "prompt": format!("Please {entry}"),
            "conversation": conversation, "entry": entry,
        });
        // Receipts are dated to the millisecond.
        std::thread::sleep(Duration::from_millis(2));
        let options = RecordOptions {
            cwd: self.repo.cwd().into(),
            label: name.into(),
            writes: writes.map(|glob| vec![glob.into()]),
            about: Some(json::convert(about).unwrap()),
            ..Default::default()
        };
        self.receipts.record(options).unwrap()
    }

    fn shell(&self, recorder: &mut Recorder, script: &str) {
        recorder.before(shell_call());
        self.repo.try_sh(script);
        recorder.after("call");
    }

    fn task(&self, who: &str, script: &str) -> String {
        let mut recorder = self.start(who);
        self.shell(&mut recorder, script);
        finish(recorder)
    }

    fn request(&self, id: &str) -> RewindRequest {
        RewindRequest {
            cwd: self.repo.cwd().into(),
            id: Some(id.into()),
            ..Default::default()
        }
    }

    fn rewind(&self, id: &str) -> Result<RewindPlan> {
        self.history.rewind(&self.request(id))
    }

    fn unrewind(&self) -> Result<RewindPlan> {
        self.history.unrewind(&UnrewindRequest {
            cwd: self.repo.cwd().into(),
            ..Default::default()
        })
    }

    fn lookup(&self, name: &str) -> ReceiptLookup {
        ReceiptLookup {
            cwd: self.repo.cwd().into(),
            name: Some(name.into()),
            ..Default::default()
        }
    }

    fn state(&self, name: &str) -> ReceiptState {
        self.history.find(&self.lookup(name)).unwrap().state
    }

    fn diff(&self, name: &str) -> Vec<FileDiff> {
        self.history.diff(&self.lookup(name)).unwrap().files
    }

    fn labels(&self, folder: &str, filter: &str) -> String {
        let query = HistoryQuery {
            cwd: format!("{}/{folder}", self.repo.cwd()),
            filter: Some(filter.into()),
            entries: None,
            most: 10,
        };
        let entries = self.history.list(&query).unwrap().entries;
        Vec::from_iter(entries.into_iter().map(|entry| entry.receipt.label)).join(" ")
    }

    /// Checks that a rewind gives the files as `work` found them, and that taking it back gives them as it left them.
    fn round_trip(&self, work: impl FnOnce() -> String) {
        let before = self.repo.work_tree();
        let (first, after) = (work(), self.repo.work_tree());
        let plan = self.rewind(&first).unwrap();
        assert_eq!(self.repo.work_tree(), before, "{:?}", plan.steps);
        if plan.id.is_some() {
            self.unrewind().unwrap();
        }
        assert_eq!(self.repo.work_tree(), after);
    }
}

fn shell_call() -> ToolCall {
    ToolCall {
        id: "call".into(),
        paths: None,
        ..ToolCall::default()
    }
}

fn finish(recorder: Recorder) -> String {
    let id = recorder.id().to_owned();
    recorder.finish(Default::default());
    id
}

/// The changed lines, with changed words in brackets.
fn marked(file: &FileDiff) -> Vec<String> {
    let lines = file.hunks.iter().flatten().flat_map(|hunk| &hunk.lines);
    let bracket = |(index, part): (usize, &String)| match index % 2 {
        1 => format!("[{part}]"),
        _ => part.clone(),
    };
    lines
        .filter(|line| json::text(&line.kind) != "\"context\"")
        .map(|line| {
            let text: String = line.parts.iter().enumerate().map(bracket).collect();
            format!("{} {text}", line.number)
        })
        .collect()
}

#[test]
fn receipts_are_found_by_path_by_text_and_by_name() {
    let project = Project::new("mkdir -p lib; echo x > lib/x.rs; echo x > x.rs");
    let first = project.task("c/tidy/one", "echo 1 >> lib/x.rs; echo 1 > 'lib/a b'");
    project.task("c/extend/two", "echo 2 >> x.rs");
    let absolute = format!("{}/lib/x.rs", project.repo.cwd());
    for (folder, filter, labels) in [
        ("", "", "two one"),
        ("", "x.rs", "two"),
        ("lib", "x.rs", "one"),
        ("lib", "../x.rs", "two"),
        ("lib", "lib/x.rs", "one"),
        ("", "./lib/", "one"),
        ("", "@lib/x.rs", "one"),
        ("", "\"lib/a b\"", "one"),
        ("", &absolute, "one"),
        ("", "PLEASE ext", "two"),
        ("", ".rs", "two one"),
        ("", "tidy extend", ""),
    ] {
        assert_eq!(project.labels(folder, filter), labels, "{folder}: {filter}");
    }

    let newer = project.task("other/again/one", "echo 3 >> x.rs");
    let find = |name: &str, conversation: &str| {
        let mut lookup = project.lookup(name);
        lookup.conversation = Some(conversation.into());
        let found = project.history.find(&lookup);
        found
            .map(|entry| entry.receipt.id)
            .map_err(|error| error.code)
    };
    assert_eq!(find("one", "c"), Ok(first));
    assert_eq!(find("one", "new"), Ok(newer.clone()));
    assert_eq!(find("worker", "other"), Ok(newer));
    assert_eq!(find("worker", "c"), Err(Code::Invalid));
    assert_eq!(find("../three", "c"), Err(Code::NotFound));
}

#[test]
fn a_diff_pairs_renames_folds_what_is_generated_and_marks_words() {
    let project = Project::new(
        "seq 40 > moved; seq 100 140 > copied; echo 'let total = price * 2;' > code; printf 'a b\\r\\n' > dos
         echo .env >> .gitignore; echo KEY=old > .env; echo 'out.js linguist-generated' > .gitattributes
         git add -A; git commit -qm more",
    );
    project.task(
        "c/e/task",
        "mv moved there; sed 's/^120$/changed/' copied > copy; rm copied; echo KEY=secret > .env
         echo 'let total = net_cost * 2;' > code; printf 'a \\033c\\r\\n' > dos; printf '\\0' > blob
         echo 1 > Cargo.lock; echo 1 > out.js; echo '// Code generated. DO NOT EDIT.' > api.go",
    );
    let files = project.diff("task");
    let outline = |file: &FileDiff| {
        let from = file.renamed_from.as_ref().map(|path| format!("<{path}"));
        let fold = if file.is_generated { "~" } else { "" };
        format!("{fold}{}{}", file.path, from.unwrap_or_default())
    };
    assert_eq!(
        Vec::from_iter(files.iter().map(outline)).join(" "),
        ".env blob code copy<copied dos there<moved ~api.go ~Cargo.lock ~out.js"
    );
    assert!(!json::text(&files).contains("KEY="));
    assert_eq!(files[1].notes, ["binary: 0 to 1 bytes"]);
    assert_eq!(
        marked(&files[2]),
        [
            "1 let total = [price] * 2;",
            "1 let total = [net_cost] * 2;"
        ]
    );
    assert_eq!(marked(&files[3]), ["21 120", "21 changed"]);
    assert_eq!(marked(&files[4]), ["1 a [b]", "1 a ␛c"]);
    assert_eq!((files[5].lines_added, marked(&files[5])), (0, vec![]));
}

#[test]
fn a_long_diff_leaves_files_for_later() {
    let project = Project::new("");
    project.task(
        "c/e/task",
        "for name in n1 n2 n3 n4; do seq 12000 > $name; done",
    );
    let files = project.diff("task");
    assert_eq!(
        files[0].notes,
        ["the last 2000 lines are only in the patch"]
    );
    assert!(files[3].hunks.is_none());
    let mut lookup = project.lookup("task");
    lookup.files = Some(vec!["n4".into()]);
    assert_eq!(
        marked(&project.history.diff(&lookup).unwrap().files[0])[0],
        "1 1"
    );
}

#[test]
fn a_running_task_shows_its_diff_so_far_and_blocks_a_rewind() {
    let project = Project::new("");
    let earlier = project.task("c/e/earlier", "echo 0 > zero");
    let mut recorder = project.start("c/e/live");
    assert_eq!(project.diff("live"), []);
    project.shell(&mut recorder, "echo one > new");
    assert_eq!(project.state("live"), ReceiptState::Running);
    assert_eq!(marked(&project.diff("live")[0]), ["1 one"]);
    assert_eq!(project.rewind(&earlier).unwrap_err().code, Code::Refused);
    finish(recorder);
    assert_eq!(project.state("live"), ReceiptState::Applied);
}

#[test]
fn a_rewind_keeps_hand_edits_and_other_conversations_and_so_does_taking_it_back() {
    let project = Project::new("seq 30 > f");
    project.task("c/1/main", "sed -i s/^1$/kept/ f");
    let first = project.task(
        "c/2/main",
        "sed -i s/^5$/five/ f; mkdir -p d/e; echo x > d/e/x",
    );
    project.repo.sh("sed -i s/^10$/hand/ f");
    project.task("other/9/stranger", "sed -i s/^15$/stranger/ f");
    project.task("c/3/child", "sed -i s/^five$/FIVE/ f");
    let words = || {
        project
            .repo
            .sh("grep '[a-zA-Z]' f | xargs; ls -d d 2>/dev/null || true")
    };

    assert_eq!(project.rewind(&first).unwrap().receipts.len(), 2);
    assert_eq!(words(), "kept hand stranger\n");
    assert_eq!(project.state("child"), ReceiptState::Undone);
    assert_eq!(project.rewind(&first).unwrap().id, None);
    assert_eq!(project.labels("", ""), "child stranger main main");

    project.repo.sh("sed -i s/^25$/later/ f");
    project.unrewind().unwrap();
    assert_eq!(words(), "kept FIVE hand stranger later\nd\n");
    assert_eq!(project.state("child"), ReceiptState::Applied);
    assert_eq!(project.unrewind().unwrap_err().code, Code::NotFound);
}

#[test]
fn a_conflict_or_a_task_since_the_preview_changes_nothing() {
    let project = Project::new("seq 30 > f");
    let first = project.task("c/1/one", "sed -i s/^5$/five/ f");
    project.task("c/2/two", "echo x > new");
    let before = project.repo.work_tree();
    let mut stale = project.request(&first);
    stale.expected = Some(vec![first.clone()]);
    assert_eq!(
        project.history.rewind(&stale).unwrap_err().code,
        Code::Conflict
    );
    assert_eq!(project.repo.work_tree(), before);

    project.repo.sh("sed -i s/five/mine/ f");
    let before = project.repo.work_tree();
    assert_eq!(project.rewind(&first).unwrap_err().code, Code::Conflict);
    assert_eq!(project.repo.work_tree(), before);
    assert_eq!(project.state("two"), ReceiptState::Applied);
    assert_eq!(project.unrewind().unwrap_err().code, Code::NotFound);
}

#[test]
fn a_prompt_and_its_child_are_rewound_whichever_wrote_last() {
    for [first, child, last] in [
        ["echo 1 > f", "echo 2 > f; echo 2 > g", "echo 3 > g"],
        ["echo 1 > f", "echo 2 > f", "echo 3 > f"],
        ["echo 1 > new", "rm new", "echo 3 > g"],
        ["echo 1 > new", "echo 2 > new", "rm new"],
        ["mv f moved", "echo 2 > moved", "echo 3 > g"],
        ["rm f", "mkdir f; echo 2 > f/in", "echo 3 > g"],
        ["echo 1 > f", "echo 2 > f", "echo 1 > f"],
    ] {
        let project = Project::new("echo 0 > f; echo 0 > g");
        project.round_trip(|| {
            let mut prompt = project.start("c/e/main");
            project.shell(&mut prompt, first);
            project.task("c/e/child", child);
            project.shell(&mut prompt, last);
            finish(prompt)
        });
    }
}

#[test]
fn a_prompt_takes_along_the_children_that_ran_before_its_first_write() {
    let project = Project::new("");
    project.round_trip(|| {
        project.task("c/e/child", "echo 1 > f");
        project.task("c/e/main", "echo 2 > f")
    });
}

#[test]
fn a_shared_change_is_rewound_only_with_all_who_may_have_made_it() {
    for (sibling, is_left) in [("c/e/two", false), ("other/x/two", true)] {
        let project = Project::new("");
        let mut both = [project.start("c/e/one"), project.start(sibling)];
        both.iter_mut().for_each(|task| task.before(shell_call()));
        project.repo.sh("mkdir d; echo x > d/shared");
        both.iter_mut().for_each(|task| task.after("call"));
        let [first, _] = both.map(finish);
        project.rewind(&first).unwrap();
        assert_eq!(project.repo.root.join("d").exists(), is_left);
    }
}

#[test]
fn writers_that_ran_side_by_side_in_their_own_scopes_are_rewound_without_a_question() {
    let project = Project::new("");
    project.round_trip(|| {
        let mut code = project.start_scoped("c/e/code", Some("a"));
        let mut docs = project.start_scoped("c/e/docs", Some("b"));
        code.before(shell_call());
        project.shell(&mut docs, "echo docs >> b; echo code >> a");
        [code, docs].map(finish)[0].clone()
    });
}

#[test]
fn a_fork_rewinds_through_what_it_inherited() {
    let project = Project::new("");
    let first = project.task("old/1/main", "echo 1 > f");
    project.task("fork/2/main", "echo 2 > f");
    let mut request = project.request(&first);
    (request.conversation, request.entries) = (Some("fork".into()), vec!["1".into(), "2".into()]);
    project.history.rewind(&request).unwrap();
    assert!(!project.repo.root.join("f").exists());
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn any_conversation_is_rewound_and_put_back(turns in vec((action(), any::<bool>()), 1..7)) {
        let project = Project::new("");
        project.round_trip(|| {
            let first = project.task("c/e/first", "echo 1 > first");
            let mut prompt = project.start("c/e/main");
            for (script, is_child) in &turns {
                match is_child {
                    true => drop(project.task("c/e/child", script)),
                    false => project.shell(&mut prompt, script),
                }
            }
            finish(prompt);
            first
        });
    }
}
