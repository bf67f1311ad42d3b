//! Making a workspace.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::baseline::Baseline;
use super::copy::{Copied, Copier};
use super::home::Home;
use super::links::moved;
use super::listing::{Item, Listing};
use super::{Confinement, WorkspaceSettings, git_dir, relocate};
use crate::base::error::IoContext;
use crate::base::json::{apply, kebab_choice, record};
use crate::base::path::{self, RepoPath, real_path};
use crate::disk::stat_of;
use crate::git::Repository;
use crate::receipt::RecordOptions;
use crate::receipt::proposal::survey_private_files;
use crate::store::files;
use crate::worktree::{TreeState, scan_paths};
use crate::{Cancel, Result};

/// The most paths that are named as left out.
const MAX_LEFT_OUT: usize = 200;

/// How to make workspaces.
#[apply(record)]
#[derive(Default)]
pub struct WorkspaceOptions {
    /// Which ignored files come along. The defaults, if unset.
    #[ts(type = "Partial<WorkspaceSettings>", optional)]
    pub settings: Option<WorkspaceSettings>,
    /// The task of each isolated workspace, for its proposal to name if Pi is killed.
    pub tasks: Option<Vec<RecordOptions>>,
}

/// Why a path of the project is not in its workspace.
#[apply(kebab_choice)]
pub enum LeftOutReason {
    /// It does not fit within `workspaces.maxIgnoredBytes`.
    OverBudget,
    /// It matches `workspaces.exclude`.
    Excluded,
    /// It cannot be read.
    Unreadable,
}

/// A file or folder of the project that is not in its workspace.
#[apply(record)]
pub struct LeftOut {
    /// From the project's root.
    pub path: String,
    /// Why the workspace lacks it.
    pub reason: LeftOutReason,
}

impl LeftOut {
    pub(super) fn new(path: &RepoPath, reason: LeftOutReason) -> Self {
        Self {
            path: path.to_string(),
            reason,
        }
    }
}

/// A copy of the git root, or else of the folder, that a task works in.
///
/// Dropping a scratch workspace deletes it. An isolated one that is dropped before it is settled
/// counts as killed, and [`recover`](super::recover) makes its proposal.
pub struct Workspace {
    /// The folder in the copy that stands for the task's.
    pub cwd: PathBuf,
    /// What the copy lacks, the first 200 paths of it.
    pub left_out: Vec<LeftOut>,
    /// What keeps its commands from the user's files.
    pub confinement: Arc<Confinement>,
    pub(super) agent_dir: PathBuf,
    pub(super) home: Home,
    /// Unset for a scratch workspace.
    pub(super) baseline: Option<Baseline>,
}

impl Workspace {
    /// Makes a copy that is never applied.
    pub fn scratch(
        agent_dir: &Path,
        cwd: &Path,
        options: &WorkspaceOptions,
        cancel: &Cancel,
    ) -> Result<Self> {
        let make = || {
            let state = Repository::find(cwd, cancel)?
                .map(|found| scan(&found.root, cancel))
                .transpose()?;
            Self::copy(agent_dir, cwd, state.as_ref(), options, None, cancel)
        };
        make().map_err(|error: crate::Error| error.about("cannot make a scratch workspace"))
    }

    /// Makes a copy whose changes can be applied for each of `cwds`, or for none.
    pub fn isolated(
        agent_dir: &Path,
        cwds: &[String],
        options: &WorkspaceOptions,
        cancel: &Cancel,
    ) -> Result<Vec<Self>> {
        let mut made = Vec::new();
        let make = |(position, cwd): (usize, &String)| {
            let state = scan(&Repository::discover(Path::new(cwd), cancel)?.root, cancel)?;
            let task = options.tasks.as_ref().and_then(|tasks| tasks.get(position));
            made.push(Self::copy(
                agent_dir,
                Path::new(cwd),
                Some(&state),
                options,
                Some(task.cloned()),
                cancel,
            )?);
            Result::Ok(())
        };
        match cwds.iter().enumerate().try_for_each(make) {
            Ok(()) => Ok(made),
            Err(error) => {
                made.iter().for_each(|workspace| workspace.home.remove());
                Err(error.about("cannot make an isolated workspace"))
            }
        }
    }

    /// The id that its proposal will have.
    pub fn id(&self) -> &str {
        &self.home.id
    }

    /// The real root of the user's project.
    pub fn source(&self) -> &Path {
        &self.home.source
    }

    /// The root of the copy.
    pub fn root(&self) -> PathBuf {
        self.home.tree()
    }

    /// `baseline_for` is unset for a scratch workspace, and else holds the task if that is known.
    fn copy(
        agent_dir: &Path,
        cwd: &Path,
        state: Option<&TreeState>,
        options: &WorkspaceOptions,
        baseline_for: Option<Option<RecordOptions>>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let cwd = dunce::canonicalize(cwd).on("open", cwd)?;
        let source = state.map_or(&cwd, |state| &state.root);
        let (settings, ours) = (
            options.settings.clone().unwrap_or_default(),
            real_path(&files::folder(agent_dir, "")),
        );
        let listing = match state {
            Some(state) => Listing::of_repository(state, &settings, &ours, cancel)?,
            None => Listing::of_plain_folder(source, &settings, &ours, cancel)?,
        };
        let home = match Home::create(agent_dir, source) {
            Err(_) if baseline_for.is_none() => Home::create_temporary(source)?,
            home => home?,
        };
        let tree = home.tree();
        // From here on, an error drops the workspace, which has no baseline yet and so is deleted.
        let mut workspace = Self {
            cwd: moved(&cwd, source, &tree).unwrap_or_else(|| tree.clone()),
            left_out: listing.left_out.clone(),
            confinement: Confinement::none(&home).into(),
            agent_dir: agent_dir.into(),
            home,
            baseline: None,
        };
        let copied = Copier::new(source, &tree, cancel)?.run(&listing)?;
        relocate::relocate(&listing.files, source, &tree)?;
        let (confinement, too_large) =
            Confinement::establish(&workspace.home, &listing, state, &settings, cancel)?;
        workspace.confinement = confinement.into();
        workspace.left_out.extend(too_large);
        workspace.add_git_folders(&listing, state, &copied, cancel)?;
        fs::create_dir_all(&workspace.cwd).on("create", &workspace.cwd)?;

        let unreadable = copied
            .iter()
            .filter(|(_, copied)| matches!(copied, Copied::Unreadable));
        let left_out = &mut workspace.left_out;
        left_out.extend(
            unreadable.map(|(item, _)| LeftOut::new(&item.path, LeftOutReason::Unreadable)),
        );
        left_out.sort_by(|left, right| (left.reason, &left.path).cmp(&(right.reason, &right.path)));
        left_out.dedup();
        left_out.truncate(MAX_LEFT_OUT);

        if let Some((state, task)) = state.zip(baseline_for) {
            survey_private_files(agent_dir, source, state, task.as_ref());
            let baseline = Baseline::capture(&workspace.home, state, &copied, task, cancel)?;
            baseline.save(&workspace.home)?;
            workspace.baseline = Some(baseline);
        }
        Ok(workspace)
    }

    fn add_git_folders(
        &self,
        listing: &Listing,
        state: Option<&TreeState>,
        copied: &[(&Item, Copied)],
        cancel: &Cancel,
    ) -> Result<()> {
        let tree = self.root();
        let stats = |(item, copied): &(&Item, Copied)| match copied {
            Copied::File(stat) | Copied::Symlink(stat, _) if !item.is_ignored => Some((
                item.path.clone(),
                (*stat, stat_of(&item.path.under(&tree))?),
            )),
            _ => None,
        };
        let stats: FxHashMap<_, _> = copied.par_iter().filter_map(stats).collect();
        for (number, prefix) in listing.repositories.iter().enumerate() {
            let (original, copy) = (prefix.under(self.source()), prefix.under(&tree));
            let spare = self.home.files().join("git").join(number.to_string());
            if let Some(checkout) = state.and_then(|state| state.checkouts.get(prefix)) {
                let git_dir = git_dir::create(&checkout.repository, &copy, &spare, cancel)?;
                git_dir::refresh_index(checkout, &git_dir, |path| stats.get(path).copied())?;
            } else if let Some(repository) = Repository::discover(&original, cancel)
                .ok()
                .filter(|found| found.root == original)
            {
                git_dir::create(&repository, &copy, &spare, cancel)?;
            } else {
                continue;
            }
            git_dir::carry_conditional_settings(&original, &copy, cancel)?;
        }
        Ok(())
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if self.baseline.is_none() {
            self.home.give_back();
        }
    }
}

/// A full scan that starts no file monitor.
fn scan(root: &Path, cancel: &Cancel) -> Result<TreeState> {
    scan_paths(root, &[RepoPath::default()], cancel)
}

/// If a write to `file` would reach the project at `source`, the path to write instead in its copy at `root`.
pub fn place_in_workspace(source: &Path, root: &Path, file: &Path) -> Option<String> {
    let real = real_path(file);
    let place = moved(&real, source, root).filter(|_| !real.starts_with(root))?;
    Some(path::text(&place))
}
