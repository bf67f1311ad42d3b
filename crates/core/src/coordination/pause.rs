//! Pausing a group of workers at their checkpoints.
//!
//! [`Machine`] is the state and its rules. It never waits: JavaScript drives it from promises.
//!
//! ```
//! use subagents_core::coordination::pause::{Machine, PauseState};
//!
//! let mut group = Machine::default();
//! group.enter(0);
//! group.request(true);
//! assert_eq!(group.state(), PauseState::Pausing);
//! group.park(0);
//! assert_eq!(group.state(), PauseState::Paused);
//! ```

use std::collections::{BTreeMap, BTreeSet};

use crate::base::json::{apply, kebab_choice};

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
            true if self
                .active
                .iter()
                .all(|participant| self.is_parked(*participant)) =>
            {
                PauseState::Paused
            }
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
