//! The paths that may differ from the logged tree, and what the log says was at each.

use std::collections::BTreeSet;

use gix_hash::ObjectId;
use itertools::{EitherOrBoth, Itertools};

use super::Observer;
use super::heads::{HeadReader, Heads};
use crate::base::debug_log::OrLog;
use crate::base::path::RepoPath;
use crate::disk::{Folder, NAMES_USUALLY_FOLD, Spellings, Stat};
use crate::git::trees::Differences;
use crate::log::observed::{Location, ObservedVersion};
use crate::log::{KnownFile, Layout, PathState};
use crate::worktree::{FileState, Indexed};

/// What was at a path at the last scan.
#[derive(Clone, Copy)]
pub enum Before {
    File(ObservedVersion),
    Absent,
    /// It was ignored or unreadable, so there may have been anything.
    Hidden,
}

pub struct Candidate {
    pub path: RepoPath,
    /// What the scanner found at the path.
    pub seen: Option<FileState>,
    /// What the log holds of the path.
    pub known: Option<PathState>,
    pub before: Before,
    /// The blobs that HEAD held, and holds, at this path.
    pub committed_before: Option<ObjectId>,
    pub committed_now: Option<ObjectId>,
    /// What the log would take to be there now if it held nothing of this path.
    pub implied_now: Option<ObservedVersion>,
    /// The file's stat data now, or `None` if there is no file.
    pub stat: Option<Stat>,
    pub is_ignored: bool,
    /// Whether its content is recorded. An ignored file's is if `keepIgnored` or a file tool names
    /// it, or if it was recorded before.
    pub is_followed: bool,
    /// What reading the file gave. `None` if it is absent or not followed.
    pub version: Option<ObservedVersion>,
}

impl Candidate {
    pub fn known_file(&self) -> Option<KnownFile> {
        match self.known? {
            PathState::File(file) => Some(file),
            _ => None,
        }
    }

    pub fn known_stat(&self) -> Option<Stat> {
        match self.known? {
            PathState::File(KnownFile { stat, .. }) | PathState::Ignored(stat) => Some(stat),
            PathState::Absent => None,
        }
    }

    pub fn indexed(&self) -> Option<Indexed> {
        match self.seen? {
            FileState::Suspect(suspect) => suspect.indexed,
            _ => None,
        }
    }

    pub fn was_clean(&self) -> bool {
        match self.before {
            Before::File(_) => self.known_file().is_none_or(|file| file.is_clean),
            Before::Absent => self.known.is_none() || self.committed_before.is_none(),
            Before::Hidden => false,
        }
    }

    pub fn is_clean(&self) -> bool {
        match self.stat {
            _ if matches!(self.seen, Some(FileState::Clean(..))) => true,
            Some(_) => {
                self.committed_now.is_some()
                    && self.version.and_then(|found| found.id) == self.committed_now
            }
            None => self.committed_now.is_none(),
        }
    }

    pub fn is_newly_committed(&self) -> bool {
        let was_seen = !matches!(self.before, Before::Hidden);
        was_seen
            && self.committed_before != self.committed_now
            && !self.was_clean()
            && self.is_clean()
    }
}

impl Observer<'_> {
    /// The candidates, sorted, and why some may be missing. `layout` is set if it has changed.
    pub(super) fn candidates(
        &self,
        root: &Folder,
        heads: &Heads,
        layout: Option<&Layout>,
    ) -> (Vec<Candidate>, Option<String>) {
        let mut reader = heads.reader();
        let mut paths: BTreeSet<&RepoPath> = match self.paths {
            Some(paths) => paths.iter().collect(),
            None => self.outdated_paths().collect(),
        };
        let (mut moved, mut trouble) = (Differences::new(), None);
        if let Some(new) = layout.filter(|_| !self.is_idle) {
            let old = &self.tree.layout;
            for prefix in old.checkouts.keys().chain(new.checkouts.keys()).unique() {
                let is_ignored_now = self.state.is_some_and(|state| {
                    state
                        .folders
                        .get(prefix)
                        .is_some_and(|folder| folder.is_ignored)
                        || state.ignores(prefix)
                });
                if (new.checkouts.contains_key(prefix) || !is_ignored_now)
                    && let Err(error) = reader.differences(prefix, old, new, &mut moved)
                    && old.checkouts.get(prefix).is_none_or(|then| {
                        then.clean_files
                            .usual_mode(crate::disk::FileKind::File)
                            .is_some()
                    })
                {
                    let git = prefix.join(b".git");
                    trouble = Some(format!("the earlier commit in {git} is gone: {error}"));
                }
            }
            paths.extend(moved.keys());
        }
        let layout = layout.unwrap_or(&self.tree.layout);
        let names_fold = self.state.map_or(NAMES_USUALLY_FOLD, |state| {
            state.outermost().repository.settings.names_fold()
        });
        let spellings = names_fold.then(Spellings::default);
        let candidates = paths
            .into_iter()
            .filter_map(|path| self.candidate(path, root, spellings.as_ref(), &mut reader, layout));
        (candidates.collect(), trouble)
    }

    /// The paths of which the scanner and the log do not say the same.
    fn outdated_paths(&self) -> impl Iterator<Item = &RepoPath> {
        let seen = self.state.into_iter().flat_map(|state| &state.files);
        seen.merge_join_by(&self.tree.files, |(left, _), (right, _)| left.cmp(right))
            .filter_map(|pair| match pair {
                EitherOrBoth::Both((path, seen), (_, known)) => {
                    (!self.agree(path, seen, known)).then_some(path)
                }
                EitherOrBoth::Left((path, _)) | EitherOrBoth::Right((path, _)) => Some(path),
            })
    }

    fn agree(&self, path: &RepoPath, seen: &FileState, known: &PathState) -> bool {
        let is_ignored = matches!(seen, FileState::Ignored(_));
        match known {
            PathState::Absent => seen.stat().is_none(),
            PathState::Ignored(stat) => {
                is_ignored && seen.stat() == Some(*stat) && !self.keeps(path)
            }
            PathState::File(file) => {
                let is_clean = matches!(seen, FileState::Clean(..))
                    || (file.version.id.is_some() && file.version.id == committed_id(seen));
                seen.stat() == Some(file.stat)
                    && (file.is_private, file.is_clean) == (is_ignored, is_clean)
                    && (!is_ignored || !self.is_idle || self.keeps(path))
                    && self.can_reuse(file, committed_id(seen))
            }
        }
    }

    /// Whether what is known of a file whose stat data is the same spares reading it.
    pub(super) fn can_reuse(&self, file: &KnownFile, committed: Option<ObjectId>) -> bool {
        file.is_settled
            && match file.version.location {
                Location::Store => true,
                // A blob that has left HEAD is one `git gc` away from being gone, so it is stored if it can be.
                Location::Git => file.version.id == committed || self.is_too_large(&file.stat),
                // There may be room by now.
                Location::Nowhere(_) => !self.is_idle,
            }
    }

    fn keeps(&self, path: &RepoPath) -> bool {
        self.keep_ignored.verdict(path.bytes(), false, false) == Some(true)
    }

    /// The candidate at `path`. Gives `None` if the path cannot be looked at, so that what the log holds of it stands.
    fn candidate(
        &self,
        path: &RepoPath,
        root: &Folder,
        spellings: Option<&Spellings>,
        reader: &mut HeadReader,
        layout: &Layout,
    ) -> Option<Candidate> {
        let seen = self.state.and_then(|state| state.files.get(path)).copied();
        let known = self.tree.files.get(path).copied();
        let mut candidate = Candidate {
            path: path.clone(),
            seen,
            known,
            before: Before::Hidden,
            committed_before: None,
            committed_now: seen.as_ref().and_then(committed_id),
            implied_now: None,
            stat: seen.and_then(|seen| seen.stat()),
            is_ignored: matches!(seen, Some(FileState::Ignored(_))),
            is_followed: seen.is_some(),
            version: None,
        };
        if self.is_idle && self.paths.is_none() {
            // No task needs what the scanner does not list, so the log forgets it.
            candidate.is_followed &= !candidate.is_ignored || self.keeps(path);
            candidate.is_ignored |= seen.is_none();
            return Some(candidate);
        }

        let committed = reader.committed(&self.tree.layout, path);
        candidate.committed_before = committed.as_ref().ok().and_then(|found| Some((*found)?.0));
        candidate.before = match (known, committed) {
            (Some(PathState::File(file)), _) => Before::File(file.version),
            (Some(PathState::Absent), _) => Before::Absent,
            _ if self.state.is_none() || path.is_within(&self.tree.layout.unreadable) => {
                Before::Hidden
            }
            (Some(PathState::Ignored(_)), _) | (None, Err(_)) => Before::Hidden,
            (None, Ok(Some((_, Some(version))))) => Before::File(version),
            (None, Ok(None)) if self.tree.is_in_ignored_folder(path) => Before::Hidden,
            (None, Ok(_)) => Before::Absent,
        };
        if seen.is_none() {
            candidate.stat = root
                .stat_below(path)
                .or_log("looking at a logged path")?
                .filter(|stat| stat.kind.has_content())
                .filter(|_| spellings.is_none_or(|spellings| spellings.is_exact(root, path)));
            let committed = reader.committed(layout, path);
            let committed = committed.or_log("looking a path up in HEAD").flatten();
            (candidate.committed_now, candidate.implied_now) = (
                committed.map(|(id, _)| id),
                committed.and_then(|(_, version)| version),
            );
            candidate.is_ignored = match self.state {
                Some(state) => committed.is_none() && state.ignores(path),
                None => self.tree.ignores(path),
            };
        }
        candidate.is_followed = !candidate.is_ignored
            || self.paths.is_some()
            || known == Some(PathState::Absent)
            || matches!(candidate.before, Before::File(_))
            || (seen.is_some() && self.keeps(path));
        Some(candidate)
    }
}

fn committed_id(seen: &FileState) -> Option<ObjectId> {
    match seen {
        FileState::Suspect(suspect) => suspect.committed.map(|stored| stored.id),
        FileState::Clean(_, id) => Some(*id),
        FileState::Untracked(_) | FileState::Ignored(_) => None,
    }
}
