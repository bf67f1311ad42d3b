//! Whose the uncommitted work in a file is.
//!
//! The change log answers for the time in which tasks have been running, and the latest receipts for the
//! time before. What neither explains is the user's. A line stays with whoever first wrote it, even if
//! someone else has reformatted it, or stashed it and brought it back.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bstr::ByteSlice;
use gix_hash::ObjectId;
use itertools::Itertools;

use super::Inspection;
use crate::OrLog;
use crate::base::path::RepoPath;
use crate::change::{is_binary, read_stored};
use crate::log::contents::Contents;
use crate::log::observed::ObservedVersion;
use crate::log::{Event, PathState};
use crate::receipt::lines::{self, Wording};
use crate::receipt::records::{Edit, Records, StoredReceipt};
use crate::receipt::{About, Receipt};

/// How many of the newest receipts, and of one file's latest changes, are searched.
const MAX_RECEIPTS: usize = 200;
const MAX_EVENTS: usize = 64;
/// A larger file is judged as a whole.
const MAX_TEXT_BYTES: u64 = 2 << 20;

/// The content of one side of a change: `None` for no file, and `Some(None)` if it was never read.
pub type Side = Option<Option<ObjectId>>;

#[derive(Debug, Clone, PartialEq)]
pub enum Owner {
    /// The agent that makes the call, in this task or an earlier one.
    Own,
    /// That agent, or whoever else wrote while its command ran.
    PerhapsOwn,
    User,
    Agent {
        label: String,
        is_running: bool,
    },
}

impl Owner {
    pub fn is_running(&self) -> bool {
        matches!(self, Self::Agent { is_running, .. } if *is_running)
    }

    pub fn label(&self) -> Option<String> {
        match self {
            Self::Agent { label, .. } => Some(label.clone()),
            _ => None,
        }
    }
}

/// One piece of uncommitted work.
pub struct Piece {
    pub owner: Owner,
    /// The line that was added. `None` for a removal, and for a change to the file as a whole.
    pub line: Option<Vec<u8>>,
}

/// What tells one piece of a file's change from the others.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Added(Wording),
    Removed(Wording),
    /// The file became this, and no line shows how.
    Whole(Side),
}

/// The newest receipts of the store, read when they are first needed.
pub struct RecentReceipts {
    records: Records,
    loaded: OnceCell<Vec<StoredReceipt>>,
}

impl RecentReceipts {
    pub fn new(contents: &Contents) -> Self {
        Self {
            records: Records::at(&contents.blobs.folder),
            loaded: OnceCell::new(),
        }
    }

    /// What they did to the file at this real path, newest first.
    pub fn edits_of(&self, file: &Path) -> impl Iterator<Item = (&Receipt, &Edit)> {
        let load = || {
            let ids = self.records.ids().or_log("listing receipts");
            let ids = ids.into_iter().flatten().take(MAX_RECEIPTS);
            ids.filter_map(|id| self.records.load(&id).or_log("reading a receipt"))
                .filter(|stored| {
                    stored.receipt.applied && !stored.is_rescue && stored.rewind.is_none()
                })
                .collect()
        };
        self.loaded
            .get_or_init(load)
            .iter()
            .filter_map(move |stored| {
                let path = RepoPath::between(Path::new(&stored.receipt.root), file)?;
                Some((&stored.receipt, stored.edits.get(&path)?))
            })
    }
}

impl Inspection<'_> {
    /// Whether the log alone shows that nobody else has uncommitted work in the file.
    pub(super) fn is_own_or_clean(&self, path: &RepoPath) -> bool {
        if matches!(self.log.tree.files.get(path), Some(PathState::File(file)) if file.is_clean) {
            return true;
        }
        let is_own = |event: &&Event| event.by.is_certain && event.by.includes(&self.task.id);
        let history = self.history(path);
        history.first().is_some_and(|first| first.change.was_clean) && history.iter().all(is_own)
    }

    /// The work, not the agent's own, that turned the blob `base` into `top`. Of the lines that it added,
    /// only those that are `wanted` are given.
    pub(super) fn pieces(
        &self,
        path: &RepoPath,
        base: Option<ObjectId>,
        top: Side,
        wanted: impl Fn(&Wording) -> bool,
    ) -> Vec<Piece> {
        let mut marks = self.marks(path, base.map(Some), top);
        marks.retain(|mark, _| match mark {
            Mark::Added(wording) | Mark::Removed(wording) => wanted(wording),
            Mark::Whole(_) => true,
        });
        let mut owners: BTreeMap<&Mark, Owner> = BTreeMap::new();
        let made_by = |before, after, among: &BTreeSet<&Mark>| -> BTreeSet<Mark> {
            let mut made = BTreeSet::from_iter(self.marks(path, before, after).into_keys());
            made.insert(Mark::Whole(after));
            made.retain(|mark| among.contains(mark));
            made
        };
        let side = |version: Option<ObservedVersion>| version.map(|version| version.id);

        let history = self.history(path);
        let history = &history[history.len().saturating_sub(MAX_EVENTS)..];
        let mut open: BTreeSet<&Mark> = marks.keys().collect();
        let mut earlier = match history.first() {
            Some(first) => {
                let found = made_by(base.map(Some), side(first.change.before), &open);
                open.extract_if(.., |mark| found.contains(*mark)).collect()
            }
            None => std::mem::take(&mut open),
        };
        for event in history.iter().filter(|event| !event.change.is_clean) {
            if open.is_empty() {
                break;
            }
            let made = made_by(side(event.change.before), side(event.change.after), &open);
            let explained = open.extract_if(.., |mark| made.contains(*mark));
            owners.extend(explained.map(|mark| (mark, self.author_of(event))));
        }
        earlier.append(&mut open);
        if !earlier.is_empty() {
            let file = path.under(&self.place.root);
            for (receipt, Edit { step, .. }) in self.receipts.edits_of(&file).take(MAX_EVENTS) {
                let [before, after] =
                    [step.diff.before, step.diff.after].map(|side| side.map(|side| Some(side.id)));
                let made = made_by(before, after, &earlier);
                let explained = earlier.extract_if(.., |mark| made.contains(*mark));
                owners
                    .extend(explained.map(|mark| (mark, self.owner_of(receipt, !step.ambiguous))));
                if earlier.is_empty() {
                    break;
                }
            }
        }
        let in_order = marks
            .iter()
            .sorted_by_key(|(_, line)| line.as_ref().map(|(at, _)| *at));
        let pieces = in_order.map(|(mark, line)| Piece {
            owner: owners.remove(mark).unwrap_or(Owner::User),
            line: line.as_ref().map(|(_, text)| text.clone()),
        });
        pieces.filter(|piece| piece.owner != Owner::Own).collect()
    }

    /// The logged changes of a file.
    pub(super) fn history(&self, path: &RepoPath) -> &[&Event] {
        self.events.get(path).map_or(&[], Vec::as_slice)
    }

    /// The pieces of a change. An added line comes with its offset and its text.
    fn marks(
        &self,
        path: &RepoPath,
        before: Side,
        after: Side,
    ) -> BTreeMap<Mark, Option<(usize, Vec<u8>)>> {
        let whole = || BTreeMap::from([(Mark::Whole(after), None)]);
        if before == after && before != Some(None) {
            return BTreeMap::new();
        }
        let (Some(old), Some(new)) = (self.text(path, before), self.text(path, after)) else {
            return whole();
        };
        let added = lines::only_in(&new, &old)
            .into_iter()
            .map(|(wording, line)| {
                let offset = line.as_ptr().addr() - new.as_ptr().addr();
                (Mark::Added(wording), Some((offset, line.to_vec())))
            });
        let removed = lines::only_in(&old, &new).into_keys();
        let marks: BTreeMap<_, _> = added
            .chain(removed.map(|wording| (Mark::Removed(wording), None)))
            .collect();
        // Git converts line endings, so they alone are no work.
        match marks.is_empty() && !old.lines().eq(new.lines()) {
            true => whole(),
            false => marks,
        }
    }

    fn text(&self, path: &RepoPath, side: Side) -> Option<Vec<u8>> {
        let Some(id) = side else {
            return Some(Vec::new());
        };
        let stored = read_stored(&self.contents.blobs, id?, MAX_TEXT_BYTES).ok();
        let bytes = stored.or_else(|| self.committed.read(path, id?, MAX_TEXT_BYTES))?;
        (!is_binary(&bytes)).then_some(bytes)
    }

    fn author_of(&self, event: &Event) -> Owner {
        let of_task = |id: &String| {
            if *id == self.task.id {
                return if event.by.is_certain {
                    Owner::Own
                } else {
                    Owner::PerhapsOwn
                };
            }
            if let Some(task) = self.log.tasks.get(id) {
                let is_running = task.is_running() && task.died_at.is_none();
                return Owner::Agent {
                    label: task.info.label.clone(),
                    is_running,
                };
            }
            match (self.receipts.records.load(id), self.log.ended.get(id)) {
                (Ok(stored), _) => self.owner_of(&stored.receipt, event.by.is_certain),
                (_, Some((label, _))) => Owner::Agent {
                    label: label.clone(),
                    is_running: false,
                },
                _ => Owner::User,
            }
        };
        let likeliest = |owner: &Owner| (owner.label().is_some(), !owner.is_running());
        let owners = event.by.authors.iter().map(of_task);
        owners.min_by_key(likeliest).unwrap_or(Owner::User)
    }

    /// An agent has one label in one conversation, however many receipts it gets.
    fn owner_of(&self, receipt: &Receipt, is_certain: bool) -> Owner {
        let agent = |about: &Option<About>| {
            let about = about.as_ref()?;
            Some((
                about.source,
                about.conversation.clone()?,
                about.run_id.clone(),
            ))
        };
        let (options, theirs) = (&self.task.options, agent(&receipt.about));
        match receipt.label == options.label && theirs.is_some() && theirs == agent(&options.about)
        {
            true if is_certain => Owner::Own,
            true => Owner::PerhapsOwn,
            false => Owner::Agent {
                label: receipt.label.clone(),
                is_running: false,
            },
        }
    }
}
