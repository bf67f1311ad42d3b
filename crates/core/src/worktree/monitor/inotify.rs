//! A monitor on inotify: one watch for each folder, and a queue that is read only when a scan asks.

use std::collections::BTreeMap;
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::base::debug_log::{OrLog, log_error};
use crate::base::error::IoContext;
use crate::base::path::RepoPath;
use crate::disk::is_local;
use crate::worktree::selection::Selection;
use crate::{Code, Result};

/// `CLOSE_WRITE` is the only sign of a write through `mmap`.
const EVENTS: WatchFlags = WatchFlags::MODIFY
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MOVE_SELF)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);

/// A quarter of the user's limit, for all the monitors of this process. Editors need watches too.
static WATCH_BUDGET: LazyLock<usize> = LazyLock::new(|| {
    let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches");
    limit
        .or_log("reading the limit on inotify watches")
        .and_then(|text| text.trim().parse().ok())
        .unwrap_or(8192)
        / 4
});
static WATCHES_IN_USE: AtomicUsize = AtomicUsize::new(0);

pub struct Monitor {
    root: PathBuf,
    /// The root's device and inode. Renaming one of its parents makes no event.
    root_identity: Option<(u64, u64)>,
    /// `None` only while the monitor is dropped.
    queue: Option<OwnedFd>,
    /// Polling this file tells of a new mount, which hides a folder without an event.
    mounts: File,
    watches: Mutex<Watches>,
    failure: OnceLock<String>,
    /// It gives up once this process has so many watches.
    budget: usize,
}

#[derive(Default)]
struct Watches {
    by_folder: BTreeMap<RepoPath, i32>,
    by_descriptor: FxHashMap<i32, RepoPath>,
}

impl Monitor {
    /// Starts with a watch on `root` alone.
    pub fn new(root: &Path) -> Result<Self> {
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK);
        let mounts = "/proc/self/mountinfo";
        let monitor = Self {
            root: root.to_owned(),
            root_identity: identity(root),
            queue: Some(
                queue
                    .map_err(std::io::Error::from)
                    .on("start inotify for", root)?,
            ),
            mounts: File::open(mounts).on("open", mounts)?,
            watches: Mutex::default(),
            failure: OnceLock::new(),
            budget: *WATCH_BUDGET,
        };
        monitor.watch(&RepoPath::default());
        match monitor.failure() {
            None if monitor.watched_folders() > 0 => Ok(monitor),
            reason => {
                Err(Code::Refused.error(reason.unwrap_or("its root cannot be watched".into())))
            }
        }
    }

    /// Leaves half of this process's watches to other monitors.
    pub(super) fn thrifty(mut self) -> Self {
        self.budget /= 2;
        self
    }

    /// Makes sure that changes to the entries of `folder` are reported. Gives false if they will not be.
    pub fn watch(&self, folder: &RepoPath) -> bool {
        if self.failure.get().is_some() || self.watches.lock().by_folder.contains_key(folder) {
            return true;
        }
        let fail = |reason: String| self.failure.set(reason).is_ok();
        if WATCHES_IN_USE.load(Ordering::Relaxed) >= self.budget {
            return fail(format!(
                "it has more folders than {}, a quarter of fs.inotify.max_user_watches",
                *WATCH_BUDGET
            ));
        }
        let place = folder.under(&self.root);
        let descriptor = match inotify::add_watch(self.queue(), &place, EVENTS) {
            Ok(descriptor) => descriptor,
            // The folder has just gone, and its parent has an event for that.
            Err(Errno::NOENT | Errno::NOTDIR) => return true,
            Err(Errno::NOSPC) => return fail("the user's inotify watches are used up".into()),
            Err(errno) => {
                log_error("watching a folder", &errno);
                return false;
            }
        };
        if !is_local(&place) {
            return fail(format!(
                "{} is not on a known local file system",
                place.display()
            ));
        }
        let mut watches = self.watches.lock();
        // One folder under two names, as a bind mount makes, reports to only one of them.
        if watches.by_descriptor.contains_key(&descriptor) {
            return false;
        }
        watches.by_descriptor.insert(descriptor, folder.clone());
        watches.by_folder.insert(folder.clone(), descriptor);
        WATCHES_IN_USE.fetch_add(1, Ordering::Relaxed);
        true
    }

    /// The paths that have had an event since the last call, or `None` if events may have been missed.
    pub fn changes(&self) -> Option<Selection> {
        let mut mounts = [PollFd::new(&self.mounts, PollFlags::PRI)];
        if poll(&mut mounts, Some(&Timespec::default())) != Ok(0)
            || identity(&self.root) != self.root_identity
        {
            return None;
        }
        let (mut selection, mut watches) = (Selection::nothing(), self.watches.lock());
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(self.queue(), &mut buffer);
        // A writer that is as quick as this loop would keep it going for good.
        for _ in 0..1 << 17 {
            let event = match reader.next() {
                Err(Errno::AGAIN) => return Some(selection),
                read => read.or_log("reading the file monitor's events")?,
            };
            let kinds = event.events();
            if kinds.intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT) {
                return None;
            }
            let Some(folder) = watches.by_descriptor.get(&event.wd()) else {
                continue;
            };
            let path = match event.file_name().map(|name| name.to_bytes()) {
                // These two decide how everything in their folder is seen.
                Some(b".git" | b".gitignore") | None => folder.clone(),
                Some(name) => folder.join(name),
            };
            let is_lost = kinds.intersects(ReadFlags::IGNORED | ReadFlags::MOVE_SELF);
            if is_lost && path.bytes().is_empty() {
                return None;
            }
            let is_replaced = kinds.contains(ReadFlags::ISDIR)
                && kinds
                    .intersects(ReadFlags::DELETE | ReadFlags::MOVED_FROM | ReadFlags::MOVED_TO);
            if is_lost || (is_replaced && !path.bytes().is_empty()) {
                self.forget(&mut watches, &path);
            }
            selection.add(&path);
        }
        None
    }

    /// Removes the watches at and below `folder`. They follow a folder that moves, under its old name.
    fn forget(&self, watches: &mut Watches, folder: &RepoPath) {
        for descriptor in folder.remove_subtree(&mut watches.by_folder) {
            watches.by_descriptor.remove(&descriptor);
            WATCHES_IN_USE.fetch_sub(1, Ordering::Relaxed);
            match inotify::remove_watch(self.queue(), descriptor) {
                // The kernel removes the watch of a deleted folder by itself.
                Ok(()) | Err(Errno::INVAL) => {}
                Err(errno) => log_error("removing a watch", &errno),
            }
        }
    }

    /// Why some folder is not watched, so that the monitor is of no use.
    pub fn failure(&self) -> Option<String> {
        self.failure.get().cloned()
    }

    pub fn watched_folders(&self) -> usize {
        self.watches.lock().by_folder.len()
    }

    fn queue(&self) -> &OwnedFd {
        self.queue
            .as_ref()
            .expect("the queue is open until the monitor is dropped")
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        WATCHES_IN_USE.fetch_sub(self.watched_folders(), Ordering::Relaxed);
        // Closing waits several milliseconds for the kernel, and this may be the JS thread.
        let queue = self.queue.take();
        std::thread::Builder::new()
            .spawn(move || drop(queue))
            .or_log("starting a thread to close the file monitor");
    }
}

#[allow(
    clippy::unnecessary_cast,
    reason = "the fields' types differ between processors"
)]
fn identity(folder: &Path) -> Option<(u64, u64)> {
    rustix::fs::lstat(folder)
        .or_log("looking at the monitored folder")
        .map(|stat| (stat.st_dev as u64, stat.st_ino as u64))
}
