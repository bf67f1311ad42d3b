//! Reading the candidates, and storing what git does not already hold.

use gix_hash::ObjectId;
use rayon::prelude::*;

use super::Observer;
use super::candidates::{Before, Candidate};
use super::heads::Heads;
use crate::base::debug_log::OrLog;
use crate::base::path::RepoPath;
use crate::disk::{Folder, Stat, blob_id, read_bytes, read_content};
use crate::log::observed::{Location, Missing, ObservedVersion};
use crate::store::blobs::cost;
use crate::worktree::{CleanFiles, FileState};

/// The largest file that is hashed to find out whether git or the store has its content.
const MAX_COMPARED_BYTES: u64 = 256 << 20;
/// Files that one thread reads at a time. A few are read sooner than another thread wakes.
const FILES_PER_JOB: usize = 2;

impl Observer<'_> {
    /// Sets the version of each followed file. Content is stored while the allowance lasts: files
    /// that git tracks or `keepIgnored` names first, and among those the smallest.
    pub(super) fn read(&self, root: &Folder, heads: &Heads, candidates: &mut [Candidate]) {
        let large_blobs = self.large_blobs(heads, candidates);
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
                candidate.version = self.recognise(root, candidate, stat, &large_blobs);
            });
        unread.retain(|(_, candidate)| candidate.version.is_none());
        let is_new = |candidate: &Candidate| {
            matches!(candidate.seen, Some(FileState::Untracked(_))) && candidate.known.is_none()
        };
        unread.sort_by_key(|(stat, candidate)| (is_new(candidate), stat.size));

        let mut allowance = self.allowance;
        unread.retain_mut(|(stat, candidate)| {
            let why_not = match allowance.checked_sub(cost(stat.size)) {
                _ if self.is_too_large(stat) => Missing::TooLarge,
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

    /// The blobs that a file too large for the store may equal: the large ones that HEAD holds at such a
    /// file's path, or that a candidate held before, since it may have been moved. LFS's are small.
    fn large_blobs(&self, heads: &Heads, candidates: &[Candidate]) -> Vec<ObjectId> {
        let is_unread = |candidate: &&Candidate| {
            let is_large = candidate.stat.is_some_and(|stat| self.is_too_large(&stat));
            is_large && candidate.is_followed
        };
        let mut blobs: Vec<(&RepoPath, Option<ObjectId>)> = candidates
            .iter()
            .filter(is_unread)
            .map(|candidate| (&candidate.path, candidate.committed_now))
            .collect();
        if !blobs.is_empty() {
            blobs.extend(
                candidates
                    .iter()
                    .filter_map(|candidate| match candidate.before {
                        Before::File(old) if old.location == Location::Git => {
                            Some((&candidate.path, old.id))
                        }
                        _ => None,
                    }),
            );
        }
        let limit = self.contents.limits.max_file_bytes;
        let is_large = |path, id: &ObjectId| matches!(heads.read(path, *id, limit), Ok(None));
        let large = |(path, id): (_, Option<ObjectId>)| id.filter(|id| is_large(path, id));
        blobs.into_iter().filter_map(large).collect()
    }

    /// The file's version, if it has content that is already in the store or in git.
    fn recognise(
        &self,
        root: &Folder,
        candidate: &Candidate,
        stat: &Stat,
        large_blobs: &[ObjectId],
    ) -> Option<ObservedVersion> {
        let known = candidate.known_file();
        if let Some(known) = known.filter(|known| known.stat == *stat) {
            // Each change of a file must begin where the one before ended, even if its content is unknown.
            let is_still_unknown = known.version.id.is_none() && !self.is_idle;
            if is_still_unknown || self.can_reuse(&known, candidate.committed_now) {
                return Some(known.version);
            }
        }
        let checkout = self.state.map(|state| state.holder(&candidate.path));
        let committed = candidate.committed_now.filter(|_| {
            checkout.is_none_or(|checkout| checkout.clean_files != CleanFiles::Fragile)
        });
        if let (Some(checkout), Some(FileState::Clean(_, blob))) = (checkout, candidate.seen)
            && let CleanFiles::AsCommitted(_) = checkout.clean_files
            && let Some(path) = candidate.path.below(&checkout.prefix)
            && !checkout.may_be_converted(path, stat, blob)
        {
            return Some(ObservedVersion::new(stat, committed, Location::Git));
        }
        let has_indexed_size = candidate.indexed().is_none_or(|indexed| {
            Some(indexed.id) != committed || [0, stat.size as u32].contains(&indexed.size)
        });
        let in_git = match self.is_too_large(stat) {
            true => large_blobs,
            false if has_indexed_size => committed.as_slice(),
            false => &[],
        };
        let in_store = known.filter(|known| {
            known.stat.size == stat.size && known.version.location == Location::Store
        });
        let in_store = in_store.and_then(|known| known.version.id);
        if stat.size > MAX_COMPARED_BYTES || (in_git.is_empty() && in_store.is_none()) {
            return None;
        }
        let (path, hash) = (&candidate.path, self.hash(&candidate.path));
        let folder = root.holder(path).or_log("opening a file's folder")??;
        let content = read_content(&folder, path.name(), hash, self.cancel);
        let id = content.or_log("hashing a file")??.id;
        let location = match in_git.contains(&id) {
            true => Location::Git,
            false => (in_store == Some(id)).then_some(Location::Store)?,
        };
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
        (candidate.stat, candidate.version) = match read.or_log("reading a file") {
            Some(Some((stat, bytes))) => {
                let id = blob_id(self.hash(path), &bytes);
                let location = self.contents.capture(id, &bytes, &path.under(self.root));
                (
                    Some(stat),
                    Some(ObservedVersion::new(&stat, Some(id), location)),
                )
            }
            // The file has been deleted since the walk.
            Some(None) => (None, None),
            None => (
                Some(*stat),
                Some(ObservedVersion::missing(stat, Missing::Unreadable)),
            ),
        };
    }
}
