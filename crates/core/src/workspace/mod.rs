//! Workspaces: copies of a project in which a task writes without touching the user's files. Their
//! [`Confinement`] keeps its commands from those files, and from nothing else.
//!
//! A [`Workspace`] holds the user's bytes as they are on disk, with a git folder of its own. An
//! isolated one also has a baseline, the list of those bytes. What differs from the baseline when
//! the task ends is its [`Proposal`], which lives in the store until it is applied or discarded.
//! None of these steps goes through git's filters.

mod apply;
mod aside;
mod baseline;
mod commits;
mod comparison;
mod confine;
mod copy;
mod create;
mod git_dir;
mod git_files;
mod home;
mod idle;
mod ignored;
mod inventory;
mod kept_objects;
mod legacy;
mod links;
mod listing;
mod merged;
mod moves;
mod named;
mod own_work;
mod proposals;
mod propose;
mod recover;
mod relocate;
mod settings;
mod settle;
mod sparse;
mod task_commits;
mod touched;
mod trash;
mod versions;

pub use crate::change::OnConflict;
pub use crate::git::program::LOCATION_VARIABLES as GIT_LOCATION_VARIABLES;
pub use crate::receipt::proposal::{HoldReason, Proposal, ProposalFile};
pub use apply::{ApplyOutcome, ApplyRequest, IntegrationConflict};
pub use confine::{BoundaryKind, Confinement, Process, ProcessEvent, Program, available_boundary};
pub use create::{LeftOut, LeftOutReason, Workspace, WorkspaceOptions, place_in_workspace};
pub(crate) use home::remove_tree;
pub use idle::{IdleStatus, idle_status};
pub use merged::{MergedTree, merge_proposals};
pub use proposals::Proposals;
pub use propose::HeldAside;
pub use recover::{Rescued, recover};
pub use settings::WorkspaceSettings;
pub use settle::{Integration, IntegrationStatus, SettleRequest, Settlement};
pub use trash::finish_tidying;
