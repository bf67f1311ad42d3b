//! Receipts, undo and redo on real repositories.

mod support;

use std::path::PathBuf;

use proptest::collection::vec;
use proptest::prelude::*;
use subagents_core::base::json;
use subagents_core::receipt::ReceiptLimits;
use subagents_core::receipt::{
    Direction, Receipt, Receipts, RecordOptions, Recorder, RestoreRequest, TaskRecord, ToolCall,
};
use subagents_core::{Code, Result};
use support::{Repo, action, picture, seeded};

struct Scene {
    repo: Repo,
    agent_dir: PathBuf,
    receipts: Receipts,
    limits: ReceiptLimits,
}

impl Scene {
    fn new(repo: Repo, dirt: &str) -> Self {
        repo.sh(dirt);
        let agent_dir = repo.beside.path().join("agent");
        Self {
            receipts: Receipts::new(&agent_dir),
            agent_dir,
            repo,
            limits: ReceiptLimits::default(),
        }
    }

    fn start(&self, label: &str) -> Recorder {
        let options = RecordOptions {
            cwd: self.repo.cwd().into(),
            label: label.into(),
            writes: None,
            limits: Some(self.limits.clone()),
            ..Default::default()
        };
        self.receipts.record(options).unwrap()
    }

    /// Runs `script` as one tool call: a shell's, or a file tool's that names `path`.
    fn call(&self, recorder: &mut Recorder, path: Option<&str>, script: &str) {
        recorder.before(ToolCall {
            id: "call".into(),
            paths: path.map(|path| vec![path.into()]),
            is_edit: None,
        });
        self.repo.sh(script);
        recorder.after("call");
    }

    fn task(&self, script: &str) -> TaskRecord {
        let mut recorder = self.start("child");
        self.call(&mut recorder, None, script);
        recorder.finish(Default::default())
    }

    /// Through a new `Receipts`, as a later process would.
    fn restore(&self, receipt: &Receipt, direction: Direction) -> Result<()> {
        Receipts::new(&self.agent_dir)
            .restore(&RestoreRequest {
                id: receipt.id.clone(),
                direction,
                ambiguous: None,
                paths: None,
            })
            .map(drop)
    }

    /// Checks that undo gives the first state, redo the second, and the patch turns one into the other.
    fn round_trip(&self, work: impl FnOnce(&mut Recorder)) -> Receipt {
        let (before, mut recorder) = (self.repo.work_tree(), self.start("child"));
        work(&mut recorder);
        let (receipt, after) = (
            recorder.finish(Default::default()).receipt.unwrap(),
            self.repo.work_tree(),
        );
        assert!(
            receipt.files.iter().all(|file| file.restorable),
            "{receipt:?}"
        );
        let differing = before
            .keys()
            .chain(after.keys())
            .filter(|path| before.get(*path) != after.get(*path));
        assert_eq!(
            Vec::from_iter(receipt.files.iter().map(|file| &file.path)),
            Vec::from_iter(std::collections::BTreeSet::from_iter(differing))
        );

        self.repo
            .sh("git reflog expire --expire=now --all; git prune --expire=now");
        self.restore(&receipt, Direction::Undo).unwrap();
        assert_eq!(self.repo.work_tree(), before);
        let format = self.repo.sh("git rev-parse --show-object-format");
        let copy = format!(
            "rm -rf ../copy; cp -a . ../copy; cd ../copy; find . -name .git -prune -exec rm -rf {{}} +; git init -q --object-format={format}"
        );
        self.repo.sh(&format!(
            "{copy} mkdir -p .git/info; echo '* -text -filter' > .git/info/attributes; git apply --allow-empty '{}'",
            receipt.patch_path
        ));
        let as_git_sees = |files: support::Picture| {
            Vec::from_iter(
                files
                    .into_iter()
                    .map(|(path, (mode, bytes))| (path, mode & 0o100, bytes)),
            )
        };
        assert_eq!(
            as_git_sees(picture(&self.repo.root.join("../copy"))),
            as_git_sees(after.clone())
        );
        self.restore(&receipt, Direction::Redo).unwrap();
        assert_eq!(self.repo.work_tree(), after);
        receipt
    }
}

fn listed(record: &TaskRecord) -> Vec<String> {
    let describe = |file: &subagents_core::receipt::ReceiptFile| {
        format!(
            "{} {}{}",
            json::text(&file.change).trim_matches('"'),
            file.path,
            if file.restorable { "" } else { "!" }
        )
    };
    record
        .receipt
        .as_ref()
        .unwrap()
        .files
        .iter()
        .map(describe)
        .collect()
}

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
        listed(&scene.task("echo x >> .env; rm .gitignore")),
        ["modified .env!", "deleted .gitignore"]
    );
}

#[test]
fn undo_removes_the_folders_that_the_task_made_and_no_others() {
    let scene = Scene::new(Repo::new(), "mkdir -p empty/inner");
    let mut recorder = scene.start("child");
    scene.call(&mut recorder, None, "mkdir -p made/deep empty/inner/made");
    scene.call(&mut recorder, None, "touch made/deep/f empty/inner/made/f");
    let receipt = recorder.finish(Default::default()).receipt.unwrap();
    scene.restore(&receipt, Direction::Undo).unwrap();
    assert_eq!(
        scene
            .repo
            .sh("find . -name .git -prune -o -type d -print | sort | xargs"),
        ". ./empty ./empty/inner ./sub\n"
    );
}

#[test]
fn the_store_stays_within_its_limit_and_makes_room() {
    let mut scene = Scene::new(
        Repo::new(),
        "for n in $(seq 60); do head -c 50000 /dev/urandom > junk$n; done; sleep .05",
    );
    scene.limits.max_total_bytes = 1 << 20;
    let first = scene.task("echo x >> a; for n in $(seq 60); do echo x >> junk$n; done");
    let files = listed(&first);
    assert!(
        files.len() == 61
            && files.contains(&"modified a".into())
            && files.iter().any(|file| file.ends_with('!'))
    );
    for round in 0..30 {
        assert_eq!(
            listed(&scene.task(&format!("head -c 30000 /dev/urandom > new{round}"))),
            [format!("added new{round}")]
        );
        let stored: usize = picture(&scene.agent_dir)
            .values()
            .map(|(_, bytes)| bytes.len())
            .sum();
        assert!(stored <= 1 << 20, "{stored} bytes");
    }
    assert_eq!(
        scene
            .receipts
            .get(&first.receipt.unwrap().id)
            .unwrap_err()
            .code,
        Code::NotFound
    );
}

#[test]
fn tasks_that_run_together_share_the_limit() {
    let mut scene = Scene::new(Repo::new(), "");
    scene.limits.max_total_bytes = 1 << 20;
    let mut recorders = ["a", "b", "c", "d"].map(|label| scene.start(label));
    for round in 0..3 {
        for (task, recorder) in recorders.iter_mut().enumerate() {
            scene.call(
                recorder,
                None,
                &format!("head -c 200000 /dev/urandom > new{task}{round}"),
            );
        }
    }
    assert_eq!(
        recorders.map(|recorder| listed(&recorder.finish(Default::default())).len()),
        [3; 4]
    );
    let stored: usize = picture(&scene.agent_dir)
        .values()
        .map(|(_, bytes)| bytes.len())
        .sum();
    assert!(stored <= 1 << 20, "{stored} bytes");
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
        std::fs::write(
            &file,
            original.replace("\"path\":\"a\"", &format!("\"path\":\"{path}\"")),
        )
        .unwrap();
        assert_eq!(
            scene.restore(&receipt, Direction::Undo).unwrap_err().code,
            Code::Refused,
            "{path}"
        );
    }
}

#[test]
fn the_users_uncommitted_work_is_lost_only_when_it_is_gone() {
    for (work, lost) in [
        ("git checkout -q a", &["a"][..]),
        ("git stash -uq", &["a", "notes"]),
        ("echo replaced > a; rm notes", &["a", "notes"]),
        ("echo more >> a; echo more >> notes; rm b", &[]),
        ("git stash -uq; git stash pop -q", &[]),
        ("mv notes moved; chmod +x a; commit", &[]),
    ] {
        let scene = Scene::new(Repo::new(), "echo mine >> a; echo mine > notes");
        assert_eq!(
            Vec::from_iter(scene.task(work).lost_work.into_iter().map(|loss| loss.path)),
            lost,
            "{work}"
        );
    }
}

#[test]
fn a_concurrent_task_may_add_to_anothers_file_but_not_overwrite_it() {
    for (work, victims) in [
        ("echo second >> a", &[][..]),
        ("echo second > a", &["first"]),
    ] {
        let scene = Scene::new(Repo::new(), "");
        let (mut first, mut second) = (scene.start("first"), scene.start("second"));
        scene.call(&mut first, None, "echo first >> a");
        first.finish(Default::default());
        scene.call(&mut second, None, work);
        assert_eq!(
            Vec::from_iter(
                second
                    .finish(Default::default())
                    .lost_work
                    .into_iter()
                    .flat_map(|loss| loss.victim)
            ),
            victims,
            "{work}"
        );
    }
}

#[test]
fn a_later_task_may_rewrite_an_earlier_ones_file_but_not_stash_it() {
    for (work, victims) in [
        ("echo second > a", &[][..]),
        ("git stash -q", &[Some("child".to_owned())]),
    ] {
        let scene = Scene::new(Repo::new(), "");
        scene.task("echo first >> a");
        assert_eq!(
            Vec::from_iter(
                scene
                    .task(work)
                    .lost_work
                    .into_iter()
                    .map(|loss| loss.victim)
            ),
            victims,
            "{work}"
        );
    }
}

#[test]
fn a_damaged_index_makes_the_answer_unknown() {
    let scene = Scene::new(Repo::new(), "");
    let record = scene.task("echo x >> a; truncate -s 50 .git/index");
    assert!(record.receipt.is_none() && record.unavailable.unwrap().contains("index"));
}
