//! The stored state of tickets.

use std::path::Path;

use napi::Env;
use napi_derive::napi;
use subagents_core::launch::ticket::{self, StoredTicket, TicketRecord};

use crate::boundary::{Held, Json, Promise, Result, spawn_promise};

/// The sign that this process runs a ticket.
#[napi]
pub struct TicketLock {
    lock: Held<ticket::TicketLock>,
}

#[napi]
impl TicketLock {
    /// Lets go of the ticket. Unless its ending has been told, `takeUntold` then gives it.
    #[napi]
    pub fn release(&self, env: &Env, is_told: bool) -> Result<Promise<()>> {
        self.lock.consume(
            env,
            move |lock| if is_told { lock.mark_told() } else { Ok(()) },
        )
    }
}

/// The stored tickets under one agent folder.
#[napi]
pub struct Tickets {
    tickets: ticket::Tickets,
}

#[napi]
impl Tickets {
    /// Opens the tickets under Pi's agent folder.
    #[napi(constructor)]
    pub fn new(agent_dir: String) -> Self {
        Self {
            tickets: ticket::Tickets::new(Path::new(&agent_dir)),
        }
    }

    /// Marks a ticket as running in this process. Call it before the first `save`.
    #[napi]
    pub fn lock(&self, env: &Env, id: String) -> Result<Promise<TicketLock>> {
        let tickets = self.tickets.clone();
        spawn_promise(env, move || {
            let lock = Held::new(tickets.lock(&id)?);
            Ok(TicketLock { lock })
        })
    }

    /// Stores a ticket's record in place of its last.
    #[napi]
    pub fn save(&self, env: &Env, record: Json<TicketRecord>) -> Result<Promise<()>> {
        let tickets = self.tickets.clone();
        spawn_promise(env, move || tickets.save(&record.read()?))
    }

    /// Deletes a ticket's record.
    #[napi]
    pub fn remove(&self, env: &Env, id: String) -> Result<Promise<()>> {
        let tickets = self.tickets.clone();
        spawn_promise(env, move || tickets.remove(&id))
    }

    /// The ticket with this id, or `null`. A damaged record rejects with `ERR_DAMAGED`, and is left in place.
    #[napi]
    pub fn read(&self, env: &Env, id: String) -> Result<Promise<Json<Option<StoredTicket>>>> {
        let tickets = self.tickets.clone();
        spawn_promise(env, move || tickets.read(&id).map(Json::from))
    }

    /// The tickets of the project that holds `cwd` which stopped before the user was told, each once.
    #[napi]
    pub fn take_untold(&self, env: &Env, cwd: String) -> Result<Promise<Json<Vec<TicketRecord>>>> {
        let tickets = self.tickets.clone();
        spawn_promise(env, move || Ok(tickets.take_untold(Path::new(&cwd)).into()))
    }

    /// Deletes the tickets that stopped more than `maxAgeDays` ago. Zero keeps them for good.
    #[napi]
    pub fn prune(&self, env: &Env, max_age_days: f64) -> Result<Promise<()>> {
        let tickets = self.tickets.clone();
        spawn_promise(env, move || {
            tickets.prune(max_age_days);
            Ok(())
        })
    }
}
