//! Lining up the entries of one folder: what the index has there, what is on disk and what is selected.

use gix_index::Entry;
use rustc_hash::FxHashSet;

use super::checkout::Checkout;
use super::selection::Selection;
use super::state::{FileState, Suspect};
use crate::Result;
use crate::base::error::IoContext;
use crate::base::path::RepoPath;
use crate::disk::Folder;
use crate::git::trees::{Differences, Stored, Trees};

/// One name in a folder.
pub struct Child<'a> {
    pub name: &'a [u8],
    /// The index's entry of this very path: a file, a symlink or a submodule.
    pub entry: Option<&'a Entry>,
    /// The index's entries below it.
    pub inside: &'a [Entry],
    pub selection: &'a Selection,
}

impl Child<'_> {
    pub fn is_tracked(&self) -> bool {
        self.entry.is_some() || !self.inside.is_empty()
    }
}

/// The selected children of `folder`, given the index's `entries` below it and the `names` on disk.
pub fn of<'a>(
    checkout: &'a Checkout,
    folder: &RepoPath,
    entries: &'a [Entry],
    names: &'a [Vec<u8>],
    selection: &'a Selection,
) -> Result<Vec<Child<'a>>> {
    let index = &checkout.index;
    let within_checkout = folder.below(&checkout.prefix).unwrap_or_default();
    let offset = within_checkout.len() + usize::from(!within_checkout.is_empty());
    if let Selection::Names(selected) = selection {
        let look_up = |(name, selection): (&'a Vec<u8>, _)| {
            let (entry, inside) = index.find(entries, offset, name);
            Child {
                name,
                entry,
                inside,
                selection,
            }
        };
        return Ok(selected
            .iter()
            .filter(|(name, _)| *name != b".git")
            .map(look_up)
            .collect());
    }

    let groups = index.groups(entries, offset)?;
    let mut children: Vec<Child> = groups
        .iter()
        .map(|group| Child {
            name: group.name,
            entry: group.entries.first().filter(|_| !group.is_folder),
            inside: if group.is_folder { group.entries } else { &[] },
            selection,
        })
        .collect();
    if !names.is_empty() {
        let tracked: FxHashSet<_> = groups.iter().map(|group| group.name).collect();
        let untracked = names
            .iter()
            .filter(|name| *name != b".git" && !tracked.contains(name.as_slice()));
        children.extend(untracked.map(|name| Child {
            name,
            entry: None,
            inside: &[],
            selection,
        }));
    }
    Ok(children)
}

/// The one entry into which a sparse index has collapsed this folder, if it has.
pub fn collapsed<'a>(checkout: &Checkout, child: &Child<'a>) -> Option<&'a Entry> {
    child
        .inside
        .first()
        .filter(|entry| checkout.index.path(entry).ends_with(b"/"))
}

/// The tracked files of a collapsed folder that is on disk all the same, from that folder.
pub fn expand(
    checkout: &Checkout,
    folder: &Folder,
    collapsed: &Entry,
) -> Result<Vec<(RepoPath, FileState)>> {
    let mut files = Differences::new();
    Trees::new(&checkout.repository.objects).diff(
        &RepoPath::default(),
        Stored::of(collapsed),
        None,
        &mut files,
    )?;
    let look_at = |(path, committed): (RepoPath, _)| {
        let suspect = Suspect {
            stat: folder.stat_below(&path).on("stat", path.to_string())?,
            committed,
            indexed: None,
            is_tracked_by_root: checkout.is_tracked_by_root,
        };
        Ok((path, FileState::Suspect(suspect)))
    };
    files.into_iter().map(look_at).collect()
}
