//! Finding the project's files that a task has moved to a path that git ignores.
//!
//! Most ignored files stay in a workspace. So after `mv keys.json keys.local.json`, a proposal would hold
//! the deletion alone, and applying it would leave the user with neither file.

use std::collections::BTreeSet;
use std::path::Path;

use rayon::prelude::*;

use super::WorkspaceSettings;
use super::comparison::{Changes, Comparison, read_version};
use super::listing::{Item, Listing};
use super::own_work::OwnWork;
use crate::base::path::RepoPath;
use crate::change::moves::{Departures, MAX_COMPARED_BYTES, MAX_COMPARED_FILES, share_most_words};
use crate::change::{Diff, FileVersion, is_binary, is_rebuilt_file, is_rebuilt_folder};
use crate::disk::{Folder, Stat, birth_time, read_bytes};
use crate::store::transaction::check_path;
use crate::{Cancel, OrLog};

/// The ignored files in the scanned workspace that began as one of the files that `work` deletes.
pub fn moved_out_of_sight(copy: &Comparison, work: &OwnWork) -> Changes {
    find(copy, work).unwrap_or_default()
}

fn find(copy: &Comparison, work: &OwnWork) -> Option<Changes> {
    let deleted = Deleted::among(copy, &work.files)?;
    let (everything, cancel) = (
        WorkspaceSettings {
            max_ignored_bytes: u64::MAX,
            ..WorkspaceSettings::default()
        },
        Cancel::default(),
    );
    let listing = Listing::of_repository(&copy.state, &everything, Path::new(""), &cancel);
    let listing = listing.or_log("listing a workspace's ignored files")?;
    let root = Folder::open(&copy.state.root).or_log("opening a workspace")?;
    let if_moved = |Item { path, .. }: Item| {
        let holder = root.holder(&path).ok()??;
        let stat = holder.stat(path.name()).ok()??;
        let version = || Some(read_version(&root, &path, copy.baseline.hash()).ok()??.1);
        let is_moved = deleted.has_inode(&path, &stat)
            || (deleted.may_have_become(&path, &stat)
                && deleted.is_like(&path, version()?, &holder));
        let after = (is_moved && check_path(&path).is_ok()).then(version)??;
        Some((path, Diff::new(None, Some(after))))
    };
    let ignored = listing.files.into_par_iter().filter(|item| {
        item.is_ignored && !item.is_symlink && !item.path.is_within(&work.worktrees)
    });
    Some(ignored.filter_map(if_moved).collect())
}

/// The baseline's files that a task has deleted.
struct Deleted<'a> {
    copy: &'a Comparison<'a>,
    departures: Departures,
    /// The first of those that are small texts, with their contents.
    texts: Vec<(&'a RepoPath, Vec<u8>)>,
}

impl<'a> Deleted<'a> {
    fn among(copy: &'a Comparison<'a>, changes: &'a Changes) -> Option<Self> {
        let deleted = changes.iter().filter(|(_, change)| change.after.is_none());
        let deleted = deleted.filter_map(|(path, _)| copy.baseline.files.get_key_value(path));
        deleted.clone().next()?;
        // A file whose content is at another of the project's paths has not been lost.
        let kept = changes.values().filter_map(|change| Some(change.after?.id));
        let kept = BTreeSet::from_iter(kept);
        let (mut departures, mut texts) = (Departures::default(), Vec::new());
        for (path, known) in deleted {
            let id = Some(known.original.id).filter(|id| !id.is_empty_blob() && !kept.contains(id));
            departures.add(path, id, inode_of(&known.stamp));
            if id.is_some() && texts.len() < MAX_COMPARED_FILES {
                let text = copy.original(path, known.original);
                let is_small = |text: &Vec<u8>| text.len() as u64 <= MAX_COMPARED_BYTES;
                let text = text.filter(|text| is_small(text) && !is_binary(text));
                texts.extend(text.map(|text| (path, text)));
            }
        }
        Some(Self {
            copy,
            departures,
            texts,
        })
    }

    /// Whether the file at `path` is one of them under a new name.
    fn has_inode(&self, path: &RepoPath, stat: &Stat) -> bool {
        let (stamp, baseline) = (stat.stamp(), self.copy.baseline);
        let source = inode_of(&stamp).and_then(|inode| self.departures.with_inode(inode));
        // A new file often gets the inode of one that was just deleted. A move keeps the size and the
        // modification time, which a stamp holds beside the inode.
        source.is_some_and(|source| {
            let old_stamp = &baseline.files[source].stamp;
            stamp.split('.').take(3).eq(old_stamp.split('.').take(3))
                || birth_time(&path.under(&self.copy.state.root))
                    .is_some_and(|born| born < baseline.made_at)
        })
    }

    /// Whether the task has written this ignored file, and it is no build output, which is often like a source.
    fn may_have_become(&self, path: &RepoPath, stat: &Stat) -> bool {
        let state = &self.copy.state;
        let is_output = |folder: &[u8]| {
            state
                .folders
                .get(folder)
                .is_none_or(|found| found.is_ignored)
                && is_rebuilt_folder(&RepoPath::from(folder).under(&state.root))
        };
        !stat.is_older_than(self.copy.baseline.made_at)
            && !is_rebuilt_file(path.name())
            && !path.folders().any(is_output)
    }

    /// Whether a file has the content of one of them, most of its words, or its name with other endings.
    /// Copying gives a file a new inode, and so do `sed -i` and most editors.
    fn is_like(&self, path: &RepoPath, version: FileVersion, holder: &Folder) -> bool {
        if !self.departures.with_content(version.id).is_empty() {
            return true;
        }
        let read = read_bytes(holder, path.name(), MAX_COMPARED_BYTES)
            .ok()
            .flatten();
        let Some((_, text)) = read.filter(|(_, text)| !is_binary(text)) else {
            return false;
        };
        let mut texts = self.texts.iter();
        texts.any(|(old, old_text)| stem(old) == stem(path) || share_most_words(old_text, &text))
    }
}

/// A path up to the first dot that does not begin its name: `conf/keys` of `conf/keys.local.json`.
fn stem(path: &RepoPath) -> &[u8] {
    let (name, whole) = (path.name(), path.bytes());
    let dot = name.iter().skip(1).position(|byte| *byte == b'.');
    &whole[..whole.len() - name.len() + dot.map_or(name.len(), |dot| dot + 1)]
}

/// The low bits of the inode in a [stamp](crate::disk::Stat::stamp), where the system tells inodes.
fn inode_of(stamp: &str) -> Option<u32> {
    let inode = u64::from_str_radix(stamp.split('.').nth(1)?, 16).ok()?;
    (inode != 0).then_some(inode as u32)
}
