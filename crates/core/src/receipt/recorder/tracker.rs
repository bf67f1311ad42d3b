//! One task's use of one change log: scanning the tree, and logging its calls around the scans.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rayon::prelude::*;

use crate::base::path::RepoPath;
use crate::disk::{Folder, Moment};
use crate::log::contents::Contents;
use crate::log::observe::Observer;
use crate::log::observed::Location;
use crate::log::places::Place;
use crate::log::{ChangeLog, Entry, LogFile, LogState, PathState, ScanEntry, Task};
use crate::receipt::task_file::TaskFile;
use crate::store::files::Lock;
use crate::worktree::{self, Coverage, Patterns, Thoroughness};
use crate::{Cancel, Code, Error, OrLog, Result};

/// How long a tree that was too large to scan is not tried again.
const TOO_LARGE_FOR: Duration = Duration::from_secs(300);

/// What to scan.
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    Whole(Thoroughness),
    Paths(&'a [RepoPath]),
}

/// What all the trackers of one task share.
pub struct Context {
    pub task: String,
    pub contents: Contents,
    pub keep_ignored: Patterns,
    /// Unset if the store cannot be written.
    pub file: Option<TaskFile>,
    /// Cancels the scan that is running. Each step replaces it.
    pub cancel: Arc<Mutex<Cancel>>,
}

impl Context {
    pub fn now(&self) -> Moment {
        self.file.as_ref().map_or_else(Moment::now, TaskFile::now)
    }
}

pub struct Tracker {
    pub place: Place,
    log: Arc<Mutex<ChangeLog>>,
}

/// The log while it is locked.
pub struct Locked<'a> {
    log: &'a mut ChangeLog,
    lock: Option<&'a Lock>,
    contents: &'a Contents,
}

impl Locked<'_> {
    pub fn append(&mut self, entries: Vec<Entry>) {
        if !entries.is_empty() {
            self.contents.check(self.log.append(entries, self.lock));
        }
    }

    pub fn state(&self) -> &LogState {
        &self.log.state
    }
}

impl Tracker {
    pub fn new(place: Place, context: &Context) -> Self {
        let file = LogFile::of(&context.contents.blobs.folder, &place.root, place.uses_git);
        Self {
            log: ChangeLog::shared(file, &place.root),
            place,
        }
    }

    /// Looks at the log as this process last read it.
    pub fn inspect<T>(&self, look: impl FnOnce(&LogState) -> T) -> T {
        look(&self.log.lock().state)
    }

    /// Logs entries that need no scan.
    pub fn append(&self, context: &Context, entries: Vec<Entry>) {
        self.locked(context, |log| log.append(entries));
    }

    /// Scans, and logs nothing else. The next scan makes up for one that fails.
    pub fn log_scan(&self, context: &Context, extent: Extent) {
        self.scan(context, extent, |log, scan| {
            log.append(Vec::from_iter(scan))
        });
    }

    /// Scans, and calls `then` before anyone else can use the log. It gets the scan's entry to
    /// append, along with whatever must come before or after it.
    pub fn scan<T>(
        &self,
        context: &Context,
        extent: Extent,
        then: impl FnOnce(&mut Locked, Result<Entry>) -> T,
    ) -> T {
        let contents = &context.contents;
        let (mut then, mut may_make_room) = (then, true);
        loop {
            contents.take_lacked_room();
            let done = self.locked(context, |log| {
                if !log.state().tasks.contains_key(&context.task) {
                    self.store_again(log.state(), contents);
                }
                log.append(Vec::from_iter(shed_contents(log.state(), extent, contents)));
                let scan = self.observe(context, log.log, extent);
                let needs_room =
                    may_make_room && contents.take_lacked_room() && contents.may_make_room();
                // Whoever took the lock over while this process was stopped has logged a newer state.
                match needs_room || (scan.is_ok() && log.lock.is_some_and(Lock::is_lost)) {
                    true => Err((then, needs_room)),
                    false => Ok(then(log, scan.map(|scan| Entry::Scanned(Box::new(scan))))),
                }
            });
            let needs_room;
            (then, needs_room) = match done {
                Ok(value) => return value,
                Err(again) => again,
            };
            if needs_room {
                may_make_room = false;
                contents.make_room();
            }
        }
    }

    /// Calls `work` with the log locked and up to date.
    pub fn locked<T>(&self, context: &Context, work: impl FnOnce(&mut Locked) -> T) -> T {
        let (contents, cancel) = (&context.contents, context.cancel.lock().clone());
        // The store's lock comes first, and clean-up takes no other.
        let _store = contents.check(contents.blobs.hold_unless(&cancel));
        let mut log = self.log.lock();
        // A log that cannot be written lives on in memory, where nobody else can get at it.
        let lock = contents.check(log.lock(&cancel));
        let mut log = Locked {
            log: &mut log,
            lock: lock.as_ref(),
            contents,
        };
        if lock.is_some() {
            log.append(deaths(log.state(), context));
        }
        work(&mut log)
    }

    /// Copies each file again whose stored copy is damaged or gone. A scan would pass over such a file
    /// if it is unchanged, and the task could then overwrite the only good copy.
    fn store_again(&self, log: &LogState, contents: &Contents) {
        log.tree.files.par_iter().for_each(|(path, state)| {
            if let PathState::File(file) = state
                && let (Some(id), Location::Store) = (file.version.id, file.version.location)
                && !contents.blobs.has(id, file.stat.size)
                && let Some(Some(folder)) = Folder::open(&self.place.root)
                    .and_then(|root| root.holder(path))
                    .or_log("opening a file's folder")
            {
                contents
                    .blobs
                    .put_file(id, &folder, path.name())
                    .or_log("storing a file again");
            }
        });
    }

    fn observe(&self, context: &Context, log: &mut ChangeLog, extent: Extent) -> Result<ScanEntry> {
        let (root, cancel) = (&self.place.root, context.cancel.lock().clone());
        let started = context.now();
        let (state, paths) = match extent {
            Extent::Whole(_) if !self.place.has_repository() => (None, None),
            Extent::Paths(paths) if !self.place.has_repository() => (None, Some(paths)),
            Extent::Paths(paths) => (
                Some(Arc::new(worktree::scan_paths(root, paths, &cancel)?)),
                Some(paths),
            ),
            Extent::Whole(thoroughness) => {
                if let Some((error, _)) = log
                    .too_large
                    .as_ref()
                    .filter(|(_, since)| since.elapsed() < TOO_LARGE_FOR)
                {
                    return Err(error.clone());
                }
                let remember = |error: &Error| {
                    log.too_large =
                        (error.code == Code::Limit).then(|| (error.clone(), Instant::now()))
                };
                (
                    Some(
                        worktree::scan(root, Coverage::Everything, thoroughness, &cancel)
                            .inspect_err(remember)?,
                    ),
                    None,
                )
            }
        };
        if state.as_ref().is_some_and(|state| state.root != *root) {
            return Err(
                Code::NotFound.error(format!("{} is no longer a repository", root.display()))
            );
        }
        let (tree, is_idle) = (&log.state.tree, log.state.is_idle() && paths.is_none());
        let allowance = if is_idle {
            (context.contents.limits.max_total_bytes / 4).saturating_sub(tree.stored_bytes())
        } else {
            context.contents.limits.max_total_bytes / 2
        };
        let (keep_ignored, contents) = (&context.keep_ignored, &context.contents);
        Observer {
            root,
            tree,
            state: state.as_deref(),
            paths,
            started,
            is_idle,
            expectation: log.state.expectation(),
            early_end: log.state.first_early_end(),
            weighs_layout: &|path| log.state.weighs_layout(path),
            allowance,
            keep_ignored,
            contents,
            cancel: &cancel,
        }
        .observe()
    }
}

/// The entries for the tasks whose processes are gone, and for those that nobody will recover.
fn deaths(log: &LogState, context: &Context) -> Vec<Entry> {
    let receipts = &context.contents.blobs.folder;
    let others = log.tasks.iter().filter(|(id, _)| **id != context.task);
    let entry = |(id, task): (&String, &Task)| {
        if !TaskFile::path(receipts, id).exists() {
            return Some(Entry::TaskEnded {
                task: id.clone(),
                at: task.died_at.unwrap_or_else(Moment::now),
            });
        }
        let alive_until = task
            .died_at
            .is_none()
            .then(|| TaskFile::died_at(receipts, id))??;
        Some(Entry::ProcessDied {
            task: id.clone(),
            alive_until,
        })
    };
    others.filter_map(entry).collect()
}

/// The entry that makes an idle log forget its files, if their contents take up so much of the store
/// that the next task might find no room. The scan that follows stores as many as it may again.
fn shed_contents(log: &LogState, extent: Extent, contents: &Contents) -> Option<Entry> {
    let is_baseline = log.is_idle() && matches!(extent, Extent::Whole(_));
    (is_baseline && log.tree.stored_bytes() > contents.limits.max_total_bytes / 8 * 3).then(|| {
        let mut scan = ScanEntry {
            paths: Some(Vec::new()),
            ..ScanEntry::default()
        };
        scan.delta.files = log
            .tree
            .files
            .keys()
            .map(|path| (path.clone(), None))
            .collect();
        Entry::Scanned(Box::new(scan))
    })
}
