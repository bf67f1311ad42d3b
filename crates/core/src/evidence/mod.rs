//! Mutation evidence: which tracked files differ on disk between two moments.
//!
//! A [`Snapshot`] names the tree of HEAD and fingerprints only the files that differ from it, so its
//! size follows the dirty files. [`collect`] scans again and compares what each moment says of each
//! path that either scan, or the move between the two trees, brings up.
//!
//! ```no_run
//! use subagents_core::{Cancel, evidence};
//!
//! let cancel = Cancel::default();
//! let before = evidence::snapshot("/some/checkout", &cancel)?;
//! // ... a child works ...
//! let changed = evidence::collect(&before, None, &cancel)?.changed_files;
//! # Ok::<(), subagents_core::Error>(())
//! ```

mod compare;
mod fingerprint;
mod recovery;
mod scan;
mod untracked;

use std::collections::BTreeMap;
use std::path::Path;

pub use fingerprint::Fingerprint;
pub use recovery::{RecoveryInput, RecoverySummary, Termination, recovery_summary};
pub(crate) use untracked::new_untracked_files;

use crate::base::debug_log::log_error;
use crate::base::json::{apply, kebab_choice, record};
use crate::base::path::{RepoPath, sorted_names};
use crate::{Cancel, Result};

/// The format of the snapshots that this release writes.
pub const SNAPSHOT_VERSION: u32 = 1;

/// Where evidence comes from.
#[apply(kebab_choice)]
#[derive(Default)]
#[ts(rename = "EvidenceSource")]
pub enum Source {
    /// Git's tracked files.
    #[default]
    TrackedFiles,
}

/// The state of a work tree's tracked files at one moment. Plain JSON, usable in another process.
#[apply(record)]
#[ts(rename = "TrackedMutationSnapshot")]
pub struct Snapshot {
    /// Always `"tracked-files"`.
    pub source: Source,
    /// Always true.
    pub tracked_only: bool,
    /// The format version.
    pub version: Option<u32>,
    /// The folder that the snapshot was asked for.
    pub cwd: String,
    /// The tracked files that differ from HEAD, from the repository root.
    pub dirty_files: Vec<String>,
    /// What is on disk at each dirty path. Opaque.
    #[ts(type = "Record<string, { kind: string; digest: string }>")]
    pub fingerprints: BTreeMap<RepoPath, Fingerprint>,
    /// What stands for all other files. Opaque.
    #[ts(type = "unknown", optional)]
    pub base: Option<Base>,
    /// Why there is no snapshot, if there is none.
    pub unavailable: Option<String>,
}

/// What a snapshot knows of the files that are not dirty.
#[apply(record)]
pub struct Base {
    root: String,
    /// When the scan began, in nanoseconds. Text, because JavaScript numbers would round it.
    taken_at: String,
    /// The repository (under the empty path) and each checked-out submodule.
    checkouts: BTreeMap<RepoPath, Checkout>,
    /// Files and whole folders that a sparse checkout leaves off the disk.
    sparse: std::collections::BTreeSet<RepoPath>,
}

#[apply(record)]
struct Checkout {
    git_dir: String,
    /// The tree of HEAD; none before the first commit.
    tree: Option<String>,
}

/// What changed since a snapshot.
#[apply(record)]
#[derive(Default)]
#[ts(rename = "TrackedMutationEvidence")]
pub struct Evidence {
    /// Always `"tracked-files"`.
    #[serde(default)]
    pub source: Source,
    /// Always true.
    #[serde(default)]
    pub tracked_only: bool,
    /// Each path, tracked at either moment, whose bytes, executable bit, type or existence differ.
    /// From the repository root, sorted.
    pub changed_files: Vec<String>,
    /// Whether any file changed.
    #[serde(default)]
    pub attempted_mutation: bool,
    /// Never set here, where there is no cap. pi-subagents' own evidence may have it.
    pub truncated: Option<bool>,
    /// Why the answer is unknown, if it is. `changedFiles` then says nothing.
    pub unavailable: Option<String>,
}

/// Takes a snapshot of the repository that holds `cwd`. Only cancellation is an error; any other
/// failure sets `unavailable`.
pub fn snapshot(cwd: &str, cancel: &Cancel) -> Result<Snapshot> {
    let scanned = scan::scan(Path::new(cwd), &BTreeMap::new(), cancel)
        .inspect_err(|error| log_error("taking a snapshot", error));
    cancel.check()?;
    let (base, fingerprints, unavailable) = match scanned {
        Ok(scan) => (Some(scan.base()), scan.dirty, None),
        Err(error) => (None, BTreeMap::new(), Some(error.message)),
    };
    Ok(Snapshot {
        source: Source::TrackedFiles,
        tracked_only: true,
        version: Some(SNAPSHOT_VERSION),
        cwd: cwd.to_owned(),
        dirty_files: sorted_names(fingerprints.keys()),
        fingerprints,
        base,
        unavailable,
    })
}

/// Lists what changed since `snapshot`, in `cwd` or else the snapshot's own folder. Only
/// cancellation is an error; any other failure sets `unavailable`.
pub fn collect(snapshot: &Snapshot, cwd: Option<&str>, cancel: &Cancel) -> Result<Evidence> {
    let changed = match (&snapshot.unavailable, &snapshot.base) {
        (Some(reason), _) => Err(reason.clone()),
        (None, Some(base)) if snapshot.version == Some(SNAPSHOT_VERSION) => {
            let cwd = Path::new(cwd.unwrap_or(&snapshot.cwd));
            compare::changed_since(base, &snapshot.fingerprints, cwd, cancel)
                .inspect_err(|error| log_error("collecting evidence", error))
                .map_err(|error| error.message)
        }
        _ => Err(format!(
            "this is not a pi-native-subagents snapshot of format version {SNAPSHOT_VERSION}"
        )),
    };
    cancel.check()?;
    let known = Evidence {
        tracked_only: true,
        ..Evidence::default()
    };
    Ok(match changed {
        Ok(paths) => Evidence {
            attempted_mutation: !paths.is_empty(),
            changed_files: sorted_names(paths),
            ..known
        },
        Err(reason) => Evidence {
            unavailable: Some(reason),
            ..known
        },
    })
}
