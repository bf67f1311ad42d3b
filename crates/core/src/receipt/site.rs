//! One work tree, the tasks at work in it, and who can have made each change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use gix_hash::ObjectId;
use rustc_hash::FxHashMap;

use super::ReceiptLimits;
use super::store::Store;
use super::version::Change;
use super::watch::Watch;
use crate::base::path::RepoPath;
use crate::coordination::scope::WriteScope;
use crate::git::Repository;

/// How long an unused site's knowledge of what git holds is trusted.
const IDLE_LIMIT: Duration = Duration::from_secs(30 * 60);

/// A task's number within its site.
pub type TaskKey = u64;

pub struct Task {
    pub label: String,
    pub scope: Option<WriteScope>,
    pub started: Instant,
    pub ended: Option<Instant>,
    /// Where the log stood when its first call began.
    pub first_event: Option<usize>,
    /// The folders that were empty then.
    pub empty_folders: BTreeSet<RepoPath>,
    pub committed: bool,
}

pub struct OpenCall {
    pub task: TaskKey,
    pub id: String,
    /// The only files that it can change. `None` for a shell.
    pub targets: Option<Vec<RepoPath>>,
    /// Whether it edits text that the child has seen, rather than replacing it.
    pub is_edit: bool,
}

pub struct Event {
    pub change: Change,
    /// The tasks that can have made it. None, if it is external.
    pub authors: Vec<TaskKey>,
    /// Those of them that named the file, or else whose scope holds it, or else all.
    pub likely: Vec<TaskKey>,
    pub by_shell: bool,
    pub by_edit: bool,
    /// The tree of HEAD before it.
    pub head_tree: Option<ObjectId>,
}

pub struct Site {
    pub watch: Watch,
    pub tasks: BTreeMap<TaskKey, Task>,
    pub calls: Vec<OpenCall>,
    /// The changes since the site last had no task.
    pub log: Vec<Event>,
    /// What tasks before that left in files, and who: such content is not the user's own.
    pub left_by: FxHashMap<RepoPath, (ObjectId, String)>,
    /// Why a scan failed. What changed is unknown from then on.
    pub failure: Option<String>,
    next_key: TaskKey,
    idle_since: Instant,
    stored_under: (String, ReceiptLimits),
    stored_all: bool,
}

impl Site {
    pub fn new(root: &Path, repository: Option<&Repository>, store: &Store) -> Self {
        Self {
            watch: Watch::new(root, repository),
            tasks: BTreeMap::new(),
            calls: Vec::new(),
            log: Vec::new(),
            left_by: FxHashMap::default(),
            failure: None,
            next_key: 0,
            idle_since: Instant::now(),
            stored_under: (store.generation.clone(), store.limits),
            stored_all: true,
        }
    }

    /// Whether this idle site is still good for a new task.
    pub fn can_serve(&self, store: &Store, is_repository: bool) -> bool {
        let is_sound =
            self.failure.is_none() && self.stored_all && self.watch.is_repository == is_repository;
        is_sound
            && self.stored_under == (store.generation.clone(), store.limits)
            && self.idle_since.elapsed() < IDLE_LIMIT
    }

    pub fn join(&mut self, label: String, scope: Option<WriteScope>) -> TaskKey {
        self.next_key += 1;
        self.tasks.insert(
            self.next_key,
            Task {
                label,
                scope,
                started: Instant::now(),
                ended: None,
                first_event: None,
                empty_folders: BTreeSet::new(),
                committed: false,
            },
        );
        self.next_key
    }

    /// Makes what is in the log so far, and on disk now, the state that a task found.
    pub fn begin(&mut self, key: TaskKey) {
        if let Some(task) = self.tasks.get_mut(&key) {
            (task.first_event, task.empty_folders) =
                (Some(self.log.len()), self.watch.empty_folders.clone());
        }
    }

    pub fn leave(&mut self, key: TaskKey) {
        self.calls.retain(|call| call.task != key);
        self.tasks
            .entry(key)
            .and_modify(|task| task.ended = Some(Instant::now()));
        if self.tasks.values().any(|task| task.ended.is_none()) {
            return;
        }
        for Event { change, likely, .. } in std::mem::take(&mut self.log) {
            match likely
                .first()
                .zip(change.after.and_then(|version| version.id))
            {
                Some((author, id)) => self
                    .left_by
                    .insert(change.path, (id, self.tasks[author].label.clone())),
                None => self.left_by.remove(&change.path),
            };
        }
        self.tasks.clear();
        self.idle_since = Instant::now();
    }

    /// Scans, and credits what changed to the open calls.
    pub fn observe(&mut self, only: Option<&[RepoPath]>, store: &Store) {
        if self.failure.is_some() {
            return;
        }
        let head = self.watch.head;
        let changes = self.watch.scan(only, store).unwrap_or_else(|error| {
            self.failure = Some(error.message);
            Vec::new()
        });
        self.stored_all &= store.failure().is_none();
        if head.map(|head| head.commit) != self.watch.head.map(|head| head.commit) {
            for call in self.calls.iter().filter(|call| call.targets.is_none()) {
                self.tasks
                    .entry(call.task)
                    .and_modify(|task| task.committed = true);
            }
        }
        for change in changes {
            let event = self.attribute(change, head.map(|head| head.tree));
            // Outside git, a file's first sight is no change, and a shell's work is not covered.
            if self.watch.is_repository
                || !event.authors.is_empty()
                || event.change.before.is_some()
            {
                self.log.push(event);
            }
        }
    }

    fn attribute(&self, change: Change, head_tree: Option<ObjectId>) -> Event {
        let names_it = |call: &&OpenCall| {
            call.targets
                .as_ref()
                .is_some_and(|targets| targets.binary_search(&change.path).is_ok())
        };
        let is_first_sight = !self.watch.is_repository && change.before.is_none();
        let able: Vec<&OpenCall> = self
            .calls
            .iter()
            .filter(|call| names_it(call) || (call.targets.is_none() && !is_first_sight))
            .collect();
        let tasks_of = |wanted: &dyn Fn(&&OpenCall) -> bool| {
            Vec::from_iter(
                able.iter()
                    .copied()
                    .filter(wanted)
                    .map(|call| call.task)
                    .collect::<BTreeSet<_>>(),
            )
        };
        let (authors, named) = (tasks_of(&|_| true), tasks_of(&names_it));
        let in_scope = tasks_of(&|call| self.is_in_scope(call.task, &change.path));
        Event {
            by_shell: named.is_empty(),
            by_edit: able.iter().any(|call| call.is_edit),
            likely: [named, in_scope]
                .into_iter()
                .find(|tasks| !tasks.is_empty())
                .unwrap_or_else(|| authors.clone()),
            authors,
            head_tree,
            change,
        }
    }

    pub fn is_in_scope(&self, key: TaskKey, path: &RepoPath) -> bool {
        self.tasks[&key]
            .scope
            .as_ref()
            .is_none_or(|scope| scope.allows(&path.under(&self.watch.root)))
    }
}
