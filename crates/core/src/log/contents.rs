//! The store as one task uses it: within that task's limits, and remembering what went wrong.
//!
//! The store's size limit binds only while a clean-up can make room. Otherwise a full store would cost
//! every task its undo for as long as the settings are unreadable, or another Pi is stopped.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use gix_hash::ObjectId;
use parking_lot::Mutex;

use super::observed::{Location, Missing, ObservedVersion};
use crate::store::ReceiptLimits;
use crate::store::blobs::Blobs;
use crate::store::retention::{Reason, Retention};
use crate::{OrLog, Result};

pub struct Contents {
    pub blobs: Blobs,
    pub limits: ReceiptLimits,
    /// Unset if the task may delete nothing.
    pub retention: Option<Retention>,
    has_failed_to_sweep: AtomicBool,
    lacked_room: AtomicBool,
    /// When the task last had old receipts deleted.
    made_room: Mutex<Option<Instant>>,
    /// Why nothing more can be written, once that is so.
    failure: OnceLock<String>,
    /// Whether patches are only looked at, and so take no room.
    pub is_preview: bool,
}

impl Contents {
    pub fn new(agent_dir: &Path, limits: ReceiptLimits) -> Self {
        Self {
            blobs: Blobs::at(agent_dir),
            limits,
            retention: None,
            has_failed_to_sweep: AtomicBool::new(false),
            lacked_room: AtomicBool::new(false),
            made_room: Mutex::default(),
            failure: OnceLock::new(),
            is_preview: false,
        }
    }

    /// Stores the content of `source`, which may never be needed. It leaves an eighth of the store for [`Self::keep`].
    pub fn capture(&self, id: ObjectId, bytes: &[u8], source: &Path) -> Location {
        self.put(id, bytes, Some(source), self.ceiling() / 8 * 7)
    }

    /// Stores content that a receipt needs.
    pub fn keep(&self, id: ObjectId, bytes: &[u8]) -> Location {
        self.put(id, bytes, None, self.ceiling())
    }

    fn ceiling(&self) -> u64 {
        match self.retention.is_none() || self.has_failed_to_sweep.load(Ordering::Relaxed) {
            true => u64::MAX,
            false => self.limits.max_total_bytes,
        }
    }

    fn put(&self, id: ObjectId, bytes: &[u8], source: Option<&Path>, ceiling: u64) -> Location {
        let stored = self
            .failure()
            .is_none()
            .then(|| self.check(self.blobs.put_from(id, bytes, source, ceiling)));
        match stored.flatten() {
            Some(true) => Location::Store,
            Some(false) => {
                self.lacked_room.store(true, Ordering::Relaxed);
                Location::Nowhere(Missing::NoRoom)
            }
            None => Location::Nowhere(Missing::NotStored),
        }
    }

    /// Counts `bytes` of a patch against the store's limit, if they fit.
    pub fn reserve(&self, bytes: u64) -> bool {
        let fits = bytes == 0
            || self.is_preview
            || self.check(self.blobs.reserve(bytes, self.ceiling())) != Some(false);
        self.lacked_room.fetch_or(!fits, Ordering::Relaxed);
        fits
    }

    /// The bytes of a version, which are empty for no file, or `None` if they were not kept.
    pub fn read(&self, version: Option<ObservedVersion>) -> Option<Vec<u8>> {
        version.map_or(Some(Vec::new()), |version| {
            self.blobs
                .read(version.id.filter(|_| version.location == Location::Store)?)
                .or_log("reading a blob")
        })
    }

    /// Whether some content did not fit since this was last asked.
    pub fn take_lacked_room(&self) -> bool {
        self.lacked_room.swap(false, Ordering::Relaxed)
    }

    /// Whether to clean up and try again. In a store that stays full, not every scan should wait for that.
    pub fn may_make_room(&self) -> bool {
        let mut last = self.made_room.lock();
        last.take_if(|last| last.elapsed() > Duration::from_secs(1));
        last.is_none() && last.replace(Instant::now()).is_none()
    }

    /// Has old receipts deleted or, if that cannot be done now, lifts the limit for this task.
    pub fn make_room(&self) {
        let has_swept =
            (self.retention.as_ref()).is_some_and(|retention| retention.sweep(Reason::Crowding));
        self.has_failed_to_sweep
            .fetch_or(!has_swept, Ordering::Relaxed);
    }

    /// The value of a step that writes to the store. After an error, the task gets no receipt.
    pub fn check<T>(&self, step: Result<T>) -> Option<T> {
        step.map_err(|error| self.failure.set(error.message)).ok()
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }
}
