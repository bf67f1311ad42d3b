//! One task's share of its change logs, copied out so that its receipt can be made without a lock.

use std::collections::{BTreeMap, BTreeSet};

use gix_hash::ObjectId;

use super::HeadMove;
use crate::base::path::RepoPath;
use crate::disk::Moment;
use crate::log::observe::Heads;
use crate::log::places::Place;
use crate::log::{Event, FolderEvent, Layout, LogState, Origin, TaskId};

/// Every path in it is as the receipt names it.
#[derive(Default)]
pub struct TaskLog {
    pub task: TaskId,
    /// Every change in the task's territory while it ran, whoever made it, oldest first.
    pub events: Vec<Event>,
    pub folder_events: Vec<FolderEvent>,
    /// Whether some of the events were found only after the task had stopped.
    pub has_late_events: bool,
    /// The tasks that the events name.
    pub tasks: BTreeMap<TaskId, NamedTask>,
    pub has_used_shell: bool,
    pub has_committed: bool,
    pub moves: Vec<HeadMove>,
    /// The files whose uncommitted content was committed during its calls.
    pub newly_committed: BTreeSet<RepoPath>,
    /// Why it may have made changes that are not among the events.
    pub unknown: Option<String>,
    /// The ignored files and folders that moved with their folder: each new path, by the old one.
    pub carried: BTreeMap<RepoPath, RepoPath>,
    /// What is gone since the task began, and was not kept. A new file may be its only copy.
    pub vanished: BTreeSet<RepoPath>,
    /// The files of the stash entries that are gone since the task began.
    pub unstashed: BTreeSet<RepoPath>,
    layouts: Vec<(Place, Layout)>,
}

pub struct NamedTask {
    pub label: String,
    pub is_running: bool,
    pub ended: Option<Moment>,
}

impl TaskLog {
    pub fn new(task: &str) -> Self {
        Self {
            task: task.into(),
            ..Self::default()
        }
    }

    /// Adds what the log of one place holds for the task.
    pub fn add(&mut self, place: &Place, log: &LogState) {
        let Some(task) = log.tasks.get(&self.task) else {
            self.unknown.get_or_insert_with(|| {
                "the change log was deleted or damaged while the task ran".into()
            });
            return;
        };
        self.events.extend(
            log.events
                .iter()
                .filter(|event| task.saw(event.scan) || task.saw_late(event))
                .filter_map(|event| {
                    let mut event = Event::clone(event);
                    event.change.path = place.receipt_path(&event.change.path)?;
                    if let Some(Origin::MovedFrom(source)) = &event.origin {
                        event.origin = Some(
                            place
                                .receipt_path(source)
                                .map_or(Origin::Unknown, Origin::MovedFrom),
                        );
                    }
                    Some(event)
                }),
        );
        self.folder_events.extend(
            log.folder_events
                .iter()
                .filter(|event| task.saw(event.scan))
                .filter_map(|event| {
                    let mut event = FolderEvent::clone(event);
                    event.change.path = place.receipt_path(&event.change.path)?;
                    Some(event)
                }),
        );
        for (id, other) in &log.tasks {
            let is_running = other.is_running() && other.died_at.is_none();
            self.tasks.insert(
                id.clone(),
                NamedTask {
                    label: other.info.label.clone(),
                    is_running,
                    ended: other.died_at,
                },
            );
        }
        for (id, (label, ended)) in &log.ended {
            self.tasks.insert(
                id.clone(),
                NamedTask {
                    label: label.clone(),
                    is_running: false,
                    ended: Some(*ended),
                },
            );
        }
        self.has_late_events |= log.events.iter().any(|event| task.saw_late(event));
        self.has_used_shell |= task.has_used_shell;
        self.has_committed |= task.has_committed;
        self.moves.extend(task.moves.iter().map(|moved| {
            let back: &[&str] = match moved.is_checkout {
                true => &["checkout", &moved.from],
                false => &["reset", "--keep", &moved.from],
            };
            let repository = place
                .receipt_path(&moved.repository)
                .unwrap_or(place.prefix.clone());
            HeadMove {
                repository: Some(repository.to_string()).filter(|path| !path.is_empty()),
                from: moved.from.clone(),
                to: moved.to.clone(),
                back: back.iter().map(|word| word.to_string()).collect(),
            }
        }));
        self.newly_committed.extend(
            task.newly_committed
                .iter()
                .filter_map(|path| place.receipt_path(path)),
        );
        self.unknown = self.unknown.take().or(task.unknown.clone());
        self.layouts.push((place.clone(), log.tree.layout.clone()));
    }

    /// The events of each file. A change that was put aside and brought back, as by `git stash` and
    /// `git stash pop`, is left out where only one half of it could be pinned on a task.
    pub fn histories(&self) -> BTreeMap<&RepoPath, Vec<&Event>> {
        let mut histories: BTreeMap<&RepoPath, Vec<&Event>> = BTreeMap::new();
        for event in &self.events {
            let history = histories.entry(&event.change.path).or_default();
            if history
                .pop_if(|last| is_put_aside_and_back(last, event))
                .is_none()
            {
                history.push(event);
            }
        }
        histories
    }

    pub fn label(&self, task: &str) -> &str {
        self.tasks
            .get(task)
            .map_or("another task", |task| &task.label)
    }

    /// Reads blobs from the repositories of the task's places.
    pub fn git_reader(&self, max_bytes: u64) -> impl Fn(&RepoPath, ObjectId) -> Option<Vec<u8>> {
        let places: Vec<(&Place, Heads)> = self
            .layouts
            .iter()
            .map(|(place, layout)| (place, Heads::new(layout, None)))
            .collect();
        move |path, id| {
            places.iter().rev().find_map(|(place, heads)| {
                heads
                    .read(
                        &place.territory.join(path.below(&place.prefix)?),
                        id,
                        max_bytes,
                    )
                    .ok()?
            })
        }
    }
}

fn is_put_aside_and_back(first: &Event, second: &Event) -> bool {
    first.change.is_clean
        && !first.change.was_clean
        && crate::log::observed::same(first.change.before, second.change.after)
        && first.by.by_shell
        && second.by.by_shell
        && !(first.by.is_certain && second.by.is_certain)
        && first
            .by
            .able
            .iter()
            .any(|task| second.by.able.contains(task))
}
