//! One repository of a work tree, with all that a walk needs to know of it.

use std::sync::Arc;

use gix_hash::ObjectId;
use itertools::{EitherOrBoth, Itertools};

use super::ignore::Patterns;
use super::selection::Selection;
use super::shortcuts_are_on;
use super::state::Coverage;
use crate::base::path::RepoPath;
use crate::disk::{FileKind, Folder, Stat};
use crate::git::Repository;
use crate::git::conversions::Conversions;
use crate::git::index::Index;
use crate::git::trees::{Differences, Trees};
use crate::{OrLog, Result};

/// The most files that a nested repository may have for each of them to be listed.
const MAX_FRAGILE_FILES: usize = 2000;

pub struct Checkout {
    /// Where it lies in the outermost work tree.
    pub prefix: RepoPath,
    pub repository: Repository,
    pub index: Arc<Index>,
    /// The files whose index entries differ from HEAD, from this repository's root.
    pub staged: Arc<Differences>,
    /// Whether this is the outermost repository, or is reached from it through submodules alone.
    pub is_tracked_by_root: bool,
    pub clean_files: CleanFiles,
    /// Unset where git converts nothing, and in a scan for tracked files.
    pub conversions: Option<Conversions>,
    pub(super) outside_patterns: Patterns,
}

/// How far HEAD can stand in for the files that the index vouches for. A scan for
/// [`Coverage::Everything`] lists those for which it cannot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CleanFiles {
    /// Their bytes are their blobs', unless [`Checkout::may_be_converted`] says otherwise.
    /// Their permissions are these, with the executable bits where due.
    AsCommitted(u32),
    /// Line-ending conversion or a filter can make their bytes differ from their blobs', and only reading them tells.
    Converted,
    /// The repository keeps its objects inside the work tree, so deleting its folder deletes them too.
    Fragile,
}

impl CleanFiles {
    /// The permissions that a clean file of this kind is taken to have.
    pub fn usual_mode(self, kind: FileKind) -> Option<u32> {
        match (self, kind) {
            (Self::AsCommitted(_), FileKind::Symlink) => Some(0o777),
            (Self::AsCommitted(mode), FileKind::Executable) => Some(mode | (mode & 0o444) >> 2),
            (Self::AsCommitted(mode), _) => Some(mode),
            _ => None,
        }
    }

    /// Whether HEAD says all about a clean file that git stores as `kind`.
    pub(super) fn describes(self, stat: &Stat, kind: FileKind) -> bool {
        let usual = self.usual_mode(kind);
        stat.kind == kind
            && usual.is_some_and(|mode| mode == stat.mode || kind == FileKind::Symlink)
    }
}

impl Checkout {
    /// Reads the index, unless it is still `known`.
    pub(super) fn new(
        prefix: RepoPath,
        repository: Repository,
        is_tracked_by_root: bool,
        coverage: Coverage,
        known: Option<&Arc<Index>>,
    ) -> Result<Self> {
        let index = Index::read(&repository, known)?;
        let staged = Trees::new(&repository.objects).staged(repository.tree(), &index)?;
        let mut checkout = Self {
            prefix,
            repository,
            index,
            staged: Arc::new(staged),
            is_tracked_by_root,
            clean_files: CleanFiles::Converted,
            conversions: None,
            outside_patterns: Patterns::default(),
        };
        checkout.read_rules(coverage);
        Ok(checkout)
    }

    /// This checkout as it is now. The paths whose standing may have changed with it are added to `selection`.
    pub(super) fn refresh(&self, coverage: Coverage, selection: &mut Selection) -> Result<Self> {
        let repository = self.repository.reopen()?;
        let index = Index::read(&repository, Some(&self.index))?;
        let mut select = |path: &[u8]| {
            let file = RepoPath::from(path);
            // A `.gitignore` that a sparse checkout leaves off the disk changes without an event.
            let rules_its_folder = file.name() == b".gitignore"
                && (self.index.skipping(path).is_some() || index.skipping(path).is_some());
            let selected = match rules_its_folder {
                true => file.folders().next_back().unwrap_or_default(),
                false => path,
            };
            selection.add(&self.prefix.join(selected));
        };
        let is_same_index = Arc::ptr_eq(&index, &self.index);
        if !is_same_index {
            differing_entries(&self.index, &index).for_each(&mut select);
        }
        let mut staged = self.staged.clone();
        if !is_same_index || repository.tree() != self.repository.tree() {
            staged = Arc::new(Trees::new(&repository.objects).staged(repository.tree(), &index)?);
            let paths = self.staged.keys().chain(staged.keys());
            paths.for_each(|path| select(path.bytes()));
        }
        let mut now = Self {
            prefix: self.prefix.clone(),
            repository,
            index,
            staged,
            conversions: None,
            outside_patterns: Patterns::default(),
            ..*self
        };
        now.read_rules(coverage);
        if now.repository.settings != self.repository.settings
            || now.outside_patterns != self.outside_patterns
            || now.clean_files != self.clean_files
            || now.conversions != self.conversions
        {
            selection.add(&self.prefix);
        }
        Ok(now)
    }

    /// Whether a clean file's bytes may differ from its blob's. `path` is from this repository's root.
    ///
    /// Line-ending conversion only adds or removes bytes, so a file that has its blob's size is not converted.
    pub fn may_be_converted(&self, path: &[u8], stat: &Stat, blob: ObjectId) -> bool {
        self.conversions.as_ref().is_some_and(|conversions| {
            conversions.may_filter(path)
                || self.index.blob_size(blob, &self.repository.objects) != Some(stat.size)
        })
    }

    /// Reads what only a scan for everything needs.
    fn read_rules(&mut self, coverage: Coverage) {
        if coverage == Coverage::Tracked {
            return;
        }
        let repository = &self.repository;
        self.outside_patterns = Patterns::outside(repository);
        let is_fragile = !self.prefix.bytes().is_empty()
            && repository.common_dir.starts_with(&repository.root)
            && self.index.state.entries().len() <= MAX_FRAGILE_FILES;
        let conversions = Conversions::around(repository, self.index.attribute_files());
        self.conversions = conversions.can_alter(true).then_some(conversions);
        let compares_sizes = || shortcuts_are_on() && repository.objects.knows_sizes();
        self.clean_files = if is_fragile {
            CleanFiles::Fragile
        } else if self.conversions.is_some() && !compares_sizes() {
            CleanFiles::Converted
        } else {
            // Git wrote HEAD under the same umask as the files that it checked out.
            let head = Folder::open(&repository.git_dir).and_then(|folder| folder.stat(b"HEAD"));
            CleanFiles::AsCommitted(
                head.or_log("reading the mode of HEAD")
                    .flatten()
                    .map_or(0o644, |stat| stat.mode & 0o666),
            )
        };
    }
}

/// The paths whose entries differ between two indexes.
fn differing_entries<'a>(old: &'a Index, new: &'a Index) -> impl Iterator<Item = &'a [u8]> {
    let (old_entries, new_entries) = (old.state.entries().iter(), new.state.entries());
    old_entries
        .merge_join_by(new_entries, |left, right| {
            old.path(left).cmp(new.path(right))
        })
        .filter_map(|pair| match pair {
            EitherOrBoth::Both(left, right) => {
                let is_same = (left.stat, left.id, left.mode, left.flags)
                    == (right.stat, right.id, right.mode, right.flags);
                (!is_same).then(|| new.path(right))
            }
            EitherOrBoth::Left(left) => Some(old.path(left)),
            EitherOrBoth::Right(right) => Some(new.path(right)),
        })
}
