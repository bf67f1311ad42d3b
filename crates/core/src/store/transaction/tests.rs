//! Transactions that meet a racing edit, or are cut off after each of their renames.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::Code;

/// A tree with two files and a folder, in which a transaction edits, deletes and adds one file each.
struct Scene {
    folder: tempfile::TempDir,
}

/// How many renames that transaction makes.
const RENAMES: usize = 4;

impl Scene {
    fn new() -> Self {
        let scene = Self {
            folder: tempfile::tempdir().unwrap(),
        };
        fs::create_dir_all(scene.at("keys")).unwrap();
        for (path, mode) in [("edited", 0o640), ("keys/deleted", 0o600)] {
            fs::write(scene.at(path), path).unwrap();
            fs::set_permissions(scene.at(path), PermissionsExt::from_mode(mode)).unwrap();
        }
        scene
    }

    fn at(&self, path: &str) -> PathBuf {
        self.folder.path().join("tree").join(path)
    }

    fn agent_dir(&self) -> PathBuf {
        self.folder.path().join("agent")
    }

    fn staged(&self) -> Transaction {
        let mut transaction =
            Transaction::begin(&self.agent_dir(), &self.at(""), "a test".into()).unwrap();
        for (path, exists, new) in [
            ("edited", true, Some("new")),
            ("keys/deleted", true, None),
            ("fresh/added", false, Some("added")),
        ] {
            let old = exists.then(|| blob_id(Kind::Sha1, path.as_bytes()));
            let new = new.map(|text| NewFile {
                kind: FileKind::File,
                mode: 0o644,
                content: text.as_bytes(),
            });
            transaction
                .stage(&path.as_bytes().into(), old, new)
                .unwrap();
        }
        transaction
    }

    /// Leaves the disk as a process would that was killed after `renames` renames. Gives the staging folder.
    fn kill_after(&self, renames: usize) -> PathBuf {
        let mut transaction = self.staged();
        let steps = transaction.prepare().unwrap();
        let journal = &mut transaction.journal;
        journal.record(steps).unwrap();
        let steps: [_; RENAMES] = [
            (self.at("edited"), journal.slot(0, "old")),
            (self.at("keys/deleted"), journal.slot(1, "old")),
            (journal.slot(0, "new"), self.at("edited")),
            (journal.slot(2, "new"), self.at("fresh/added")),
        ];
        for (from, to) in &steps[..renames] {
            fs::create_dir_all(to.parent().unwrap()).unwrap();
            fs::rename(from, to).unwrap();
        }
        journal.staging()
    }

    /// Stages the move of `cache/db` to `moved/db`, and one changed and one new record.
    fn staged_with_records(&self) -> (Transaction, [PathBuf; 2]) {
        let records = ["old", "new"].map(|name| files::folder(&self.agent_dir(), "a").join(name));
        files::write(&records[0], b"before").unwrap();
        files::write(&self.at("cache/db/rows"), b"rows").unwrap();
        let path = |text: &str| RepoPath::from(text.as_bytes());
        let mut transaction = self.staged();
        transaction
            .stage_rename(&path("cache/db"), &path("moved/db"))
            .unwrap();
        transaction.stage_folder(&path("cache"), None).unwrap();
        for record in &records {
            transaction.stage_record(record.clone(), b"after".into());
        }
        (transaction, records)
    }

    /// Each path below `folder`, with a file's mode and content.
    fn listing(&self, folder: &str) -> Vec<String> {
        let describe = |entry: PathBuf| {
            let name = entry.strip_prefix(self.at("")).unwrap().to_str().unwrap();
            if entry.is_dir() {
                return [vec![format!("{name}/")], self.listing(name)].concat();
            }
            let mode = entry.metadata().unwrap().permissions().mode() & 0o777;
            vec![format!(
                "{name} {mode:o} {}",
                fs::read_to_string(&entry).unwrap()
            )]
        };
        files::entries(&self.at(folder))
            .into_iter()
            .flat_map(describe)
            .collect()
    }

    fn recover(&self) -> String {
        itertools::join(recover(&self.agent_dir()), "\n")
    }
}

const BEFORE: [&str; 3] = [
    "edited 640 edited",
    "keys/",
    "keys/deleted 600 keys/deleted",
];

#[test]
fn a_commit_makes_every_change_and_leaves_nothing_to_recover() {
    let scene = Scene::new();
    scene.staged().commit().unwrap();
    assert_eq!(scene.recover(), "");
    assert_eq!(
        scene.listing(""),
        ["edited 644 new", "fresh/", "fresh/added 644 added", "keys/"]
    );
}

#[test]
fn an_edit_between_staging_and_commit_stops_the_whole_change() {
    for raced in ["keys/deleted", "fresh/added"] {
        let scene = Scene::new();
        let transaction = scene.staged();
        fs::create_dir_all(scene.at(raced).parent().unwrap()).unwrap();
        fs::write(scene.at(raced), "typed just now").unwrap();
        let mut expected = scene.listing("");
        expected.retain(|line| !line.starts_with('.'));
        let error = transaction.commit().unwrap_err();
        assert!(
            error.code == Code::Conflict && error.message.contains(raced),
            "{error}"
        );
        assert_eq!(
            (scene.listing(""), scene.recover()),
            (expected, String::new())
        );
    }
}

#[test]
fn a_kill_after_any_rename_is_rolled_back_with_or_without_the_staging_folder() {
    for (renames, is_cleaned) in itertools::iproduct!(0..=RENAMES, [false, true]) {
        let scene = Scene::new();
        let staging = scene.kill_after(renames);
        if is_cleaned {
            fs::remove_dir_all(staging).unwrap();
        }
        assert!(
            scene
                .recover()
                .ends_with("the files are as they were before it.")
        );
        assert_eq!(
            scene.listing(""),
            BEFORE,
            "{renames} renames, cleaned: {is_cleaned}"
        );
        assert_eq!(scene.recover(), "");
    }
}

#[test]
fn a_file_written_after_the_kill_is_kept_beside_the_old_one() {
    let scene = Scene::new();
    scene.kill_after(RENAMES);
    fs::write(scene.at("edited"), "typed since").unwrap();
    let message = scene.recover();
    let kept = message.rsplit(' ').next().unwrap().trim_end_matches('.');
    let read = |path| fs::read_to_string(scene.at(path)).unwrap();
    assert_eq!([read("edited"), read(kept)], ["typed since", "edited"]);
}

#[test]
fn a_rollback_that_fails_keeps_its_journal_for_the_next_start() {
    let scene = Scene::new();
    let staging = scene.kill_after(2);
    fs::remove_dir_all(&staging).unwrap();
    fs::write(&staging, "in the way").unwrap();
    assert!(scene.recover().contains("the next start will try again"));
    fs::remove_file(staging).unwrap();
    assert!(scene.recover().contains("has been rolled back"));
    assert_eq!(scene.listing(""), BEFORE);
}

#[test]
fn records_and_renames_change_with_the_files_or_not_at_all() {
    for ending in ["commit", "kill", "in the way"] {
        let scene = Scene::new();
        let (mut transaction, records) = scene.staged_with_records();
        if ending == "in the way" {
            files::write(&scene.at("moved/db"), b"mine").unwrap();
        }
        let mut before = scene.listing("");
        before.retain(|line| !line.starts_with('.'));
        if ending == "kill" {
            let steps = transaction.prepare().unwrap();
            transaction.journal.record(steps).unwrap();
            transaction.swap().unwrap();
            drop(transaction);
        } else {
            assert_eq!(transaction.commit().is_ok(), ending == "commit");
        }
        scene.recover();
        let records = records.map(|file| fs::read_to_string(file).unwrap_or("none".into()));
        if ending == "commit" {
            assert_eq!(records, ["after", "after"]);
            assert!(scene.at("moved/db/rows").exists() && !scene.at("cache").exists());
        } else {
            assert_eq!(records, ["before", "none"], "{ending}");
            assert_eq!(scene.listing(""), before, "{ending}");
        }
    }
}

#[test]
fn a_hard_link_follows_its_file_through_a_commit_and_a_rollback() {
    for ending in ["commit", "in the way", "kill", "kill and clean"] {
        let scene = Scene::new();
        let link = scene.folder.path().join("link");
        fs::hard_link(scene.at("edited"), &link).unwrap();
        let mut transaction = scene.staged();
        if ending == "in the way" {
            files::write(&scene.at("fresh/added"), b"mine").unwrap();
        }
        if ending.starts_with("kill") {
            let steps = transaction.prepare().unwrap();
            transaction.journal.record(steps).unwrap();
            transaction.swap().unwrap();
            if ending == "kill and clean" {
                fs::remove_dir_all(transaction.journal.staging()).unwrap();
            }
            drop(transaction);
        } else {
            assert_eq!(transaction.commit().is_ok(), ending == "commit");
        }
        scene.recover();
        let expected = if ending == "commit" {
            "edited 644 new"
        } else {
            BEFORE[0]
        };
        assert_eq!(scene.listing("")[0], expected, "{ending}");
        assert!(
            same_file::is_same_file(link, scene.at("edited")).unwrap(),
            "{ending}"
        );
    }
}

#[test]
fn recovery_names_a_file_of_which_no_copy_is_left() {
    let scene = Scene::new();
    fs::remove_dir_all(scene.kill_after(1)).unwrap();
    fs::remove_dir_all(files::folder(&scene.agent_dir(), "receipts/blobs")).unwrap();
    let found = recover(&scene.agent_dir());
    assert!(
        matches!(&found[..], [Recovery::Attempted { outcome: Ok(exceptions), .. }] if exceptions.lost == ["edited"]),
        "{found:?}"
    );
}

#[test]
fn a_version_3_journal_is_rolled_back() {
    let scene = Scene::new();
    let state = |name| files::folder(&scene.agent_dir(), name);
    files::write(&scene.at("lib/dev.db"), b"rows").unwrap();
    files::write(&state("receipts/records/a.json"), b"after").unwrap();
    let blobs = Blobs::at(&scene.agent_dir());
    blobs
        .put(blob_id(Kind::Sha1, b"before"), b"before", u64::MAX)
        .unwrap();
    let inode = disk::stat_of(&scene.at("lib/dev.db")).unwrap().inode;
    let journal = include_str!("../../../../../tests/fixtures/formats/journal-v3.json")
        .replace("{{ROOT}}", scene.at("").to_str().unwrap())
        .replace("1234567", &inode.to_string());
    files::write(&state("journals/change03.json"), journal.as_bytes()).unwrap();
    assert!(scene.recover().contains("an undo"));
    assert_eq!(scene.listing("")[3..], ["src/", "src/dev.db 600 rows"]);
    assert_eq!(
        fs::read(state("receipts/records/a.json")).unwrap(),
        b"before"
    );
}

#[test]
fn recovery_leaves_a_live_transaction_alone() {
    let scene = Scene::new();
    let transaction = scene.staged();
    assert_eq!(scene.recover(), "");
    transaction.commit().unwrap();
}
