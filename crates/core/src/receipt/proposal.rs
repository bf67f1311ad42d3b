//! A proposal as it is stored: `proposals/<id>.json`, with its contents among the store's blobs and
//! its patch beside it. Clean-up keeps it and those blobs until it is applied or discarded.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{About, ReceiptLimits, RecordOptions};
use crate::base::error::{IoContext, fail};
use crate::base::json::{self, apply, kebab_choice, record};
use crate::base::path::{self, RepoPath};
use crate::change::patch::{PatchWriter, Patched};
use crate::change::privacy::{Privacy, Subject};
use crate::change::{ChangeSet, Diff, FileChange, FileVersion};
use crate::store::blobs::Blobs;
use crate::store::files::{self, Lock};
use crate::store::project::Project;
use crate::worktree::{TreeState, scan_paths};
use crate::{Cancel, Code, Error, OrLog, Result};

/// The patch of version 1 can hold private files, so it is written anew when the proposal is opened.
const VERSION: u32 = 2;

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
    /// It was applied, and that was undone.
    Undone,
    /// The task left it on another branch, on a detached HEAD, in a stash or in a worktree.
    LeftAside,
    /// A verification command did not pass on the merged result.
    VerificationFailed,
}

/// One file of a proposal.
#[apply(record)]
pub struct ProposalFile {
    /// From the repository root.
    pub path: String,
    /// How it would change.
    pub change: FileChange,
    /// How many lines would be added. Zero for a binary file, or one that the patch leaves out.
    pub lines_added: u64,
    /// How many lines would be removed, counted as `linesAdded` is.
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
    /// How the verification of the merged result failed, with the end of the command's output.
    pub verification_failure: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredProposal {
    version: u32,
    pub id: String,
    pub root: String,
    /// Unset until it is held, and in the proposals of earlier releases.
    pub project: Option<Project>,
    pub created_at: u64,
    pub reason: HoldReason,
    pub task: Option<RecordOptions>,
    pub files: BTreeMap<RepoPath, Diff<FileVersion>>,
    /// Those of the files that git ignored in the workspace.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub ignored: BTreeSet<RepoPath>,
    pub verification_failure: Option<String>,
    /// The task's whole change to each file of which some hunks have been applied.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    whole: BTreeMap<RepoPath, Diff<FileVersion>>,
    /// Folders, by their modes.
    pub folders: BTreeMap<RepoPath, Diff<u32>>,
    /// The files as people see them. Empty until the patch is written.
    listed: Vec<ProposalFile>,
    /// Whether the workspace stays for as long as the proposal does.
    pub keeps_workspace: bool,
}

/// What one apply took from a proposal. Its receipt keeps this, so that an undo can hold it again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AppliedPart {
    /// The proposal, with only the files that were applied, each with the task's whole change to it.
    pub proposal: StoredProposal,
    /// What stayed held of those of them of which only some hunks were applied.
    pub rest: BTreeMap<RepoPath, Diff<FileVersion>>,
}

impl StoredProposal {
    /// Waits for any other change to a held proposal, unless its Pi has stopped.
    pub fn take_turn(agent_dir: &Path) -> Result<Lock> {
        Lock::exclusive(&files::prepare(agent_dir, "proposals")?.with_extension("lock"))
    }

    /// The ids of the stored proposals of every project.
    pub fn ids(agent_dir: &Path) -> Vec<String> {
        let records = files::entries(&files::folder(agent_dir, "proposals")).into_iter();
        let id = |file: PathBuf| Some(file.file_name()?.to_str()?.strip_suffix(".json")?.into());
        records.filter_map(id).collect()
    }

    /// A proposal of nothing, which counts as interrupted until it is given a reason.
    pub fn new(id: &str, root: &Path, task: Option<RecordOptions>) -> Self {
        Self {
            version: VERSION,
            id: id.into(),
            root: path::text(root),
            project: None,
            created_at: files::now_ms(),
            reason: HoldReason::Interrupted,
            task,
            files: BTreeMap::new(),
            ignored: BTreeSet::new(),
            verification_failure: None,
            whole: BTreeMap::new(),
            folders: BTreeMap::new(),
            listed: Vec::new(),
            keeps_workspace: false,
        }
    }

    pub fn file(agent_dir: &Path, id: &str, extension: &str) -> PathBuf {
        files::folder(agent_dir, "proposals").join(format!("{id}.{extension}"))
    }

    pub fn load(agent_dir: &Path, id: &str) -> Result<Self> {
        let found = files::is_id(id)
            .then(|| files::load::<Self>(&Self::file(agent_dir, id, "json"), VERSION));
        match found.transpose()?.flatten() {
            Some(mut stored) if stored.id == id => {
                if let Some(project) = &stored.project {
                    project.follow(&Blobs::at(agent_dir).folder, &mut stored.root);
                }
                Ok(stored)
            }
            Some(_) => fail!(Damaged, "proposal {id} is damaged: it holds another id"),
            None => Err(Self::not_found(id)),
        }
    }

    pub fn not_found(id: &str) -> Error {
        Code::NotFound.error(format!(
            "There is no proposal {}. It may have been applied or discarded.",
            path::word(id)
        ))
    }

    pub fn save(&self, agent_dir: &Path) -> Result<()> {
        files::prepare(agent_dir, "proposals")?;
        files::save(&Self::file(agent_dir, &self.id, "json"), self)
    }

    /// Writes the patch and the record, and waits until the work would survive a power cut.
    pub fn hold(&mut self, agent_dir: &Path, reason: HoldReason) -> Result<()> {
        let blobs = Blobs::at(agent_dir);
        self.reason = reason;
        self.project =
            (self.project.take()).or_else(|| Project::at(&blobs.folder, Path::new(&self.root)));
        let file = Self::file(agent_dir, &self.id, "patch");
        let patched = files::write_with(&file, |out| {
            self.write_patch(&blobs, |_| true, &mut BufWriter::new(out))
        })?;
        self.list(patched);
        let sides = self
            .files
            .values()
            .flat_map(|change| [change.before, change.after]);
        let contents = sides.flatten().map(|version| blobs.path(version.id));
        files::sync(&Vec::from_iter(contents.filter(|blob| blob.exists())))?;
        let record = Self::file(agent_dir, &self.id, "json");
        files::write_durably(&record, json::text(self).as_bytes())
    }

    /// The patch and the record, as a transaction writes them.
    pub fn staged(&mut self, agent_dir: &Path) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let (file, mut patch) = (Self::file(agent_dir, &self.id, "patch"), Vec::new());
        let patched = self.write_patch(&Blobs::at(agent_dir), |_| true, &mut patch);
        self.list(patched.on("write", &file)?);
        let record = Self::file(agent_dir, &self.id, "json");
        Ok(vec![(file, patch), (record, json::text(self).into())])
    }

    /// Notes what the patch says of each file.
    fn list(&mut self, patched: Vec<Patched>) {
        let list =
            |((path, diff), patched): ((&RepoPath, &Diff<FileVersion>), Patched)| ProposalFile {
                path: path.to_string(),
                change: diff.kind(FileVersion::same_content),
                lines_added: patched.lines_added,
                lines_removed: patched.lines_removed,
                omitted: patched.omitted.map(|why| why.to_string()),
            };
        self.listed = self.files.iter().zip(patched).map(list).collect();
        self.version = VERSION;
    }

    /// The part of this proposal that is in the `applied` files. `rest` is what stays held, and is told
    /// the whole change to the files that it shares with that part.
    pub fn applied_part(
        &self,
        applied: impl Fn(&RepoPath) -> bool,
        rest: &mut Self,
    ) -> AppliedPart {
        let mut proposal = Self {
            listed: Vec::new(),
            keeps_workspace: false,
            ..self.clone()
        };
        proposal.files.append(&mut proposal.whole);
        proposal.files.retain(|path, _| applied(path));
        let mut left = rest.files.clone();
        left.retain(|path, _| applied(path));
        (rest.whole).extend(left.keys().map(|path| (path.clone(), proposal.files[path])));
        AppliedPart {
            proposal,
            rest: left,
        }
    }

    /// Writes the patch of the files that `is_wanted` is true of.
    pub fn write_patch(
        &self,
        blobs: &Blobs,
        is_wanted: impl Fn(&RepoPath) -> bool,
        out: &mut dyn Write,
    ) -> io::Result<Vec<Patched>> {
        let (root, limits) = (Path::new(&self.root), limits_of(self.task.as_ref()));
        let privacy = Privacy::open(blobs, root, &limits.keep_ignored);
        // No survey came before the work of an earlier release.
        if (self.version < VERSION || self.reason == HoldReason::EarlierRelease)
            && let Some(state) = scan_paths(root, &[RepoPath::default()], &Cancel::default())
                .or_log("scanning a project")
        {
            privacy.survey_scan(&state);
        }
        let subject = |(path, diff): (_, &Diff<FileVersion>)| Subject {
            path,
            diff: *diff,
            is_ignored: self.ignored.contains::<RepoPath>(path),
            committed: None,
        };
        let mut subjects = Vec::from_iter(
            self.files
                .iter()
                .filter(|(path, _)| is_wanted(path))
                .map(subject),
        );
        privacy.ask_git(&mut subjects);
        let writer = PatchWriter {
            blobs,
            privacy: &privacy,
            max_file_bytes: limits.max_file_bytes,
            has_room: &|_| true,
        };
        let patched = writer.write(&subjects, out)?;
        out.flush().map(|()| patched)
    }

    /// All that applying it would do.
    pub(crate) fn changes(&self) -> ChangeSet {
        ChangeSet {
            files: self.files.clone(),
            folders: self.folders.clone(),
            ..ChangeSet::default()
        }
    }

    /// The files whose content the patch shows.
    pub fn shown_files(&self) -> impl Iterator<Item = (&RepoPath, &Diff<FileVersion>)> {
        let files = self.files.iter().zip(&self.listed);
        files.filter_map(|(file, listed)| listed.omitted.is_none().then_some(file))
    }

    /// Whether the patch must be written again, as after a kill between [`Self::save`] and [`Self::hold`].
    pub fn lacks_patch(&self) -> bool {
        self.version < VERSION || self.listed.len() != self.files.len()
    }

    pub fn remove(agent_dir: &Path, id: &str) -> Result<()> {
        fs::remove_file(Self::file(agent_dir, id, "patch")).or_log("removing a proposal's patch");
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
            verification_failure: self.verification_failure.clone(),
        }
    }
}

/// Remembers the private files of a scanned project or of its copy, so that a proposal shows none of their content.
pub fn survey_private_files(
    agent_dir: &Path,
    source: &Path,
    state: &TreeState,
    task: Option<&RecordOptions>,
) {
    files::prepare(agent_dir, "receipts").or_log("preparing the store");
    Privacy::open(&Blobs::at(agent_dir), source, &limits_of(task).keep_ignored).survey_scan(state);
}

fn limits_of(task: Option<&RecordOptions>) -> ReceiptLimits {
    task.and_then(|task| task.limits.clone())
        .unwrap_or_default()
}
