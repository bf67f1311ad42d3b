//! Making a workspace.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::baseline::Baseline;
use super::copy::Copier;
use super::git_files::GitFiles;
use super::home::Home;
use super::inventory::Inventory;
use super::links::moved;
use super::listing::Listing;
use super::{Confinement, WorkspaceSettings, git_dir, idle, relocate};
use crate::base::error::IoContext;
use crate::base::json::{self, apply, kebab_choice, record};
use crate::base::path::{self, RepoPath, real_path};
use crate::disk::Moment;
use crate::git::Repository;
use crate::receipt::RecordOptions;
use crate::receipt::proposal::survey_private_files;
use crate::store::files;
use crate::worktree::{self, Coverage, Thoroughness, TreeState};
use crate::{Cancel, Code, Result};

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
/// Dropping a scratch workspace ends it. An isolated one that is dropped before it is settled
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
            Self::copy(agent_dir, cwd, state.as_deref(), options, None, cancel)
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
                made.iter().for_each(|workspace| workspace.home.give_back());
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
            Some(state) => Listing::of_project(state, &settings, &ours, cancel)?,
            None => Listing::of_plain_folder(source, &settings, &ours, cancel)?,
        };
        let make = |may_reuse: bool, has_reused: &mut bool| {
            let mut home = match Home::create(agent_dir, source) {
                Err(_) if baseline_for.is_none() => Home::create_temporary(source)?,
                home => home?,
            };
            home.settings = settings.clone();
            let tree = home.tree();
            let mut workspace = Self {
                cwd: moved(&cwd, source, &tree).unwrap_or(tree),
                left_out: listing.left_out.clone(),
                confinement: Confinement::none(&home).into(),
                agent_dir: agent_dir.into(),
                home,
                baseline: None,
            };
            let reused = may_reuse.then(|| idle::reuse(&workspace.home, cancel));
            let reused = reused.transpose()?.flatten();
            *has_reused = reused.is_some();
            let inventory = reused.unwrap_or_default();
            match workspace.fill(&listing, state, inventory, baseline_for.clone(), cancel) {
                Ok(()) => Ok(workspace),
                Err(error) => {
                    // The disk may be full, and then nothing can wait for the background.
                    if error.code == Code::Io {
                        workspace.home.remove();
                    }
                    Err(error)
                }
            }
        };
        // Neither an idle copy's faults nor the room that idle copies take may fail a task.
        let mut has_reused = false;
        match make(true, &mut has_reused) {
            Err(error)
                if error.code == Code::Io
                    && cancel.check().is_ok()
                    && (idle::sweep(agent_dir, 0) || has_reused) =>
            {
                make(false, &mut has_reused)
            }
            made => made,
        }
    }

    /// Completes a copy that holds what `inventory` says. After an error it has no baseline, so
    /// dropping it deletes it.
    fn fill(
        &mut self,
        listing: &Listing,
        state: Option<&TreeState>,
        mut inventory: Inventory,
        baseline_for: Option<Option<RecordOptions>>,
        cancel: &Cancel,
    ) -> Result<()> {
        let (home, tree) = (&self.home, self.root());
        let (source, isolated) = (&home.source, state.zip(baseline_for));
        let hash = isolated
            .as_ref()
            .map(|(state, _)| state.outermost().repository.hash);
        let unreadable =
            Copier::new(source, &tree, cancel)?.update(listing, &mut inventory, hash)?;
        relocate::relocate(&listing.files, source, &tree)?;
        let (confinement, too_large) =
            Confinement::establish(home, listing, state, &home.settings, cancel)?;
        self.confinement = confinement.into();
        for link in listing.files.iter().filter(|item| item.is_symlink) {
            (inventory.reread_link(&tree, &link.path)).on("read", link.path.to_string())?;
        }
        self.left_out.extend(too_large);
        fs::create_dir_all(&self.cwd).on("create", &self.cwd)?;

        // Both take time for every file of the project, and neither needs the other.
        let describe = |(state, task): (_, Option<RecordOptions>)| {
            survey_private_files(&self.agent_dir, source, state, task.as_ref());
            let baseline = Baseline::capture(home, state, listing, &inventory, &unreadable, task)?;
            Result::Ok((json::text(&baseline), baseline))
        };
        let (too_large, described) = rayon::join(
            || self.add_git_folders(listing, state, &inventory, cancel),
            || isolated.map(describe).transpose(),
        );
        self.left_out.extend(too_large?);

        let left_out = &mut self.left_out;
        left_out.extend(
            unreadable
                .iter()
                .map(|path| LeftOut::new(path, LeftOutReason::Unreadable)),
        );
        left_out.sort_by(|left, right| (left.reason, &left.path).cmp(&(right.reason, &right.path)));
        left_out.dedup();
        left_out.truncate(MAX_LEFT_OUT);

        // The baseline is written last, because it marks the workspace as complete.
        if let Some((text, baseline)) = described? {
            files::write(&home.baseline_file(), text.as_bytes())?;
            self.baseline = Some(baseline);
        }
        let made_at = self.baseline.as_ref().map(|baseline| baseline.made_at);
        inventory.taken_at = made_at.unwrap_or_else(Moment::now);
        *home.inventory.lock() = Some(inventory);
        Ok(())
    }

    /// Gives each repository of the copy its git folder, and lists what those lack.
    fn add_git_folders(
        &self,
        listing: &Listing,
        state: Option<&TreeState>,
        inventory: &Inventory,
        cancel: &Cancel,
    ) -> Result<Vec<LeftOut>> {
        let tree = self.root();
        let mut contents = GitFiles {
            source: self.source(),
            tree: &tree,
            room: (self.home.settings.max_ignored_bytes).saturating_sub(listing.ignored_bytes),
            left_out: Vec::new(),
            cancel,
        };
        let stats = |path: &RepoPath| inventory.file(path).map(|file| (file.original, file.copy));
        for (number, prefix) in listing.repositories.iter().enumerate() {
            let (original, copy) = (prefix.under(self.source()), prefix.under(&tree));
            let spare = self.home.files().join("git").join(number.to_string());
            let kept = self.home.objects().join(number.to_string());
            let mut create =
                |found: &Repository| git_dir::create(found, &copy, &spare, &kept, &mut contents);
            if let Some(checkout) = state.and_then(|state| state.checkouts.get(prefix)) {
                let git_dir = create(&checkout.repository)?;
                git_dir::refresh_index(checkout, &git_dir, stats)?;
            } else if let Some(repository) = Repository::discover(&original, cancel)
                .ok()
                .filter(|found| found.root == original)
            {
                create(&repository)?;
            } else {
                continue;
            }
            git_dir::carry_conditional_settings(&original, &copy, cancel)?;
        }
        Ok(contents.left_out)
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if self.baseline.is_none() {
            self.home.give_back();
        }
    }
}

fn scan(root: &Path, cancel: &Cancel) -> Result<Arc<TreeState>> {
    worktree::scan(root, Coverage::Everything, Thoroughness::Monitored, cancel)
}

/// If a write to `file` would reach the project at `source`, the path to write instead in its copy at `root`.
pub fn place_in_workspace(source: &Path, root: &Path, file: &Path) -> Option<String> {
    let real = real_path(file);
    let place = moved(&real, source, root).filter(|_| !real.starts_with(root))?;
    Some(path::text(&place))
}
