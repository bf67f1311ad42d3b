//! The planner: what a change set does to a work tree as it is now. Nothing in the tree is written
//! until the plan is committed.

mod commit;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use gix_hash::Kind;

use super::merge::{Conflict, Merged, merge_labelled, merge_mode};
use super::{ChangeSet, Diff, FileVersion, moves, read_stored};
use crate::Result;
use crate::base::path::RepoPath;
use crate::disk::FileKind;
use crate::store::blobs::Blobs;
use crate::store::transaction::check_path;
use tree::WorkTree;

/// Merges change sets with a work tree, each with the tree as the earlier ones leave it.
/// Its caller keeps clean-up away from the store until the plan is committed.
pub struct Planner {
    plan: Plan,
    /// The folders and the unread moves that were asked for.
    asked: ChangeSet,
    /// What conflict markers call the change. Unset if none are written.
    marker_label: Option<String>,
}

/// What is to be done to a work tree.
pub struct Plan {
    /// Each file of the change sets, also those that need no change.
    pub files: BTreeMap<RepoPath, PlannedFile>,
    /// The folders that change. One that is to go stays if it is not empty by then.
    pub folders: BTreeMap<RepoPath, Diff<u32>>,
    /// The moves of unread files and folders that can be made: each new path, by the old one.
    pub carried: BTreeMap<RepoPath, RepoPath>,
    tree: WorkTree,
    blobs: Blobs,
}

pub struct PlannedFile {
    /// From the file as it is now to the file as it will be. A conflict leaves it as it is.
    pub diff: Diff<FileVersion>,
    /// Whether the result holds edits that the change set knows nothing of.
    pub is_merged: bool,
    pub has_markers: bool,
    pub conflict: Option<Conflict>,
    /// The version that the change set would leave if nothing had changed since.
    wanted: Option<FileVersion>,
}

impl PlannedFile {
    pub fn changes(&self) -> bool {
        self.diff.before != self.diff.after
    }

    fn is_deletion(&self) -> bool {
        self.changes() && self.diff.after.is_none()
    }

    fn block(&mut self, conflict: Conflict) {
        (self.diff.after, self.has_markers) = (self.diff.before, false);
        self.conflict = Some(conflict);
    }
}

impl Planner {
    pub fn new(agent_dir: &Path, root: &Path) -> Result<Self> {
        Ok(Self {
            plan: Plan {
                files: BTreeMap::new(),
                folders: BTreeMap::new(),
                carried: BTreeMap::new(),
                tree: WorkTree::open(root)?,
                blobs: Blobs::at(agent_dir),
            },
            asked: ChangeSet::default(),
            marker_label: None,
        })
    }

    /// Has clashing lines written between conflict markers, where they would else be a conflict.
    pub fn write_markers(&mut self, label: &str) {
        self.marker_label = Some(label.into());
    }

    pub fn add(&mut self, changes: ChangeSet) -> Result<()> {
        for (path, diff) in changes.files {
            self.add_file(&path, diff)?;
        }
        for (path, diff) in changes.folders {
            check_path(&path)?;
            self.asked.push_folder(path, diff);
        }
        for (old, new) in &changes.carried {
            check_path(old).and(check_path(new))?;
        }
        self.asked.push_carried(changes.carried);
        Ok(())
    }

    pub fn add_file(&mut self, path: &RepoPath, diff: Diff<FileVersion>) -> Result<()> {
        let merged = self.merge(path, diff)?;
        let file = self.plan.files.get_mut(path);
        let Some(file) = file.filter(|file| file.conflict.is_none()) else {
            return Ok(());
        };
        file.wanted = diff.after;
        match merged {
            Ok(Merged {
                marked: Some(conflict),
                ..
            }) if self.marker_label.is_none() => file.block(conflict),
            Ok(Merged {
                version,
                bytes,
                marked,
            }) => {
                // Merged files go to the store at once, so that memory holds only one at a time.
                if let Some((version, bytes)) = version.zip(bytes) {
                    self.plan.blobs.put(version.id, &bytes, u64::MAX)?;
                }
                file.diff.after = version;
                file.is_merged |= version
                    .zip(diff.after)
                    .is_some_and(|(left, right)| left.id != right.id);
                file.has_markers |= marked.is_some();
            }
            Err(conflict) => file.block(conflict),
        }
        Ok(())
    }

    /// Whether the file already is as `diff` would leave it.
    pub fn is_made(&mut self, path: &RepoPath, diff: Diff<FileVersion>) -> Result<bool> {
        let current = self.current(path, diff.hash())?;
        let merged = self.merge(path, diff)?;
        Ok(merged.is_ok_and(|merged| merged.marked.is_none() && merged.version == current))
    }

    /// The file at `path`, as what has been added so far leaves it.
    pub fn current(&mut self, path: &RepoPath, hash: Kind) -> Result<Option<FileVersion>> {
        if let Some(file) = self.plan.files.get(path) {
            return Ok(file.diff.after);
        }
        check_path(path)?;
        let found = self.plan.tree.version(path, hash)?;
        let file = PlannedFile {
            diff: Diff::new(found, found),
            is_merged: false,
            has_markers: false,
            conflict: None,
            wanted: found,
        };
        self.plan.files.insert(path.clone(), file);
        Ok(found)
    }

    fn merge(
        &mut self,
        path: &RepoPath,
        diff: Diff<FileVersion>,
    ) -> Result<std::result::Result<Merged, Conflict>> {
        let current = self.current(path, diff.hash())?;
        let Plan {
            files, tree, blobs, ..
        } = &self.plan;
        let on_disk = files[path].diff.before.map(|version| version.id);
        let label = self.marker_label.as_deref().unwrap_or_default();
        Ok(merge_labelled(diff, current, label, |id, limit| {
            match on_disk == Some(id) {
                true => tree.read(path, id, limit),
                false => read_stored(blobs, id, limit),
            }
        }))
    }

    /// Settles what depends on more than one path: whether a new file has room, moves, and folders.
    pub fn finish(self) -> Plan {
        let mut plan = self.plan;
        let (asked, is_there) = (self.asked.carried, |path| plan.tree.stat(path).is_some());
        let can_move =
            |(old, new): &(_, _)| is_there(*old) && (!is_there(*new) || asked.contains_key(*new));
        plan.carried = asked
            .iter()
            .filter(can_move)
            .map(|(old, new)| (old.clone(), new.clone()))
            .collect();
        // A tracked file in an ignored folder moves with that folder.
        for place in plan.carried.iter().flat_map(|(old, new)| [old, new]) {
            for (_, file) in plan.files.range_mut(place.descendants()) {
                (file.diff.after, file.conflict) = (file.diff.before, None);
            }
        }
        // A file that is not deleted after all can be in the way of another, which can be the end of a move in turn.
        while plan.block_obstructed() | plan.block_half_moves() {}
        for (path, diff) in self.asked.folders {
            plan.add_folder(path, diff);
        }
        plan
    }
}

impl Plan {
    pub fn root(&self) -> &Path {
        &self.tree.root
    }

    /// The bytes that one of its files has now.
    pub fn read(&self, path: &RepoPath, limit: u64) -> Result<Vec<u8>> {
        let found = self.files.get(path).and_then(|file| file.diff.before);
        found.map_or(Ok(Vec::new()), |found| {
            self.tree.read(path, found.id, limit)
        })
    }

    pub fn conflicts(&self) -> impl Iterator<Item = (&RepoPath, &Conflict)> {
        let files = self.files.iter();
        files.filter_map(|(path, file)| Some((path, file.conflict.as_ref()?)))
    }

    /// The files that change, each from what is on disk to what will be.
    pub fn changes(&self) -> impl Iterator<Item = (&RepoPath, Diff<FileVersion>)> {
        let changing = self.files.iter().filter(|(_, file)| file.changes());
        changing.map(|(path, file)| (path, file.diff))
    }

    /// Blocks each new file that something is in the way of, and tells whether there was any.
    fn block_obstructed(&mut self) -> bool {
        let new = self.changes().filter(|(_, diff)| diff.before.is_none());
        let blocked = new.filter_map(|(path, _)| Some((path.clone(), self.obstacle(path)?)));
        self.block(
            blocked
                .map(|(path, found)| (path, Conflict::Obstructed(found)))
                .collect(),
        )
    }

    /// Blocks the deletion of each file that moves to a path that conflicts, since its bytes would then
    /// be at neither. Tells whether there was any.
    fn block_half_moves(&mut self) -> bool {
        let half = |(path, file): (&RepoPath, &PlannedFile)| match file.conflict {
            Some(_) => Some((path.clone(), Diff::new(None, file.wanted))),
            None => file.is_deletion().then(|| (path.clone(), file.diff)),
        };
        if self.conflicts().next().is_none() {
            return false;
        }
        let halves = self.files.iter().filter_map(half).collect();
        let pairs = moves::pair(&halves, std::iter::empty(), &self.blobs).into_iter();
        self.block(
            pairs
                .map(|(new, old)| (old, Conflict::HalfOfMove(new)))
                .collect(),
        )
    }

    fn block(&mut self, conflicts: Vec<(RepoPath, Conflict)>) -> bool {
        let is_any = !conflicts.is_empty();
        for (path, conflict) in conflicts {
            self.files
                .entry(path)
                .and_modify(|file| file.block(conflict));
        }
        is_any
    }

    /// Whether something other than a folder will be at `path`.
    fn will_have_file(&self, path: &RepoPath) -> bool {
        match self.files.get(path).filter(|file| file.changes()) {
            Some(file) => file.diff.after.is_some(),
            None => {
                let stat = self
                    .tree
                    .stat(path)
                    .filter(|_| !self.carried.contains_key(path));
                stat.is_some_and(|stat| stat.kind != FileKind::Folder)
            }
        }
    }

    /// What keeps a new file from being created at `path`. Empty folders make way for it.
    fn obstacle(&self, path: &RepoPath) -> Option<RepoPath> {
        let is_special = self
            .tree
            .stat(path)
            .is_some_and(|stat| stat.kind != FileKind::Folder);
        let above = path.folders().map(RepoPath::from);
        let planned_below = self
            .files
            .range(path.descendants())
            .map(|(path, _)| path.clone());
        let mut around = above
            .chain(planned_below)
            .chain(self.tree.descendants(path));
        let found = around.find(|other| self.will_have_file(other));
        // Where names fold, the user's `a.txt` is in the way of `A.txt`, unless it may be among the deletions.
        let is_taken = || {
            self.tree.is_taken_under_other_spelling(path)
                && !self.files.values().any(PlannedFile::is_deletion)
        };
        found.or_else(|| (is_special || is_taken()).then(|| path.clone()))
    }

    /// A folder that someone has made or removed since stays as they have it.
    fn add_folder(&mut self, path: RepoPath, diff: Diff<u32>) {
        let stat = self
            .tree
            .stat(&path)
            .filter(|stat| stat.kind == FileKind::Folder);
        let found = stat.map(|stat| stat.mode);
        let wanted = match (found, diff.after) {
            _ if found.is_some() != diff.before.is_some() => return,
            (Some(found), Some(_)) => Some(merge_mode(diff, found)),
            (_, after) => after,
        };
        let mut places = path.folders().map(RepoPath::from).chain([path.clone()]);
        let is_blocked = wanted.is_some() && places.any(|place| self.will_have_file(&place));
        let clashes: BTreeSet<bool> = (self.files.range(path.descendants()))
            .map(|(_, file)| file.conflict.is_some())
            .collect();
        let is_only_for_conflicts = clashes == BTreeSet::from([true]);
        if wanted != found && !is_blocked && !is_only_for_conflicts {
            self.folders.insert(path.clone(), Diff::new(found, wanted));
        }
    }
}
