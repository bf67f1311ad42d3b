//! Pausing a group of workers at their checkpoints.
//!
//! [`Machine`] is the state and its rules, with no waiting of its own: JavaScript drives it from
//! promises, and [`Pause`] from tokio.
//!
//! ```
//! use subagents_core::pause::{Pause, PauseState};
//!
//! # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
//! let pause = Pause::default();
//! pause.enter(0);
//! pause.pause();
//! assert_eq!(pause.state(), PauseState::Pausing);
//! tokio::join!(pause.checkpoint(0), async {
//!     pause.reached(PauseState::Paused).await;
//!     pause.resume();
//! });
//! # });
//! ```

use std::collections::{BTreeMap, BTreeSet};

use tokio::sync::watch;

use crate::json::{apply, kebab_choice};

/// `running` while no pause is requested; `paused` once every active participant is parked, or none
/// is active; `pausing` in between.
#[apply(kebab_choice)]
#[allow(missing_docs)]
pub enum PauseState {
    Running,
    Pausing,
    Paused,
}

/// Whether a pause is requested, who is at work, and who waits at a checkpoint.
#[derive(Debug, Default)]
pub struct Machine {
    requested: bool,
    active: BTreeSet<i32>,
    /// A participant can wait at several checkpoints at once.
    parked: BTreeMap<i32, usize>,
}

impl Machine {
    /// The state of the whole group.
    pub fn state(&self) -> PauseState {
        match self.requested {
            false => PauseState::Running,
            true if self.active.iter().all(|participant| self.is_parked(*participant)) => PauseState::Paused,
            true => PauseState::Pausing,
        }
    }

    /// Requests a pause, or withdraws the request. Tells whether that changed anything.
    pub fn request(&mut self, paused: bool) -> bool {
        std::mem::replace(&mut self.requested, paused) != paused
    }

    /// Counts `participant` as at work.
    pub fn enter(&mut self, participant: i32) {
        self.active.insert(participant);
    }

    /// Counts `participant` as no longer at work.
    pub fn leave(&mut self, participant: i32) {
        self.active.remove(&participant);
    }

    /// Parks `participant` if a pause is requested, and tells whether it did.
    pub fn park(&mut self, participant: i32) -> bool {
        if self.requested {
            *self.parked.entry(participant).or_default() += 1;
        }
        self.requested
    }

    /// Ends one wait of `participant`.
    pub fn unpark(&mut self, participant: i32) {
        match self.parked.get_mut(&participant) {
            Some(waits) if *waits > 1 => *waits -= 1,
            _ => drop(self.parked.remove(&participant)),
        }
    }

    /// Whether `participant` waits at a checkpoint.
    pub fn is_parked(&self, participant: i32) -> bool {
        self.parked.contains_key(&participant)
    }
}

/// A [`Machine`] that tokio tasks share. Clones control the same group.
#[derive(Debug, Clone, Default)]
pub struct Pause(watch::Sender<Machine>);

impl Pause {
    /// The state of the whole group.
    pub fn state(&self) -> PauseState {
        self.0.borrow().state()
    }

    /// Makes checkpoints wait from now on.
    pub fn pause(&self) {
        self.0.send_if_modified(|machine| machine.request(true));
    }

    /// Lets waiting checkpoints go on, unless a pause is requested again before they wake.
    pub fn resume(&self) {
        self.0.send_if_modified(|machine| machine.request(false));
    }

    /// Counts `participant` as at work.
    pub fn enter(&self, participant: i32) {
        self.0.send_modify(|machine| machine.enter(participant));
    }

    /// Counts `participant` as no longer at work.
    pub fn leave(&self, participant: i32) {
        self.0.send_modify(|machine| machine.leave(participant));
    }

    /// Whether `participant` waits at a checkpoint.
    pub fn is_parked(&self, participant: i32) -> bool {
        self.0.borrow().is_parked(participant)
    }

    /// Waits until the group is in `state`.
    pub async fn reached(&self, state: PauseState) {
        self.until(|machine| machine.state() == state).await;
    }

    /// Waits while a pause is requested. Dropping the future aborts the wait and leaves the request.
    pub async fn checkpoint(&self, participant: i32) {
        if !self.0.send_if_modified(|machine| machine.park(participant)) {
            return;
        }
        let mut wait = Parked { pause: self, participant: Some(participant) };
        while wait.participant.is_some() {
            self.until(|machine| !machine.requested).await;
            // Test and unpark in one step, or a pause in between would show `paused` with a worker loose.
            self.0.send_if_modified(|machine| {
                wait.participant
                    .take_if(|_| !machine.requested)
                    .map(|participant| machine.unpark(participant))
                    .is_some()
            });
        }
    }

    async fn until(&self, holds: impl FnMut(&Machine) -> bool) {
        // Waiting fails only once the sender is gone, and `self` is the sender.
        drop(self.0.subscribe().wait_for(holds).await);
    }
}

/// Unparks when a waiting checkpoint is dropped.
struct Parked<'a> {
    pause: &'a Pause,
    participant: Option<i32>,
}

impl Drop for Parked<'_> {
    fn drop(&mut self) {
        if let Some(participant) = self.participant {
            self.pause.0.send_modify(|machine| machine.unpark(participant));
        }
    }
}
