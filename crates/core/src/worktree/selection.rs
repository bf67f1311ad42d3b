//! The paths that a walk is to visit, as a tree of names.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use crate::base::path::RepoPath;

#[derive(Debug)]
pub enum Selection {
    /// The path itself, and all below it.
    Whole,
    /// Only these entries of a folder.
    Names(BTreeMap<Vec<u8>, Selection>),
}

impl Selection {
    pub fn nothing() -> Self {
        Self::Names(BTreeMap::new())
    }

    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Whole)
    }

    /// What is selected at and below the entry `name`.
    pub fn below(&self, name: &[u8]) -> Option<&Self> {
        match self {
            Self::Whole => Some(self),
            Self::Names(names) => names.get(name),
        }
    }

    /// Whether `path`, or anything below it, is selected.
    pub fn reaches(&self, path: &RepoPath) -> bool {
        let mut names = path.bytes().split_str("/");
        names.try_fold(self, Self::below).is_some()
    }

    /// Selects `path` and all below it. The empty path is the root.
    pub fn add(&mut self, path: &RepoPath) {
        let mut node = self;
        for name in path.bytes().split_str("/").filter(|name| !name.is_empty()) {
            let Self::Names(names) = node else { return };
            node = names.entry(name.to_vec()).or_insert_with(Self::nothing);
        }
        *node = Self::Whole;
    }
}
