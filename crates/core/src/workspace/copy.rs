//! Making a copy hold the listed files, in parallel: by reflink where the file system can, else byte
//! by byte. A hard link is never made, because a write through it would change the user's file.
//! What the copy's inventory shows to be there already stays.

use std::cell::LazyCell;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bstr::ByteSlice;
use gix_hash::Kind;
use itertools::Itertools;
use parking_lot::Mutex;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::home::can_reflink;
use super::inventory::{CopiedFile, CopiedFolder, Inventory, Stamp};
use super::links::{leaves_root, target_in_copy};
use super::listing::{Item, Listing};
use super::sparse;
use super::trash::Trash;
use crate::base::error::IoContext;
use crate::base::path::RepoPath;
use crate::disk::{self, Folder, Moment, Stat, read_content};
use crate::store::files;
use crate::{Cancel, Result};

/// Up to this size, one read and one write cost fewer system calls than a copy in the kernel.
const SMALL_FILE_BYTES: u64 = 64 << 10;
/// How many files of one folder a thread takes at a time.
const FILES_PER_JOB: usize = 256;

/// What became of one listed file.
enum Copied {
    /// With the stat data of the original.
    File(Stat),
    /// With the stat data and the target of the original.
    Symlink(Stat, Vec<u8>),
    Unreadable,
    /// It has gone since it was listed.
    Vanished,
}

/// One folder of a listing.
#[derive(Default)]
struct Wanted<'l> {
    mode: Option<u32>,
    files: Vec<&'l Item>,
    folders: FxHashMap<&'l [u8], Wanted<'l>>,
}

impl<'l> Wanted<'l> {
    fn of(listing: &'l Listing) -> Self {
        let mut root = Self::default();
        for (path, mode) in &listing.folders {
            root.at(path.bytes()).mode = Some(*mode);
        }
        let holder = |item: &&'l Item| item.path.folders().next_back().unwrap_or_default();
        for (folder, items) in &listing.files.iter().chunk_by(holder) {
            root.at(folder).files.extend(items);
        }
        root
    }

    fn at(&mut self, path: &'l [u8]) -> &mut Self {
        let names = path
            .split(|byte| *byte == b'/')
            .filter(|name| !name.is_empty());
        names.fold(self, |folder, name| folder.folders.entry(name).or_default())
    }
}

pub struct Copier<'a> {
    source: &'a Path,
    root: Folder,
    copy: &'a Path,
    copy_root: Folder,
    has_reflinks: bool,
    /// The permission bits that the umask lets a new file or folder have.
    unmasked: u32,
    /// If set, the unignored files get their blob ids.
    hash: Option<Kind>,
    started: Moment,
    /// When the copy was last brought up to date.
    updated: Moment,
    trash: Trash,
    unreadable: Mutex<Vec<RepoPath>>,
    cancel: &'a Cancel,
}

impl<'a> Copier<'a> {
    /// Creates the folder `copy`, unless it is there. The folder around it must be ours too.
    pub fn new(source: &'a Path, copy: &'a Path, cancel: &'a Cancel) -> Result<Self> {
        fs::create_dir_all(copy).on("create", copy)?;
        let probe = copy.with_file_name(files::new_id());
        fs::create_dir(&probe).on("create", &probe)?;
        Ok(Self {
            root: Folder::open(source).on("open", source)?,
            copy_root: Folder::open(copy).on("open", copy)?,
            has_reflinks: can_reflink(source, &probe),
            unmasked: disk::stat_of(&probe).map_or(0, |stat| stat.mode),
            hash: None,
            started: Moment::now(),
            updated: Moment::default(),
            trash: Trash(probe),
            unreadable: Mutex::default(),
            source,
            copy,
            cancel,
        })
    }

    /// Fills an empty copy.
    pub fn run(self, listing: &Listing) -> Result<()> {
        self.update(listing, &mut Inventory::default(), None)
            .map(drop)
    }

    /// Brings a copy that is as `inventory` says up to date, and the inventory with it. With `hash`,
    /// that gets the blob id of each unignored file. Gives the files that cannot be read.
    pub fn update(
        mut self,
        listing: &Listing,
        inventory: &mut Inventory,
        hash: Option<Kind>,
    ) -> Result<Vec<RepoPath>> {
        (self.hash, self.updated) = (hash, inventory.taken_at);
        let done = self.folder(
            &RepoPath::default(),
            &Wanted::of(listing),
            &mut inventory.root,
        );
        self.trash.empty();
        done.map(|()| self.unreadable.into_inner())
    }

    fn folder(&self, path: &RepoPath, wanted: &Wanted, record: &mut CopiedFolder) -> Result<()> {
        let place = || path.under(self.copy);
        let (missing, mut stale) = self.sort_out(wanted, record);
        let is_unwanted = |name: &RepoPath, _: &mut _| !wanted.folders.contains_key(name.bytes());
        stale.extend(record.folders.extract_if(is_unwanted).map(|(name, _)| name));
        // The owner keeps full rights, so that the folder can be filled and deleted.
        let mode = wanted.mode.map_or(self.unmasked, |mode| mode | 0o700);
        let is_current = |stat: Stat| stat.mode == mode && stat.is_older_than(self.updated);
        let is_changed = !(record.stat.is_some_and(is_current)
            && missing.is_empty()
            && stale.is_empty()
            && record.folders.len() == wanted.folders.len());

        if is_changed {
            self.prepare(&place(), record.stat, mode)
                .on("create", place())?;
        }
        for name in stale {
            let place = name.under(&place());
            self.trash.take(&place).on("remove", &place)?;
        }
        let jobs = missing.into_par_iter().chunks(FILES_PER_JOB);
        let jobs = jobs.map(|items| self.siblings(items, &place()));
        record
            .files
            .extend(jobs.collect::<Result<Vec<_>>>()?.into_iter().flatten());

        for name in wanted.folders.keys() {
            if !record.folders.contains_key(*name) {
                record
                    .folders
                    .insert((*name).into(), CopiedFolder::default());
            }
        }
        record
            .folders
            .par_iter_mut()
            .try_for_each(|(name, inner)| {
                self.folder(
                    &path.join(name.bytes()),
                    &wanted.folders[name.bytes()],
                    inner,
                )
            })?;
        if is_changed {
            record.stat = disk::stat_of(&place());
        }
        Ok(())
    }

    /// Makes the folder at `place`, or gives the one that is there the mode and time of a new one.
    fn prepare(&self, place: &Path, found: Option<Stat>, mode: u32) -> io::Result<()> {
        match found {
            Some(_) => disk::open_for_times(place)?.set_modified(SystemTime::now())?,
            None => fs::create_dir_all(place)?,
        }
        match found.map_or(self.unmasked, |stat| stat.mode) == mode {
            true => Ok(()),
            false => disk::set_folder_mode(place, mode),
        }
    }

    /// Leaves in `record` the files that are done with. Gives the others that are wanted, each with
    /// its copy if that only lacks its id, and the names of the copies that must go.
    fn sort_out<'l>(
        &self,
        wanted: &Wanted<'l>,
        record: &mut CopiedFolder,
    ) -> (Vec<(&'l Item, Option<CopiedFile>)>, Vec<RepoPath>) {
        let holder = LazyCell::new(|| self.root.holder(&wanted.files[0].path).ok().flatten());
        let stamp = |item: &Item| {
            let stat = || holder.as_ref()?.stat(item.path.name()).ok()?;
            item.stamp.or_else(|| stat().as_ref().map(Stamp::from))
        };
        let (mut missing, mut stale, mut kept) = (Vec::new(), Vec::new(), 0);
        for &item in &wanted.files {
            let name = item.path.name();
            let Some(file) = record.files.get_mut(name) else {
                missing.push((item, None));
                continue;
            };
            file.is_ignored = item.is_ignored;
            if !file.is_reusable || stamp(item) != Some(Stamp::from(&file.original)) {
                stale.extend(record.files.remove_entry(name).map(|(name, _)| name));
                missing.push((item, None));
            } else if self.hash_for(file).is_some() {
                missing.push((item, record.files.remove(name)));
            } else {
                kept += 1;
            }
        }
        if kept < record.files.len() {
            let names = wanted.files.iter().map(|item| item.path.name());
            let names = rustc_hash::FxHashSet::from_iter(names);
            let unwanted = record
                .files
                .extract_if(|name, _| !names.contains(name.bytes()));
            stale.extend(unwanted.map(|(name, _)| name));
        }
        (missing, stale)
    }

    /// The kind of id that `file` still needs.
    fn hash_for(&self, file: &CopiedFile) -> Option<Kind> {
        (self.hash).filter(|hash| !file.is_ignored && file.id.map(|id| id.kind()) != Some(*hash))
    }

    /// Copies files of one folder into `place`, and gives each with its name.
    fn siblings(
        &self,
        items: Vec<(&Item, Option<CopiedFile>)>,
        place: &Path,
    ) -> Result<Vec<(RepoPath, CopiedFile)>> {
        let (holder, mut buffer) = (self.root.holder(&items[0].0.path), Vec::new());
        let copies = self.copy_root.holder(&items[0].0.path);
        let copies = copies.and_then(|found| found.ok_or(ErrorKind::NotFound.into()));
        let (copies, mut files) = (copies.on("open", place)?, Vec::new());
        let mut copy = |item: &Item| {
            let (path, name) = (&item.path, item.path.name());
            let to = place.join(name.to_os_str_lossy());
            let copied = match &holder {
                Ok(Some(holder)) if item.is_symlink => self.symlink(holder, path, &to)?,
                Ok(Some(holder)) => self.file(holder, path, &to, &mut buffer)?,
                Ok(None) => Copied::Vanished,
                Err(_) => Copied::Unreadable,
            };
            let (original, target) = match copied {
                Copied::File(stat) => (stat, None),
                Copied::Symlink(stat, target) => (stat, Some(target)),
                Copied::Vanished => return Ok(None),
                Copied::Unreadable => {
                    self.unreadable.lock().push(path.clone());
                    return Ok(None);
                }
            };
            let is_retargeted = |target: &Vec<u8>| leaves_root(path, &target.to_path_lossy());
            io::Result::Ok(Some(CopiedFile {
                is_reusable: original.is_older_than(self.started)
                    && !target.as_ref().is_some_and(is_retargeted),
                copy: copies.stat(name)?.ok_or(ErrorKind::NotFound)?,
                id: None,
                is_ignored: item.is_ignored,
                original,
                target,
            }))
        };
        for (item, kept) in items {
            self.cancel.check()?;
            let file = kept.map_or_else(|| copy(item), |file| Ok(Some(file)));
            let Some(mut file) = file.on("copy", item.path.to_string())? else {
                continue;
            };
            if let Some(hash) = self.hash_for(&file) {
                let content = read_content(&copies, item.path.name(), hash, self.cancel);
                file.id = content
                    .on("read", item.path.to_string())?
                    .map(|content| content.id);
            }
            files.push((item.path.name().into(), file));
        }
        Ok(files)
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
                    sparse::copy(&mut original, &mut copy)?;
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
