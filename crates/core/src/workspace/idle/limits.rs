//! Which idle copies there are, and deleting those that are past a limit.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::system::uptime;
use crate::store::files;
use crate::workspace::home::{Home, IDLE, SET_UP_TIME, remove_tree};
use crate::{Code, Result};

/// An idle copy of any other version is deleted, since it holds nothing that the project does not.
const VERSION: u32 = 1;
const RECORD: &str = "idle.json";
const MAX_COPIES: usize = 16;

/// Says that the copy in its home is ready for reuse.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ready {
    version: u32,
    pub source: PathBuf,
    pub bytes: u64,
    /// In milliseconds since 1970, as is `expires_at`.
    since: u64,
    expires_at: u64,
}

impl Ready {
    /// `since` is when the copy was last brought up to date.
    pub fn new(source: &Path, bytes: u64, since: u64, max_hours: u32) -> Self {
        Self {
            version: VERSION,
            source: source.into(),
            bytes,
            since,
            expires_at: files::now_ms() + u64::from(max_hours) * 3_600_000,
        }
    }

    pub fn save(&self, home: &Home) -> Result<()> {
        files::save(&Self::file(home.folder()), self)
    }

    pub fn file(folder: &Path) -> PathBuf {
        folder.join(RECORD)
    }

    /// The record of the home at `folder`, if its copy may still be reused. One from before the system
    /// started may not, because a power cut can lose a file's content and keep its stat data.
    pub fn load(folder: &Path) -> Option<Self> {
        let ready: Self = files::load(&Self::file(folder), VERSION).ok()??;
        let now = files::now_ms();
        let age = Duration::from_millis(now.checked_sub(ready.since)?);
        (now < ready.expires_at && age < uptime() && ready.source.is_dir()).then_some(ready)
    }

    /// The copies that may be reused, each with its home's id. The newest comes first.
    pub fn all(agent_dir: &Path) -> Vec<(String, Self)> {
        let homes = files::entries(&files::folder(agent_dir, IDLE));
        let read = |folder: &PathBuf| Some((id_of(folder), Self::load(folder)?));
        let mut all = Vec::from_iter(homes.iter().filter_map(read));
        all.sort_by_key(|(_, ready)| std::cmp::Reverse(ready.since));
        all
    }
}

/// Deletes the idle homes that hold no usable copy, and the oldest copies that do not fit in
/// `max_bytes`. One that somebody is working on stays. Gives whether any was deleted.
pub fn sweep(agent_dir: &Path, max_bytes: u64) -> bool {
    let (mut used, mut has_deleted) = (0u64, false);
    let mut surplus = Vec::new();
    for (position, (id, ready)) in Ready::all(agent_dir).into_iter().enumerate() {
        used = used.saturating_add(ready.bytes);
        surplus.extend((position >= MAX_COPIES || used > max_bytes).then_some(id));
    }
    for folder in files::entries(&files::folder(agent_dir, IDLE)) {
        let is_unwanted = || surplus.contains(&id_of(&folder)) || Ready::load(&folder).is_none();
        if !is_unwanted() {
            continue;
        }
        match Home::take_at(&folder, &id_of(&folder)) {
            // It may have become ready before its lock was free.
            Ok(Some(home)) if is_unwanted() => {
                std::fs::remove_file(Ready::file(&folder)).unwrap_or_default();
                home.remove();
                has_deleted = true;
            }
            Err(error) if error.code != Code::Io && files::age(&folder) > Some(SET_UP_TIME) => {
                remove_tree(&folder);
            }
            _ => {}
        }
    }
    has_deleted
}

fn id_of(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
