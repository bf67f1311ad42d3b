//! Finding a task's own work in its workspace, and storing it as proposals.

use std::collections::BTreeSet;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::baseline::Baseline;
use super::comparison::{Changes, Comparison};
use super::home::Home;
use super::moves::moved_out_of_sight;
use super::named::Named;
use super::own_work::{OwnWork, Sorter, commits_in};
use super::task_commits::added_worktrees;
use crate::base::json::{apply, record};
use crate::base::path::{RepoPath, sorted_names};
use crate::receipt::RecordOptions;
use crate::receipt::proposal::{HoldReason, StoredProposal, survey_private_files};
use crate::store::blobs::Blobs;
use crate::store::files::{self, Lock};
use crate::{Code, Result};

/// Work that a task left outside its files. It is held as a proposal of its own, and never applied unasked.
#[apply(record)]
pub struct HeldAside {
    /// The id under which it is held.
    pub proposal_id: String,
    /// Where the task left it, as in `on branch fix`.
    pub place: String,
    /// From the repository root.
    pub files: Vec<String>,
}

/// All of a task's work.
pub struct Proposed {
    /// The work in the workspace's files. Unless there is none, it is in the store.
    pub main: StoredProposal,
    /// How many files differ only by git's doing.
    pub checked_out: usize,
    /// The work that was left aside, each with where. Only its contents are in the store.
    aside: Vec<(String, StoredProposal)>,
    /// Keeps clean-up from those contents.
    store: Option<Lock>,
}

/// Compares the workspace with its baseline, and with what git checked out in it.
pub fn propose(agent_dir: &Path, home: &Home, baseline: &Baseline) -> Result<Proposed> {
    let copy = Comparison::new(home, baseline)?;
    let (named, mut work) = (Named::load(home)?, OwnWork::default());
    work.files = copy.files()?;
    for (path, original) in &named.files {
        if !work.files.contains_key(path)
            && let Some(change) = copy.ignored_file(path, *original)?
        {
            work.files.insert(path.clone(), change);
            work.ignored.insert(path.clone());
        }
    }
    match store(agent_dir, &copy, &named, work.clone()) {
        // If the disk is full, the copies of the dependencies are the first thing that can go.
        Err(error) if error.code == Code::Io && make_room(&copy, &work) => {
            store(agent_dir, &copy, &named, work)
        }
        stored => stored,
    }
}

/// Removes the ignored files that hold none of `work`. Gives false if it cannot tell which those are.
fn make_room(copy: &Comparison, work: &OwnWork) -> bool {
    let mut checkouts = copy.state.checkouts.values();
    if checkouts.any(|checkout| !added_worktrees(&checkout.repository).is_empty()) {
        return false;
    }
    let mut proposal = StoredProposal::new(&copy.home.id, &copy.home.source, None);
    proposal.files = work.files.clone();
    let moved = moved_out_of_sight(copy, work).into_iter();
    proposal.files.extend(moved);
    copy.baseline.remove_ignored(&copy.state.root, &proposal);
    true
}

/// Sorts `work`, which holds every file that differs, and stores what is the task's own.
fn store(
    agent_dir: &Path,
    copy: &Comparison,
    named: &Named,
    mut work: OwnWork,
) -> Result<Proposed> {
    let (home, task) = (copy.home, &copy.baseline.task);
    let mut proposed = Proposed::nothing(home, task.clone());
    let commits = commits_in(copy)?;
    if work.files.is_empty() && commits.is_empty() {
        return Ok(proposed);
    }
    files::prepare(agent_dir, "receipts")?;
    let blobs = Blobs::at(agent_dir);
    survey_private_files(agent_dir, &home.source, &copy.state, task.as_ref());
    proposed.store = Some(blobs.hold()?);
    for (prefix, commits) in &commits {
        Sorter::new(copy, prefix, commits, &blobs).sort(&mut work, named)?;
    }
    for (path, change) in moved_out_of_sight(copy, &work) {
        work.ignored.insert(path.clone());
        work.files.entry(path).or_insert(change);
    }

    let proposal_of = |id: &str, files: Changes| {
        let mut proposal = StoredProposal::new(id, &home.source, task.clone());
        let ignored = files.keys().filter(|path| work.ignored.contains(*path));
        proposal.ignored = ignored.cloned().collect();
        proposal.files = files;
        proposal
    };
    proposed.checked_out = work.checked_out.len();
    proposed
        .aside
        .extend(work.aside.into_iter().map(|(place, files)| {
            let proposal = proposal_of(&id_of_aside(&home.id, &place), files);
            (place, proposal)
        }));
    if work.files.is_empty() {
        return Ok(proposed);
    }
    let mut folders = copy.folders(&work.files)?;
    // A folder that came or went with git's files is not the task's work either.
    let around = |paths: &mut dyn Iterator<Item = &RepoPath>| {
        BTreeSet::from_iter(paths.flat_map(RepoPath::folders).map(RepoPath::from))
    };
    let gits = &around(&mut work.checked_out.iter()) - &around(&mut work.files.keys());
    folders.retain(|path, _| !gits.contains(path) && !path.is_within(&work.worktrees));
    for (path, change) in &work.files {
        copy.store_new(&blobs, path, change.after)?;
        copy.store_original(&blobs, path, change.before)?;
    }
    proposed.main = proposal_of(&home.id, work.files);
    proposed.main.folders = folders;
    proposed.main.save(agent_dir)?;
    Ok(proposed)
}

/// The id is always the same, so that work which is proposed again after a kill is not held twice.
fn id_of_aside(workspace: &str, place: &str) -> String {
    let digest = Sha256::digest(format!("{workspace} {place}"));
    let digits = digest.iter().take(8).map(|byte| u32::from(*byte) % 36);
    digits
        .filter_map(|digit| char::from_digit(digit, 36))
        .collect()
}

impl Proposed {
    pub fn nothing(home: &Home, task: Option<RecordOptions>) -> Self {
        Self {
            main: StoredProposal::new(&home.id, &home.source, task),
            checked_out: 0,
            aside: Vec::new(),
            store: None,
        }
    }

    /// Holds the work that was left aside, in the name of the main proposal's task.
    pub fn hold_aside(&mut self, agent_dir: &Path) -> Result<Vec<HeldAside>> {
        let _store = self.store.take();
        let hold = |(place, mut proposal): (String, StoredProposal)| {
            proposal.task = Some(RecordOptions {
                label: format!("{}, {place}", self.main.label()),
                ..self.main.task.clone().unwrap_or_default()
            });
            files::prepare(agent_dir, "proposals")?;
            proposal.hold(agent_dir, HoldReason::LeftAside)?;
            Ok(HeldAside {
                files: sorted_names(proposal.files.keys()),
                proposal_id: proposal.id,
                place,
            })
        };
        self.aside.drain(..).map(hold).collect()
    }
}
