//! What a workspace is made of: the project's files, and the ignored ones that fit its budget.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use gix_hash::ObjectId;
use rayon::prelude::*;

use super::ignored::Known;
use super::inventory::Stamp;
use super::{LeftOut, LeftOutReason, WorkspaceSettings};
use crate::base::error::{IoContext, fail};
use crate::base::path::RepoPath;
use crate::disk::{FileKind, Folder, Stat};
use crate::git::index;
use crate::git::trees::check_depth;
use crate::store::blobs::cost;
use crate::worktree::{FileState, Monitor, Patterns, TreeState};
use crate::{Cancel, Result};

/// The most that is copied of a folder outside git, where no file is ignored.
const MAX_PLAIN_FOLDER_BYTES: u64 = 8 << 30;

/// A file or symlink to copy.
#[derive(Clone)]
pub struct Item {
    pub path: RepoPath,
    pub is_symlink: bool,
    pub is_ignored: bool,
    /// Its stat data, unless that is yet to be read.
    pub stamp: Option<Stamp>,
    /// The blob that git's index names for it.
    pub indexed: Option<ObjectId>,
}

/// What a scan says of a tracked or unignored file. See [`Item`].
pub struct ProjectFile {
    is_symlink: bool,
    stamp: Option<Stamp>,
    indexed: Option<ObjectId>,
}

#[derive(Clone, Default)]
pub struct Listing {
    pub files: Vec<Item>,
    /// Each folder with its mode.
    pub folders: BTreeMap<RepoPath, u32>,
    /// The folders that have a `.git`.
    pub repositories: Vec<RepoPath>,
    pub left_out: Vec<LeftOut>,
    /// How much of the budget the ignored files take.
    pub ignored_bytes: u64,
}

/// The tracked and unignored files that a scan found on disk.
pub fn project_files(state: &TreeState) -> BTreeMap<RepoPath, ProjectFile> {
    let unseen: BTreeSet<RepoPath> = state
        .unreadable
        .keys()
        .chain(&state.sparse)
        .cloned()
        .collect();
    let mut files = Vec::new();
    for (prefix, checkout) in &state.checkouts {
        for entry in checkout.index.state.entries() {
            let (kind, path) = (index::kind(entry), prefix.join(checkout.index.path(entry)));
            let is_unseen = match index::is_skipped(entry) {
                true => !path
                    .under(&state.root)
                    .symlink_metadata()
                    .is_ok_and(|found| !found.is_dir()),
                false => !state.unreadable.is_empty() && path.is_within(&unseen),
            };
            if kind.has_content() && !is_unseen {
                // The scan names each file whose stat data is not the index's.
                let file = ProjectFile {
                    is_symlink: kind == FileKind::Symlink,
                    stamp: Some(entry.into()),
                    indexed: Some(entry.id),
                };
                files.push((path, file));
            }
        }
    }
    let mut files = BTreeMap::from_iter(files);
    for (path, file) in &state.files {
        match file
            .stat()
            .filter(|_| !matches!(file, FileState::Ignored(_)))
        {
            Some(stat) => {
                let file = ProjectFile {
                    is_symlink: stat.kind == FileKind::Symlink,
                    stamp: matches!(file, FileState::Clean(..)).then(|| Stamp::from(&stat)),
                    indexed: files.get(path).and_then(|file| file.indexed),
                };
                files.insert(path.clone(), file)
            }
            None => files.remove(path),
        };
    }
    files
}

/// The ignored files and folders of a scan. What lies inside such a folder is not named again.
pub fn ignored_paths(state: &TreeState) -> impl Iterator<Item = &RepoPath> {
    let files = state
        .files
        .iter()
        .filter(|(_, file)| matches!(file, FileState::Ignored(_)));
    let folders = state.folders.iter().filter(|(_, folder)| folder.is_ignored);
    files
        .map(|(path, _)| path)
        .chain(folders.map(|(path, _)| path))
}

impl Listing {
    /// Lists a repository. `ours` is the folder of our own state, should it lie in there.
    pub fn of_repository(
        state: &TreeState,
        settings: &WorkspaceSettings,
        ours: &Path,
        cancel: &Cancel,
    ) -> Result<Self> {
        Self::with_known(state, settings, ours, None, cancel)
    }

    /// Does as [`Self::of_repository`] for the user's project, whose ignored folders are worth watching.
    pub fn of_project(
        state: &TreeState,
        settings: &WorkspaceSettings,
        ours: &Path,
        cancel: &Cancel,
    ) -> Result<Self> {
        let has_any = state.folders.values().any(|folder| folder.is_ignored);
        let known = has_any
            .then(|| Known::take(&state.root, ours, settings))
            .flatten();
        let listing = Self::with_known(state, settings, ours, known.as_ref(), cancel)?;
        known.into_iter().for_each(Known::put_back);
        Ok(listing)
    }

    fn with_known(
        state: &TreeState,
        settings: &WorkspaceSettings,
        ours: &Path,
        known: Option<&Known>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let project = project_files(state);
        let is_listed =
            |path: &RepoPath| project.contains_key(path) || state.checkouts.contains_key(path);
        let walk = Walk {
            monitor: known.map(|known| &known.monitor),
            ..Walk::new(&state.root, settings, ours, &is_listed, cancel)
        };
        let root = Folder::open(&state.root).on("open", &state.root)?;
        let list = |path: &RepoPath| {
            let (bytes, mut found) = (AtomicU64::new(0), Found::default());
            let outer = path
                .folders()
                .fold(Rule::Budgeted, |rule, folder| walk.rule(folder, true, rule));
            if let Ok(Some(holder)) = root.holder(path) {
                walk.entry(&holder, path.clone(), outer, &bytes, &mut found)?;
            }
            let bytes = bytes.into_inner();
            Result::Ok(Unit { bytes, found })
        };
        let list_one = |path: &RepoPath| {
            // What git tracks in an ignored folder can change without an event there.
            let is_all_ignored = state.folders.contains_key(path)
                && project.range(path.descendants()).next().is_none()
                && state.checkouts.range(path.descendants()).next().is_none();
            let Unit { bytes, found } = match known {
                Some(known) if is_all_ignored => known.unit(&root, path, || list(path))?,
                _ => list(path)?,
            };
            Ok((bytes, path.clone(), found))
        };
        let ignored: Vec<&RepoPath> = ignored_paths(state).collect();
        let mut units = ignored
            .into_par_iter()
            .map(list_one)
            .collect::<Result<Vec<_>>>()?;

        let folders = state
            .folders
            .iter()
            .filter(|(_, folder)| !folder.is_ignored);
        let mut listing = Self {
            folders: folders
                .map(|(path, folder)| (path.clone(), folder.mode))
                .collect(),
            repositories: state.checkouts.keys().cloned().collect(),
            left_out: state
                .unreadable
                .keys()
                .map(|path| LeftOut::new(path, LeftOutReason::Unreadable))
                .collect(),
            ..Self::default()
        };
        // Half a folder of dependencies is worse than none, so each comes whole, the smallest first.
        units.sort_by(|left, right| (left.0, &left.1).cmp(&(right.0, &right.1)));
        let mut used = 0u64;
        for (bytes, path, mut found) in units {
            used = used.saturating_add(bytes);
            if bytes > 0 && used > settings.max_ignored_bytes {
                found.budgeted = Self::default();
                found
                    .included
                    .left_out
                    .push(LeftOut::new(&path, LeftOutReason::OverBudget));
            } else {
                listing.ignored_bytes += bytes;
            }
            listing.append(found.included);
            listing.append(found.budgeted);
        }
        listing
            .files
            .extend(project.into_iter().map(|(path, file)| Item {
                path,
                is_symlink: file.is_symlink,
                stamp: file.stamp,
                indexed: file.indexed,
                is_ignored: false,
            }));
        Ok(listing)
    }

    /// Lists a folder outside git. Every file counts as an ignored one, but the budget does not apply.
    pub fn of_plain_folder(
        root: &Path,
        settings: &WorkspaceSettings,
        ours: &Path,
        cancel: &Cancel,
    ) -> Result<Self> {
        let walk = Walk {
            budget: MAX_PLAIN_FOLDER_BYTES,
            ..Walk::new(root, settings, ours, &|_| false, cancel)
        };
        let (bytes, mut found) = (AtomicU64::new(0), Found::default());
        let folder = Folder::open(root).on("open", root)?;
        walk.folder(
            &folder,
            &RepoPath::default(),
            Rule::Budgeted,
            &bytes,
            &mut found,
        )?;
        if bytes.into_inner() > MAX_PLAIN_FOLDER_BYTES {
            fail!(
                Limit,
                "{} is over {} GiB. Name what to leave out in workspaces.exclude",
                root.display(),
                MAX_PLAIN_FOLDER_BYTES >> 30
            );
        }
        found.budgeted.append(found.included);
        Ok(found.budgeted)
    }

    /// Lists `target`, which the project's `link` leads to, by paths from the folder that holds it.
    /// Gives `None` if it takes more than `room` bytes and `include` does not name the link.
    pub fn of_link_target(
        link: &RepoPath,
        target: &Path,
        settings: &WorkspaceSettings,
        room: u64,
        ours: &Path,
        cancel: &Cancel,
    ) -> Result<Option<Self>> {
        let (root, name) = target
            .parent()
            .zip(target.file_name())
            .unwrap_or((target, "".as_ref()));
        let walk = Walk {
            budget: room,
            ..Walk::new(root, settings, ours, &|_| false, cancel)
        };
        let is_included = |path| walk.rule(path, true, Rule::Budgeted) == Rule::Included;
        let rule = match link.folders().chain([link.bytes()]).any(is_included) {
            true => Rule::Included,
            false => Rule::Budgeted,
        };
        let (bytes, mut found) = (AtomicU64::new(0), Found::default());
        let holder = Folder::open(root).on("open", root)?;
        let path = RepoPath::from(name.as_encoded_bytes());
        walk.entry(&holder, path, rule, &bytes, &mut found)?;
        found.budgeted.append(found.included);
        found.budgeted.ignored_bytes = bytes.into_inner();
        Ok(Some(found.budgeted).filter(|listing| listing.ignored_bytes <= room))
    }

    fn append(&mut self, other: Self) {
        self.files.extend(other.files);
        self.folders.extend(other.folders);
        self.repositories.extend(other.repositories);
        self.left_out.extend(other.left_out);
    }
}

/// What the settings say of an ignored path. What is inside a folder inherits it.
#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Budgeted,
    Included,
    Excluded,
}

/// An ignored file or folder, which comes along whole or not at all.
#[derive(Clone)]
pub struct Unit {
    bytes: u64,
    pub found: Found,
}

impl Unit {
    pub fn files(&self) -> usize {
        self.found.budgeted.files.len() + self.found.included.files.len()
    }
}

#[derive(Clone, Default)]
pub struct Found {
    /// Comes along if it fits the budget.
    budgeted: Listing,
    included: Listing,
    /// The files that have several hard links.
    pub linked: Vec<(RepoPath, Stamp)>,
    /// Whether a change in one of the folders would make no event.
    pub is_unwatched: bool,
}

/// A walk of ignored folders, which the scanner does not enter.
struct Walk<'a> {
    include: Option<Patterns>,
    exclude: Patterns,
    budget: u64,
    ours: BTreeSet<RepoPath>,
    /// Tells the tracked files and submodules in an ignored folder, which are listed already.
    is_listed: &'a (dyn Fn(&RepoPath) -> bool + Sync),
    /// If set, it is asked to watch each folder that the walk enters.
    monitor: Option<&'a Monitor>,
    cancel: &'a Cancel,
}

impl<'a> Walk<'a> {
    fn new(
        root: &Path,
        settings: &WorkspaceSettings,
        ours: &Path,
        is_listed: &'a (dyn Fn(&RepoPath) -> bool + Sync),
        cancel: &'a Cancel,
    ) -> Self {
        let parse = |globs: &[String]| {
            let as_pattern = |glob: &String| match glob.trim().strip_prefix("./") {
                Some(rest) => format!("/{rest}\n"),
                None => format!("{}\n", glob.trim()),
            };
            Patterns::parse(globs.iter().map(as_pattern).collect::<String>().as_bytes())
        };
        Self {
            include: (!settings.include.is_empty()).then(|| parse(&settings.include)),
            exclude: parse(&settings.exclude),
            budget: settings.max_ignored_bytes,
            ours: RepoPath::between(root, ours).into_iter().collect(),
            is_listed,
            monitor: None,
            cancel,
        }
    }

    fn rule(&self, path: &[u8], is_folder: bool, outer: Rule) -> Rule {
        let matches = |patterns: &Patterns| patterns.verdict(path, is_folder, false) == Some(true);
        match outer {
            _ if self.include.as_ref().is_some_and(matches) => Rule::Included,
            Rule::Budgeted if matches(&self.exclude) => Rule::Excluded,
            outer => outer,
        }
    }

    fn entry(
        &self,
        holder: &Folder,
        path: RepoPath,
        outer: Rule,
        bytes: &AtomicU64,
        found: &mut Found,
    ) -> Result<()> {
        self.cancel.check()?;
        if (self.is_listed)(&path) || path.is_within(&self.ours) {
            return Ok(());
        }
        let stat = match holder.stat(path.name()) {
            Ok(Some(stat)) if stat.kind != FileKind::Special => stat,
            Ok(_) => return Ok(()),
            Err(_) => return found.leave_out(&path, LeftOutReason::Unreadable),
        };
        let is_folder = stat.kind == FileKind::Folder;
        let rule = self.rule(path.bytes(), is_folder, outer);
        if rule == Rule::Excluded && outer != Rule::Excluded {
            found.leave_out(&path, LeftOutReason::Excluded)?;
        }
        let is_over_budget = rule == Rule::Budgeted && {
            let size = cost(stat.size);
            bytes.fetch_add(size, Ordering::Relaxed) + size > self.budget
        };
        found.add(&path, &stat, rule);
        let is_unwanted = rule == Rule::Excluded || is_over_budget;
        if !is_folder || (is_unwanted && self.include.is_none()) {
            return Ok(());
        }
        found.is_unwatched |= !self.monitor.is_some_and(|monitor| monitor.watch(&path));
        match holder.child(path.name()) {
            Ok(Some(folder)) => self.folder(&folder, &path, rule, bytes, found),
            Ok(None) => Ok(()),
            Err(_) => found.leave_out(&path, LeftOutReason::Unreadable),
        }
    }

    fn folder(
        &self,
        folder: &Folder,
        path: &RepoPath,
        rule: Rule,
        bytes: &AtomicU64,
        found: &mut Found,
    ) -> Result<()> {
        check_depth(path)?;
        let names = match folder.names() {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return found.leave_out(path, LeftOutReason::Unreadable);
            }
            names => names.on("read", path.to_string())?,
        };
        let visit = |mut found: Found, name: &Vec<u8>| {
            if name != b".git" {
                self.entry(folder, path.join(name), rule, bytes, &mut found)?;
            } else if let Some(listing) = found.listing(rule) {
                listing.repositories.push(path.clone());
            }
            Ok(found)
        };
        let parts = names
            .par_iter()
            .with_min_len(16)
            .try_fold(Found::default, visit);
        for part in parts.collect::<Result<Vec<_>>>()? {
            found.budgeted.append(part.budgeted);
            found.included.append(part.included);
            found.linked.extend(part.linked);
            found.is_unwatched |= part.is_unwatched;
        }
        Ok(())
    }
}

impl Found {
    fn listing(&mut self, rule: Rule) -> Option<&mut Listing> {
        match rule {
            Rule::Budgeted => Some(&mut self.budgeted),
            Rule::Included => Some(&mut self.included),
            Rule::Excluded => None,
        }
    }

    fn add(&mut self, path: &RepoPath, stat: &Stat, rule: Rule) {
        if stat.kind.has_content() && stat.links > 1 && rule != Rule::Excluded {
            self.linked.push((path.clone(), stat.into()));
        }
        match (self.listing(rule), stat.kind) {
            (None, _) => {}
            (Some(listing), FileKind::Folder) => {
                listing.folders.insert(path.clone(), stat.mode);
            }
            (Some(listing), kind) => listing.files.push(Item {
                path: path.clone(),
                is_symlink: kind == FileKind::Symlink,
                is_ignored: true,
                stamp: Some(stat.into()),
                indexed: None,
            }),
        }
    }

    fn leave_out(&mut self, path: &RepoPath, reason: LeftOutReason) -> Result<()> {
        self.included.left_out.push(LeftOut::new(path, reason));
        Ok(())
    }
}
