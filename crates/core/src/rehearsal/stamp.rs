//! The scanner's proof that a work tree has not changed since a rehearsal began.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use gix_hash::ObjectId;

use crate::base::error::{IoContext, fail};
use crate::base::path::RepoPath;
use crate::disk::{Folder, Moment, Stat};
use crate::worktree::{self, Coverage, FileState, Thoroughness, TreeState};
use crate::{Cancel, Result};

/// Long enough for the file system's clock to tick.
const TICK: Duration = Duration::from_millis(25);

/// All that git's replies depend on in a work tree, apart from its index.
pub struct Stamp {
    root: PathBuf,
    /// Paths that were rehearsed as deleted.
    absent: BTreeSet<RepoPath>,
    heads: Heads,
    files: Files,
}

/// The commit of the repository, and of each one inside it.
type Heads = BTreeMap<RepoPath, Option<ObjectId>>;
/// The stat data of each file that the index does not vouch for. `None` for one that is missing.
type Files = BTreeMap<RepoPath, Option<Stat>>;

impl Stamp {
    /// Stamps the work tree that holds `folder` as it would be without the paths in `absent`. Also gives the scan.
    pub fn take(folder: &Path, absent: BTreeSet<RepoPath>) -> Result<(Self, Arc<TreeState>)> {
        for _ in 0..2 {
            let started = Moment::now();
            let state = scan(folder, Thoroughness::Full)?;
            let (heads, files) = summarize(&state, &absent)?;
            // A file that was written in this very tick could be written again and keep its stat data.
            if files
                .values()
                .flatten()
                .all(|stat| stat.is_older_than(started))
            {
                let root = state.root.clone();
                let stamp = Self {
                    root,
                    absent,
                    heads,
                    files,
                };
                return Ok((stamp, state));
            }
            std::thread::sleep(TICK);
        }
        fail!(Conflict, "files are still being written")
    }

    /// Whether the work tree is as stamped. Staging files in between makes no difference.
    pub fn holds(&self) -> Result<bool> {
        let state = scan(&self.root, Thoroughness::Monitored)?;
        let (heads, files) = summarize(&state, &self.absent)?;
        if heads != self.heads || files.keys().any(|path| !self.files.contains_key(path)) {
            return Ok(false);
        }
        let root = Folder::open(&self.root).on("open", &self.root)?;
        let absent = self.absent.iter().map(|path| (path, &None));
        for (path, stamped) in self.files.iter().chain(absent) {
            let now = match files.get(path) {
                Some(&scanned) => scanned,
                None => root.stat_below(path).on("read", path.under(&self.root))?,
            };
            if now != *stamped {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Whether `path` holds rules for git, which apply even if the file is ignored.
pub fn is_rules_file(path: &RepoPath) -> bool {
    matches!(path.name(), b".gitignore" | b".gitattributes")
}

fn scan(folder: &Path, thoroughness: Thoroughness) -> Result<Arc<TreeState>> {
    worktree::scan(
        folder,
        Coverage::Everything,
        thoroughness,
        &Cancel::default(),
    )
}

fn summarize(state: &TreeState, absent: &BTreeSet<RepoPath>) -> Result<(Heads, Files)> {
    if let Some(unreadable) = state.unreadable.values().next() {
        fail!(Io, "{}", unreadable.reason);
    }
    let heads = state
        .checkouts
        .iter()
        .filter(|(path, _)| !path.is_within(absent))
        .map(|(path, checkout)| {
            (
                path.clone(),
                checkout.repository.head.map(|head| head.commit),
            )
        });
    let files = state
        .files
        .iter()
        .filter(|(path, _)| !path.is_within(absent))
        .filter_map(|(path, file)| match file {
            FileState::Ignored(_) if !is_rules_file(path) => None,
            FileState::Suspect(suspect) => Some((path.clone(), suspect.stat)),
            file => Some((path.clone(), file.stat())),
        });
    Ok((heads.collect(), files.collect()))
}
