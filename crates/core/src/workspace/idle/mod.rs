//! Copies that wait for their project's next workspace.
//!
//! A copy that is given back is moved away at once. In the background it is moved again, to a home
//! of its own, and is kept there only if no process uses it. Whatever its task touched is then taken
//! out, with the git folders. So an idle copy is part of an earlier copy of the user's files, and
//! nothing else. The next workspace moves it to a new path and copies what it lacks.
//!
//! Each idle home is used once, by the process that holds its lock. It has `idle.json` and
//! `inventory.json` only while it is ready, so what a kill leaves is deleted.

mod limits;
mod repair;
mod system;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use self::limits::Ready;
pub use self::limits::sweep;
use self::repair::repair;
use super::home::{Home, IDLE};
use super::inventory::{Inventory, STAT_SHOWS_EVERY_CHANGE};
use super::trash::{Trash, in_background, is_quickly_deleted};
use super::{WorkspaceSettings, ignored};
use crate::base::json::{apply, record};
use crate::base::path::real_path;
use crate::disk::{Moment, stat_of};
use crate::store::blobs::cost_of;
use crate::store::files;
use crate::worktree::{Monitor, Selection};
use crate::{Cancel, OrLog, Result};

/// A copy of fewer files is made anew as quickly as it is checked.
pub const MIN_FILES: usize = 100;
/// How long a process that the task's end has killed may take to go.
const GRACE: [Duration; 2] = [Duration::from_millis(20), Duration::from_millis(100)];
/// How often a process looks whether a copy that it left idle is still there and wanted.
const WATCH_INTERVAL: Duration = Duration::from_secs(10);
const INVENTORY: &str = "inventory.json";

static LOCAL: Mutex<Local> = Mutex::new(Local {
    arriving: Vec::new(),
    remembered: Vec::new(),
    reused: 0,
    last_refusal: None,
});
static ARRIVED: Condvar = Condvar::new();

/// What only this process knows.
struct Local {
    /// The project of each copy that is being made ready.
    arriving: Vec<PathBuf>,
    remembered: Vec<Remembered>,
    reused: u32,
    last_refusal: Option<String>,
}

/// Spares reading an idle copy's inventory and, with a monitor, looking at all its files.
struct Remembered {
    id: String,
    inventory: Inventory,
    monitor: Option<Monitor>,
}

/// Counts a copy as arriving for as long as it lives.
struct Arrival(PathBuf);

impl Drop for Arrival {
    fn drop(&mut self) {
        let arriving = &mut LOCAL.lock().arriving;
        if let Some(position) = arriving.iter().position(|source| *source == self.0) {
            arriving.remove(position);
        }
        ARRIVED.notify_all();
    }
}

impl Home {
    /// Ends a workspace whose copy is no longer needed. Its paths are gone when this returns, and
    /// the copy is then kept for reuse or deleted.
    pub fn give_back(&self) {
        self.remove_baseline();
        let settings = self.settings.clone();
        let is_worth_keeping = |inventory: &Inventory| {
            let (files, bytes) = inventory.root.size();
            is_on(&settings) && files >= MIN_FILES && bytes <= settings.max_idle_bytes
        };
        let inventory = self.inventory.lock().take().filter(is_worth_keeping);
        let is_slow = inventory.is_some() || !is_quickly_deleted(self.files());
        let spent = self
            .agent_dir
            .as_ref()
            .filter(|_| is_slow)
            .and_then(|agent_dir| {
                let spent = self.create_idle(agent_dir).or_log("making an idle home")?;
                let moved = fs::rename(self.files(), spent.files().join("spent"));
                let moved = moved.inspect_err(|_| spent.remove());
                moved.or_log("moving a copy away").and(Some(spent))
            });
        self.remove();
        let Some(agent_dir) = self.agent_dir.clone() else {
            return;
        };
        if spent.is_none() && files::entries(&files::folder(&agent_dir, IDLE)).is_empty() {
            return;
        }
        let arriving = inventory.map(|inventory| {
            LOCAL.lock().arriving.push(self.source.clone());
            (inventory, Arrival(self.source.clone()))
        });
        in_background(move || {
            if let Some(((inventory, _arrival), spent)) = arriving.zip(spent.as_ref()) {
                let refusal = keep(&agent_dir, spent, inventory, &settings).err();
                LOCAL.lock().last_refusal = refusal.map(|error| error.to_string());
            }
            spent.iter().for_each(Home::remove);
            sweep(&agent_dir, settings.max_idle_bytes);
        });
    }
}

fn is_on(settings: &WorkspaceSettings) -> bool {
    STAT_SHOWS_EVERY_CHANGE && settings.max_idle_bytes > 0 && settings.max_idle_hours > 0
}

/// Makes an idle copy of what lies in `spent`, and leaves the rest there.
fn keep(
    agent_dir: &Path,
    spent: &Home,
    inventory: Inventory,
    settings: &WorkspaceSettings,
) -> io::Result<()> {
    let home = spent.create_idle(agent_dir).map_err(io::Error::other)?;
    let kept = make_ready(&home, spent, inventory, settings).inspect_err(|_| {
        // Nobody is to wait while a refused copy is deleted.
        spent
            .trash()
            .take(home.files())
            .or_log("moving a copy away");
        home.remove();
    })?;
    LOCAL.lock().remembered.push(kept);
    let (agent_dir, id, source) = (agent_dir.to_owned(), home.id.clone(), home.source.clone());
    let folder = home.folder().to_owned();
    let watch = move || {
        while Ready::load(&folder).is_some() {
            std::thread::sleep(WATCH_INTERVAL);
        }
        LOCAL.lock().remembered.retain(|kept| kept.id != id);
        if Ready::file(&folder).exists() {
            ignored::forget(&source);
            sweep(&agent_dir, u64::MAX);
        }
    };
    let thread = std::thread::Builder::new().name("idle-workspace".into());
    thread.spawn(watch).or_log("starting a thread");
    Ok(())
}

fn make_ready(
    home: &Home,
    spent: &Home,
    mut inventory: Inventory,
    settings: &WorkspaceSettings,
) -> io::Result<Remembered> {
    let (from, trash) = (spent.files().join("spent"), spent.trash());
    let old_tree = from.join(home.tree().strip_prefix(home.files()).unwrap_or(&from));
    // Through a link in its place, the user's own project could be moved.
    if real_path(&old_tree) != old_tree
        || !stat_of(&old_tree).is_some_and(|stat| inventory.root.is(&stat))
    {
        return Err(io::Error::other("its root folder was altered"));
    }
    trash.take(&old_tree.join(".git"))?;
    move_copy(&from, home)?;

    let taken_at = inventory.taken_at.0.max(0) as u64;
    let age = || Duration::from_nanos((Moment::now().0 as u64).saturating_sub(taken_at));
    let check = || system::check_unused(home, spent, age());
    GRACE.iter().fold(check(), |checked, pause| {
        checked.or_else(|_| {
            std::thread::sleep(*pause);
            check()
        })
    })?;

    let monitor = Monitor::optional(&home.tree());
    repair(
        home,
        &mut inventory,
        &Selection::Whole,
        monitor.as_ref(),
        &trash,
    )?;
    let monitor = monitor.filter(|monitor| monitor.failure().is_none());
    let mut kept = Remembered {
        id: home.id.clone(),
        inventory,
        monitor,
    };
    // This uses up the events that the repair itself has made.
    if kept.monitor.is_some() {
        kept.refresh(home, &trash)?;
    }

    let mut out = BufWriter::new(File::create_new(home.folder().join(INVENTORY))?);
    serde_json::to_writer(&mut out, &kept.inventory)?;
    out.flush()?;
    let originals = files::entries(&home.originals());
    let bytes =
        kept.inventory.root.size().1 + originals.iter().map(|file| cost_of(file)).sum::<u64>();
    let ready = Ready::new(
        &home.source,
        bytes,
        taken_at / 1_000_000,
        settings.max_idle_hours,
    );
    ready.save(home).map_err(io::Error::other)?;
    Ok(kept)
}

/// Moves the copy, and the contents and objects that were kept for it, from another home's `files` to `home`.
fn move_copy(files: &Path, home: &Home) -> io::Result<()> {
    let from = |place: &Path| files.join(place.strip_prefix(home.files()).unwrap_or(place));
    let tree = home.tree();
    fs::create_dir_all(tree.parent().unwrap_or(&tree))?;
    fs::rename(from(&tree), &tree)?;
    for kept in [home.originals(), home.objects()] {
        if from(&kept)
            .symlink_metadata()
            .is_ok_and(|found| found.is_dir())
        {
            fs::rename(from(&kept), &kept)?;
        }
    }
    Ok(())
}

impl Remembered {
    /// Takes out what was changed while the copy lay idle, as by a program that frees disk space.
    fn refresh(&mut self, home: &Home, trash: &Trash) -> io::Result<()> {
        let changes = self.monitor.as_ref().and_then(Monitor::changes);
        if changes.is_none() {
            self.monitor = None;
        }
        let selection = changes.unwrap_or(Selection::Whole);
        repair(home, &mut self.inventory, &selection, None, trash)
    }
}

/// Moves an idle copy of its project into the new `home`, and gives the inventory of that copy.
pub fn reuse(home: &Home, cancel: &Cancel) -> Result<Option<Inventory>> {
    let Some(agent_dir) = home.agent_dir.as_ref().filter(|_| is_on(&home.settings)) else {
        return Ok(None);
    };
    loop {
        let is_expected = LOCAL.lock().arriving.contains(&home.source);
        let ready = Ready::all(agent_dir).into_iter();
        for (id, _) in ready.filter(|(_, ready)| ready.source == home.source) {
            let folder = files::folder(agent_dir, IDLE).join(&id);
            let Ok(Some(idle)) = Home::take_at(&folder, &id) else {
                continue;
            };
            // Without the record, it was taken by another process, which has been killed since.
            let claimed = fs::remove_file(Ready::file(&folder));
            let taken = claimed.and_then(|()| take(&idle, home));
            match is_quickly_deleted(idle.files()) {
                true => idle.remove(),
                false => in_background(move || idle.remove()),
            }
            if let Some(inventory) = taken.or_log("reusing an idle copy") {
                LOCAL.lock().reused += 1;
                return Ok(Some(inventory));
            }
            if home.tree().exists() {
                super::home::remove_tree(&home.tree());
            }
        }
        if !is_expected {
            return Ok(None);
        }
        let mut local = LOCAL.lock();
        if local.arriving.contains(&home.source) {
            ARRIVED.wait_for(&mut local, Duration::from_millis(50));
        }
        cancel.check()?;
    }
}

fn take(idle: &Home, home: &Home) -> io::Result<Inventory> {
    let is_this = |kept: &mut Remembered| kept.id == idle.id;
    let remembered = LOCAL.lock().remembered.extract_if(.., is_this).next();
    let mut kept = match remembered {
        Some(kept) => kept,
        None => Remembered {
            id: idle.id.clone(),
            inventory: serde_json::from_slice(&fs::read(idle.folder().join(INVENTORY))?)?,
            monitor: None,
        },
    };
    kept.refresh(idle, &idle.trash())?;
    move_copy(idle.files(), home)?;
    Ok(kept.inventory)
}

/// The idle copies under one agent folder, and what this process has made of such copies.
#[apply(record)]
pub struct IdleStatus {
    /// Why no copy is ever reused here.
    pub unavailable: Option<String>,
    /// How many copies wait.
    pub copies: u32,
    /// The room that they take.
    pub bytes: u64,
    /// How many workspaces of this process began as an idle copy.
    pub reused: u32,
    /// Why the last copy that this process gave back was not kept.
    pub last_refusal: Option<String>,
}

/// Reports on the idle copies.
pub fn idle_status(agent_dir: &Path) -> IdleStatus {
    let (all, local) = (Ready::all(agent_dir), LOCAL.lock());
    let reason = "this system's file times do not show every change";
    IdleStatus {
        unavailable: (!STAT_SHOWS_EVERY_CHANGE).then(|| reason.into()),
        copies: all.len() as u32,
        bytes: all.iter().map(|(_, ready)| ready.bytes).sum(),
        reused: local.reused,
        last_refusal: local.last_refusal.clone(),
    }
}
