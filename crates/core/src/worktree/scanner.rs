//! The scanners of this process, one for each of the few work trees that it scanned last.
//!
//! A tree's first scan is a plain one. It then starts a thread that sets up a monitor, with a walk of
//! its own, and takes the monitor down again once the tree has not been scanned for a while.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use super::monitor::{self, Monitor};
use super::selection::Selection;
use super::state::{Coverage, TreeState};
use super::update::{Indexes, Scan};
use super::{CleanFiles, Thoroughness};
use crate::base::debug_log::log_error;
use crate::base::error::IoContext;
use crate::base::json::{apply, record};
use crate::base::path::{self, RepoPath};
use crate::disk::Content;
use crate::git::Repository;
use crate::{Cancel, OrLog, Result};

const MAX_SCANNERS: usize = 4;
/// How long a monitor outlives the last scan, and how long after a failure the next one is tried.
const IDLE_LIMIT: Duration = Duration::from_secs(300);
/// How long a monitor's walk leaves the cores to the caller of the first scan, who goes on to read files.
const START_DELAY: Duration = Duration::from_millis(50);
/// How long a scan waits for another before it looks at its cancellation, or goes its own way.
const PATIENCE: Duration = Duration::from_millis(50);

/// The most recently used is last.
static SCANNERS: Mutex<Vec<Arc<Scanner>>> = Mutex::new(Vec::new());

struct Scanner {
    root: PathBuf,
    /// The folders for which git's discovery has led to `root`.
    entrances: Mutex<BTreeSet<PathBuf>>,
    memory: Mutex<Memory>,
}

struct Memory {
    last_scan: Instant,
    indexes: Indexes,
    hashes: Arc<Mutex<FxHashMap<RepoPath, Content>>>,
    monitoring: Monitoring,
    reads_every_file: bool,
}

enum Monitoring {
    Off,
    Starting,
    /// The state is as the monitor's last events left it.
    On(Arc<Monitor>, Arc<TreeState>),
    Failed {
        reason: String,
        at: Instant,
    },
}

/// Scans the work tree that holds `folder`. The state may cover more than was asked for.
pub(crate) fn scan(
    folder: &Path,
    coverage: Coverage,
    thoroughness: Thoroughness,
    cancel: &Cancel,
) -> Result<Arc<TreeState>> {
    let folder = dunce::canonicalize(folder).on("open", folder)?;
    let mut repository = None;
    let scanner = match Scanner::known(&folder) {
        Some(scanner) => scanner,
        None => Scanner::of(
            &repository
                .insert(Repository::discover(&folder, cancel)?)
                .root,
            &folder,
        ),
    };
    let discover = || repository.map_or_else(|| Repository::discover(&folder, cancel), Ok);

    let mut memory = loop {
        match scanner.memory.try_lock_for(PATIENCE) {
            Some(memory) => break memory,
            // A snapshot can be on the JS thread, which must not wait for a longer scan.
            None if coverage == Coverage::Tracked => {
                let scan = Scan {
                    indexes: &Indexes::new(),
                    monitor: None,
                    cancel,
                };
                return scan
                    .afresh(discover()?, coverage, &Selection::Whole)
                    .map(Arc::new);
            }
            None => cancel.check()?,
        }
    };
    memory.last_scan = Instant::now();
    let state = memory.scan(discover, coverage, thoroughness, cancel)?;
    if state.root != scanner.root {
        scanner.entrances.lock().remove(&folder);
        memory.monitoring = Monitoring::Off;
    } else if memory.wants_monitor() {
        memory.monitoring = Monitoring::Starting;
        let (scanner, coverage) = (Arc::downgrade(&scanner), state.coverage);
        let thread = std::thread::Builder::new().name("file-monitor".into());
        if thread
            .spawn(move || keep_monitor(&scanner, coverage))
            .or_log("starting the file monitor's thread")
            .is_none()
        {
            memory.monitoring = Monitoring::Off;
        }
    }
    Ok(state)
}

/// The state of only `paths`, and of the folders that hold them, in the work tree at `root`.
pub(crate) fn scan_paths(root: &Path, paths: &[RepoPath], cancel: &Cancel) -> Result<TreeState> {
    let mut selection = Selection::nothing();
    paths.iter().for_each(|path| selection.add(path));
    let scanner = SCANNERS
        .lock()
        .iter()
        .find(|found| found.root == root)
        .cloned();
    let known = scanner.and_then(|scanner| {
        let memory = scanner.memory.try_lock_for(PATIENCE)?;
        let checkout = match &memory.monitoring {
            Monitoring::On(_, state) => state.checkouts.get(&RepoPath::default()).cloned(),
            _ => None,
        };
        Some((memory.indexes.clone(), checkout))
    });
    let (indexes, checkout) = known.unwrap_or_default();
    let scan = Scan {
        indexes: &indexes,
        monitor: None,
        cancel,
    };
    // Opening a repository costs more than the rest of such a scan, and a monitored tree has it open.
    let coverage = Coverage::Everything;
    let refreshed = checkout.map(|open| open.refresh(coverage, &mut Selection::nothing()));
    match refreshed.and_then(|refreshed| refreshed.or_log("refreshing a checkout")) {
        Some(checkout) => scan.of_checkout(checkout, coverage, &selection),
        None => scan.afresh(Repository::discover(root, cancel)?, coverage, &selection),
    }
}

/// Whether the tree at `root` has a monitor, or can get one.
pub(crate) fn can_monitor(root: &Path) -> bool {
    let has_failed = |scanner: &Arc<Scanner>| {
        let memory = scanner.memory.try_lock();
        memory.is_some_and(|memory| matches!(memory.monitoring, Monitoring::Failed { .. }))
    };
    let is_unmonitored = |scanner| has_failed(scanner) && scanner.root == root;
    monitor::why_unavailable().is_none() && !SCANNERS.lock().iter().any(is_unmonitored)
}

impl Scanner {
    /// The scanner that served `folder` before, if its repository is still the nearest one.
    fn known(folder: &Path) -> Option<Arc<Self>> {
        let mut scanners = SCANNERS.lock();
        let position = scanners
            .iter()
            .rposition(|found| found.entrances.lock().contains(folder))?;
        scanners[position..].rotate_left(1);
        let scanner = scanners.last()?.clone();
        drop(scanners);
        let nearest = folder
            .ancestors()
            .find(|place| place.join(".git").exists())?;
        (nearest == scanner.root).then_some(scanner)
    }

    fn of(root: &Path, entrance: &Path) -> Arc<Self> {
        let mut scanners = SCANNERS.lock();
        let known = scanners.iter().position(|found| found.root == root);
        let scanner = known
            .map(|position| scanners.remove(position))
            .unwrap_or_else(|| {
                Arc::new(Self {
                    root: root.to_owned(),
                    entrances: Mutex::default(),
                    memory: Mutex::new(Memory {
                        last_scan: Instant::now(),
                        indexes: Indexes::new(),
                        hashes: Arc::default(),
                        monitoring: Monitoring::Off,
                        reads_every_file: false,
                    }),
                })
            });
        scanner.entrances.lock().insert(entrance.to_owned());
        scanners.push(scanner.clone());
        if scanners.len() > MAX_SCANNERS {
            scanners.remove(0);
        }
        scanner
    }
}

impl Memory {
    fn scan(
        &mut self,
        discover: impl FnOnce() -> Result<Repository>,
        coverage: Coverage,
        thoroughness: Thoroughness,
        cancel: &Cancel,
    ) -> Result<Arc<TreeState>> {
        // Events are used up as they are read. So the monitor is put back only after a scan that succeeds.
        let watched = match std::mem::replace(&mut self.monitoring, Monitoring::Off) {
            Monitoring::On(monitor, state) => {
                monitor.changes().map(|changes| (monitor, state, changes))
            }
            other => {
                self.monitoring = other;
                None
            }
        };
        let (mut monitor, mut updated) = (None, None);
        if let Some((running, mut state, changes)) = watched {
            let scan = Scan {
                indexes: &self.indexes,
                monitor: Some(monitor.insert(running)),
                cancel,
            };
            let is_enough = thoroughness == Thoroughness::Monitored && state.coverage >= coverage;
            // An error may come from a part of the tree that was not asked for. A full scan tells.
            if is_enough
                && scan
                    .update(Arc::make_mut(&mut state), changes)
                    .or_log("scanning what the file monitor names")
                    .unwrap_or(false)
            {
                updated = Some(state);
            }
        }
        let state = match updated {
            Some(state) => state,
            None => {
                let scan = Scan {
                    indexes: &self.indexes,
                    monitor: monitor.as_deref(),
                    cancel,
                };
                self.adopt(scan.afresh(discover()?, coverage, &Selection::Whole)?)
            }
        };
        let index_of = |(prefix, checkout): (&RepoPath, &Arc<super::Checkout>)| {
            (prefix.clone(), checkout.index.clone())
        };
        self.indexes = state.checkouts.iter().map(index_of).collect();
        if state.coverage == Coverage::Everything {
            self.reads_every_file = state.outermost().clean_files == CleanFiles::Converted;
        }
        if let Some(monitor) = monitor {
            self.keep(monitor, state.clone());
        }
        Ok(state)
    }

    fn adopt(&self, state: TreeState) -> Arc<TreeState> {
        Arc::new(TreeState {
            hashes: self.hashes.clone(),
            ..state
        })
    }

    /// Goes on with `monitor`, unless the last walk met a folder that it could not watch.
    fn keep(&mut self, monitor: Arc<Monitor>, state: Arc<TreeState>) {
        self.monitoring = match monitor.failure() {
            None => Monitoring::On(monitor, state),
            Some(reason) => Monitoring::Failed {
                reason,
                at: Instant::now(),
            },
        };
    }

    fn wants_monitor(&self) -> bool {
        match self.monitoring {
            Monitoring::Off => monitor::why_unavailable().is_none(),
            Monitoring::Failed { at, .. } => at.elapsed() > IDLE_LIMIT,
            Monitoring::Starting | Monitoring::On(..) => false,
        }
    }
}

/// Sets up a monitor for `scanner`, and returns once that monitor is gone.
fn keep_monitor(scanner: &Weak<Scanner>, coverage: Coverage) {
    std::thread::sleep(START_DELAY);
    let Some(monitor) = scanner
        .upgrade()
        .and_then(|scanner| start_monitor(&scanner, coverage))
    else {
        return;
    };
    loop {
        std::thread::sleep(IDLE_LIMIT / 60);
        let Some(scanner) = scanner.upgrade().filter(|_| monitor.strong_count() > 0) else {
            return;
        };
        if scanner.memory.lock().last_scan.elapsed() > IDLE_LIMIT {
            return SCANNERS
                .lock()
                .retain(|other| !Arc::ptr_eq(other, &scanner));
        }
    }
}

fn start_monitor(scanner: &Scanner, coverage: Coverage) -> Option<Weak<Monitor>> {
    let (indexes, cancel) = (scanner.memory.lock().indexes.clone(), &Cancel::default());
    let started = Monitor::new(&scanner.root).and_then(|monitor| {
        let scan = Scan {
            indexes: &indexes,
            monitor: Some(&monitor),
            cancel,
        };
        let state = scan.afresh(
            Repository::discover(&scanner.root, cancel)?,
            coverage,
            &Selection::Whole,
        )?;
        Ok((Arc::new(monitor), state))
    });
    let mut memory: MutexGuard<Memory> = scanner.memory.lock();
    match started {
        Ok((monitor, state)) if state.root == scanner.root => {
            let (handle, state) = (Arc::downgrade(&monitor), memory.adopt(state));
            memory.keep(monitor, state);
            return Some(handle);
        }
        Ok(_) => memory.monitoring = Monitoring::Off,
        Err(error) => {
            log_error("starting the file monitor", &error);
            memory.monitoring = Monitoring::Failed {
                reason: error.message,
                at: Instant::now(),
            }
        }
    }
    None
}

/// What the file monitor of this process is doing.
#[apply(record)]
pub struct MonitorStatus {
    /// Why no tree can be monitored here.
    pub unavailable: Option<String>,
    /// Whether recording may skip scans and put them off.
    pub has_shortcuts: bool,
    /// The work trees that were scanned lately.
    pub trees: Vec<MonitoredTree>,
}

/// The monitor of one work tree.
#[apply(record)]
pub struct MonitoredTree {
    /// The work tree.
    pub root: String,
    /// How many folders are watched. Zero while every scan is a full one.
    pub watched_folders: u32,
    /// Why the monitor gave up.
    pub failure: Option<String>,
    /// Whether its line-ending rules or filters make a first scan read every file.
    pub reads_every_file: bool,
}

/// Reports on the monitors. A tree that is being scanned at this moment is left out.
pub fn monitor_status() -> MonitorStatus {
    let describe = |scanner: &Arc<Scanner>| {
        let memory = scanner.memory.try_lock()?;
        let (watched_folders, failure) = match &memory.monitoring {
            Monitoring::On(monitor, _) => (monitor.watched_folders() as u32, None),
            Monitoring::Failed { reason, .. } => (0, Some(reason.clone())),
            Monitoring::Off | Monitoring::Starting => (0, None),
        };
        Some(MonitoredTree {
            root: path::text(&scanner.root),
            watched_folders,
            failure,
            reads_every_file: memory.reads_every_file,
        })
    };
    MonitorStatus {
        unavailable: monitor::why_unavailable().map(String::from),
        has_shortcuts: super::shortcuts_are_on(),
        trees: SCANNERS.lock().iter().filter_map(describe).collect(),
    }
}
