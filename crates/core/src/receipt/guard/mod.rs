//! The guard, which stops a call once if it would destroy someone else's uncommitted work.
//!
//! It looks at a call just after the recorder's scan, so the change log is up to date and holds the
//! changes of every process. `reach` finds the files that a command reaches, `owners` tells whose their
//! lines are, `seen` which of those the agent has been shown, and `unkept` what a deletion would take that
//! no receipt holds. What cannot be read or told never stops a call.

mod message;
mod owners;
mod reach;
mod seen;
mod unkept;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub(super) use message::stop_message;
pub(super) use owners::RecentReceipts;
pub use seen::SeenText;

use super::lines::{self, Wording};
use super::task_file::StoredTask;
use crate::base::json::{apply, record};
use crate::base::path::{self, RepoPath};
use crate::change::committed::Committed;
use crate::change::{is_binary, is_rebuilt_folder};
use crate::command::{Action, Effects, Naming};
use crate::log::contents::Contents;
use crate::log::observed::ObservedVersion;
use crate::log::places::Place;
use crate::log::{Event, LogState, PathState};
use crate::worktree::Patterns;
use owners::{Owner, Piece};

/// How many files that others have changed are read for one call.
const MAX_EXAMINED_FILES: usize = 200;

/// A tool call for the guard to look at.
#[apply(record)]
#[derive(Default)]
pub struct GuardedCall {
    /// The id under which the recorder has just opened it.
    pub id: String,
    /// The text of a shell's command.
    pub command: Option<String>,
    /// The file that a `write` replaces, and what it puts there.
    pub write: Option<GuardedWrite>,
    /// What the agent has been shown or has written. It may be left out until a verdict asks for it.
    pub seen: Option<Vec<SeenText>>,
    /// Whether the guard has stopped this very call before, and so lets it through.
    pub is_repeated: Option<bool>,
    /// Whether the user has turned the guard off. It then only takes notes for the task's warnings.
    pub is_off: Option<bool>,
}

/// What a `write` is about to do.
#[apply(record)]
pub struct GuardedWrite {
    /// The file, absolute or from the task's folder.
    pub path: String,
    /// Its new text.
    pub content: String,
}

/// What the guard makes of a call. With no field set, the call may run.
#[apply(record)]
#[derive(Default)]
pub struct GuardVerdict {
    /// Why the call must not run, for the agent. The recorder has closed the call.
    pub stop: Option<String>,
    /// Whether the guard must be asked again, with `seen`.
    pub needs_seen: Option<bool>,
}

/// What the guard has learned that the task's warnings need. Paths are as the receipt names them.
#[derive(Default, Clone)]
pub(super) struct Notes {
    /// The lines of others that the task set out to overwrite.
    pub dropped: BTreeMap<RepoPath, BTreeMap<Wording, DroppedLine>>,
    /// The files that held the user's or a running agent's work when the task set out to commit them.
    pub swept: BTreeSet<RepoPath>,
    /// The ignored folders of which every file was kept before a command deleted them.
    pub kept_folders: BTreeSet<RepoPath>,
}

#[derive(Clone)]
pub(super) struct DroppedLine {
    /// The label of the task that wrote it. `None` for the user.
    pub owner: Option<String>,
    pub was_seen: bool,
}

/// Someone's work in one file, which a call would take.
pub(super) struct Stake {
    /// The file, as the receipt names it.
    path: RepoPath,
    action: Action,
    version: Option<ObservedVersion>,
    pieces: Vec<Piece>,
}

/// The answer depends on what the agent has seen, and the call does not say.
pub(super) struct NeedsSeen;

/// The guard's look at one call, in one of the task's places.
pub(super) struct Inspection<'a> {
    task: &'a StoredTask,
    place: &'a Place,
    log: &'a LogState,
    contents: &'a Contents,
    call: &'a GuardedCall,
    committed: Committed,
    receipts: RecentReceipts,
    /// The logged changes of each file, oldest first.
    events: BTreeMap<&'a RepoPath, Vec<&'a Event>>,
}

impl<'a> Inspection<'a> {
    pub fn new(
        task: &'a StoredTask,
        place: &'a Place,
        log: &'a LogState,
        contents: &'a Contents,
        call: &'a GuardedCall,
    ) -> Self {
        let mut events: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for event in &log.events {
            events.entry(&event.change.path).or_default().push(event);
        }
        Self {
            task,
            place,
            log,
            contents,
            call,
            committed: Committed::under(&place.root),
            receipts: RecentReceipts::new(contents),
            events,
        }
    }

    /// The work for which the call is to be stopped. `effects` are those of its command.
    pub fn stakes(&self, effects: &Effects, notes: &mut Notes) -> Result<Vec<Stake>, NeedsSeen> {
        let mut stakes = Vec::new();
        if let Some(write) = &self.call.write {
            let file = path::real_path(&Path::new(&self.task.options.cwd).join(&write.path));
            if let Some(path) = RepoPath::between(&self.place.root, &file) {
                stakes.extend(self.overwritten(&path, write.content.as_bytes(), notes)?);
            }
        }
        let command = self.call.command.as_deref().unwrap_or_default();
        let mut taken = Vec::new();
        for reached in self.reached(effects).into_iter().take(MAX_EXAMINED_FILES) {
            let (path, action) = (reached.path, reached.destruction.action);
            if action == Action::Overwrite {
                // A command that names a file twice most likely makes its new content from the old.
                let mentions = memchr::memmem::find_iter(command.as_bytes(), path.name());
                let is_word_at = |at: usize| {
                    let around = [at.wrapping_sub(1), at + path.name().len()];
                    let mut around = around.iter().filter_map(|at| command.as_bytes().get(*at));
                    !around.any(u8::is_ascii_alphanumeric)
                };
                if mentions.filter(|at| is_word_at(*at)).count() < 2 {
                    taken.extend(self.overwritten(path, command.as_bytes(), notes)?);
                }
                continue;
            }
            // A change during the task's own command may be the user's. Only a command that wipes out
            // everything is worth a stop on that doubt.
            let is_wholesale = reached.naming == Naming::Tree
                && matches!(action, Action::Delete | Action::Discard);
            let mut pieces = self.pieces(path, reached.base, reached.top, |_| true);
            pieces.retain(|piece| piece.owner != Owner::PerhapsOwn || is_wholesale);
            let Some(stake) = self.stake(path, action, pieces) else {
                continue;
            };
            let is_unfinished =
                |piece: &Piece| piece.owner == Owner::User || piece.owner.is_running();
            if action == Action::Commit && stake.pieces.iter().any(is_unfinished) {
                notes.swept.insert(stake.path.clone());
            }
            taken.push(stake);
        }
        // The user may have asked the main agent for just this, but cannot have meant work that is under way.
        for mut stake in taken {
            let is_main = self.task.options.is_prompt();
            stake
                .pieces
                .retain(|piece| !is_main || piece.owner.is_running());
            stakes.extend((!stake.pieces.is_empty()).then_some(stake));
        }
        Ok(stakes)
    }

    /// The lines of others, unseen by the agent, that are lost if the file gets the text `new`.
    fn overwritten(
        &self,
        path: &RepoPath,
        new: &[u8],
        notes: &mut Notes,
    ) -> Result<Option<Stake>, NeedsSeen> {
        let version = self.version(path).filter(|_| !self.is_own_or_clean(path));
        let version = version.filter(|_| !self.is_rebuilt(path));
        let old = version.and_then(|version| self.contents.read(Some(version)));
        let Some(old) = old.filter(|old| !is_binary(old)) else {
            return Ok(None);
        };
        let mut dropped = lines::only_in(&old, new);
        dropped.retain(|wording, _| wording.has_words());
        if dropped.is_empty() {
            return Ok(None);
        }
        let head = self.committed.ids([path].into_iter()).get(path).copied();
        let top = version.map(|version| version.id);
        let mut pieces = self.pieces(path, head, top, |wording| dropped.contains_key(wording));
        pieces.retain(|piece| piece.owner != Owner::PerhapsOwn && piece.line.is_some());
        let Some(mut stake) = self.stake(path, Action::Overwrite, pieces) else {
            return Ok(None);
        };

        let texts = match &self.call.seen {
            // Repeating a call word for word takes no account of what the stop showed.
            _ if self.call.is_repeated == Some(true) => &[][..],
            Some(texts) => texts,
            None => return Err(NeedsSeen),
        };
        if self.may_be_own_unobserved(path, texts) {
            stake.pieces.retain(|piece| piece.owner != Owner::User);
        }
        let seen = seen::among(texts, path, dropped.keys().collect());
        let noted = notes.dropped.entry(stake.path.clone()).or_default();
        stake.pieces.retain(|piece| {
            let wording = Wording::of(piece.line.as_deref().unwrap_or_default());
            let (owner, was_seen) = (piece.owner.label(), seen.contains(&wording));
            noted.insert(wording, DroppedLine { owner, was_seen });
            !was_seen
        });
        Ok((!stake.pieces.is_empty()).then_some(stake))
    }

    /// Whether lines that nothing explains may come from the agent's own commands. Scans do not see what
    /// those do outside git or to most ignored files, so there only a stale read is worth a stop.
    fn may_be_own_unobserved(&self, path: &RepoPath, texts: &[SeenText]) -> bool {
        let Some(PathState::File(file)) = self.log.tree.files.get(path) else {
            return false;
        };
        let kept = Patterns::parse(self.contents.limits.keep_ignored.join("\n").as_bytes());
        let is_observed = self.place.uses_git
            && (!file.is_private || kept.verdict(path.bytes(), false, false) == Some(true));
        let task = self.log.tasks.get(&self.task.id);
        let may_have_changed_it = task.is_some_and(|task| task.has_used_shell)
            && !file.stat.is_older_than(self.task.created)
            && self.history(path).is_empty();
        !is_observed && (may_have_changed_it || !texts.iter().any(|seen| seen.is_of(path)))
    }

    fn stake(&self, path: &RepoPath, action: Action, pieces: Vec<Piece>) -> Option<Stake> {
        Some(Stake {
            path: self
                .place
                .receipt_path(path)
                .filter(|_| !pieces.is_empty())?,
            action,
            version: self.version(path),
            pieces,
        })
    }

    fn version(&self, path: &RepoPath) -> Option<ObservedVersion> {
        match self.log.tree.files.get(path)? {
            PathState::File(file) => Some(file.version),
            _ => None,
        }
    }

    /// Whether the file is in an ignored folder that a tool makes again.
    fn is_rebuilt(&self, path: &RepoPath) -> bool {
        let folder = |folder: &[u8]| -> PathBuf { RepoPath::from(folder).under(&self.place.root) };
        let is_unversioned = !self.place.uses_git || self.log.tree.ignores(path);
        is_unversioned && path.folders().any(|name| is_rebuilt_folder(&folder(name)))
    }
}
