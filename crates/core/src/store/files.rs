//! Files that we keep between runs: private to the user, replaced atomically, and versioned.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use super::lock::Lock;
use crate::base::error::{IoContext, fail};
use crate::base::json;
use crate::{Code, OrLog, Result};

/// The folder for one kind of state, under Pi's agent folder.
pub(crate) fn folder(agent_dir: &Path, kind: &str) -> PathBuf {
    agent_dir.join("native-subagents").join(kind)
}

/// Creates that folder. Git and our own scans pass over it, should the agent folder lie in a repository.
pub(crate) fn prepare(agent_dir: &Path, kind: &str) -> Result<PathBuf> {
    let (folder, ignore) = (folder(agent_dir, kind), folder(agent_dir, ".gitignore"));
    create_folder(&folder)?;
    if !ignore.exists() {
        write(&ignore, b"*\n")?;
    }
    Ok(folder)
}

/// A new id: eight base-36 characters.
pub fn new_id() -> String {
    std::iter::repeat_with(|| fastrand::digit(36))
        .take(8)
        .collect()
}

/// Whether `text` can be an id, and so is safe in the name of a file.
pub(crate) fn is_id(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// Milliseconds since 1970.
pub(crate) fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |since| since.as_millis() as u64)
}

/// The paths in a folder, sorted; none if there is no such folder.
pub(crate) fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = match folder.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        listing => listing.on("list", folder)?,
    };
    let paths = listing.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<io::Result<Vec<_>>>().on("list", folder)?;
    paths.sort();
    Ok(paths)
}

/// The paths in a folder, for callers that lose nothing by taking an unreadable folder for an empty one.
pub(crate) fn entries(folder: &Path) -> Vec<PathBuf> {
    list(folder).or_log("listing a folder").unwrap_or_default()
}

/// Options with which a new file is the user's alone.
pub(super) fn private() -> std::fs::OpenOptions {
    #[cfg_attr(not(unix), allow(unused_mut))]
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Creates `path` and its missing parents, for the user alone.
pub(crate) fn create_folder(path: &Path) -> Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).on("create", path)
}

/// Replaces `path` with `bytes` through a sibling file of mode 0600, so that no reader sees half of it.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |file| file.write_all(bytes))
}

/// Replaces `path` as [`write`] does, with content that `fill` writes. Gives what `fill` gave.
pub(crate) fn write_with<T>(
    path: &Path,
    fill: impl FnOnce(&mut File) -> io::Result<T>,
) -> Result<T> {
    let folder = path.parent().unwrap_or(path);
    create_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder).on("write", path)?;
    let filled = fill(file.as_file_mut()).on("write", path)?;
    persist(file, path).map(|_| filled).on("write", path)
}

/// Renames a temporary file to `path`. On Windows, `tempfile`'s own way fails while another process
/// reads the old file, and the standard library's does not.
pub(crate) fn persist(file: tempfile::NamedTempFile, path: &Path) -> io::Result<File> {
    let (file, temporary) = file.keep()?;
    std::fs::rename(&temporary, path).inspect_err(|_| {
        std::fs::remove_file(&temporary).or_log("removing a temporary file");
    })?;
    Ok(file)
}

/// Replaces `path` as [`write`] does, and returns only once the file would survive a power cut.
pub(crate) fn write_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        sync_fully(file.as_file())?;
        persist(file, path)?;
        sync_folder(folder)
    };
    write().on("write", path)
}

/// Waits until these files, and their names, would survive a power cut.
pub(crate) fn sync(files: &[PathBuf]) -> Result<()> {
    let folders: BTreeSet<&Path> = files.iter().filter_map(|file| file.parent()).collect();
    // Syncing thousands of files one by one takes many seconds.
    #[cfg(target_os = "linux")]
    if files.len() > 64 {
        let sync_disk =
            |folder: &Path| File::open(folder).and_then(|open| Ok(rustix::fs::syncfs(open)?));
        return folders
            .into_iter()
            .try_for_each(|folder| sync_disk(folder).on("sync", folder));
    }
    for file in files {
        // Windows syncs only a file that is open for writing.
        match File::options().read(true).write(cfg!(windows)).open(file) {
            // It is a staged file whose own mode forbids this. Its content is in the store.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
            opened => opened.and_then(|open| sync_file(&open)).on("sync", file)?,
        }
    }
    folders
        .into_iter()
        .try_for_each(|folder| sync_folder(folder).on("sync", folder))
}

/// On macOS `sync_all` also empties the drive's whole cache, which is slow. Syncing the folders afterwards does that.
fn sync_file(file: &File) -> io::Result<()> {
    #[cfg(unix)]
    return Ok(rustix::fs::fsync(file)?);
    #[cfg(not(unix))]
    file.sync_all()
}

/// On macOS `sync_all` is `F_FULLFSYNC`, which SMB shares refuse, so it falls back as libuv does.
/// Elsewhere a second try could hide a failed write.
fn sync_fully(file: &File) -> io::Result<()> {
    match file.sync_all() {
        Err(_) if cfg!(target_vendor = "apple") => sync_file(file),
        synced => synced,
    }
}

/// Windows and some network file systems cannot sync a folder. They look after names themselves.
fn sync_folder(folder: &Path) -> io::Result<()> {
    match cfg!(unix).then(|| sync_fully(&File::open(folder)?)) {
        Some(Err(error))
            if !matches!(
                error.kind(),
                ErrorKind::InvalidInput | ErrorKind::Unsupported
            ) =>
        {
            Err(error)
        }
        _ => Ok(()),
    }
}

/// How long ago the file was last written, if it exists.
pub(crate) fn age(file: &Path) -> Option<Duration> {
    Some(
        file.metadata()
            .ok()?
            .modified()
            .ok()?
            .elapsed()
            .unwrap_or_default(),
    )
}

/// Stores a record that has a `version` member.
pub(crate) fn save(path: &Path, record: &impl Serialize) -> Result<()> {
    write(path, json::text(record).as_bytes())
}

/// Reads a file, or gives `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).on("read", path),
    }
}

/// Reads a record of format `version` or an earlier one, or `None` if there is no such file. A damaged file is left in place.
pub(crate) fn load<T: DeserializeOwned>(path: &Path, version: u32) -> Result<Option<T>> {
    let Some(bytes) = read(path)? else {
        return Ok(None);
    };
    let damaged =
        |cause: String| Code::Damaged.error(format!("{} is damaged: {cause}", path.display()));
    let value: serde_json::Value =
        serde_json::from_slice(&bytes).map_err(|error| damaged(error.to_string()))?;
    match value["version"].as_u64() {
        Some(found) if (1..=u64::from(version)).contains(&found) => json::convert(value)
            .map(Some)
            .map_err(|error| damaged(error.message)),
        Some(found) => {
            fail!(
                Damaged,
                "{} has format version {found}; this release reads version {version}",
                path.display()
            )
        }
        None => Err(damaged("it has no format version".into())),
    }
}
