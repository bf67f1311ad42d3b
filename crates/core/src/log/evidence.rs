//! What one open call shows about who made one change.

use std::path::Path;

use super::entry::{Call, TaskId};
use crate::base::path::RepoPath;
use crate::command::{Effects, Naming, Target};
use crate::disk::Moment;

/// How long a call may last for its being open to show that it made a change.
pub const BRIEF_CALL_NANOS: i64 = 1_000_000_000;
/// How long after the user changed a file they count as still editing it.
pub const EDITING_NANOS: i64 = 600_000_000_000;

/// What is known of a change whose author is sought.
pub struct Facts<'a> {
    pub path: &'a RepoPath,
    /// The change was made no later than this.
    pub latest: Moment,
    /// Whether `latest` comes from the disk, rather than being the time of the scan.
    pub is_dated: bool,
    /// Set if it destroys nothing, as when a file is made or appended to: when that happened.
    pub added_at: Option<Moment>,
    /// Whether it makes or removes a folder, which any call that writes below that folder may do.
    pub makes_or_removes_folder: bool,
    /// Whether it leaves the path as HEAD has it.
    pub is_clean: bool,
    /// Whether it changes only the layout of a text.
    pub is_reformatted: bool,
    /// Whether it was made before the last whole scan, whose monitor missed it.
    pub was_missed: bool,
    /// Whether the user has lately been editing the file.
    pub is_being_edited: bool,
    /// The task that left the file as the change found it.
    pub writer: Option<&'a TaskId>,
}

impl<'a> Facts<'a> {
    pub fn new(path: &'a RepoPath, latest: Moment) -> Self {
        Self {
            path,
            latest,
            is_dated: true,
            added_at: None,
            makes_or_removes_folder: false,
            is_clean: false,
            is_reformatted: false,
            was_missed: false,
            is_being_edited: false,
            writer: None,
        }
    }
}

/// Why a call may be behind a change.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Evidence {
    /// It is a file tool's, and names the path.
    FileTool,
    /// Its command names the path.
    Named,
    /// Its command covers the path too loosely to rule the user out, but it has been brief so far.
    CoveredAndBrief,
    /// It has been brief so far, and the user has not been editing the file.
    Brief,
    /// It was open, and its task wrote the text whose layout has changed.
    OwnLayout,
    /// It was open, and its caller said nothing of what it runs.
    Undescribed,
    /// It was open, and that is all.
    Open,
    /// It would be good evidence, but the call had ended by the file's last change.
    Ended,
}

impl Evidence {
    /// Gives `None` if the call cannot have made the change. `root` is that of the work tree.
    ///
    /// A file that changed after the call's end may have been changed by the call as well, which no scan can
    /// tell any more. The call stays a suspect, unless nothing was destroyed and its command does not cover the path.
    pub fn of(call: &Call, change: &Facts, root: &Path) -> Option<Self> {
        let evidence = Self::while_open(call, change, root)?;
        match call.ended_at {
            Some(end) if change.added_at >= Some(end) && evidence.rank() == 0 => None,
            Some(end) if change.is_dated && change.latest >= end && evidence != Self::Open => {
                Some(Self::Ended)
            }
            _ => Some(evidence),
        }
    }

    fn while_open(call: &Call, change: &Facts, root: &Path) -> Option<Self> {
        let needs = |target: &RepoPath| {
            change.makes_or_removes_folder && target.below(change.path).is_some()
        };
        if let Some(targets) = &call.targets
            && targets.binary_search(change.path).is_err()
            && !targets.iter().any(needs)
        {
            return None;
        }
        let Some(effects) = &call.effects else {
            return Some(match call.targets {
                Some(_) => Self::FileTool,
                None => Self::Undescribed,
            });
        };
        if effects.only_reads(root) {
            return None;
        }
        Some(match explains(effects, change, root) {
            Some(true) => Self::Named,
            Some(false) if !call.is_long => Self::CoveredAndBrief,
            _ if change.is_reformatted && change.writer == Some(&call.task) => Self::OwnLayout,
            // A merge that stops at a conflict brings in others' work, and leaves HEAD where it was.
            _ if call.is_long || change.is_being_edited || effects.moves_head => Self::Open,
            _ => Self::Brief,
        })
    }

    /// Calls of a higher rank rule out those of a lower one.
    pub fn rank(self) -> u8 {
        match self {
            Self::FileTool => 2,
            Self::Named | Self::CoveredAndBrief => 1,
            Self::Brief | Self::OwnLayout | Self::Undescribed | Self::Open | Self::Ended => 0,
        }
    }

    /// Whether it stops holding if the call goes on for long.
    pub fn needs_brevity(self) -> bool {
        matches!(self, Self::CoveredAndBrief | Self::Brief | Self::Ended)
    }
}

/// Whether a command that covers the path also accounts for this change. `None` if it does not cover it.
///
/// `prettier --write .` and `git stash && npm test` cover every file, also the one that the user saves
/// meanwhile. They account only for a change of the kind that they make.
fn explains(effects: &Effects, change: &Facts, root: &Path) -> Option<bool> {
    let path = change.path.under(root);
    let explains = |target: &Target| {
        if change.makes_or_removes_folder && target.is_within(&path) {
            return Some(true);
        }
        Some(match target.names(&path, root)? {
            Naming::Exact => true,
            _ if effects.formats.contains(target) => change.is_reformatted,
            Naming::Tree if effects.unknown => change.is_clean,
            Naming::Group | Naming::Tree => true,
        })
    };
    effects.writes.iter().filter_map(explains).max()
}

/// Whether two versions of a file differ only as a formatter makes them: in spacing, quotes, brackets,
/// separators and Markdown's marks, or in the order of their parts, as when imports are sorted.
pub fn is_reformatted(path: &RepoPath, old: &[u8], new: &[u8]) -> bool {
    let markup: &[u8] = if path.name().ends_with(b".md") {
        b"*_-+=#|\\"
    } else {
        b""
    };
    let count = |text: &[u8]| {
        let mut counts = [0_usize; 256];
        text.iter().for_each(|byte| counts[usize::from(*byte)] += 1);
        for byte in b" \t\r\n,;'\"(){}".iter().chain(markup) {
            counts[usize::from(*byte)] = 0;
        }
        counts
    };
    old != new && count(old) == count(new)
}
