//! The state machine under `lib/pause.js`. Each method is the one of the same name on [`Machine`].

use napi_derive::napi;
use subagents_core::coordination::pause::{Machine, PauseState};

/// The raw half of `PauseController`.
#[napi(namespace = "raw")]
#[derive(Default)]
pub struct PauseMachine(Machine);

#[napi(namespace = "raw")]
#[allow(missing_docs)]
impl PauseMachine {
    #[napi(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    #[napi]
    pub fn state(&self) -> &'static str {
        match self.0.state() {
            PauseState::Running => "running",
            PauseState::Pausing => "pausing",
            PauseState::Paused => "paused",
        }
    }

    #[napi]
    pub fn request(&mut self, paused: bool) -> bool {
        self.0.request(paused)
    }

    #[napi]
    pub fn enter(&mut self, participant: i32) {
        self.0.enter(participant);
    }

    #[napi]
    pub fn leave(&mut self, participant: i32) {
        self.0.leave(participant);
    }

    #[napi]
    pub fn park(&mut self, participant: i32) -> bool {
        self.0.park(participant)
    }

    #[napi]
    pub fn unpark(&mut self, participant: i32) {
        self.0.unpark(participant);
    }

    #[napi]
    pub fn is_parked(&self, participant: i32) -> bool {
        self.0.is_parked(participant)
    }
}
