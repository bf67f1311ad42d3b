//! Files that we keep between runs: private to the user, replaced atomically, and versioned.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{IoContext, fail};
use crate::{Code, Result, json};

/// The folder for one kind of state, under Pi's agent folder.
pub fn folder(agent_dir: &Path, kind: &str) -> PathBuf {
    agent_dir.join("native-subagents").join(kind)
}

/// Creates `path` and its missing parents, for the user alone.
pub fn create_folder(path: &Path) -> Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).on("create", path)
}

/// Replaces `path` with `bytes` through a sibling file of mode 0600, so that no reader sees half of it.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    create_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder).on("write", path)?;
    file.as_file_mut().write_all(bytes).on("write", path)?;
    file.persist(path).map(drop).map_err(|failure| failure.error).on("write", path)
}

/// Stores a record that has a `version` member.
pub fn save(path: &Path, record: &impl Serialize) -> Result<()> {
    write(path, json::text(record).as_bytes())
}

/// Reads a record of format `version`, or `None` if there is no such file. A damaged file is left in place.
pub fn load<T: DeserializeOwned>(path: &Path, version: u32) -> Result<Option<T>> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.on("read", path)?,
    };
    let damaged = |cause: String| Code::Damaged.error(format!("{} is damaged: {cause}", path.display()));
    let value: serde_json::Value = serde_json::from_slice(&bytes).map_err(|error| damaged(error.to_string()))?;
    match value["version"].as_u64() {
        Some(found) if found == u64::from(version) => {
            json::convert(value).map(Some).map_err(|error| damaged(error.message))
        }
        Some(found) => {
            fail!(Damaged, "{} has format version {found}; this release reads version {version}", path.display())
        }
        None => Err(damaged("it has no format version".into())),
    }
}
