//! A proposal as it is stored: `proposals/<id>.json`, with its contents among the store's blobs and
//! its patch beside it. Clean-up keeps it and those blobs until it is applied or discarded.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::base::error::{IoContext, fail};
use crate::base::json::{self, apply, kebab_choice, record};
use crate::base::path::{self, RepoPath};
use crate::change::patch::{self, FilePatch};
use crate::change::{Diff, FileVersion};
use crate::receipt::{About, FileChange, RecordOptions};
use crate::store::blobs::Blobs;
use crate::store::files;
use crate::{Code, Result};

const VERSION: u32 = 1;
/// The largest file that a patch holds.
const MAX_PATCHED_BYTES: u64 = 10 << 20;
/// After this long, the rest of a patch is still right, but coarser.
const DIFF_BUDGET: Duration = Duration::from_secs(2);

/// Why a proposal has not been applied.
#[apply(kebab_choice)]
pub enum HoldReason {
    /// The task, its agent or the settings ask for a review.
    Review,
    /// The task failed.
    Failed,
    /// The task was cancelled.
    Cancelled,
    /// Pi was killed.
    Interrupted,
    /// It clashes with what the user has changed.
    Conflict,
    /// Applying it failed.
    ApplyFailed,
    /// Release 0.1.0 kept it, and recorded no reason.
    EarlierRelease,
}

/// One file of a proposal.
#[apply(record)]
pub struct ProposalFile {
    /// From the repository root.
    pub path: String,
    /// How it would change.
    pub change: FileChange,
    /// Zero for a binary file, or one that the patch leaves out.
    pub lines_added: u64,
    /// Likewise.
    pub lines_removed: u64,
    /// Why the patch leaves it out. It is applied all the same.
    pub omitted: Option<String>,
}

/// An isolated task's changes, held until they are applied or discarded.
#[apply(record)]
pub struct Proposal {
    /// Eight base-36 characters.
    pub id: String,
    /// Names the task.
    pub label: String,
    /// In milliseconds since 1970.
    pub created_at: u64,
    /// The root of the user's repository.
    pub root: String,
    /// Why it is held.
    pub reason: HoldReason,
    /// The files that have not been applied, sorted.
    pub files: Vec<ProposalFile>,
    /// A patch of those files, from the bytes that the task began with.
    pub patch_path: String,
    /// Who the task was.
    pub about: Option<About>,
}

#[skip_serializing_none]
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredProposal {
    version: u32,
    pub id: String,
    pub root: String,
    pub created_at: u64,
    pub reason: HoldReason,
    pub task: Option<RecordOptions>,
    pub files: BTreeMap<RepoPath, Diff<FileVersion>>,
    /// Folders, by their modes.
    pub folders: BTreeMap<RepoPath, Diff<u32>>,
    /// The files as people see them. Empty until the patch is written.
    listed: Vec<ProposalFile>,
    /// Whether the workspace stays for as long as the proposal does.
    pub keeps_workspace: bool,
}

impl StoredProposal {
    /// A proposal of nothing, which counts as interrupted until it is given a reason.
    pub fn new(id: &str, root: &Path, task: Option<RecordOptions>) -> Self {
        Self {
            version: VERSION,
            id: id.into(),
            root: path::text(root),
            created_at: files::now_ms(),
            reason: HoldReason::Interrupted,
            task,
            files: BTreeMap::new(),
            folders: BTreeMap::new(),
            listed: Vec::new(),
            keeps_workspace: false,
        }
    }

    pub fn file(agent_dir: &Path, id: &str, extension: &str) -> PathBuf {
        files::folder(agent_dir, "proposals").join(format!("{id}.{extension}"))
    }

    pub fn load(agent_dir: &Path, id: &str) -> Result<Self> {
        let is_id =
            !id.is_empty() && id.len() <= 32 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let found = is_id.then(|| files::load::<Self>(&Self::file(agent_dir, id, "json"), VERSION));
        match found.transpose()?.flatten() {
            Some(stored) if stored.id == id => Ok(stored),
            Some(_) => fail!(Damaged, "proposal {id} is damaged: it holds another id"),
            None => Err(Code::NotFound.error(format!(
                "There is no proposal {}. It may have been applied or discarded.",
                path::word(id)
            ))),
        }
    }

    pub fn save(&self, agent_dir: &Path) -> Result<()> {
        files::prepare(agent_dir, "proposals")?;
        files::save(&Self::file(agent_dir, &self.id, "json"), self)
    }

    /// Writes the patch and the record, and waits until the work would survive a power cut.
    pub fn hold(&mut self, agent_dir: &Path, reason: HoldReason) -> Result<()> {
        let (blobs, deadline) = (Blobs::at(agent_dir), Instant::now() + DIFF_BUDGET);
        let mut text = Vec::new();
        self.reason = reason;
        self.listed.clear();
        for (path, change) in &self.files {
            let (patch, omitted) = match file_patch(&blobs, path, change, deadline) {
                Ok(patch) => (patch, None),
                Err(error) => (FilePatch::default(), Some(error.message)),
            };
            text.extend(patch.text);
            self.listed.push(ProposalFile {
                path: path.to_string(),
                change: change.kind(),
                lines_added: patch.lines_added,
                lines_removed: patch.lines_removed,
                omitted,
            });
        }
        files::write(&Self::file(agent_dir, &self.id, "patch"), &text)?;
        let sides = self
            .files
            .values()
            .flat_map(|change| [change.before, change.after]);
        let contents = sides.flatten().map(|version| blobs.path(version.id));
        files::sync(&Vec::from_iter(contents.filter(|blob| blob.exists())))?;
        let record = Self::file(agent_dir, &self.id, "json");
        files::write_durably(&record, json::text(self).as_bytes())
    }

    /// Whether its process was killed between [`Self::save`] and [`Self::hold`].
    pub fn lacks_patch(&self) -> bool {
        self.listed.len() != self.files.len()
    }

    pub fn remove(agent_dir: &Path, id: &str) -> Result<()> {
        drop(fs::remove_file(Self::file(agent_dir, id, "patch")));
        let record = Self::file(agent_dir, id, "json");
        match fs::remove_file(&record) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            removed => removed.on("remove", record),
        }
    }

    pub fn label(&self) -> String {
        self.task
            .as_ref()
            .map_or("an isolated task".into(), |task| task.label.clone())
    }

    pub fn describe(&self, agent_dir: &Path) -> Proposal {
        Proposal {
            id: self.id.clone(),
            label: self.label(),
            created_at: self.created_at,
            root: self.root.clone(),
            reason: self.reason,
            files: self.listed.clone(),
            patch_path: path::text(&Self::file(agent_dir, &self.id, "patch")),
            about: self.task.as_ref().and_then(|task| task.about.clone()),
        }
    }
}

impl Diff<FileVersion> {
    fn kind(&self) -> FileChange {
        match (self.before, self.after) {
            (None, _) => FileChange::Added,
            (_, None) => FileChange::Deleted,
            (Some(before), Some(after)) if before.content() == after.content() => FileChange::Mode,
            _ => FileChange::Modified,
        }
    }
}

/// The patch of one change. An error says why there is none.
pub fn file_patch(
    blobs: &Blobs,
    path: &RepoPath,
    change: &Diff<FileVersion>,
    deadline: Instant,
) -> Result<FilePatch> {
    let too_large = || Code::Limit.error("it is too large for a patch");
    let read = |version: Option<FileVersion>| match version
        .map(|found| (found.id, blobs.path(found.id).metadata()))
    {
        None => Ok(Vec::new()),
        Some((id, Ok(found))) if found.len() <= MAX_PATCHED_BYTES => blobs.read(id),
        Some((_, Ok(_))) => Err(too_large()),
        Some((_, Err(_))) => Err(Code::NotFound.error("its earlier content was not kept")),
    };
    let (old, new) = (read(change.before)?, read(change.after)?);
    if patch::is_too_large(&old, &new) {
        return Err(too_large());
    }
    patch::file_patch(
        path,
        change.before.zip(Some(&old[..])),
        change.after.zip(Some(&new[..])),
        deadline,
    )
}
