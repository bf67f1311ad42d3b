//! Telling a name that a folder lists from one that the file system merely accepts.
//!
//! macOS and Windows find `a.txt` when asked for `A.txt`, and macOS takes the composed and decomposed
//! forms of `é` for one letter. Were both spellings believed, one file would count as two, and
//! undoing the "new" one would delete the only copy. So a file exists only under its listed name.

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Folder;
use crate::OrLog;
use crate::base::path::RepoPath;

/// Whether the usual file systems of this platform accept several spellings of a name.
pub const NAMES_USUALLY_FOLD: bool = !cfg!(target_os = "linux");

/// The names in one folder. If the folder cannot be listed, every spelling is believed.
#[derive(Default)]
pub struct Listing(Option<FxHashSet<Vec<u8>>>);

impl Listing {
    pub fn of(folder: &Folder) -> Self {
        Self(
            folder
                .names()
                .or_log("listing a folder for its spellings")
                .map(FxHashSet::from_iter),
        )
    }

    pub fn from_names(names: &[Vec<u8>]) -> Self {
        Self(Some(names.iter().cloned().collect()))
    }

    /// Whether the folder is known to have no entry spelled like this.
    pub fn lacks(&self, name: &[u8]) -> bool {
        self.0.as_ref().is_some_and(|names| !names.contains(name))
    }
}

/// The listings of one tree's folders, each taken when it is first needed.
#[derive(Default)]
pub struct Spellings(Mutex<FxHashMap<Vec<u8>, Listing>>);

impl Spellings {
    /// Whether each part of `path` is spelled as its folder lists it.
    pub fn is_exact(&self, root: &Folder, path: &RepoPath) -> bool {
        let mut listings = self.0.lock();
        let parents = [&b""[..]].into_iter().chain(path.folders());
        let children = path.folders().chain([path.bytes()]).map(RepoPath::from);
        parents.zip(children).all(|(parent, child)| {
            let list = || match root
                .holder(&child)
                .or_log("opening a folder for its spellings")
            {
                Some(Some(folder)) => Listing::of(&folder),
                _ => Listing::default(),
            };
            let listing = listings.entry(parent.to_vec()).or_insert_with(list);
            !listing.lacks(child.name())
        })
    }
}
