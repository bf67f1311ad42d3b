//! Recording one task, from its first tool call to its receipt.

mod calls;
mod finish;
mod guarding;
mod shortcuts;
mod tracker;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use itertools::Itertools;
use parking_lot::Mutex;

use super::build::survey_private_files;
use super::guard::Notes;
use super::net_change::Replacements;
use super::task_file::{StoredTask, TaskFile};
use super::{About, Caller, Receipts, RecordOptions, ToolCall, closing, writers};
use crate::base::error::fail;
use crate::base::path::{self, RepoPath};
use crate::change::{Diff, FileVersion};
use crate::coordination::scope::WriteScope;
use crate::disk::{Moment, Stat, stat_of};
use crate::log::contents::Contents;
use crate::log::places::{Place, Places};
use crate::log::{Call, Entry, TaskInfo};
use crate::store::files::{self, Lock};
use crate::store::retention::Retention;
use crate::worktree::{Patterns, Thoroughness};
use crate::{Cancel, Code, OrLog, Result};
use calls::Description;
pub use finish::Closing;
pub use shortcuts::ReadingTest;
use tracker::{Context, Extent, Tracker};

/// Records one task.
pub struct Recorder {
    task: StoredTask,
    context: Context,
    /// A tracker for each of the task's places, once a call has touched it.
    trackers: Vec<Option<Tracker>>,
    open: BTreeMap<String, OpenCall>,
    /// The real paths that file tools wrote.
    written: BTreeSet<PathBuf>,
    replaced: Replacements,
    guard_notes: Notes,
    _writers: Vec<Lock>,
}

struct OpenCall {
    /// The real paths that the call names, as they were when it began.
    named: Vec<(PathBuf, Option<Stat>)>,
    /// For each place that the call can change, the files that it names there, or `None` for a shell.
    targets: BTreeMap<usize, Option<Vec<RepoPath>>>,
    opened_at: Moment,
}

/// Cancels a recorder's scan from another thread.
#[derive(Clone)]
pub struct ScanCanceller(Arc<Mutex<Cancel>>);

impl ScanCanceller {
    /// Stops the scan that is running, if any. The next scan finds what it would have found.
    pub fn cancel(&self) {
        self.0.lock().cancel();
    }
}

impl Recorder {
    pub(super) fn start(
        agent_dir: &Path,
        mut options: RecordOptions,
        retention: Option<Retention>,
    ) -> Result<Self> {
        options.cwd = path::text(&path::real_path(Path::new(&options.cwd)));
        options
            .writes
            .as_deref()
            .map(|globs| WriteScope::new(Path::new(&options.cwd), globs))
            .transpose()?;
        options.about.iter_mut().for_each(About::shorten);
        if let Some(id) = &options.workspace_id
            && (!files::is_id(id) || Receipts::new(agent_dir).get(id).is_ok())
        {
            fail!(
                Invalid,
                "workspaceId must be the id of a workspace whose task has no receipt yet"
            );
        }
        let places = Places::of(Path::new(&options.cwd))?;
        let mut recorder = Self::new(agent_dir, StoredTask::new(options, places), None);
        recorder.context.contents.retention = retention;
        let (task, contents) = (&recorder.task, &recorder.context.contents);
        let prepare = || {
            let receipts = files::prepare(agent_dir, "receipts")?;
            let _store = contents.blobs.hold()?;
            let writers = writers::join(&receipts, &task.places)?;
            let file = TaskFile::take(&receipts, &task.id)?
                .ok_or_else(|| Code::Conflict.error("the task's id is in use"))?;
            file.save(task).map(|()| (Some(file), writers))
        };
        (recorder.context.file, recorder._writers) = contents.check(prepare()).unwrap_or_default();
        Ok(recorder)
    }

    /// Takes over from a process that was killed, so that [`Self::finish`] makes its task's receipt.
    /// Gives `None` if the task had made no call.
    pub(super) fn adopt(agent_dir: &Path, task: StoredTask, file: TaskFile) -> Option<Self> {
        let death = Entry::ProcessDied {
            task: task.id.clone(),
            alive_until: file.last_heartbeat(),
        };
        let mut recorder = Self::new(agent_dir, task, Some(file));
        for (place, slot) in recorder.task.places.all.iter().zip(&mut recorder.trackers) {
            let tracker = Tracker::new(place.clone(), &recorder.context);
            tracker.append(&recorder.context, vec![death.clone()]);
            *slot = tracker
                .inspect(|log| log.tasks.contains_key(&recorder.task.id))
                .then_some(tracker);
        }
        recorder
            .trackers
            .iter()
            .any(Option::is_some)
            .then_some(recorder)
    }

    fn new(agent_dir: &Path, task: StoredTask, file: Option<TaskFile>) -> Self {
        let limits = task.options.limits.clone().unwrap_or_default();
        let context = Context {
            task: task.id.clone(),
            keep_ignored: Patterns::parse(limits.keep_ignored.join("\n").as_bytes()),
            contents: Contents::new(agent_dir, limits),
            file,
            cancel: Arc::default(),
        };
        let trackers = task.places.all.iter().map(|_| None).collect();
        Self {
            task,
            context,
            trackers,
            open: BTreeMap::new(),
            written: BTreeSet::new(),
            replaced: Replacements::new(),
            guard_notes: Notes::default(),
            _writers: Vec::new(),
        }
    }

    /// The id that the task's receipt will have.
    pub fn id(&self) -> &str {
        &self.task.id
    }

    /// A handle for cancelling this recorder's scans.
    pub fn canceller(&self) -> ScanCanceller {
        ScanCanceller(self.context.cancel.clone())
    }

    /// Call this before a tool runs. From now until [`Self::after`], the task can be credited with changes.
    pub fn before(&mut self, call: ToolCall) {
        let resolve =
            |name: &String| path::real_path(&Path::new(&self.task.options.cwd).join(name));
        let named = match call.caller {
            Some(Caller::Extension) => Some(self.own_files()),
            _ => call
                .paths
                .as_ref()
                .map(|paths| paths.iter().map(resolve).collect()),
        };
        let mut description = Description::of(&call, Path::new(&self.task.options.cwd));
        // Nobody else writes in a workspace, so no evidence is needed there.
        description
            .effects
            .take_if(|_| self.task.options.source_cwd.is_some());
        self.open(call.id, named, &description);
    }

    /// The real paths of the files that the task has surely written so far.
    fn own_files(&self) -> BTreeSet<PathBuf> {
        let mut files = BTreeSet::new();
        for tracker in self.trackers.iter().flatten() {
            tracker.inspect(|log| {
                let own = log.events.iter().filter(|event| {
                    event.by.is_certain
                        && event.by.includes(&self.task.id)
                        && event.change.after.is_some()
                });
                files.extend(own.map(|event| event.change.path.under(&log.root)));
            });
        }
        files
    }

    /// Opens a call that replaces these very paths. Unlike [`Self::before`], it follows no symlink among them.
    pub(crate) fn before_replacing(&mut self, id: &str, paths: Vec<PathBuf>) {
        self.open(
            id.into(),
            Some(paths.into_iter().collect()),
            &Description::default(),
        );
    }

    /// Tells the recorder what a [`Self::before_replacing`] call found at a path, and what it left. The caller keeps both in
    /// the store until the receipt is made, so the file can be undone even where a scan would not keep it.
    pub(crate) fn note_replaced(&mut self, file: &Path, diff: Diff<FileVersion>) {
        let path = RepoPath::between(&self.task.places.root, file);
        self.replaced.extend(path.map(|path| (path, diff)));
    }

    fn open(&mut self, id: String, named: Option<BTreeSet<PathBuf>>, description: &Description) {
        self.after(&id);
        *self.context.cancel.lock() = Cancel::default();
        // A command that only reads is running already.
        let running_since = description.only_reads.then(|| self.context.now());
        let mut targets = BTreeMap::new();
        for number in 0..self.trackers.len() {
            let opened = self.open_call(number, &id, named.as_ref(), description);
            match &self.trackers[number] {
                Some(tracker) if description.only_reads => {
                    tracker.append(&self.context, vec![self.closed(&id, true)])
                }
                _ => targets.extend(opened.map(|call| (number, call.targets))),
            }
        }
        let named = named
            .into_iter()
            .flatten()
            .map(|file| (file.clone(), stat_of(&file)));
        self.open.insert(
            id,
            OpenCall {
                named: named.collect(),
                targets,
                opened_at: running_since.unwrap_or_else(|| self.context.now()),
            },
        );
        self.beat_while_busy();
    }

    fn beat_while_busy(&mut self) {
        let is_busy = !self.open.is_empty();
        (self.context.file.iter_mut()).for_each(|file| file.set_beating(is_busy));
    }

    /// Logs a call in one place, unless it names only files of other places.
    fn open_call(
        &mut self,
        number: usize,
        id: &str,
        named: Option<&BTreeSet<PathBuf>>,
        description: &Description,
    ) -> Option<Call> {
        let (context, place) = (&self.context, &self.task.places.all[number]);
        let targets = named.map(|named| {
            let located = named
                .iter()
                .filter_map(|file| self.task.places.locate(file));
            let here = located.filter_map(|(holder, path)| (holder == number).then_some(path));
            here.sorted().collect_vec()
        });
        if targets.as_ref().is_some_and(Vec::is_empty) {
            return None;
        }
        let call = Call {
            task: self.task.id.clone(),
            id: id.into(),
            targets: targets.clone(),
            is_edit: description.is_edit,
            label: description.label.clone(),
            effects: description.effects.clone(),
            is_users: description.is_users,
            ..Call::default()
        };
        let tracker =
            self.trackers[number].get_or_insert_with(|| Tracker::new(place.clone(), context));
        let opened = |is_blurred| {
            Entry::CallOpened(Call {
                opened_at: context.now(),
                is_blurred,
                ..call.clone()
            })
        };
        let has_begun = tracker.inspect(|log| {
            log.tasks
                .get(&context.task)
                .is_some_and(|task| task.first_scan.is_some())
        });
        // The first scan is of everything, so that nothing older is taken for a change during the task.
        if !has_begun {
            let cancel = context.cancel.lock().clone();
            closing::wait(&context.contents.blobs.folder, Some(&place.root), &cancel);
            let options = &self.task.options;
            let info = TaskInfo {
                label: options.label.clone(),
                territory: place.territory.clone(),
                cwd: options.cwd.clone(),
                writes: options.writes.clone(),
            };
            let first = tracker.scan(
                context,
                Extent::Whole(Thoroughness::Monitored),
                |log, scan| {
                    let failure = scan.as_ref().err().cloned();
                    let mut entries = vec![Entry::TaskJoined {
                        task: context.task.clone(),
                        info,
                    }];
                    entries.push(scan.unwrap_or_else(|error| Entry::ScanFailed {
                        task: context.task.clone(),
                        reason: error.message,
                    }));
                    entries.extend(
                        (targets.is_none() || failure.is_some()).then(|| opened(failure.is_some())),
                    );
                    log.append(entries);
                    failure
                },
            );
            tracker.inspect(|log| survey_private_files(&self.task, place, log, &context.contents));
            match first {
                Some(error) if error.code == Code::Limit && place.uses_git => {
                    self.give_up_on_git(number, &error.message);
                    return self.open_call(number, id, named, description);
                }
                None if targets.is_some() => {}
                _ => return Some(call),
            }
        }
        if description.only_reads {
            tracker.append(context, vec![opened(false)]);
            return Some(call);
        }
        tracker.scan(context, extent(&targets), |log, scan| {
            let is_blurred = scan.is_err();
            log.append(scan.into_iter().chain([opened(is_blurred)]).collect());
        });
        Some(call)
    }

    /// Follows only the file tools in a repository that is too large to scan.
    fn give_up_on_git(&mut self, number: usize, reason: &str) {
        if let Some(tracker) = self.trackers[number].take() {
            tracker.append(&self.context, vec![self.ended()]);
        }
        let place = &mut self.task.places.all[number];
        let root = dunce::simplified(&place.territory.under(&place.root))
            .components()
            .collect::<PathBuf>();
        *place = Place {
            prefix: place.prefix.clone(),
            ..Place::without_git(&root)
        };
        self.task.places.blind_spot =
            Some(format!("only the file tools are seen, because {reason}"));
        self.task.places.passed_limit = Some(reason.into());
        self.context.contents.check(
            self.context
                .file
                .as_ref()
                .map_or(Ok(()), |file| file.save(&self.task)),
        );
    }

    /// Call this once the tool has ended, however it did. An unknown `id` is ignored.
    pub fn after(&mut self, id: &str) {
        let Some(call) = self.open.remove(id) else {
            return;
        };
        *self.context.cancel.lock() = Cancel::default();
        self.written.extend(
            call.named
                .into_iter()
                .filter(|(file, before)| stat_of(file) != *before)
                .map(|(file, _)| file),
        );
        for (number, targets) in &call.targets {
            let Some(tracker) = &self.trackers[*number] else {
                continue;
            };
            tracker.scan(&self.context, extent(targets), |log, scan| {
                let closed = self.closed(id, scan.is_ok());
                log.append(scan.into_iter().chain([closed]).collect());
            });
        }
        self.beat_while_busy();
    }

    /// Call this in place of [`Self::after`] when a file tool reports that it has written.
    ///
    /// If none of the files that the call named has changed, the tool read its path in another way than
    /// the caller did. The call then counts as one that can have changed anything since the last whole scan.
    pub fn after_writing(&mut self, id: &str) {
        let missed = self.open.get(id).filter(|call| {
            let is_unchanged = |(file, before): &(PathBuf, _)| stat_of(file) == *before;
            !call.named.is_empty() && call.named.iter().all(is_unchanged)
        });
        let opened_at = missed.map(|call| call.opened_at);
        self.after(id);
        let Some(opened_at) = opened_at else { return };

        let call = Call {
            task: self.task.id.clone(),
            id: id.into(),
            opened_at,
            is_blurred: true,
            ..Call::default()
        };
        let mut targets = BTreeMap::new();
        for (number, tracker) in self.trackers.iter().enumerate() {
            if let Some(tracker) = tracker {
                tracker.append(&self.context, vec![Entry::CallOpened(call.clone())]);
                targets.insert(number, None);
            }
        }
        let widened = OpenCall {
            named: Vec::new(),
            targets,
            opened_at,
        };
        self.open.insert(id.into(), widened);
        self.after(id);
    }

    fn closed(&self, id: &str, was_scanned: bool) -> Entry {
        Entry::CallClosed {
            task: self.task.id.clone(),
            id: id.into(),
            was_scanned,
            ended_at: None,
        }
    }

    fn ended(&self) -> Entry {
        Entry::TaskEnded {
            task: self.task.id.clone(),
            at: Moment::of(SystemTime::now()),
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        // After a panic the task counts as killed, and the next recovery makes its receipt.
        if std::thread::panicking() {
            return;
        }
        for tracker in self.trackers.iter().flatten() {
            tracker.append(&self.context, vec![self.ended()]);
        }
        if let Some(file) = self.context.file.take() {
            file.remove().or_log("removing a task's file");
        }
    }
}

fn extent(targets: &Option<Vec<RepoPath>>) -> Extent<'_> {
    targets
        .as_deref()
        .map_or(Extent::Whole(Thoroughness::Monitored), Extent::Paths)
}
