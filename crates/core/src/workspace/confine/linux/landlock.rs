//! A Landlock ruleset that allows writes everywhere but in the protected paths.
//!
//! Landlock can only allow, and a rule for a folder covers all that is below it. So the folders above a
//! protected path get no rule, and each of their other entries gets one. Nothing can then be created in,
//! or removed from, those folders themselves.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr,
};
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};

use super::{Entry, checked, is_under_any};
use crate::OrLog;
use crate::base::env;
use crate::base::path::real_path;
use crate::disk::{Folder, Moment};
use crate::store::files;

/// The version of Linux 6.2. Earlier ones let a process truncate any file.
const VERSION: ABI = ABI::V3;

/// Folders that common tools make in the home folder on their first run.
const USUAL_HOME_FOLDERS: [&str; 4] = [".cache", ".config", ".local", ".npm"];

pub struct Landlock {
    protected: Vec<PathBuf>,
    /// The folders above the protected paths.
    ancestors: BTreeSet<PathBuf>,
    own: PathBuf,
    /// The latest ruleset, with the time at which its making began.
    latest: Mutex<Option<(Moment, Arc<OwnedFd>)>>,
}

impl Landlock {
    pub fn new(protected: &[PathBuf], own: &Path) -> Self {
        let ancestors = protected.iter().flat_map(|path| path.ancestors().skip(1));
        let this = Self {
            protected: protected.into(),
            ancestors: ancestors.map(Into::into).collect(),
            own: own.into(),
            latest: Mutex::default(),
        };
        this.prepare_home_folder();
        this
    }

    /// Makes the usual folders, if a command will not be able to.
    fn prepare_home_folder(&self) {
        let home = env::home().map(real_path);
        let Some(home) = home.filter(|home| self.ancestors.contains(home)) else {
            return;
        };
        for folder in USUAL_HOME_FOLDERS.map(|name| home.join(name)) {
            if folder.symlink_metadata().is_err() {
                let made = fs::DirBuilder::new().mode(0o700).create(folder);
                made.or_log("making a folder in the home folder");
            }
        }
    }

    pub fn entry(&self) -> io::Result<Entry> {
        let ruleset = self.current_ruleset()?;
        Ok(Box::new(move || restrict_self(&ruleset)))
    }

    /// A rule follows its file wherever that is moved, so a ruleset lasts only while no ancestor changes.
    fn current_ruleset(&self) -> io::Result<Arc<OwnedFd>> {
        let is_unchanged = |folder: &PathBuf, since| {
            let stat = Folder::open(folder).and_then(|folder| folder.stat(b"."));
            matches!(stat, Ok(Some(stat)) if stat.is_older_than(since))
        };
        let mut latest = self.latest.lock();
        match &*latest {
            Some((made, ruleset)) if self.ancestors.iter().all(|it| is_unchanged(it, *made)) => {
                Ok(ruleset.clone())
            }
            _ => {
                let (made, ruleset) = (Moment::now(), Arc::new(self.new_ruleset()?));
                *latest = Some((made, ruleset.clone()));
                Ok(ruleset)
            }
        }
    }

    fn new_ruleset(&self) -> io::Result<OwnedFd> {
        let writing = AccessFs::from_write(VERSION);
        let mut ruleset = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(writing)
            .and_then(Ruleset::create)
            .map_err(io::Error::other)?;

        // A rule belongs to an inode, which a bind mount can show under another name.
        let identity = |found: &fs::Metadata| (found.dev(), found.ino());
        let closed = self.ancestors.iter().chain(&self.protected);
        let closed: BTreeSet<_> = closed
            .filter_map(|path| Some(identity(&path.metadata().ok()?)))
            .collect();
        // An ancestor may not be listable, as `/home` is on some shared machines.
        let usual = env::home().into_iter().chain([env::temp_dir()]);
        let beside = self.ancestors.iter().flat_map(|it| files::entries(it));
        let allowed = beside
            .chain(usual.map(real_path))
            .filter(|path| !is_under_any(path, &self.protected))
            .chain([self.own.clone()]);
        for path in allowed {
            let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            let opened = rustix::fs::open(&path, flags, Mode::empty()).map(File::from);
            // What cannot be opened now cannot be written either.
            let Some((found, file)) = opened.ok().and_then(|it| Some((it.metadata().ok()?, it)))
            else {
                continue;
            };
            let rights = match found.is_dir() {
                _ if found.is_symlink() || closed.contains(&identity(&found)) => continue,
                true => writing,
                // The file's other name may be in a protected folder.
                false if found.nlink() > 1 => continue,
                false => writing & AccessFs::from_file(VERSION),
            };
            // Some of the kernel's own file systems take no rule, and need none.
            let added = (&mut ruleset).add_rule(PathBeneath::new(file, rights));
            added.map_err(io::Error::other).or_log("adding a rule");
        }
        Option::from(ruleset).ok_or_else(|| io::ErrorKind::Unsupported.into())
    }
}

/// The crate's own call is not promised to be async-signal-safe.
fn restrict_self(ruleset: &OwnedFd) -> io::Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    // SAFETY: the call takes no pointer.
    checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })
        .map(drop)
}

/// Fails unless the kernel has Landlock of the version that we need. It is async-signal-safe.
pub fn check_support() -> io::Result<()> {
    const ASK_FOR_VERSION: libc::c_uint = 1;
    let none = std::ptr::null::<libc::c_void>();
    // SAFETY: with this flag, the call takes a null pointer and a size of zero.
    let version = checked(unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            none,
            0usize,
            ASK_FOR_VERSION,
        )
    })?;
    match version >= VERSION as libc::c_long {
        true => Ok(()),
        false => Err(rustix::io::Errno::OPNOTSUPP.into()),
    }
}
