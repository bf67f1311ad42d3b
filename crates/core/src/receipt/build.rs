//! Net changes as a receipt: its files, its patch, and what undo and rewind need.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use tempfile::SpooledTempFile;

use super::net_change::{NetChange, Obstacle};
use super::records::{Edit, Records, StoredReceipt};
use super::steps::{self, Step};
use super::task_file::StoredTask;
use super::task_log::TaskLog;
use super::{Attribution, Coverage, Receipt, ReceiptFile};
use crate::Cancel;
use crate::base::error::IoContext;
use crate::base::path::{self, RepoPath, js_order, sorted_names};
use crate::change::patch::{Omission, PatchWriter, Patched};
use crate::change::privacy::{Privacy, Subject, Surveyed};
use crate::change::{Diff, FileChange};
use crate::git::Repository;
use crate::log::contents::Contents;
use crate::log::observed::{Location, same};
use crate::log::places::Place;
use crate::log::{Event, LogState, Origin, PathState};
use crate::store::files;
use crate::store::project::Project;

/// A larger patch waits on disk until its receipt is stored.
const MAX_PATCH_IN_MEMORY: usize = 8 << 20;

pub struct BuiltReceipt {
    pub stored: StoredReceipt,
    pub patch: SpooledTempFile,
}

/// Remembers the private files that the log of one of the task's places knows.
pub fn survey_private_files(task: &StoredTask, place: &Place, log: &LogState, contents: &Contents) {
    let files = log.tree.files.iter().filter_map(|(path, state)| {
        let (stat, is_ignored) = match state {
            PathState::Ignored(stat) => (stat, true),
            PathState::File(file) if !file.is_clean => (&file.stat, file.is_private),
            _ => return None,
        };
        Some(Surveyed {
            path: place.receipt_path(path)?,
            size: stat.size,
            is_ignored,
        })
    });
    let folders = log
        .tree
        .folders
        .iter()
        .filter(|(_, folder)| folder.is_ignored);
    let folders = folders.filter_map(|(path, _)| place.receipt_path(path));
    open_privacy(task, contents).survey(&task.places.root, files, folders);
}

/// Cuts each command of the task's log short of any secret, before it can reach a receipt.
pub fn hide_secrets_in_commands(task: &StoredTask, task_log: &mut TaskLog, contents: &Contents) {
    let privacy = LazyCell::new(|| open_privacy(task, contents));
    let events = task_log.events.iter().filter(|event| event.by.by_shell);
    let on_private = events.filter(|event| {
        let change = &event.change;
        change.is_private || (change.committed.is_none() && privacy.names(&change.path))
    });
    let wrote_private: BTreeSet<String> = on_private
        .flat_map(|event| event.by.commands.values().cloned())
        .collect();
    let files = task_log.events.iter_mut().map(|event| &mut event.by);
    let folders = task_log.folder_events.iter_mut().map(|event| &mut event.by);
    let mut public = BTreeMap::new();
    for by in files.chain(folders).filter(|by| by.by_shell) {
        for command in by.commands.values_mut() {
            let cut = |whole: &String| privacy.public_part(whole, wrote_private.contains(whole));
            *command = public
                .entry(command.clone())
                .or_insert_with_key(cut)
                .clone();
        }
    }
}

/// The receipt of `changes` alone. [`add_history`] adds what else a task's own receipt holds.
pub fn build_receipt(
    task: &StoredTask,
    task_log: &TaskLog,
    id: &str,
    changes: &[NetChange],
    contents: &Contents,
) -> BuiltReceipt {
    let mut patch = tempfile::spooled_tempfile_in(MAX_PATCH_IN_MEMORY, &contents.blobs.folder);
    let written = write_patch(task, task_log, changes, contents, &mut patch);
    let written = written.and_then(|patched| patch.rewind().map(|()| patched));
    let patched = contents
        .check(written.on("write a patch in", &contents.blobs.folder))
        .unwrap_or_default();

    let deleted = changes
        .iter()
        .filter(|net| net.kind() == FileChange::Deleted);
    let deleted: BTreeSet<&RepoPath> = deleted.map(|net| net.path).collect();
    let (mut files, mut edits, mut holds_only_copy) = (Vec::new(), BTreeMap::new(), false);
    for net in changes {
        let mut file = describe(net, patched.get(net.path));
        let command_of = |event: &&Event| event.by.commands.get(&task_log.task).cloned();
        let doubted = net.events.iter().rfind(|event| !event.by.is_certain);
        file.command = doubted
            .or(net.events.last())
            .filter(|_| net.attribution == Attribution::Ambiguous)
            .and_then(command_of);
        let moved_from = match &net.origin {
            Some(Origin::MovedFrom(source)) => Some(source),
            _ => None,
        };
        file.moved_from = moved_from
            .filter(|source| deleted.contains(source))
            .map(RepoPath::to_string);
        if let Some(diff) = net.diff.kept().filter(|_| file.restorable) {
            let was_uncommitted = net
                .events
                .first()
                .is_none_or(|event| !event.change.was_clean);
            let removes_content = file.lines_removed > 0
                || (file.lines_added == 0 && file.change != FileChange::Mode);
            holds_only_copy |= was_uncommitted && diff.before.is_some() && removes_content;
            let order = net
                .events
                .last()
                .map_or(Some(files::now_ms() as i64 * 1000), |event| event.order);
            let edit = Edit {
                step: Step {
                    ambiguous: net.attribution == Attribution::Ambiguous,
                    command: net.events.last().and_then(command_of),
                    ..Step::certain(order, diff)
                },
                moved_from: moved_from.cloned(),
                is_foreign: net.origin == Some(Origin::Unknown),
            };
            edits.insert(net.path.clone(), edit);
        }
        files.push(file);
    }
    files.sort_by(|left, right| js_order(&left.path, &right.path));

    let is_stray = |net: &&NetChange| net.events.iter().any(|event| event.by.is_out_of_scope);
    let mut stored = StoredReceipt::new(Receipt {
        id: id.into(),
        label: task.options.label.clone(),
        created_at: files::now_ms(),
        root: path::text(&project_root(task)),
        coverage: if task.places.all[0].uses_git {
            Coverage::Repository
        } else {
            Coverage::FileTools
        },
        applied: task.options.source_cwd.is_none(),
        committed: false,
        moves: None,
        files,
        out_of_scope: sorted_names(changes.iter().filter(is_stray).map(|net| net.path)),
        patch_path: path::text(&Records::at(&contents.blobs.folder).file(id, "patch")),
        about: task.options.about.clone(),
    });
    stored.project = Project::at(&contents.blobs.folder, Path::new(&stored.receipt.root));
    stored.started_at = Some(task.created.0 as u64 / 1_000_000);
    stored.holds_only_copy = holds_only_copy && stored.receipt.applied;
    stored.edits = edits;
    let committable = patched
        .iter()
        .filter(|(_, file)| file.omitted.is_some_and(Omission::allows_commit));
    stored.committable = committable.map(|(path, _)| path.to_string()).collect();
    BuiltReceipt { stored, patch }
}

/// Adds the task's steps on files and folders, and what it did to things that were not kept.
pub fn add_history(stored: &mut StoredReceipt, task_log: &TaskLog, changes: &[NetChange]) {
    let obstacles: BTreeMap<_, _> = changes
        .iter()
        .map(|net| (net.path, net.obstacle()))
        .collect();
    for (path, history) in task_log.histories() {
        let all = history
            .iter()
            .map(|event| (event.order, event.change.diff(), &event.by));
        let steps = steps::of_task(&task_log.task, &all.collect_vec(), same);
        let edit = stored
            .edits
            .get(path)
            .map(|edit| edit.step.clone().map(Into::into));
        let is_worth_keeping = match obstacles.get(path) {
            Some(Some(Obstacle::UnknownOrigin | Obstacle::Unstashed)) => false,
            // Its stored content is damaged.
            Some(None) if edit.is_none() => false,
            // An apply keeps what the scans could not, and its edit then says more than they do.
            _ if edit.is_some() && steps.len() == 1 && steps[0].diff.kept().is_none() => false,
            _ => !steps.is_empty() && steps != edit.as_slice(),
        };
        if is_worth_keeping {
            stored.steps.insert(path.clone(), steps);
        }
    }
    let folders = task_log
        .folder_events
        .iter()
        .into_group_map_by(|event| &event.change.path);
    for (path, history) in folders {
        let all = history.iter().map(|event| {
            (
                event.order,
                Diff::new(event.change.before, event.change.after),
                &event.by,
            )
        });
        let steps = steps::of_task(&task_log.task, &all.collect_vec(), |left, right| {
            left == right
        });
        stored
            .folders
            .extend((!steps.is_empty()).then(|| (path.clone(), steps)));
    }
    stored.receipt.committed = task_log.has_committed;
    stored.receipt.moves = Some(task_log.moves.clone()).filter(|moves| !moves.is_empty());
    (stored.carried, stored.vanished) = (task_log.carried.clone(), task_log.vanished.clone());
}

fn describe(net: &NetChange, patched: Option<&Patched>) -> ReceiptFile {
    let is_only_in_git = net.diff.sides().any(|side| side.location == Location::Git);
    let (reason, omitted) = match (net.obstacle(), patched.and_then(|patched| patched.omitted)) {
        (Some(obstacle), _) => (Some(obstacle.to_string()), None),
        (_, Some(Omission::Unreadable)) if is_only_in_git => (None, Some(Omission::TooLarge)),
        (_, Some(why @ Omission::Unreadable)) => (Some(why.to_string()), None),
        (_, omitted) => (None, omitted),
    };
    ReceiptFile {
        path: net.path.to_string(),
        change: net.kind(),
        lines_added: patched.map_or(0, |patched| patched.lines_added),
        lines_removed: patched.map_or(0, |patched| patched.lines_removed),
        attribution: net.attribution,
        restorable: reason.is_none() && net.is_own(),
        reason,
        omitted: omitted.filter(|_| net.is_own()).map(|why| why.to_string()),
        moved_from: None,
        command: None,
    }
}

/// Writes the patch of the task's own files. Those of others are only counted.
fn write_patch<'a>(
    task: &StoredTask,
    task_log: &TaskLog,
    changes: &[NetChange<'a>],
    contents: &Contents,
    out: &mut dyn Write,
) -> io::Result<BTreeMap<&'a RepoPath, Patched>> {
    let mut patched = BTreeMap::new();
    if changes.is_empty() {
        return Ok(patched);
    }
    let (blobs, privacy) = (&contents.blobs, open_privacy(task, contents));
    // A copy may be of a version that a private file had only for a while.
    for change in task_log.events.iter().map(|event| &event.change) {
        let is_private =
            change.is_private || (change.committed.is_none() && privacy.names(&change.path));
        for version in change
            .diff()
            .sides()
            .filter(|_| is_private)
            .filter_map(|side| side.kept())
        {
            privacy.remember_stored(&change.path, version, blobs);
        }
    }
    for (is_own, out) in [(true, out), (false, &mut io::sink())] {
        let subject = |net: &NetChange<'a>| {
            let diff = net
                .diff
                .kept()
                .filter(|_| net.is_own() == is_own && net.obstacle().is_none())?;
            let committed = net.events.first().and_then(|event| event.change.committed);
            Some(Subject {
                path: net.path,
                diff,
                is_ignored: net.is_ignored(),
                committed,
            })
        };
        let mut subjects = changes.iter().filter_map(subject).collect_vec();
        // A repository that is too large to scan still has its ignore rules and its commits.
        if task.places.passed_limit.is_some() {
            privacy.ask_git(&mut subjects);
        }
        let writer = PatchWriter {
            blobs,
            privacy: &privacy,
            max_file_bytes: contents.limits.max_file_bytes,
            has_room: &|bytes| !is_own || contents.reserve(bytes),
        };
        patched.extend(
            subjects
                .iter()
                .map(|file| file.path)
                .zip(writer.write(&subjects, out)?),
        );
    }
    Ok(patched)
}

fn open_privacy(task: &StoredTask, contents: &Contents) -> Privacy {
    Privacy::open(
        &contents.blobs,
        &project_root(task),
        &contents.limits.keep_ignored,
    )
}

/// The root of the user's project, for which a workspace's root stands.
fn project_root(task: &StoredTask) -> PathBuf {
    let of_source = |cwd: &String| {
        Repository::root_or_folder(Path::new(cwd), &Cancel::default())
            .unwrap_or_else(|_| cwd.into())
    };
    task.options
        .source_cwd
        .as_ref()
        .map_or(task.places.root.clone(), of_source)
}
