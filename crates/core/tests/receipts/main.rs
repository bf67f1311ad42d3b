//! Receipts, undo and redo on real repositories.

mod attribution;
mod conversions;
mod evidence;
mod guard;
mod keeping;
mod lost_work;
mod review;
mod rewind;
mod round_trip;
mod safety;
mod secrets;
mod stopped;
mod store;
#[path = "../support/mod.rs"]
mod support;
mod unkept;

use std::path::PathBuf;

use subagents_core::base::json;
use subagents_core::history::{Direction, History, RestorePlan, RestoreRequest};
use subagents_core::receipt::{
    Attribution, Receipt, ReceiptLimits, Receipts, RecordOptions, Recorder, TaskRecord, ToolCall,
};
use subagents_core::{Code, Result};
use support::{Repo, picture};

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

    /// Writes the user's `receipts` settings.
    fn configure(&self, receipts: &str) {
        std::fs::create_dir_all(&self.agent_dir).unwrap();
        let text = format!(r#"{{"receipts": {receipts}}}"#);
        std::fs::write(self.agent_dir.join("delegate.json"), text).unwrap();
    }

    /// Runs a script in the store's folder.
    fn in_store(&self, script: &str) -> String {
        let folder = self.agent_dir.join("native-subagents/receipts");
        self.repo
            .sh(&format!("cd '{}'; {script}", folder.display()))
    }

    fn start(&self, label: &str) -> Recorder {
        self.start_in("", label, None)
    }

    fn start_in(&self, folder: &str, label: &str, writes: Option<&str>) -> Recorder {
        let options = RecordOptions {
            cwd: format!("{}/{folder}", self.repo.cwd()),
            label: label.into(),
            writes: writes.map(|glob| vec![glob.into()]),
            limits: Some(self.limits.clone()),
            ..Default::default()
        };
        subagents_core::storage::record(&self.agent_dir, options).unwrap()
    }

    /// Runs `script` as one tool call: a shell's, or a file tool's that names `path`.
    fn call(&self, recorder: &mut Recorder, path: Option<&str>, script: &str) {
        recorder.before(ToolCall {
            id: "call".into(),
            paths: path.map(|path| vec![path.into()]),
            ..ToolCall::default()
        });
        self.repo.sh(script);
        recorder.after("call");
    }

    fn task(&self, script: &str) -> TaskRecord {
        let mut recorder = self.start("child");
        self.call(&mut recorder, None, script);
        finish(recorder)
    }

    fn undo(&self, record: &TaskRecord) -> RestorePlan {
        self.restore(record.receipt.as_ref().unwrap(), Direction::Undo)
            .unwrap()
    }

    /// Through a new `History`, as a later process would.
    fn restore(&self, receipt: &Receipt, direction: Direction) -> Result<RestorePlan> {
        History::new(&self.agent_dir).restore(&RestoreRequest {
            id: receipt.id.clone(),
            direction,
            ambiguous: None,
            paths: None,
            ..Default::default()
        })
    }

    /// Checks that undo gives the first state, redo the second, and the patch turns one into the other.
    fn round_trip(&self, work: impl FnOnce(&mut Recorder)) -> Receipt {
        let (before, mut recorder) = (self.repo.work_tree(), self.start("child"));
        work(&mut recorder);
        let (receipt, after) = (finish(recorder).receipt.unwrap(), self.repo.work_tree());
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
        let mut patched = after.clone();
        for file in receipt.files.iter().filter(|file| file.omitted.is_some()) {
            patched.remove(&file.path);
            patched.extend(
                before
                    .get_key_value(&file.path)
                    .map(|(path, file)| (path.clone(), file.clone())),
            );
        }
        assert_eq!(
            as_git_sees(picture(&self.repo.root.join("../copy"))),
            as_git_sees(patched)
        );
        self.restore(&receipt, Direction::Redo).unwrap();
        assert_eq!(self.repo.work_tree(), after);
        receipt
    }
}

fn open_shell(recorder: &mut Recorder) {
    recorder.before(ToolCall {
        id: "shell".into(),
        paths: None,
        ..ToolCall::default()
    });
}

fn finish(recorder: Recorder) -> TaskRecord {
    recorder.finish(Default::default())
}

/// The files of a receipt. `!` marks one that cannot be restored, and `?` an ambiguous one.
fn listed(record: &TaskRecord) -> Vec<String> {
    let describe = |file: &subagents_core::receipt::ReceiptFile| {
        format!(
            "{} {}{}{}",
            json::text(&file.change).trim_matches('"'),
            file.path,
            if file.restorable { "" } else { "!" },
            if file.attribution == Attribution::Ambiguous {
                "?"
            } else {
                ""
            }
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
