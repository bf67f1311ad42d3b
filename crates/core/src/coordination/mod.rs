//! Keeping tasks that run together out of each other's way.

pub mod admission;
pub mod overlap;
pub mod pause;
pub mod scope;
