//! What the index says of files at the first scan, so that committed content need not be copied.

use std::collections::BTreeMap;
use std::sync::Arc;

use gix_hash::ObjectId;

use crate::base::path::{RepoPath, innermost};
use crate::disk::Stat;
use crate::git::Repository;
use crate::git::conversions::Conversions;
use crate::git::index::{self, Index};
use crate::git::trees::{Differences, Trees, check_depth};
use crate::{Cancel, Result};

/// How a file stands to git.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seed {
    /// Its bytes are this committed blob's.
    Committed(ObjectId),
    /// They may be; only reading it can tell.
    Likely(ObjectId),
    Dirty,
    Untracked,
}

struct Checkout {
    index: Arc<Index>,
    staged: Differences,
    /// Whether a clean file's bytes can differ from its blob's.
    converts: bool,
}

/// The indexes of a repository and its submodules.
#[derive(Default)]
pub struct Seeds {
    checkouts: BTreeMap<RepoPath, Checkout>,
    /// Each submodule's git folder.
    pub submodules: BTreeMap<RepoPath, std::path::PathBuf>,
}

/// The files that an index tracks and the checkout has on disk.
pub fn tracked(index: &Index) -> impl Iterator<Item = &[u8]> {
    let entries = index
        .state
        .entries()
        .iter()
        .filter(|entry| index::kind(entry).has_content() && !index::is_skipped(entry));
    entries.map(|entry| index.path(entry))
}

impl Seeds {
    pub fn add(&mut self, prefix: RepoPath, repository: &Repository) -> Result<()> {
        check_depth(&prefix)?;
        let index = Index::read(repository)?;
        for entry in index
            .state
            .entries()
            .iter()
            .filter(|entry| entry.mode.is_submodule())
        {
            if let Some(submodule) =
                repository.submodule(&index.path(entry).into(), &Cancel::default())?
            {
                self.submodules
                    .insert(prefix.join(index.path(entry)), submodule.git_dir.clone());
                self.add(prefix.join(index.path(entry)), &submodule)?;
            }
        }
        let attribute_files: Vec<RepoPath> = tracked(&index)
            .filter(|path| path.ends_with(b".gitattributes"))
            .map(RepoPath::from)
            .collect();
        let converts = Conversions::around(repository, &attribute_files).can_alter(true);
        let staged = Trees::new(&repository.objects).staged(repository.tree(), &index)?;
        self.checkouts.insert(
            prefix,
            Checkout {
                index,
                staged,
                converts,
            },
        );
        Ok(())
    }

    pub fn paths(&self) -> impl Iterator<Item = RepoPath> {
        self.checkouts
            .iter()
            .flat_map(|(prefix, checkout)| tracked(&checkout.index).map(|path| prefix.join(path)))
    }

    pub fn of(&self, path: &RepoPath, stat: &Stat) -> Seed {
        let Some((prefix, rest)) = innermost(&self.checkouts, path) else {
            return Seed::Untracked;
        };
        let Checkout {
            index,
            staged,
            converts,
        } = &self.checkouts[prefix];
        match index.state.entry_by_path(rest.into()) {
            None => Seed::Untracked,
            // A blob that is only staged is one `git reset` and `git gc` away from being gone.
            Some(_) if staged.contains_key(rest) => Seed::Dirty,
            Some(entry) if !converts && index.vouches_for(entry, stat) => Seed::Committed(entry.id),
            Some(entry) if [0, stat.size as u32].contains(&entry.stat.size) => {
                Seed::Likely(entry.id)
            }
            Some(_) => Seed::Dirty,
        }
    }
}
