//! Reading the candidates, and storing what git does not already hold.

use rayon::prelude::*;

use super::Observer;
use super::candidates::Candidate;
use crate::disk::{Folder, Stat, blob_id, read_bytes, read_content};
use crate::log::observed::{Location, Missing, ObservedVersion};
use crate::store::blobs::cost;
use crate::worktree::{CleanFiles, FileState};

/// The largest file that is hashed only to tell a touch from a change.
const MAX_COMPARED_BYTES: u64 = 256 << 20;
/// Files that one thread reads at a time. A few are read sooner than another thread wakes.
const FILES_PER_JOB: usize = 2;

impl Observer<'_> {
    /// Sets the version of each followed file. Content is stored while the allowance lasts: files
    /// that git tracks or `keepIgnored` names first, and among those the smallest.
    pub(super) fn read(&self, root: &Folder, candidates: &mut [Candidate]) {
        let mut unread: Vec<(Stat, &mut Candidate)> = candidates
            .iter_mut()
            .filter_map(|candidate| {
                Some((candidate.stat.filter(|_| candidate.is_followed)?, candidate))
            })
            .collect();
        unread
            .par_iter_mut()
            .with_min_len(FILES_PER_JOB)
            .for_each(|(stat, candidate)| {
                candidate.version = self.recognise(root, candidate, stat);
            });
        unread.retain(|(_, candidate)| candidate.version.is_none());
        let is_new = |candidate: &Candidate| {
            matches!(candidate.seen, Some(FileState::Untracked(_))) && candidate.known.is_none()
        };
        unread.sort_by_key(|(stat, candidate)| (is_new(candidate), stat.size));

        let mut allowance = self.allowance;
        unread.retain_mut(|(stat, candidate)| {
            let why_not = match allowance.checked_sub(cost(stat.size)) {
                _ if stat.size > self.contents.limits.max_file_bytes => Missing::TooLarge,
                None => Missing::NoRoom,
                Some(left) => {
                    allowance = left;
                    return true;
                }
            };
            candidate.version = Some(ObservedVersion::missing(stat, why_not));
            false
        });
        unread
            .par_iter_mut()
            .with_min_len(FILES_PER_JOB)
            .for_each(|(stat, candidate)| self.capture(root, candidate, stat));
    }

    /// The version, if the file has content that is already in the store or in HEAD.
    fn recognise(
        &self,
        root: &Folder,
        candidate: &Candidate,
        stat: &Stat,
    ) -> Option<ObservedVersion> {
        let known = candidate.known_file();
        if let Some(known) = known.filter(|known| known.stat == *stat) {
            // Each change of a file must begin where the one before ended, even if its content is unknown.
            let is_still_unknown = known.version.id.is_none() && !self.is_idle;
            if is_still_unknown || self.can_reuse(&known, candidate.committed_now) {
                return Some(known.version);
            }
        }
        let clean_files = self
            .state
            .map(|state| state.holder(&candidate.path).clean_files);
        let committed = candidate
            .committed_now
            .filter(|_| clean_files != Some(CleanFiles::Fragile));
        let limit = match clean_files {
            Some(CleanFiles::AsCommitted(_))
                if matches!(candidate.seen, Some(FileState::Clean(..))) =>
            {
                return Some(ObservedVersion::new(stat, committed, Location::Git));
            }
            // Large files that git converts are mostly LFS's, and never equal their blobs.
            Some(CleanFiles::Converted) => self.contents.limits.max_file_bytes,
            _ => MAX_COMPARED_BYTES,
        };
        let has_indexed_size = candidate.indexed().is_none_or(|indexed| {
            Some(indexed.id) != committed || [0, stat.size as u32].contains(&indexed.size)
        });
        let in_git = committed
            .filter(|_| has_indexed_size)
            .map(|id| (id, Location::Git));
        let in_store = known.filter(|known| {
            known.stat.size == stat.size && known.version.location == Location::Store
        });
        let in_store = in_store.and_then(|known| Some((known.version.id?, Location::Store)));
        if stat.size > limit || in_git.or(in_store).is_none() {
            return None;
        }
        let (path, hash) = (&candidate.path, self.hash(&candidate.path));
        let content =
            read_content(&root.holder(path).ok()??, path.name(), hash, self.cancel).ok()??;
        let (id, location) = in_git
            .into_iter()
            .chain(in_store)
            .find(|(id, _)| *id == content.id)?;
        Some(ObservedVersion::new(stat, Some(id), location))
    }

    fn capture(&self, root: &Folder, candidate: &mut Candidate, stat: &Stat) {
        if self.cancel.check().is_err() {
            return;
        }
        let (path, limit) = (&candidate.path, self.contents.limits.max_file_bytes);
        let read = root.holder(path).and_then(|folder| {
            folder.map_or(Ok(None), |folder| read_bytes(&folder, path.name(), limit))
        });
        (candidate.stat, candidate.version) = match read {
            Ok(Some((stat, bytes))) => {
                let id = blob_id(self.hash(path), &bytes);
                (
                    Some(stat),
                    Some(ObservedVersion::new(
                        &stat,
                        Some(id),
                        self.contents.capture(id, &bytes),
                    )),
                )
            }
            // It has vanished since the walk.
            Ok(None) => (None, None),
            Err(_) => (
                Some(*stat),
                Some(ObservedVersion::missing(stat, Missing::Unreadable)),
            ),
        };
    }
}
