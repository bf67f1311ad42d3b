//! The end of a task: its share of the log becomes a stored receipt, a summary and warnings.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::build::{BuiltReceipt, build_receipt};
use super::lost_work::{self, Loss};
use super::net_change::{NetChange, Replacements, fill_gaps, folder_edits, net_changes};
use super::records::Records;
use super::summary::{LISTED, summarise};
use super::task_file::StoredTask;
use super::task_log::TaskLog;
use super::{Attribution, LostWork, Notice, NoticeKind, Receipt, Report, TaskRecord, notices};
use crate::base::path::{self, sorted_names, word};
use crate::log::Origin;
use crate::log::contents::Contents;
use crate::log::observed::{Missing, same};
use crate::store::{blobs, files};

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
}

pub fn store_and_report(
    task: &StoredTask,
    task_log: &TaskLog,
    seen: &Observations,
    contents: &Contents,
) -> TaskRecord {
    let (root, label) = (&task.places.root, &task.options.label);
    let changes = fill_gaps(net_changes(task_log, contents), &seen.replaced);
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
        committed: task_log.has_committed,
        unavailable: unknown.or(seen.blind_spot.as_ref()).cloned(),
        ..TaskRecord::default()
    };
    if let Some(reason) = seen.failure.as_ref().filter(|_| own.is_empty()) {
        record.summary = "No receipt: what this task changed is unknown.".into();
        return with_notices(
            record,
            vec![notices::warning(
                NoticeKind::NoReceipt,
                format!("{label} has no receipt: {reason}"),
            )],
        );
    }

    let BuiltReceipt { mut stored, patch } =
        build_receipt(task, &task.id, &changes, folder_edits(task_log), contents);
    stored.receipt.committed = task_log.has_committed;
    if stored.receipt.applied {
        record.lost_work = report_losses(task, task_log, &changes, &stored.receipt, contents);
    }
    let mut found: Vec<Notice> = notices::lost_work(&record.lost_work).collect();
    found.extend(notices::about_files(
        NoticeKind::OutOfScope,
        label,
        "wrote outside its write scope",
        &stored.receipt.out_of_scope,
    ));
    let swept = task_log
        .newly_committed
        .iter()
        .filter(|path| task_log.has_committed && !own.contains(&path.under(root)));
    let swept = sorted_names(swept.filter(|_| stored.receipt.applied && !task.options.is_prompt()));
    found.extend(notices::about_files(
        NoticeKind::SweptIntoCommit,
        label,
        "committed changes that were not its own",
        &swept,
    ));
    let lacks_room =
        |net: &&NetChange| net.is_own() && net.obstacle() == Some(Missing::NoRoom.reason());
    let not_kept = sorted_names(changes.iter().filter(lacks_room).map(|net| net.path));
    found.extend(notices::about_files(
        NoticeKind::NotKept,
        label,
        "changed files that did not fit within receipts.maxTotalBytes, and cannot be undone",
        &not_kept,
    ));
    found.extend(unknown.map(|reason| {
        notices::warning(
            NoticeKind::Incomplete,
            format!("the receipt of {label} may be incomplete: {reason}"),
        )
    }));
    if !stored.receipt.applied {
        let private = changes
            .iter()
            .filter(|net| net.is_own() && net.is_private)
            .map(|net| net.path.under(root));
        found.extend(notices::workspace(
            &stored.receipt,
            root,
            &(&uncovered | &private.collect()),
        ));
    }

    let unseen = unknown.or(seen.blind_spot.as_ref().filter(|_| task_log.has_used_shell));
    let summary = |receipt: &Receipt, is_stored| {
        summarise(
            receipt,
            is_stored,
            &names(&uncovered),
            unseen.map(String::as_str),
            task.places.passed_limit.as_deref(),
        )
    };
    if task.options.is_prompt() && own.is_empty() && stored.folders.is_empty() {
        record.summary = summary(&stored.receipt, false);
        return with_notices(record, found);
    }
    stored.report = Some(Report {
        summary: summary(&stored.receipt, true),
        warnings: found.iter().map(|notice| notice.message.clone()).collect(),
    });
    if contents.failure().is_none() {
        contents.check(contents.blobs.reserve(2 * blobs::cost(1), u64::MAX));
        contents.check(Records::at(&contents.blobs.folder).save(&stored, &patch));
    }
    if let Some(reason) = contents.failure() {
        record
            .lost_work
            .iter_mut()
            .for_each(|loss| loss.command = None);
        found.retain(|notice| notice.kind != NoticeKind::LostWork);
        found.splice(..0, notices::lost_work(&record.lost_work));
        found.push(notices::warning(
            NoticeKind::NoReceipt,
            format!("{label} has no receipt, and cannot be undone: {reason}"),
        ));
    }
    record.summary = summary(&stored.receipt, contents.failure().is_none());
    record.receipt = contents.failure().is_none().then_some(stored.receipt);
    with_notices(record, found)
}

fn with_notices(record: TaskRecord, notices: Vec<Notice>) -> TaskRecord {
    TaskRecord {
        warnings: notices
            .iter()
            .map(|notice| notice.message.clone())
            .collect(),
        notices,
        ..record
    }
}

fn report_losses(
    task: &StoredTask,
    task_log: &TaskLog,
    changes: &[NetChange],
    receipt: &Receipt,
    contents: &Contents,
) -> Vec<LostWork> {
    let losses = lost_work::find(task_log, task.created, contents);
    let kept: Vec<&Loss> = losses
        .iter()
        .filter(|loss| loss.rescued.is_some())
        .collect();
    let command = (!kept.is_empty()).then(|| {
        plain_undo(&kept, changes, receipt).unwrap_or_else(|| store_rescue(task, &kept, contents))
    });
    let each_victim = |loss: &Loss| {
        let command = command.clone().filter(|_| loss.rescued.is_some());
        let lost = |victim: &Option<String>| LostWork {
            path: loss.path.to_string(),
            by: loss.by.clone(),
            victim: victim.clone(),
            command: command.clone(),
        };
        loss.victims.iter().map(lost).collect::<Vec<_>>()
    };
    losses.iter().flat_map(each_victim).collect()
}

/// The command that undoes the lost files of the task's own receipt, if that does just what is needed.
fn plain_undo(losses: &[&Loss], changes: &[NetChange], receipt: &Receipt) -> Option<String> {
    let net_of = |loss: &&Loss| {
        let net = &changes[changes
            .binary_search_by_key(&loss.path, |net| net.path)
            .ok()?];
        let is_simple = net.is_own()
            && net.obstacle().is_none()
            && matches!(net.origin, None | Some(Origin::Created));
        (is_simple && same(net.before, loss.rescued?) && same(net.after, loss.now)).then_some(net)
    };
    let nets: Vec<&NetChange> = losses.iter().map(net_of).collect::<Option<_>>()?;
    let mut words = vec!["/receipts undo".to_owned(), receipt.id.clone()];
    if nets.len() < receipt.own_files().count() {
        words.extend(
            (nets.len() <= LISTED).then(|| nets.iter().map(|net| word(&net.path.to_string())))?,
        );
    }
    words.extend(
        nets.iter()
            .any(|net| net.attribution == Attribution::Ambiguous)
            .then(|| "--ambiguous".into()),
    );
    Some(words.join(" "))
}

/// Stores a receipt of the loss alone, and gives the command that undoes it.
fn store_rescue(task: &StoredTask, losses: &[&Loss], contents: &Contents) -> String {
    let changes = losses.iter().map(|loss| NetChange {
        path: loss.path,
        before: loss.rescued.flatten(),
        after: loss.now,
        attribution: Attribution::Certain,
        is_private: loss.is_private,
        origin: None,
        steps: Vec::new(),
        earlier: Vec::new(),
    });
    let id = files::new_id();
    let BuiltReceipt { mut stored, patch } = build_receipt(
        task,
        &id,
        &changes.collect::<Vec<_>>(),
        Vec::new(),
        contents,
    );
    stored.receipt.label = format!("the work that {} lost", task.options.label);
    stored.is_rescue = true;
    contents.check(Records::at(&contents.blobs.folder).save(&stored, &patch));
    format!("/receipts undo {id}")
}
