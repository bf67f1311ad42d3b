//! The commits behind `baselineRef` and `proposalRef`.
//!
//! They are written to the user's repository so that `git diff` finds them, but no ref points at
//! them. Nothing shows them or pushes them, and git's own clean-up removes them in time.

use std::path::Path;

use bstr::ByteSlice;
use itertools::Itertools;

use crate::base::env;
use crate::base::error::{IoContext, fail};
use crate::change::patch::mode;
use crate::change::{Diff, FileVersion};
use crate::git::program::{Git, quote};
use crate::git::{Repository, parse_id};
use crate::receipt::proposal::StoredProposal;
use crate::store::blobs::{Blobs, cost_of};
use crate::{Cancel, Result};

/// Larger files, such as those of Git LFS, must not be put in the user's repository.
const MAX_COMMITTED_BYTES: u64 = 32 << 20;

type Side = fn(&Diff<FileVersion>) -> Option<FileVersion>;

/// Commits the files that the proposal's patch shows as they were, on top of HEAD, and then as they would be. Gives both ids.
pub fn write(agent_dir: &Path, proposal: &StoredProposal) -> Result<(String, String)> {
    let (root, blobs, cancel) = (
        Path::new(&proposal.root),
        Blobs::at(agent_dir),
        &Cancel::default(),
    );
    let repository = Repository::discover(root, cancel)?;
    let folder = tempfile::tempdir().on("create a folder in", env::temp_dir())?;
    let git = |args: &[&str]| {
        let settings = [
            "-c",
            "core.splitIndex=false",
            "-c",
            "core.sparseCheckout=false",
        ];
        Git::at(root)
            .env("GIT_INDEX_FILE", folder.path().join("index"))
            .args(settings)
            .args(args)
    };

    let versions = proposal.shown_files().flat_map(|(_, diff)| diff.sides());
    let contents = Vec::from_iter(versions.map(|version| blobs.path(version.id)).unique());
    if contents.iter().map(|file| cost_of(file)).sum::<u64>() > MAX_COMMITTED_BYTES {
        fail!(Limit, "the proposal is too large to commit");
    }
    let list: String = contents
        .iter()
        .map(|file| quote(file.as_os_str().as_encoded_bytes()) + "\n")
        .collect();
    git(&["hash-object", "-w", "--no-filters", "--stdin-paths"])
        .input(list.into())
        .run(cancel)?;

    let head = repository.head.map(|head| head.commit.to_string());
    git(&["read-tree", head.as_deref().unwrap_or("--empty")]).run(cancel)?;
    let commit = |message: &str, side: Side, parent: Option<&str>| {
        let mut entries = Vec::new();
        // Removals come first, so that a file can take the place of a folder.
        for (path, change) in proposal
            .shown_files()
            .sorted_by_key(|(_, change)| side(change).is_some())
        {
            let (mode, id) = side(change).map_or(("0", repository.hash.null()), |version| {
                (mode(version.kind), version.id)
            });
            entries.extend([format!("{mode} {id}\t").as_bytes(), path.bytes(), b"\0"].concat());
        }
        git(&["update-index", "-z", "--index-info"])
            .input(entries)
            .run(cancel)?;
        let tree = git(&["write-tree"]).run(cancel)?;
        let mut command = git(&["commit-tree", "-m", message, &tree.trim().to_str_lossy()])
            .args(parent.into_iter().flat_map(|id| ["-p", id]));
        for person in ["AUTHOR", "COMMITTER"] {
            command = command
                .env(&format!("GIT_{person}_NAME"), "pi-native-subagents")
                .env(&format!("GIT_{person}_EMAIL"), "delegate@localhost");
        }
        parse_id(command.run(cancel)?).map(|id| id.to_string())
    };
    let baseline = commit("baseline", |change| change.before, head.as_deref())?;
    let proposed = commit("proposal", |change| change.after, Some(&baseline))?;
    Ok((baseline, proposed))
}
