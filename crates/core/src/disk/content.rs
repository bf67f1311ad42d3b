//! Hashing a file's bytes as git hashes a blob, in constant memory.

use std::io::{self, Read};

use gix_hash::{Kind, ObjectId};
use sha2::Digest;

use super::{FileKind, Folder, Stat};
use crate::Cancel;

const CHUNK_BYTES: u64 = 128 * 1024;
/// How often to start again on a file that shrinks or is replaced while it is read.
const ATTEMPTS: usize = 8;

/// A file that was read.
#[derive(Debug, Clone, Copy)]
pub struct Content {
    pub stat: Stat,
    /// The blob id of its bytes as they are on disk, without git's filters.
    pub id: ObjectId,
    /// Whether it holds a carriage return, without which line-ending conversion changes nothing.
    pub has_cr: bool,
}

/// Reads the file or symlink `name`, or gives `None` if there is neither.
pub fn read_content(
    folder: &Folder,
    name: &[u8],
    hash: Kind,
    cancel: &Cancel,
) -> io::Result<Option<Content>> {
    for _ in 0..ATTEMPTS {
        let Some(stat) = folder.stat(name)?.filter(|stat| stat.kind.has_content()) else {
            return Ok(None);
        };
        if stat.kind == FileKind::Symlink {
            if let Some(target) = folder.read_link(name)? {
                return Ok(Some(Content {
                    stat,
                    id: blob_id(hash, &target),
                    has_cr: false,
                }));
            }
        } else if let Some((file, stat)) = folder.open_file(name)? {
            match hash_file(file, stat, hash, cancel) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
                hashed => return hashed.map(Some),
            }
        }
    }
    Err(io::Error::other("it keeps changing while it is read"))
}

fn hash_file(mut file: impl Read, stat: Stat, hash: Kind, cancel: &Cancel) -> io::Result<Content> {
    let mut hasher = BlobHasher::new(hash, stat.size);
    let mut buffer = vec![0; stat.size.min(CHUNK_BYTES) as usize];
    let (mut left, mut has_cr) = (stat.size, false);
    while left > 0 {
        cancel.check().map_err(io::Error::other)?;
        let chunk = &mut buffer[..left.min(CHUNK_BYTES) as usize];
        file.read_exact(chunk)?;
        hasher.update(chunk);
        has_cr = has_cr || memchr::memchr(b'\r', chunk).is_some();
        left -= chunk.len() as u64;
    }
    Ok(Content {
        stat,
        id: hasher.finish(),
        has_cr,
    })
}

/// The bytes of the file or symlink `name`, or `None` if there is neither. Fails with
/// [`io::ErrorKind::FileTooLarge`] past `limit`.
pub fn read_bytes(folder: &Folder, name: &[u8], limit: u64) -> io::Result<Option<(Stat, Vec<u8>)>> {
    let Some(stat) = folder.stat(name)?.filter(|stat| stat.kind.has_content()) else {
        return Ok(None);
    };
    if stat.kind == FileKind::Symlink {
        return Ok(folder.read_link(name)?.map(|target| (stat, target)));
    }
    let Some((file, stat)) = folder.open_file(name)? else {
        return Ok(None);
    };
    if stat.size > limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut bytes = Vec::with_capacity(stat.size as usize);
    file.take(stat.size).read_to_end(&mut bytes)?;
    Ok(Some((stat, bytes)))
}

/// The id that git gives a blob of these bytes.
pub fn blob_id(hash: Kind, bytes: &[u8]) -> ObjectId {
    let mut hasher = BlobHasher::new(hash, bytes.len() as u64);
    hasher.update(bytes);
    hasher.finish()
}

/// Plain SHA-1 uses the processor's instructions; the collision-detecting one in gix and libgit2 cannot.
enum BlobHasher {
    Sha1(sha1::Sha1),
    Sha256(sha2::Sha256),
}

impl BlobHasher {
    fn new(hash: Kind, size: u64) -> Self {
        let mut hasher = if hash == Kind::Sha1 {
            Self::Sha1(Digest::new())
        } else {
            Self::Sha256(Digest::new())
        };
        hasher.update(format!("blob {size}\0").as_bytes());
        hasher
    }

    fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha1(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
        }
    }

    fn finish(self) -> ObjectId {
        match self {
            Self::Sha1(hasher) => ObjectId::from_bytes_or_panic(&hasher.finalize()),
            Self::Sha256(hasher) => ObjectId::from_bytes_or_panic(&hasher.finalize()),
        }
    }
}
