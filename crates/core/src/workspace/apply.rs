//! Bringing a proposal to the user's files, whole or not at all.

use std::collections::BTreeSet;
use std::io::Read;
use std::sync::PoisonError;

use super::isolated::{IntegrationConflict, Isolated, Proposal};
use crate::base::error::{IoContext, fail};
use crate::base::path::RepoPath;
use crate::disk::{FileKind, Folder, read_bytes, read_content};
use crate::git::Repository;
use crate::git::conversions::stored_ids;
use crate::git::merge::merge;
use crate::git::trees::Trees;
use crate::store::transaction::{NewFile, Transaction};
use crate::{Cancel, Result};

/// The largest file in which two proposals are merged.
const MAX_MERGED_BYTES: u64 = 64 << 20;

type Content = NewFile<Box<dyn Read>>;

impl Isolated {
    /// Applies `proposal`, or gives its conflicts and changes nothing. Each of its files must still be
    /// as the baseline has it, or as an earlier proposal of the same baseline left it and then merge cleanly.
    pub(super) fn apply(&self, proposal: &Proposal) -> Result<Vec<IntegrationConflict>> {
        let cancel = Cancel::default();
        let repository = Repository::discover(&self.baseline.root, &cancel)?;
        let source = Folder::open(&repository.root).on("open", &repository.root)?;
        let worktree = Folder::open(&self.worktree).on("open", &self.worktree)?;
        let look = |path: &RepoPath| {
            let found = source.holder(path).and_then(|folder| {
                folder.map_or(Ok(None), |folder| {
                    read_content(&folder, path.name(), repository.hash, &cancel)
                })
            });
            found.on("read", path.to_string())
        };
        let on_disk = proposal
            .files
            .keys()
            .map(look)
            .collect::<Result<Vec<_>>>()?;
        let files = || proposal.files.iter().zip(&on_disk);

        // Git's conversions can make a file equal to a blob whose bytes it does not have.
        let unequal =
            files().filter_map(|((path, base), found)| Some((path, (*base)?.id, found.as_ref()?)));
        let (paths, ids): (Vec<_>, Vec<_>) = unequal
            .filter(|(_, id, found)| *id != found.id && found.stat.kind != FileKind::Symlink)
            .map(|(path, id, _)| (path, id))
            .unzip();
        let stored = stored_ids(&repository, &paths, &cancel)?;
        let converted: BTreeSet<_> = paths
            .iter()
            .zip(ids.iter().zip(&stored))
            .filter(|(_, (id, stored))| id == stored)
            .map(|(path, _)| *path)
            .collect();

        let purpose = format!(
            "the apply of an isolated task, whose work is in {},",
            self.worktree.display()
        );
        let mut transaction = Transaction::begin(&self.agent_dir, &repository.root, purpose)?;
        let mut applied = self
            .baseline
            .applied
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let (mut trees, mut conflicts) = (Trees::new(&repository.objects), Vec::new());
        for ((path, base), found) in files() {
            let is_kept = trees
                .find_file(Some(proposal.tree), path.bytes())?
                .is_some();
            let mut new = is_kept.then(|| open(&worktree, path)).transpose()?;
            let old = found.as_ref().map(|found| found.id);
            let is_as_baseline = match (base, found) {
                (Some(base), Some(found)) => {
                    repository.settings.same_kind(base.kind, found.stat.kind)
                        && (base.id == found.id || converted.contains(path))
                }
                (base, found) => base.is_none() && found.is_none(),
            };
            let mut conflict = |reason: &str| {
                conflicts.push(IntegrationConflict {
                    path: path.to_string(),
                    reason: reason.into(),
                })
            };
            if !is_as_baseline && applied.get(path) != Some(&old) {
                conflict("it has changed since the task began");
            } else if !is_as_baseline && (old.is_some() || new.is_some()) {
                let base = base
                    .map(|base| repository.objects.read(base.id))
                    .transpose()?;
                match (merged(base, &source, &worktree, path), &mut new) {
                    (Some(bytes), Some(new)) if new.kind != FileKind::Symlink => {
                        new.content = Box::new(std::io::Cursor::new(bytes))
                    }
                    _ => conflict("an earlier task changed the same lines"),
                }
            }
            // Git knows only the executable bit, so the user's other permissions stay.
            if let (Some(new), Some(found)) = (&mut new, found)
                && (new.kind == found.stat.kind
                    || base
                        .is_some_and(|base| base.kind == new.kind && new.kind != FileKind::Symlink))
            {
                new.mode = found.stat.mode;
            }
            for folder in path.folders().filter(|_| new.is_none()) {
                transaction.stage_folder(&folder.into(), None)?;
            }
            transaction.stage(path, old, new)?;
        }
        if conflicts.is_empty() {
            transaction.commit()?;
            applied.extend(
                proposal.files.keys().filter_map(|path| {
                    Some((path.clone(), look(path).ok()?.map(|found| found.id)))
                }),
            );
        }
        Ok(conflicts)
    }
}

fn open(worktree: &Folder, path: &RepoPath) -> Result<Content> {
    let opened = || -> std::io::Result<Option<Content>> {
        let Some(folder) = worktree.holder(path)? else {
            return Ok(None);
        };
        if let Some(target) = folder
            .stat(path.name())?
            .filter(|stat| stat.kind == FileKind::Symlink)
            .map_or(Ok(None), |_| folder.read_link(path.name()))?
        {
            return Ok(Some(NewFile {
                kind: FileKind::Symlink,
                mode: 0,
                content: Box::new(std::io::Cursor::new(target)),
            }));
        }
        Ok(folder.open_file(path.name())?.map(|(file, stat)| NewFile {
            kind: stat.kind,
            mode: stat.mode,
            content: Box::new(file) as _,
        }))
    };
    match opened().on("read", path.to_string())? {
        Some(content) => Ok(content),
        None => fail!(Conflict, "{path} has vanished from the worktree"),
    }
}

fn merged(
    base: Option<Vec<u8>>,
    source: &Folder,
    worktree: &Folder,
    path: &RepoPath,
) -> Option<Vec<u8>> {
    let read = |root: &Folder| {
        Some(
            read_bytes(&root.holder(path).ok()??, path.name(), MAX_MERGED_BYTES)
                .ok()??
                .1,
        )
    };
    let (ours, theirs) = (read(source)?, read(worktree)?);
    base.map_or_else(
        || (ours == theirs).then(|| ours.clone()),
        |base| merge(&base, &ours, &theirs),
    )
}
