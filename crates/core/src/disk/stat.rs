//! What `lstat` says of a file, and when that can be trusted.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::base::json::{apply, kebab_choice};

const SECOND: i64 = 1_000_000_000;

/// What is at a path.
#[apply(kebab_choice)]
pub enum FileKind {
    /// A regular file.
    File,
    /// A regular file with the executable bit.
    Executable,
    /// A symbolic link.
    Symlink,
    /// A folder.
    Folder,
    /// A FIFO, socket or device.
    Special,
    /// Nothing.
    Absent,
}

impl FileKind {
    /// Whether git would store this as a blob.
    pub fn has_content(self) -> bool {
        matches!(self, Self::File | Self::Executable | Self::Symlink)
    }
}

/// A file time, in nanoseconds since 1970.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct Moment(pub i64);

impl Moment {
    #[cfg(unix)]
    pub fn new(seconds: i64, nanos: i64) -> Self {
        Self(seconds.saturating_mul(SECOND).saturating_add(nanos))
    }

    pub fn of(time: SystemTime) -> Self {
        let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        Self(i64::try_from(since.as_nanos()).unwrap_or(i64::MAX))
    }

    /// A moment no later than the time that any file written from now on will get.
    #[cfg(target_os = "linux")]
    pub fn now() -> Self {
        // Linux stamps files from this clock, which lags the precise one by up to a tick.
        let time = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
        Self::new(time.tv_sec, time.tv_nsec)
    }

    /// A moment no later than the time that any file written from now on will get.
    #[cfg(not(target_os = "linux"))]
    pub fn now() -> Self {
        const LONGEST_TICK: i64 = 20_000_000;
        Self(Self::of(SystemTime::now()).0 - LONGEST_TICK)
    }

    /// The time as git's index holds it.
    pub fn in_index(self) -> gix_index::entry::stat::Time {
        gix_index::entry::stat::Time {
            secs: self.0.div_euclid(SECOND) as u32,
            nsecs: self.0.rem_euclid(SECOND) as u32,
        }
    }
}

/// The parts of `lstat` that change when a file does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Stat {
    pub kind: FileKind,
    /// Permission bits.
    pub mode: u32,
    pub size: u64,
    pub inode: u64,
    /// How many names the file has.
    pub links: u32,
    pub modified: Moment,
    /// ctime; on Windows, as in git, the creation time.
    pub changed: Moment,
}

impl Stat {
    /// Whether the file was last touched before `moment`.
    ///
    /// Only then does equal stat data later prove equal content: a file written twice within one
    /// clock tick keeps its times (git's "racy" case). A time without a fraction may come from a
    /// file system whose tick is two seconds.
    pub fn is_older_than(&self, moment: Moment) -> bool {
        let last = self.last_change();
        let slack = if last.0 % SECOND == 0 { 2 * SECOND } else { 0 };
        last.0.saturating_add(slack) < moment.0
    }

    /// When the file was last touched. On Unix every write moves ctime, which no program can set.
    pub fn last_change(&self) -> Moment {
        if cfg!(unix) {
            self.changed
        } else {
            self.changed.max(self.modified)
        }
    }

    /// The stat data as short text, to compare with a later stat of the same path.
    pub fn stamp(&self) -> String {
        format!(
            "{:x}.{:x}.{:x}.{:x}",
            self.size, self.inode, self.modified.0, self.changed.0
        )
    }
}
