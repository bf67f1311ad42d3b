//! What the entries of a change log add up to. Nothing here touches the disk.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::entry::{Call, Entry, Move, ScanEntry, TaskId, TaskInfo};
use super::event::{Event, FolderEvent, Writer};
use super::observe::Expectation;
use super::tree::{LoggedTree, StashEntry};
use super::unkept::Unkept;
use crate::base::path::RepoPath;
use crate::coordination::scope::WriteScope;
use crate::disk::Moment;

const MAX_CLOSED_SHELLS: usize = 64;

/// A tree as it was last scanned, the tasks that work in it, and their changes.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LogState {
    #[serde(skip)]
    pub root: PathBuf,
    pub tree: LoggedTree,
    /// The tasks whose receipts are not stored yet.
    pub tasks: BTreeMap<TaskId, Task>,
    /// The label and end of each task that an event or a writer may still name.
    pub ended: BTreeMap<TaskId, (String, Moment)>,
    /// The changes that one of `tasks` may ask for, oldest first.
    pub events: Vec<Event>,
    pub folder_events: Vec<FolderEvent>,
    pub(super) calls: Vec<Call>,
    /// Calls that have ended without a scan, and so can still be behind what the next one finds.
    pub(super) unscanned_calls: Vec<Call>,
    /// The last shell calls of the running tasks, each with the time by which it had ended. A change that
    /// the monitor missed goes to those that were open when it was made.
    #[serde(default)]
    pub(super) closed_shells: VecDeque<(Call, Moment)>,
    pub(super) writers: BTreeMap<RepoPath, Writer>,
    /// How many scans there have been.
    pub(super) scans: u64,
    /// The [`Event::order`] of the last scan.
    #[serde(default)]
    pub(super) clock: i64,
    /// Whether an entry was lost since the last whole scan.
    pub(super) has_gap: bool,
}

/// A task whose receipt is not stored yet.
#[skip_serializing_none]
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub info: TaskInfo,
    /// The number of the scan that the task starts from, and of its last one.
    pub first_scan: Option<u64>,
    pub last_scan: Option<u64>,
    /// When it stopped, if that was ahead of its full scan.
    pub stopped_at: Option<Moment>,
    pub died_at: Option<Moment>,
    pub has_used_shell: bool,
    pub has_committed: bool,
    /// The moves of HEAD that its calls can have made.
    #[serde(default)]
    pub moves: Vec<Move>,
    /// The files whose uncommitted content was committed during the task's calls.
    pub newly_committed: BTreeSet<RepoPath>,
    /// Why the task may have made changes that are not in the log.
    pub unknown: Option<String>,
    #[serde(default)]
    pub unkept: Unkept,
    /// The stash entries that there have been while the task ran, except those that it can have made,
    /// and those that were popped while it had no shell open.
    #[serde(default)]
    pub stashes: BTreeSet<StashEntry>,
    #[serde(skip)]
    scope: OnceLock<Option<WriteScope>>,
}

impl Task {
    pub fn is_running(&self) -> bool {
        self.last_scan.is_none()
    }

    /// Whether the scan with this number is one of those that came while the task ran.
    pub fn saw(&self, scan: u64) -> bool {
        self.first_scan.is_some_and(|first| first < scan)
            && self.last_scan.is_none_or(|last| scan <= last)
    }

    /// Whether the change was made while the task ran, but found only after it had stopped.
    pub fn saw_late(&self, event: &Event) -> bool {
        self.last_scan.is_some_and(|last| last < event.scan)
            && self.stopped_at > Some(event.change.latest)
    }

    pub(super) fn may_write(&self, root: &Path, path: &RepoPath) -> bool {
        let compile =
            || WriteScope::new(Path::new(&self.info.cwd), self.info.writes.as_ref()?).ok();
        self.scope
            .get_or_init(compile)
            .as_ref()
            .is_none_or(|scope| scope.allows(&path.under(root)))
    }
}

impl LogState {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            ..Self::default()
        }
    }

    /// Whether no task would ask for what the next scan finds changed.
    pub fn is_idle(&self) -> bool {
        let asks = |task: &Task| task.is_running() || task.stopped_at.is_some();
        !(self.tasks.values()).any(|task| asks(task) && task.first_scan.is_some())
    }

    /// Whether a call of the task has ended, and no scan has looked for its changes yet.
    pub fn awaits_scan(&self, task: &str) -> bool {
        self.unscanned_calls.iter().any(|call| call.task == task)
    }

    /// Whether another task's shell can be behind what the next scan finds.
    pub fn has_shell_besides(&self, task: &str) -> bool {
        (self.open_calls()).any(|call| call.task != task && call.targets.is_none())
    }

    /// The earliest time at which a call ended ahead of its scan.
    pub fn first_early_end(&self) -> Option<Moment> {
        self.open_calls().filter_map(|call| call.ended_at).min()
    }

    /// The files that a task has changed, and those that its open file tools name.
    pub fn touched_by(&self, task: &str) -> impl Iterator<Item = &RepoPath> {
        let changes = self
            .events
            .iter()
            .filter(move |event| event.by.includes(task));
        let calls = self.calls.iter().filter(move |call| call.task == task);
        (changes.map(|event| &event.change.path))
            .chain(calls.flat_map(|call| call.targets.iter().flatten()))
    }

    /// The calls that can be behind what the next scan finds.
    pub(super) fn open_calls(&self) -> impl Iterator<Item = &Call> + Clone {
        self.calls.iter().chain(&self.unscanned_calls)
    }

    /// What the open calls say of a move of HEAD that the next scan may find.
    pub fn expectation(&self) -> Expectation {
        let shells = self.open_calls().filter(|call| call.targets.is_none());
        match shells
            .map(|call| call.effects.as_ref())
            .collect::<Option<Vec<_>>>()
        {
            None => Expectation::Undescribed,
            Some(all)
                if all.iter().any(|one| one.moves_head) && !all.iter().any(|one| one.commits) =>
            {
                Expectation::OnlyMoves
            }
            Some(_) => Expectation::Anything,
        }
    }

    pub fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::TaskJoined { task, info } => {
                self.tasks.entry(task).or_insert(Task {
                    info,
                    first_scan: None,
                    last_scan: None,
                    stopped_at: None,
                    died_at: None,
                    has_used_shell: false,
                    has_committed: false,
                    moves: Vec::new(),
                    newly_committed: BTreeSet::new(),
                    unknown: None,
                    unkept: Unkept::default(),
                    stashes: BTreeSet::new(),
                    scope: OnceLock::new(),
                });
            }
            Entry::CallOpened(call) => {
                if let Some(task) = self.tasks.get_mut(&call.task) {
                    task.has_used_shell |= call.targets.is_none();
                    self.calls.push(call);
                }
            }
            Entry::CallClosed {
                task,
                id,
                was_scanned,
                ended_at,
            } => {
                let closed = self
                    .calls
                    .extract_if(.., |call| call.task == task && call.id == id);
                for call in closed {
                    if !was_scanned {
                        self.unscanned_calls.push(Call {
                            is_blurred: call.is_blurred || ended_at.is_none(),
                            ended_at,
                            ..call
                        });
                    } else if call.targets.is_none() {
                        self.closed_shells.push_front((call, self.tree.scanned_at));
                        self.closed_shells.truncate(MAX_CLOSED_SHELLS);
                    }
                }
            }
            Entry::Scanned(scan) => self.apply_scan(*scan),
            Entry::ScanFailed { task, reason } => {
                self.update(&task, |task| task.unknown = Some(reason))
            }
            Entry::ProcessDied { task, alive_until } => {
                self.update(&task, |task| _ = task.died_at.get_or_insert(alive_until));
                self.unscanned_calls
                    .extend(self.calls.extract_if(.., |call| call.task == task));
            }
            Entry::TaskStopped { task, at } => {
                let scans = self.scans;
                self.update(&task, |task| {
                    task.last_scan.get_or_insert(scans);
                    task.stopped_at = task.stopped_at.or(at);
                });
            }
            Entry::TaskEnded { task, at } => self.end(task, at),
        }
    }

    /// Takes note of an entry that could not be read.
    pub fn note_gap(&mut self) {
        self.has_gap = true;
        for task in self.tasks.values_mut().filter(|task| task.is_running()) {
            task.unknown = Some("an entry of the change log is damaged".into());
        }
    }

    pub(super) fn update(&mut self, task: &str, change: impl FnOnce(&mut Task)) {
        self.tasks.get_mut(task).map(change);
    }

    fn apply_scan(&mut self, scan: ScanEntry) {
        self.scans += 1;
        self.clock = self.clock.saturating_add(1).max(scan.started.0 / 1000);
        self.note_long_calls(scan.started);
        let has_changes = !scan.changes.is_empty();
        for change in scan.changes {
            let event = self.attribute_file(change);
            self.note_writer(&event);
            self.events.push(event);
        }
        for change in scan.folder_changes {
            let event = self.attribute_folder(change, scan.started);
            self.folder_events.push(event);
        }
        self.attribute_unkept(&scan.unkept_changes, scan.started);
        let layout = scan.delta.layout.as_ref().unwrap_or(&self.tree.layout);
        for (id, task) in self.tasks.iter_mut().filter(|(_, task)| task.is_running()) {
            let mut calls = self.calls.iter().chain(&self.unscanned_calls);
            if task.first_scan.is_none() {
                task.stashes.clone_from(&layout.stashes);
            } else if !calls.any(|call| call.task == *id && call.targets.is_none()) {
                // Someone else has made the new entries, and popped those that are gone. One that goes
                // without any change was dropped, and the task may have applied it before.
                let (then, now) = (&self.tree.layout.stashes, &layout.stashes);
                task.stashes.extend(now - then);
                if has_changes {
                    task.stashes = &task.stashes - &(then - now);
                }
            }
        }
        for call in self
            .calls
            .iter()
            .chain(&self.unscanned_calls)
            .filter(|call| call.targets.is_none() && !call.is_users)
        {
            let Some(task) = self.tasks.get_mut(&call.task) else {
                continue;
            };
            let territory = &task.info.territory;
            let is_own = |path: &&RepoPath| *path == territory || path.below(territory).is_some();
            let effects = call.effects.as_ref().filter(|effects| !effects.unknown);
            if effects.is_none_or(|effects| effects.commits) {
                task.has_committed |= scan.commits.iter().any(|prefix| is_own(&prefix));
                task.newly_committed
                    .extend(scan.newly_committed.iter().filter(is_own).cloned());
            }
            if effects.is_none_or(|effects| effects.moves_head || effects.commits) {
                let moves = scan.moves.iter().filter(|moved| is_own(&&moved.repository));
                task.moves.extend(moves.cloned());
                task.moves.dedup();
            }
            task.unknown = task.unknown.take().or(scan.blind_spot.clone());
        }
        self.tree.apply(scan.delta);

        let covers = |call: &Call| match (&scan.paths, &call.targets) {
            (Some(paths), Some(targets)) => targets.iter().all(|target| paths.contains(target)),
            (paths, _) => paths.is_none(),
        };
        for call in self.unscanned_calls.extract_if(.., |call| covers(call)) {
            if let Some(ended_at) = call.ended_at {
                self.closed_shells.push_front((call, ended_at));
                self.closed_shells.truncate(MAX_CLOSED_SHELLS);
            }
        }
        self.calls
            .iter_mut()
            .for_each(|call| call.is_blurred &= !covers(call));
        if scan.paths.is_none() {
            (self.tree.scanned_at, self.has_gap) = (scan.started, false);
            for task in self.tasks.values_mut() {
                task.first_scan.get_or_insert(self.scans);
                task.last_scan = task.last_scan.or(task.died_at.map(|_| self.scans));
            }
        }
    }

    fn note_writer(&mut self, event: &Event) {
        let change = &event.change;
        let [task] = &event.by.authors[..] else {
            self.writers.remove(&change.path);
            return;
        };
        let own_earlier = event
            .previous_writer
            .as_ref()
            .filter(|writer| writer.task == *task);
        let writer = Writer {
            task: task.clone(),
            found: own_earlier.map_or(change.before, |writer| writer.found),
            left: change.after.and_then(|version| version.id),
            may_be_user: !event.by.is_by_one_of_them,
        };
        self.writers.insert(change.path.clone(), writer);
    }

    fn end(&mut self, id: TaskId, at: Moment) {
        self.calls.retain(|call| call.task != id);
        self.closed_shells.retain(|(call, _)| call.task != id);
        // What its unscanned calls changed must not be credited for certain to another task.
        self.has_gap |= self
            .unscanned_calls
            .extract_if(.., |call| call.task == id)
            .count()
            > 0;
        if let Some(task) = self.tasks.remove(&id) {
            self.ended.insert(id, (task.info.label, at));
        }
        let is_wanted = |scan| self.tasks.values().any(|task| task.saw(scan));
        let is_late = |event: &Event| self.tasks.values().any(|task| task.saw_late(event));
        (self.events).retain(|event| is_wanted(event.scan) || is_late(event));
        self.folder_events.retain(|event| is_wanted(event.scan));
    }

    /// Forgets the writers of files that have been committed, and the tasks that nothing names any more.
    pub fn trim(&mut self) {
        self.writers
            .retain(|path, _| self.tree.files.contains_key(path));
        let writers = self
            .events
            .iter()
            .flat_map(|event| &event.previous_writer)
            .chain(self.writers.values());
        let authors = self.events.iter().flat_map(|event| &event.by.able);
        let named: BTreeSet<&TaskId> = writers.map(|writer| &writer.task).chain(authors).collect();
        self.ended.retain(|task, _| named.contains(task));
    }

    /// The stored contents that the log needs: the tree as it is, and its unfinished tasks' changes.
    pub fn needed_contents(&self) -> impl Iterator<Item = ObjectId> {
        let is_pending = |event: &&Event| {
            event
                .by
                .able
                .iter()
                .any(|task| self.tasks.contains_key(task))
        };
        let changed = self
            .events
            .iter()
            .filter(is_pending)
            .flat_map(|event| [event.change.before, event.change.after]);
        let present = self.tree.known_files().map(|file| file.version);
        present
            .chain(changed.flatten())
            .filter_map(|version| version.id)
    }
}
