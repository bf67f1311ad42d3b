//! Locks on files, between processes and within one.
//!
//! The system frees a lock when its holder dies, which is how the next Pi tells an interrupted job
//! from a live one. It does not when its holder is stopped, as by Ctrl+Z. So a holder that others wait
//! for keeps touching the file, and a waiter that sees no such heartbeat takes the lock over by
//! replacing the file. Each user of such a lock says how a holder that wakes up does no harm.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use same_file::Handle;

use crate::base::error::IoContext;
use crate::{Cancel, OrLog, Result};

const HEARTBEAT: Duration = Duration::from_millis(100);
/// A holder whose last heartbeat is this old counts as stopped.
const SILENCE: Duration = Duration::from_secs(1);
/// How long to wait for a holder that is running.
const PATIENCE: Duration = Duration::from_secs(60);

/// The files that the heartbeat's thread touches. The thread runs while there are any.
static BEATING: Mutex<Vec<Weak<Heartbeat>>> = Mutex::new(Vec::new());

type Attempt = fn(&File) -> std::result::Result<(), TryLockError>;

/// A file that is touched for as long as this value lives.
struct Heartbeat(Arc<File>);

/// A held lock. Dropping it lets go.
pub(crate) struct Lock {
    file: Arc<File>,
    path: PathBuf,
    heartbeat: Option<Arc<Heartbeat>>,
}

impl Lock {
    /// Takes the lock alone, or gives `None` if someone holds it.
    pub fn try_exclusive(path: &Path) -> Result<Option<Self>> {
        Self::exclusive_within(path, Duration::ZERO)
    }

    /// Takes the lock alone, or gives `None` if someone still holds it after `patience`.
    pub fn exclusive_within(path: &Path, patience: Duration) -> Result<Option<Self>> {
        Self::poll(path, File::try_lock, |waited| Ok(waited < patience)).on("lock", path)
    }

    /// Takes the lock alone, with a heartbeat. It is taken over from a holder that has stopped.
    pub fn exclusive(path: &Path) -> Result<Self> {
        Self::exclusive_unless(path, &Cancel::default())
    }

    /// Does as [`Self::exclusive`], and takes the lock over at once when cancelled.
    pub fn exclusive_unless(path: &Path, cancel: &Cancel) -> Result<Self> {
        Self::take(path, File::try_lock, cancel, || Ok(())).map(Self::beating)
    }

    /// Shares the lock. It is taken over from a sole holder that has stopped, or at once when cancelled.
    /// `disarm` is called first, to make that holder harmless.
    pub fn shared(
        path: &Path,
        cancel: &Cancel,
        disarm: impl Fn() -> io::Result<()>,
    ) -> Result<Self> {
        Self::take(path, File::try_lock_shared, cancel, disarm)
    }

    /// Whether someone holds the lock on this file alone. Creates nothing.
    pub fn is_taken(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| match file.try_lock_shared() {
            Ok(()) => {
                file.unlock().or_log("unlocking a file");
                false
            }
            Err(error) => matches!(error, TryLockError::WouldBlock),
        })
    }

    /// Whether another process has taken the lock over.
    pub fn is_lost(&self) -> bool {
        let held = self.file.try_clone().and_then(Handle::from_file);
        held.is_ok_and(|held| match Handle::from_path(&self.path) {
            Ok(named) => named != held,
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        })
    }

    /// The locked file.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Starts the heartbeat, which tells those who wait that this process is running.
    pub fn beating(mut self) -> Self {
        touch(&self.file);
        self.set_beating(true);
        self
    }

    /// Starts or stops keeping the file's modification time up to date.
    pub fn set_beating(&mut self, is_beating: bool) {
        if is_beating == self.heartbeat.is_some() {
            return;
        }
        self.heartbeat = is_beating.then(|| Arc::new(Heartbeat(self.file.clone())));
        let mut beating = BEATING.lock();
        let start = || {
            std::thread::Builder::new()
                .spawn(beat)
                .or_log("starting the heartbeat")
        };
        if is_beating && (!beating.is_empty() || start().is_some()) {
            beating.extend(self.heartbeat.as_ref().map(Arc::downgrade));
        }
    }

    fn take(
        path: &Path,
        attempt: Attempt,
        cancel: &Cancel,
        disarm: impl Fn() -> io::Result<()>,
    ) -> Result<Self> {
        loop {
            let mut last_beat = (None, Duration::ZERO);
            let waits_on = |waited: Duration| {
                let beat = path.metadata().and_then(|found| found.modified()).ok();
                if beat != last_beat.0 {
                    last_beat = (beat, waited);
                }
                // The file's own time spares most of the wait. It is not enough, because a new holder
                // has yet to touch the file, and the file system's clock may not be ours.
                let is_old = beat.and_then(|beat| beat.elapsed().ok()) > Some(SILENCE);
                let has_stopped =
                    waited - last_beat.1 > if is_old { HEARTBEAT * 3 / 2 } else { SILENCE };
                if !has_stopped && waited < PATIENCE && cancel.check().is_ok() {
                    return Ok(true);
                }
                disarm()?;
                match fs::remove_file(path) {
                    Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
                    _ => Ok(false),
                }
            };
            if let Some(lock) = Self::poll(path, attempt, waits_on).on("lock", path)? {
                return Ok(lock);
            }
        }
    }

    /// Tries again for as long as `waits_on` says, since the system offers no lock with a time limit.
    fn poll(
        path: &Path,
        attempt: Attempt,
        mut waits_on: impl FnMut(Duration) -> io::Result<bool>,
    ) -> io::Result<Option<Self>> {
        let started = Instant::now();
        loop {
            // The file is opened anew each time, because another waiter may have replaced it.
            let file = super::files::private()
                .read(true)
                .write(true)
                .create(true)
                .open(path)?;
            match attempt(&file) {
                Ok(()) => {
                    let lock = Self {
                        file: file.into(),
                        path: path.into(),
                        heartbeat: None,
                    };
                    if !lock.is_lost() {
                        return Ok(Some(lock));
                    }
                }
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) => {}
            }
            if !waits_on(started.elapsed())? {
                return Ok(None);
            }
            let pause = started.elapsed() / 4;
            std::thread::sleep(pause.clamp(Duration::from_micros(100), Duration::from_millis(10)));
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a process that is being spawned shares the descriptor until it execs.
        self.file.unlock().or_log("unlocking a file");
    }
}

fn beat() {
    loop {
        std::thread::sleep(HEARTBEAT);
        let mut beating = BEATING.lock();
        beating.retain(|entry| entry.upgrade().map(|entry| touch(&entry.0)).is_some());
        if beating.is_empty() {
            return;
        }
    }
}

fn touch(file: &File) {
    file.set_modified(SystemTime::now())
        .or_log("touching a lock");
}
