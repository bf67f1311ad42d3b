//! Reading the index. gix does it in a tenth of libgit2's time, and knows split and sparse indexes.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use gix_hash::{Kind, ObjectId};
use gix_index::entry::{Flags, Mode};
use gix_index::{Entry, State};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use sha2::Digest;

use super::{Objects, Repository};
use crate::base::error::{IoContext, fail};
use crate::base::path::RepoPath;
use crate::disk::{FileKind, Moment, Stat};
use crate::{Code, Result};

/// A repository's index.
pub struct Index {
    pub state: State,
    written: Moment,
    /// `None` if the file could be rewritten without changing its identity.
    identity: Option<Identity>,
    attribute_files: OnceLock<Vec<RepoPath>>,
    /// The sizes of the blobs that were asked for. Each index hands them on to the next.
    blob_sizes: Arc<RwLock<FxHashMap<ObjectId, u64>>>,
}

/// A run of entries that share one name inside their folder.
pub struct Group<'a> {
    pub name: &'a [u8],
    /// Whether the name is a folder that holds the entries, rather than their own.
    pub is_folder: bool,
    pub entries: &'a [Entry],
}

/// What tells one index file from another without reading it.
#[derive(PartialEq)]
struct Identity {
    modified: SystemTime,
    size: u64,
    /// The end of its checksum.
    ending: [u8; 20],
}

impl Identity {
    fn of(file: &mut File) -> std::io::Result<Self> {
        let metadata = file.metadata()?;
        let mut ending = [0; 20];
        if let Some(start) = metadata.len().checked_sub(20) {
            file.seek(SeekFrom::Start(start))
                .and_then(|_| file.read_exact(&mut ending))
                .and_then(|()| file.rewind())?;
        }
        Ok(Self {
            modified: metadata.modified()?,
            size: metadata.len(),
            ending,
        })
    }
}

impl Index {
    /// Reads the index, or gives `known` back if the file is still the one that it was read from.
    pub fn read(repository: &Repository, known: Option<&Arc<Self>>) -> Result<Arc<Self>> {
        let (path, hash) = (repository.git_dir.join("index"), repository.hash);
        let mut file = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Arc::new(Self {
                    state: State::new(hash),
                    written: Moment::default(),
                    identity: None,
                    attribute_files: OnceLock::new(),
                    blob_sizes: Arc::default(),
                }));
            }
            opened => opened.on("read", &path)?,
        };
        let identity = Identity::of(&mut file).on("read", &path)?;
        if let Some(known) = known.filter(|known| known.identity.as_ref() == Some(&identity)) {
            return Ok(known.clone());
        }
        let mut index = Self::decode(file, &path, hash, identity)?;
        // The sizes of blobs that have left the index must not pile up.
        let most = 2 * index.state.entries().len();
        if let Some(known) = known.filter(|known| known.blob_sizes.read().len() <= most) {
            index.blob_sizes = known.blob_sizes.clone();
        }
        Ok(Arc::new(index))
    }

    fn decode(mut file: File, path: &Path, hash: Kind, identity: Identity) -> Result<Self> {
        let (modified, started) = (identity.modified, Moment::now());
        // Read rather than mapped: a mapped file that another program truncates kills the process.
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).on("read", path)?;

        let damaged = |cause: &dyn std::fmt::Display| {
            Code::Damaged.error(format!("the index {} is damaged: {cause}", path.display()))
        };
        let options = gix_index::decode::Options::default();
        let decode = || {
            std::panic::catch_unwind(|| State::from_bytes(&bytes, modified.into(), hash, options))
        };
        let (decoded, whole) = rayon::join(decode, || has_checksum(&bytes, hash));
        if !whole {
            return Err(damaged(&"its checksum does not match"));
        }
        let (mut state, _) = decoded
            .map_err(|_| damaged(&"it cannot be decoded"))?
            .map_err(|error| damaged(&error).caused_by(error))?;
        if state.link().is_some() {
            let merged =
                std::panic::catch_unwind(|| gix_index::File::at(path, hash, false, options));
            state = merged
                .map_err(|_| damaged(&"its shared part cannot be decoded"))?
                .map_err(|error| damaged(&error).caused_by(error))?
                .into();
        }
        // Without a checksum, a rewrite within the same clock tick could not be told from the original.
        let is_distinct =
            identity.ending != [0; 20] || Moment::of(modified + Duration::from_secs(2)) < started;
        Ok(Self {
            state,
            identity: is_distinct.then_some(identity),
            attribute_files: OnceLock::new(),
            blob_sizes: Arc::default(),
            written: Moment::of(modified),
        })
    }

    pub fn path(&self, entry: &Entry) -> &[u8] {
        entry.path(&self.state)
    }

    /// The size of an entry's blob. The entry itself has the size of the file, which a conversion changes.
    pub fn blob_size(&self, id: ObjectId, objects: &Objects) -> Option<u64> {
        let known = self.blob_sizes.read().get(&id).copied();
        known.or_else(|| {
            let size = objects.size(id)?;
            self.blob_sizes.write().insert(id, size);
            Some(size)
        })
    }

    /// The tracked `.gitattributes` files.
    pub fn attribute_files(&self) -> &[RepoPath] {
        self.attribute_files.get_or_init(|| {
            let paths = self.state.entries().iter().map(|entry| self.path(entry));
            paths
                .filter(|path| path.ends_with(b".gitattributes"))
                .map(RepoPath::from)
                .collect()
        })
    }

    /// The entry that keeps `path` off the disk in a sparse checkout: its own, or that of a folder
    /// around it which a sparse index has collapsed.
    pub fn skipping(&self, path: &[u8]) -> Option<&Entry> {
        let entries = self.state.entries();
        let entry = entries[..entries.partition_point(|entry| self.path(entry) <= path)].last()?;
        let own = self.path(entry);
        let covers = own == path || (entry.mode.is_sparse() && path.starts_with(own));
        (covers && is_skipped(entry)).then_some(entry)
    }

    /// Among `entries`, whose paths share their first `offset` bytes, the one that goes on with just
    /// `name`, and those below that name.
    pub fn find<'a>(
        &self,
        entries: &'a [Entry],
        offset: usize,
        name: &[u8],
    ) -> (Option<&'a Entry>, &'a [Entry]) {
        let rest = |entry: &Entry| self.path(entry).get(offset..).unwrap_or_default();
        let from = |start: &[u8]| &entries[entries.partition_point(|entry| rest(entry) < start)..];
        let folder = [name, b"/"].concat();
        let later = from(&folder);
        let below = later.partition_point(|entry| rest(entry).starts_with(&folder));
        (
            from(name).first().filter(|entry| rest(entry) == name),
            &later[..below],
        )
    }

    /// Splits `entries`, whose paths share their first `offset` bytes, by the name that follows.
    pub fn groups<'a>(&'a self, mut entries: &'a [Entry], offset: usize) -> Result<Vec<Group<'a>>> {
        let mut groups = Vec::with_capacity(entries.len().min(256));
        while let Some(first) = entries.first() {
            let path = self.path(first);
            let rest = path.get(offset..).unwrap_or_default();
            let slash = memchr::memchr(b'/', rest);
            let name = &rest[..slash.unwrap_or(rest.len())];
            if matches!(name, b"" | b"." | b"..") {
                fail!(
                    Damaged,
                    "the index is damaged: it holds the path '{}'",
                    path.escape_ascii()
                );
            }
            let count = match slash {
                Some(slash) => entries.partition_point(|entry| {
                    self.path(entry).starts_with(&path[..=offset + slash])
                }),
                // A conflicted path has an entry for each side.
                None if first.stage_raw() != 0 => entries
                    .iter()
                    .take_while(|entry| self.path(entry) == path)
                    .count(),
                None => 1,
            };
            let (group, others) = entries.split_at(count.max(1));
            groups.push(Group {
                name,
                is_folder: slash.is_some(),
                entries: group,
            });
            entries = others;
        }
        Ok(groups)
    }

    /// Whether `stat` proves that the file still has the content that `entry` records.
    ///
    /// Stricter than git: it ignores `core.trustctime` and assume-unchanged, and compares nanoseconds.
    pub fn vouches_for(&self, entry: &Entry, stat: &Stat) -> bool {
        let known = &entry.stat;
        is_plain(entry)
            && known.size == stat.size as u32
            && known.ino == stat.inode as u32
            && known.mtime == stat.modified.in_index()
            && known.ctime == stat.changed.in_index()
            && stat.is_older_than(self.written)
    }
}

/// Whether the entry records real content: not a side of a conflict, nor an intent to add.
pub fn is_plain(entry: &Entry) -> bool {
    entry.stage_raw() == 0 && !entry.flags.contains(Flags::INTENT_TO_ADD)
}

/// Whether a sparse checkout leaves this entry off the disk.
pub fn is_skipped(entry: &Entry) -> bool {
    entry.flags.contains(Flags::SKIP_WORKTREE)
}

/// What the entry says is at its path. A submodule is a folder.
pub fn kind(entry: &Entry) -> FileKind {
    match entry.mode {
        Mode::FILE_EXECUTABLE => FileKind::Executable,
        Mode::SYMLINK => FileKind::Symlink,
        Mode::DIR | Mode::COMMIT => FileKind::Folder,
        _ => FileKind::File,
    }
}

fn has_checksum(bytes: &[u8], hash: Kind) -> bool {
    let Some((body, checksum)) = bytes
        .len()
        .checked_sub(hash.len_in_bytes())
        .map(|end| bytes.split_at(end))
    else {
        return false;
    };
    // `index.skipHash` writes zeros.
    checksum.iter().all(|byte| *byte == 0)
        || if hash == Kind::Sha1 {
            sha1::Sha1::digest(body)[..] == *checksum
        } else {
            sha2::Sha256::digest(body)[..] == *checksum
        }
}
