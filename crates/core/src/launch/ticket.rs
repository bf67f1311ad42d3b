//! The stored state of a `delegate` call, which outlives the Pi that ran it.
//!
//! `tickets/<id>.json` holds the state. The marker `tickets/untold/<id>` exists until the user has
//! been told how the call ended, and the call's process holds a lock on it while the call runs. So a
//! marker that nobody holds stands for a call that was cut off.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::error::{IoContext, fail};
use crate::base::json::{apply, record};
use crate::git::Repository;
use crate::store::files::{self, Lock};
use crate::{Cancel, OrLog, Result};

const VERSION: u32 = 1;

/// What is stored of a ticket, or of a blocking call while it runs.
#[apply(record)]
pub struct TicketRecord {
    /// The ticket's id.
    pub id: String,
    /// The parent's folder. A Pi that starts in the same project hears of a ticket that was cut off.
    pub cwd: String,
    /// Its progress and results, as the extension reports them.
    pub state: serde_json::Value,
}

/// A record as it was found.
#[apply(record)]
pub struct StoredTicket {
    /// The record.
    pub record: TicketRecord,
    /// Whether a live process still runs the ticket.
    pub is_running: bool,
}

#[derive(serde::Serialize)]
struct Versioned<'a> {
    version: u32,
    #[serde(flatten)]
    record: &'a TicketRecord,
}

/// The tickets under one agent folder.
#[derive(Clone)]
pub struct Tickets {
    agent_dir: PathBuf,
}

/// The sign that this process runs a ticket. Dropping it leaves the ticket to [`Tickets::take_untold`].
pub struct TicketLock {
    marker: PathBuf,
    _lock: Lock,
}

impl TicketLock {
    /// Lets go of a ticket whose ending has been reported.
    pub fn mark_told(self) -> Result<()> {
        std::fs::remove_file(&self.marker).on("remove", &self.marker)
    }
}

impl Tickets {
    /// The tickets under Pi's agent folder.
    pub fn new(agent_dir: &Path) -> Self {
        Self {
            agent_dir: agent_dir.into(),
        }
    }

    fn folder(&self) -> PathBuf {
        files::folder(&self.agent_dir, "tickets")
    }

    fn markers(&self) -> PathBuf {
        self.folder().join("untold")
    }

    fn file(&self, id: &str) -> Result<PathBuf> {
        Ok(self.folder().join(format!("{}.json", checked(id)?)))
    }

    /// Marks a ticket as running in this process. Call it before the first [`Self::save`].
    pub fn lock(&self, id: &str) -> Result<TicketLock> {
        let marker = self.markers().join(checked(id)?);
        files::prepare(&self.agent_dir, "tickets/untold")?;
        // Another Pi that only looks at the marker holds its lock for a moment.
        match Lock::exclusive_within(&marker, Duration::from_secs(1))? {
            Some(_lock) => Ok(TicketLock { marker, _lock }),
            None => fail!(Refused, "ticket {id} is already running"),
        }
    }

    /// Stores a ticket's record in place of its last.
    pub fn save(&self, record: &TicketRecord) -> Result<()> {
        let version = VERSION;
        files::save(&self.file(&record.id)?, &Versioned { version, record })
    }

    /// Deletes a ticket's record.
    pub fn remove(&self, id: &str) -> Result<()> {
        let file = self.file(id)?;
        std::fs::remove_file(&file).on("remove", &file)
    }

    /// The ticket with this id, if there is one. A damaged record is an error, and stays.
    pub fn read(&self, id: &str) -> Result<Option<StoredTicket>> {
        if !files::is_id(id) {
            return Ok(None);
        }
        // The lock is looked at first, so that a ticket which ends meanwhile is not taken for a killed one.
        let is_running = Lock::is_taken(&self.markers().join(id));
        let record = files::load(&self.file(id)?, VERSION)?;
        Ok(record.map(|record| StoredTicket { record, is_running }))
    }

    /// The tickets of the project that holds `cwd` which stopped before the user was told. Each is given once.
    pub fn take_untold(&self, cwd: &Path) -> Vec<TicketRecord> {
        let project = |folder: &Path| Repository::root_or_folder(folder, &Cancel::default()).ok();
        let take = |marker: PathBuf| {
            let id = marker.file_name()?.to_str()?;
            let found = self.read(id).or_log("reading a ticket")??;
            let is_ours = !found.is_running && project(found.record.cwd.as_ref()) == project(cwd);
            // Of two Pis that start at once, only one can remove the marker.
            (is_ours && std::fs::remove_file(&marker).is_ok()).then_some(found.record)
        };
        let markers = files::entries(&self.markers());
        markers.into_iter().filter_map(take).collect()
    }

    /// Deletes the tickets that stopped more than `max_age_days` ago. Zero keeps them for good.
    pub fn prune(&self, max_age_days: f64) {
        if max_age_days <= 0.0 {
            return;
        }
        let is_old = |file: &Path| {
            files::age(file).is_some_and(|age| age.as_secs_f64() > max_age_days * 86_400.0)
        };
        let is_running = |file: &Path| {
            file.file_stem()
                .is_some_and(|id| Lock::is_taken(&self.markers().join(id)))
        };
        for file in [self.folder(), self.markers()]
            .iter()
            .flat_map(|folder| files::entries(folder))
        {
            if file.is_file() && is_old(&file) && !is_running(&file) {
                std::fs::remove_file(file).or_log("removing an old ticket");
            }
        }
    }
}

fn checked(id: &str) -> Result<&str> {
    if !files::is_id(id) {
        fail!(Invalid, "'{id}' is not the id of a ticket");
    }
    Ok(id)
}
