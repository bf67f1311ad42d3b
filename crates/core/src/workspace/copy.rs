//! Copying the listed files in parallel: by reflink where the file system can, else byte by byte.
//! A hard link is never made, because a write through it would change the user's file.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use bstr::ByteSlice;
use itertools::Itertools;
use rayon::prelude::*;

use super::home::can_reflink;
use super::links::target_in_copy;
use super::listing::{Item, Listing};
use crate::base::error::IoContext;
use crate::base::path::RepoPath;
use crate::disk::{self, Folder, Stat};
use crate::{Cancel, Result};

/// Up to this size, one read and one write cost fewer system calls than a copy in the kernel.
const SMALL_FILE_BYTES: u64 = 64 << 10;
/// How many files of one folder a thread takes at a time.
const FILES_PER_JOB: usize = 256;

/// What became of one listed file.
pub enum Copied {
    /// With the stat data of the original.
    File(Stat),
    /// With the stat data and the target of the original.
    Symlink(Stat, Vec<u8>),
    Unreadable,
    /// It has gone since it was listed.
    Vanished,
}

pub struct Copier<'a> {
    source: &'a Path,
    copy: &'a Path,
    has_reflinks: bool,
    /// The permission bits that the umask lets a new file or folder have.
    unmasked: u32,
    cancel: &'a Cancel,
}

impl<'a> Copier<'a> {
    /// Creates the folder `copy`.
    pub fn new(source: &'a Path, copy: &'a Path, cancel: &'a Cancel) -> Result<Self> {
        fs::create_dir_all(copy).on("create", copy)?;
        Ok(Self {
            has_reflinks: can_reflink(source, copy),
            unmasked: disk::stat_of(copy).map_or(0, |stat| stat.mode),
            source,
            copy,
            cancel,
        })
    }

    /// Copies all that is listed, and says what became of each file.
    pub fn run<'l>(&self, listing: &'l Listing) -> Result<Vec<(&'l Item, Copied)>> {
        let mut by_folder: BTreeMap<&[u8], Vec<&Item>> = listing
            .folders
            .keys()
            .map(|path| (path.bytes(), Vec::new()))
            .collect();
        for (folder, items) in &listing
            .files
            .iter()
            .chunk_by(|item| item.path.folders().next_back())
        {
            by_folder
                .entry(folder.unwrap_or_default())
                .or_default()
                .extend(items);
        }
        let root = Folder::open(self.source).on("open", self.source)?;
        let copy_folder = |(folder, items): (&[u8], Vec<&'l Item>)| {
            let place = RepoPath::from(folder).under(self.copy);
            fs::create_dir_all(&place).on("create", &place)?;
            // The owner keeps full rights, so that the folder can be filled and deleted.
            let mode = listing.folders.get(folder).map(|mode| mode | 0o700);
            if let Some(mode) = mode.filter(|mode| *mode != self.unmasked) {
                disk::set_folder_mode(&place, mode).on("create", &place)?;
            }
            let jobs = items
                .par_chunks(FILES_PER_JOB)
                .map(|items| self.siblings(&root, items, &place));
            jobs.collect::<Result<Vec<_>>>()
        };
        let folders = Vec::from_iter(by_folder).into_par_iter().map(copy_folder);
        Ok(folders
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .flatten()
            .collect())
    }

    /// Copies files of one folder into `place`.
    fn siblings<'l>(
        &self,
        root: &Folder,
        items: &[&'l Item],
        place: &Path,
    ) -> Result<Vec<(&'l Item, Copied)>> {
        let (holder, mut buffer) = (root.holder(&items[0].path), Vec::new());
        let copy_one = |&item: &&'l Item| {
            self.cancel.check()?;
            let to = place.join(item.path.name().to_os_str_lossy());
            let copied = match &holder {
                Ok(Some(holder)) if item.is_symlink => self.symlink(holder, &item.path, &to),
                Ok(Some(holder)) => self.file(holder, &item.path, &to, &mut buffer),
                Ok(None) => Ok(Copied::Vanished),
                Err(_) => Ok(Copied::Unreadable),
            };
            Ok((item, copied.on("copy", item.path.to_string())?))
        };
        items.iter().map(copy_one).collect()
    }

    fn file(
        &self,
        holder: &Folder,
        path: &RepoPath,
        to: &Path,
        buffer: &mut Vec<u8>,
    ) -> io::Result<Copied> {
        let (mut original, stat) = match holder.open_file(path.name()) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return Ok(Copied::Unreadable);
            }
            Err(error) => return Err(error),
            Ok(None) => return Ok(Copied::Vanished),
            Ok(Some(opened)) => opened,
        };
        let copy =
            if self.has_reflinks && reflink_copy::reflink(path.under(self.source), to).is_ok() {
                disk::open_for_times(to)?
            } else {
                let mut copy = self.create(to, stat.mode)?;
                if stat.size <= SMALL_FILE_BYTES {
                    buffer.resize(stat.size as usize, 0);
                    let length = read_up_to(&mut original, buffer)?;
                    copy.write_all(&buffer[..length])?;
                } else {
                    io::copy(&mut original, &mut copy)?;
                }
                copy
            };
        // Build tools go by these times.
        copy.set_modified(UNIX_EPOCH + Duration::from_nanos(stat.modified.0.max(0) as u64))?;
        Ok(Copied::File(stat))
    }

    fn create(&self, file: &Path, mode: u32) -> io::Result<File> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
        let created = options.write(true).create_new(true).open(file)?;
        if cfg!(windows) || mode & !self.unmasked != 0 {
            disk::set_mode(&created, mode)?;
        }
        Ok(created)
    }

    fn symlink(&self, holder: &Folder, path: &RepoPath, to: &Path) -> io::Result<Copied> {
        let Some((stat, target)) = holder
            .stat(path.name())?
            .zip(holder.read_link(path.name())?)
        else {
            return Ok(Copied::Vanished);
        };
        disk::symlink_like(
            &path.under(self.source),
            &target_in_copy(path, &target.to_path_lossy(), self.source, self.copy),
            to,
        )?;
        Ok(Copied::Symlink(stat, target))
    }
}

/// Fills `buffer` as far as the file goes. Unlike `read_to_end`, it makes no last call to see the end.
fn read_up_to(file: &mut File, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match file.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(length) => filled += length,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}
