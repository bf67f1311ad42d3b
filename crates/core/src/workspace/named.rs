//! The files outside the baseline that a task's `edit` and `write` have named.
//!
//! Ignored files stay in a workspace, because most are dependencies and build output. One that the task
//! wrote by name is its work. The list is `named.json` in the workspace's home, so that it outlives a kill.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Workspace;
use super::baseline::Baseline;
use super::home::Home;
use crate::base::error::IoContext;
use crate::base::path::{RepoPath, real_path};
use crate::change::FileVersion;
use crate::change::merge::MAX_MERGED_BYTES;
use crate::disk::{Folder, read_bytes, read_content};
use crate::store::files;
use crate::store::transaction::check_path;
use crate::{Cancel, Result};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Named {
    version: u32,
    /// Each with the user's file that the task began with, if there was one and it is known.
    pub files: BTreeMap<RepoPath, Option<FileVersion>>,
}

impl Named {
    pub fn load(home: &Home) -> Result<Self> {
        Ok(files::load(&Self::file(home), VERSION)?.unwrap_or(Self {
            version: VERSION,
            files: BTreeMap::new(),
        }))
    }

    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.files.keys()
    }

    fn file(home: &Home) -> PathBuf {
        home.baseline_file().with_file_name("named.json")
    }
}

impl Workspace {
    /// Notes that a tool is about to write `file`, so that it is proposed even if git ignores it.
    pub fn note_write(&self, file: &Path) -> Result<()> {
        let path = RepoPath::between(&self.root(), &real_path(file));
        let Some((baseline, path)) = self.baseline.as_ref().zip(path) else {
            return Ok(());
        };
        if baseline.files.contains_key(&path) || check_path(&path).is_err() {
            return Ok(());
        }
        let mut named = Named::load(&self.home)?;
        if named.files.contains_key(&path) {
            return Ok(());
        }
        // The task has not seen a file that its copy lacks, so writing one must conflict with the user's.
        let mut original = None;
        if path.is_within(&baseline.hidden) && file.exists() {
            for root in [&self.root(), self.source()] {
                if original.is_none() {
                    original = keep_if_unchanged(&self.home, baseline, root, &path)
                        .on("keep", path.under(root))?;
                }
            }
        }
        named.files.insert(path, original);
        files::save(&Named::file(&self.home), &named)
    }
}

/// Keeps the file at `path` under `root` among the originals, if nothing has written it since the copy was made.
fn keep_if_unchanged(
    home: &Home,
    baseline: &Baseline,
    root: &Path,
    path: &RepoPath,
) -> std::io::Result<Option<FileVersion>> {
    let Some(holder) = Folder::open(root)?.holder(path)? else {
        return Ok(None);
    };
    let content = read_content(&holder, path.name(), baseline.hash(), &Cancel::default())?;
    let Some(content) = content.filter(|found| found.stat.is_older_than(baseline.made_at)) else {
        return Ok(None);
    };
    if content.stat.size <= MAX_MERGED_BYTES
        && let Some((_, bytes)) = read_bytes(&holder, path.name(), MAX_MERGED_BYTES)?
    {
        std::fs::write(home.originals().join(content.id.to_string()), bytes)?;
    }
    Ok(Some(FileVersion::new(&content.stat, content.id)))
}
