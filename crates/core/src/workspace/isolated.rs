//! A git worktree that starts from the user's dirty state, and whose changes become a proposal.
//!
//! The baseline is a private commit, made through a copy of the index, so the user's index and branch
//! stay as they are.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use bstr::ByteSlice;
use gix_hash::ObjectId;

use crate::base::env;
use crate::base::error::{IoContext, fail};
use crate::base::json::{apply, kebab_choice, record, snake_choice};
use crate::base::path::{self, RepoPath, sorted_names};
use crate::git::index::Index;
use crate::git::program::Git;
use crate::git::trees::{Differences, Stored, Trees};
use crate::git::{Repository, parse_id};
use crate::store::files;
use crate::{Cancel, Code, Result};

/// What to do with a task's changes.
#[apply(kebab_choice)]
pub enum Settlement {
    /// Bring them to the user's files.
    Apply,
    /// Keep them for recovery.
    Retain,
    /// Throw them away.
    Discard,
}

/// What became of a proposal. The last three are failures, and keep it for recovery.
#[apply(snake_choice)]
#[allow(missing_docs)]
pub enum IntegrationStatus {
    AppliedUnverified,
    NoChanges,
    Discarded,
    Retained,
    Conflict,
    ApplyFailed,
}

/// A file that kept a proposal from being applied.
#[apply(record)]
#[allow(missing_docs)]
pub struct IntegrationConflict {
    pub path: String,
    pub reason: String,
}

/// What became of an isolated task's changes. Files are named from the repository root.
#[apply(record)]
#[allow(missing_docs)]
pub struct Integration {
    pub status: IntegrationStatus,
    pub proposed_files: Vec<String>,
    pub applied_files: Vec<String>,
    pub conflicts: Vec<IntegrationConflict>,
    pub baseline_ref: Option<String>,
    pub proposal_ref: Option<String>,
    pub patch_path: Option<String>,
    pub worktree_path: Option<String>,
    /// Why the task counts as failed, if it does.
    pub error: Option<String>,
}

/// The user's files as one commit, shared by the tasks that start together in a repository.
pub(super) struct Baseline {
    pub root: PathBuf,
    pub tree: ObjectId,
    commit: ObjectId,
    reference: String,
    /// What earlier proposals put on disk, by blob id.
    pub applied: Mutex<BTreeMap<RepoPath, Option<ObjectId>>>,
    needed_for_recovery: AtomicBool,
}

pub(super) struct Proposal {
    pub tree: ObjectId,
    /// Each changed file, with what the baseline holds.
    pub files: Differences,
    patch: Vec<u8>,
}

/// One task's worktree.
pub struct Isolated {
    /// The folder in the worktree that stands for the task's.
    pub cwd: PathBuf,
    pub(super) worktree: PathBuf,
    pub(super) baseline: Arc<Baseline>,
    pub(super) agent_dir: PathBuf,
    home: PathBuf,
    proposal: Option<Proposal>,
}

impl Isolated {
    /// Makes a worktree for each of `cwds`, or for none.
    pub fn prepare(agent_dir: &Path, cwds: &[String], cancel: &Cancel) -> Result<Vec<Self>> {
        let mut baselines: BTreeMap<PathBuf, Arc<Baseline>> = BTreeMap::new();
        let mut made = Vec::new();
        let mut make = |cwd: &Path| {
            let repository = Repository::discover(cwd, cancel)?;
            if !baselines.contains_key(&repository.root) {
                baselines.insert(
                    repository.root.clone(),
                    Arc::new(Baseline::capture(&repository, cancel)?),
                );
            }
            let (baseline, home) = (
                baselines[&repository.root].clone(),
                super::new_home(agent_dir, "isolated")?,
            );
            let worktree = home.join(repository.root.file_name().unwrap_or("root".as_ref()));
            let add = git(&repository.root)
                .args(["worktree", "add", "--quiet", "--detach"])
                .args([&worktree])
                .args([baseline.commit.to_string()]);
            let ready = add
                .run(cancel)
                .and_then(|_| super::corresponding(cwd, &repository.root, &worktree));
            made.push(Self {
                cwd: ready.clone().unwrap_or_default(),
                worktree,
                baseline,
                agent_dir: agent_dir.into(),
                home,
                proposal: None,
            });
            ready.map(drop)
        };
        match cwds.iter().try_for_each(|cwd| make(Path::new(cwd))) {
            Ok(()) => Ok(made),
            Err(error) => {
                made.iter().for_each(Self::remove);
                Err(error.about("cannot make an isolated workspace"))
            }
        }
    }

    /// The user's files that the task's changes would touch, as absolute paths.
    pub fn propose(&mut self) -> Result<Vec<String>> {
        let root = self.baseline.root.clone();
        Ok(self
            .proposal()?
            .files
            .keys()
            .map(|file| path::text(&file.under(&root)))
            .collect())
    }

    /// Ends the workspace. Whatever should have been applied and was not is kept.
    pub fn settle(mut self, settlement: Settlement) -> Integration {
        let proposed_files = self
            .proposal()
            .map(|proposal| sorted_names(proposal.files.keys()));
        let mut conflicts = Vec::new();
        let (status, cause) = match (settlement, &proposed_files, &self.proposal) {
            (Settlement::Discard, ..) => (IntegrationStatus::Discarded, None),
            (.., Some(proposal)) if proposal.patch.is_empty() => {
                (IntegrationStatus::NoChanges, None)
            }
            (Settlement::Retain, ..) => (
                IntegrationStatus::Retained,
                Some("the batch ended first".to_owned()),
            ),
            (.., Some(proposal)) if proposal.patch.contains_str("\nnew file mode 160000\n") => (
                IntegrationStatus::ApplyFailed,
                Some("it holds a nested git repository".to_owned()),
            ),
            (.., Some(proposal)) => match self.apply(proposal) {
                Ok(found) if found.is_empty() => (IntegrationStatus::AppliedUnverified, None),
                Ok(found) => {
                    conflicts = found;
                    let files: Vec<&String> =
                        conflicts.iter().map(|conflict| &conflict.path).collect();
                    (
                        IntegrationStatus::Conflict,
                        Some(format!("it conflicts in {}", path::some_of(&files, 10))),
                    )
                }
                Err(error) => (IntegrationStatus::ApplyFailed, Some(error.message)),
            },
            (_, failed, None) => (
                IntegrationStatus::ApplyFailed,
                failed.clone().err().map(|error| error.message),
            ),
        };
        let proposed_files = proposed_files.unwrap_or_default();
        let mut integration = Integration {
            status,
            applied_files: if status == IntegrationStatus::AppliedUnverified {
                proposed_files.clone()
            } else {
                Vec::new()
            },
            proposed_files,
            conflicts,
            baseline_ref: None,
            proposal_ref: None,
            patch_path: None,
            worktree_path: None,
            error: None,
        };
        match cause {
            Some(cause) => self.keep(&cause, &mut integration),
            None => self.remove(),
        }
        integration
    }

    fn proposal(&mut self) -> Result<&Proposal> {
        if self.proposal.is_none() {
            let (cancel, baseline) = (Cancel::default(), self.baseline.tree);
            // Without this file, git would take an enclosing repository for the worktree.
            if !self.worktree.join(".git").is_file() {
                fail!(Git, "the task removed or replaced its worktree's .git");
            }
            git(&self.worktree).args(["add", "--all"]).run(&cancel)?;
            let tree = parse_id(git(&self.worktree).args(["write-tree"]).run(&cancel)?)?;
            let patch = git(&self.worktree)
                .args([
                    "diff-tree",
                    "-p",
                    "--binary",
                    &baseline.to_string(),
                    &tree.to_string(),
                ])
                .run(&cancel)?;
            let (repository, mut files) = (
                Repository::discover(&self.baseline.root, &cancel)?,
                Differences::new(),
            );
            Trees::new(&repository.objects).diff(
                &RepoPath::default(),
                Some(Stored::folder(baseline)),
                Some(Stored::folder(tree)),
                &mut files,
            )?;
            self.proposal = Some(Proposal { tree, files, patch });
        }
        self.proposal
            .as_ref()
            .ok_or_else(|| Code::Git.error("there is no proposal"))
    }

    fn keep(&self, cause: &str, integration: &mut Integration) {
        self.baseline
            .needed_for_recovery
            .store(true, Ordering::Relaxed);
        integration.baseline_ref = Some(self.baseline.reference.clone());
        integration.worktree_path = Some(path::text(&self.worktree));
        if let Some(proposal) = &self.proposal {
            let file = self.home.join("proposal.patch");
            integration.patch_path = files::write(&file, &proposal.patch)
                .ok()
                .map(|()| path::text(&file));
            let kept = commit(
                &self.baseline.root,
                proposal.tree,
                Some(self.baseline.commit),
                "proposal",
                &Cancel::default(),
            );
            integration.proposal_ref = kept.ok().map(|(_, reference)| reference);
        }
        let places = [
            &integration.patch_path,
            &integration.proposal_ref,
            &integration.worktree_path,
        ];
        let places: Vec<&str> = places.into_iter().flatten().map(String::as_str).collect();
        integration.error = Some(format!(
            "The proposal was not applied, because {cause}. It is kept at: {}",
            places.join(", ")
        ));
    }

    fn remove(&self) {
        drop(fs::remove_dir_all(&self.home));
        drop(
            git(&self.baseline.root)
                .args(["worktree", "remove", "--force", "--force"])
                .args([&self.worktree])
                .run(&Cancel::default()),
        );
    }
}

impl Baseline {
    fn capture(repository: &Repository, cancel: &Cancel) -> Result<Self> {
        let root = &repository.root;
        if Index::read(repository, None)?
            .state
            .entries()
            .iter()
            .any(|entry| entry.mode.is_submodule())
        {
            fail!(
                Refused,
                "{} has submodules. Use `workspace: shared` or `scratch`",
                root.display()
            );
        }
        let folder = tempfile::tempdir().on("create a folder in", env::temp_dir())?;
        let (index, copy) = (
            repository.git_dir.join("index"),
            folder.path().join("index"),
        );
        if let Ok(modified) = index.metadata().and_then(|found| found.modified()) {
            // With its time, by which git tells which entries are too recent to trust.
            fs::copy(&index, &copy)
                .and_then(|_| {
                    fs::File::options()
                        .write(true)
                        .open(&copy)?
                        .set_modified(modified)
                })
                .on("copy", &index)?;
        }
        let on_copy = |args: &[&str]| {
            git(root)
                .env("GIT_INDEX_FILE", &copy)
                .args(args)
                .run(cancel)
        };
        // This makes `add` see files that are marked assume-unchanged.
        on_copy(&["update-index", "-q", "--unmerged", "--really-refresh"])?;
        on_copy(&["add", "--all"])?;
        let tree = parse_id(on_copy(&["write-tree"])?)?;
        let (commit, reference) = commit(
            root,
            tree,
            repository.head.map(|head| head.commit),
            "baseline",
            cancel,
        )?;
        Ok(Self {
            root: root.clone(),
            tree,
            commit,
            reference,
            applied: Mutex::default(),
            needed_for_recovery: AtomicBool::new(false),
        })
    }
}

impl Drop for Baseline {
    fn drop(&mut self) {
        if !*self.needed_for_recovery.get_mut() {
            drop(
                git(&self.root)
                    .args(["update-ref", "-d", &self.reference])
                    .run(&Cancel::default()),
            );
        }
    }
}

fn git(folder: &Path) -> Git {
    Git::at(folder).args([
        "-c",
        "core.splitIndex=false",
        "-c",
        "core.safecrlf=false",
        "-c",
        "gc.auto=0",
    ])
}

/// Commits `tree` under a new private ref, and gives both.
fn commit(
    root: &Path,
    tree: ObjectId,
    parent: Option<ObjectId>,
    role: &str,
    cancel: &Cancel,
) -> Result<(ObjectId, String)> {
    let mut command = git(root)
        .args(["commit-tree", "-m", role, &tree.to_string()])
        .args(parent.iter().flat_map(|id| ["-p".into(), id.to_string()]));
    for person in ["AUTHOR", "COMMITTER"] {
        command = command
            .env(&format!("GIT_{person}_NAME"), "pi-native-subagents")
            .env(&format!("GIT_{person}_EMAIL"), "delegate@localhost");
    }
    let (commit, reference) = (
        parse_id(command.run(cancel)?)?,
        format!("refs/pi-native-subagents/{}/{role}", files::new_id()),
    );
    git(root)
        .args(["update-ref", &reference, &commit.to_string()])
        .run(&Cancel::default())?;
    Ok((commit, reference))
}
