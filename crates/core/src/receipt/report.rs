//! The end of a task: its share of the log becomes a stored receipt, a summary and warnings.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::build::{BuiltReceipt, add_history, build_receipt};
use super::guard::{Notes, RecentReceipts};
use super::net_change::{NetChange, Obstacle, Replacements, net_changes};
use super::records::{Records, StoredReceipt};
use super::summary::summarise;
use super::task_file::StoredTask;
use super::task_log::TaskLog;
use super::{Notice, NoticeKind, Report, TaskRecord, notices, rescue};
use crate::base::path::{self, RepoPath, sorted_names};
use crate::log::contents::Contents;
use crate::log::observed::Missing;
use crate::store::blobs;

/// What a recorder knows of its task that the log does not.
#[derive(Default)]
pub struct Observations {
    /// The real paths that file tools wrote.
    pub written: BTreeSet<PathBuf>,
    /// Those of them that the receipt cannot cover: outside the project, or in `.git`.
    pub uncovered: BTreeSet<PathBuf>,
    /// Why the last scan could not be made.
    pub failure: Option<String>,
    /// Why a shell's changes cannot all be seen, even where every scan works.
    pub blind_spot: Option<String>,
    /// The files that an apply replaced.
    pub replaced: Replacements,
    pub(super) guard_notes: Notes,
    /// The time of the receipt that this one replaces.
    pub created_at: Option<u64>,
}

pub fn store_and_report(
    task: &StoredTask,
    task_log: &TaskLog,
    seen: &Observations,
    contents: &Contents,
) -> TaskRecord {
    let (root, label) = (&task.places.root, &task.options.label);
    let changes = net_changes(task_log, &seen.replaced, contents);
    let own: BTreeSet<PathBuf> = changes
        .iter()
        .filter(|net| net.is_own())
        .map(|net| net.path.under(root))
        .collect();
    let names = |files: &BTreeSet<PathBuf>| sorted_names(files.iter().map(|file| file.display()));
    let uncovered = &seen.uncovered - &own;
    let unknown = seen.failure.as_ref().or(task_log.unknown.as_ref());
    let mut record = TaskRecord {
        root: path::text(root),
        written_files: names(&(&own | &seen.written)),
        changed_files: names(&(&own | &uncovered)),
        committed: task_log.has_committed || !task_log.moves.is_empty(),
        unavailable: unknown.or(seen.blind_spot.as_ref()).cloned(),
        ..TaskRecord::default()
    };
    if let Some(reason) = seen.failure.as_ref().filter(|_| own.is_empty()) {
        record.summary = "No receipt: what this task changed is unknown.".into();
        let notice = Notice::warning(
            NoticeKind::NoReceipt,
            format!("{label} has no receipt: {reason}"),
        );
        return record.with_notices(vec![notice]);
    }

    let BuiltReceipt { mut stored, patch } =
        build_receipt(task, task_log, &task.id, &changes, contents);
    stored.receipt.created_at = seen.created_at.unwrap_or(stored.receipt.created_at);
    add_history(&mut stored, task_log, &changes);
    stored.vanished = &stored.vanished - &seen.guard_notes.kept_folders;
    stored.unseen = unknown
        .or(seen.blind_spot.as_ref().filter(|_| task_log.has_used_shell))
        .cloned();
    let swept = swept_into_commit(task, task_log, &own, &seen.guard_notes, contents);
    let mut found = warnings(task, &changes, &stored, swept);
    found.extend(unknown.map(|reason| {
        Notice::warning(
            NoticeKind::Incomplete,
            format!("the receipt of {label} may be incomplete: {reason}"),
        )
    }));
    if stored.receipt.applied {
        record.lost_work = rescue::lost_work(
            task,
            task_log,
            &changes,
            &stored.receipt,
            &seen.guard_notes,
            contents,
        );
        stored.holds_only_copy |= !record.lost_work.is_empty();
    } else {
        let ignored = changes
            .iter()
            .filter(|net| net.is_own() && net.is_ignored());
        let ignored = ignored.map(|net| net.path.under(root)).collect();
        found.extend(notices::workspace(
            &stored.receipt,
            root,
            &(&uncovered | &ignored),
        ));
    }

    let report = |stored: &StoredReceipt, record: &TaskRecord, is_stored| Report {
        summary: summarise(
            stored,
            is_stored,
            &names(&uncovered),
            task.places.passed_limit.as_deref(),
        ),
        notices: notices::lost_work(&record.lost_work)
            .chain(found.clone())
            .collect(),
    };
    let is_empty = own.is_empty() && stored.steps.is_empty() && stored.folders.is_empty();
    let is_wanted = !(task.options.is_prompt()
        && is_empty
        && task_log.moves.is_empty()
        && stored.carried.is_empty()
        && stored.vanished.is_empty());
    if is_wanted && contents.failure().is_none() {
        stored.report = Some(report(&stored, &record, true));
        contents.check(contents.blobs.reserve(2 * blobs::cost(1), u64::MAX));
        contents.check(Records::at(&contents.blobs.folder).save(&stored, patch));
    }
    let failure = contents.failure().filter(|_| is_wanted);
    for loss in record.lost_work.iter_mut().filter(|_| failure.is_some()) {
        loss.undo = None;
    }
    let is_stored = is_wanted && failure.is_none();
    let Report {
        summary,
        mut notices,
    } = report(&stored, &record, is_stored);
    notices.extend(failure.map(|reason| {
        Notice::warning(
            NoticeKind::NoReceipt,
            format!("{label} has no receipt, and cannot be undone: {reason}"),
        )
    }));
    (record.summary, record.receipt) = (summary, is_stored.then_some(stored.receipt));
    record.with_notices(notices)
}

/// The files in which the task committed work of others. `own` are the real paths of its changes.
///
/// The main agent may commit what its earlier prompts and its children did, so for it only the user's
/// work counts, and that of agents that are still running.
fn swept_into_commit(
    task: &StoredTask,
    task_log: &TaskLog,
    own: &BTreeSet<PathBuf>,
    notes: &Notes,
    contents: &Contents,
) -> Vec<String> {
    let receipts = RecentReceipts::new(contents);
    let is_swept = |path: &&RepoPath| {
        let file = path.under(&task.places.root);
        let is_an_agents = || task.options.is_prompt() && receipts.edits_of(&file).next().is_some();
        notes.swept.contains(*path) || !(own.contains(&file) || is_an_agents())
    };
    let is_at_home = task.options.source_cwd.is_none();
    let committed = task_log.newly_committed.iter();
    sorted_names(committed.filter(|path| is_at_home && task_log.has_committed && is_swept(path)))
}

/// The warnings about what the task did to particular files.
fn warnings(
    task: &StoredTask,
    changes: &[NetChange],
    stored: &StoredReceipt,
    swept: Vec<String>,
) -> Vec<Notice> {
    let lacks_room = |net: &&NetChange| {
        net.is_own() && net.obstacle() == Some(Obstacle::NotKept(Missing::NoRoom))
    };
    let is_proven_stray = |net: &&NetChange| {
        (net.events.iter()).any(|event| event.by.is_out_of_scope && event.by.is_by_one_of_them)
    };
    let proven = sorted_names(changes.iter().filter(is_proven_stray).map(|net| net.path));
    let mut suspected = stored.receipt.out_of_scope.clone();
    let is_proven = BTreeSet::from_iter(&proven);
    suspected.retain(|path| !is_proven.contains(path));
    let all = [
        (
            NoticeKind::OutOfScope,
            "wrote outside its write scope",
            proven,
        ),
        (
            NoticeKind::OutOfScope,
            "ran a command while files outside its write scope changed, which may be someone else's work",
            suspected,
        ),
        (
            NoticeKind::SweptIntoCommit,
            "committed changes that were not its own",
            swept,
        ),
        (
            NoticeKind::NotKept,
            "changed files that did not fit within receipts.maxTotalBytes, and cannot be undone",
            sorted_names(changes.iter().filter(lacks_room).map(|net| net.path)),
        ),
    ];
    let notice = |(kind, what, files)| notices::about_files(kind, &task.options.label, what, files);
    all.into_iter().filter_map(notice).collect()
}
