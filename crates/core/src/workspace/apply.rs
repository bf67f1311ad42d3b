//! Bringing a proposal to the user's files, in one transaction and with a receipt.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;

use crate::Result;
use crate::base::error::fail;
use crate::base::json::{apply, record};
use crate::base::path::{self, RepoPath, sorted_names};
use crate::change::place::Place;
use crate::change::plan::{Plan, Planner};
use crate::change::{ChangeSet, Hunk, OnConflict, hunks, moves};
use crate::receipt::proposal::StoredProposal;
use crate::receipt::{LateFacts, Notice, ReceiptLimits, Receipts, RecordOptions, TaskRecord};
use crate::store::blobs::Blobs;
use crate::store::files::Lock;

/// Which proposal to apply, and how.
#[apply(record)]
#[derive(Default)]
pub struct ApplyRequest {
    /// The proposal's id.
    pub id: String,
    /// Only these files, or the files in these folders, from the repository root. `<file>:<line>` means one hunk.
    pub files: Option<Vec<String>>,
    /// Of the files that are named here, only these hunks. Without `files`, no other file is included.
    pub hunks: Option<BTreeMap<String, Vec<Hunk>>>,
    /// `stop`, if unset.
    pub on_conflict: Option<OnConflict>,
    /// What the receipt may keep. The defaults, if unset.
    #[ts(type = "Partial<ReceiptLimits>", optional)]
    pub limits: Option<ReceiptLimits>,
}

/// A file that keeps a proposal from being applied.
#[apply(record)]
pub struct IntegrationConflict {
    /// From the repository root.
    pub path: String,
    /// What clashes.
    pub reason: String,
    /// Set if it can be applied with conflict markers.
    pub can_mark: Option<bool>,
}

/// What an apply did, or would do.
#[apply(record)]
#[derive(Default)]
pub struct ApplyOutcome {
    /// The files that now hold the task's changes, the marked ones included.
    pub applied_files: Vec<String>,
    /// The files that now hold conflict markers.
    pub marked_files: Vec<String>,
    /// The files that clash and were not applied.
    pub conflicts: Vec<IntegrationConflict>,
    /// The files that are still held. With none, the proposal is gone.
    pub remaining_files: Vec<String>,
    /// The receipt of the apply, if a file changed.
    pub record: Option<TaskRecord>,
    /// What else the user must hear.
    pub notices: Vec<Notice>,
}

/// An apply that has been worked out.
pub struct Apply {
    /// What is left of the proposal afterwards.
    rest: StoredProposal,
    /// Unset if nothing is applied.
    plan: Option<Plan>,
    pub outcome: ApplyOutcome,
    /// Clean-up must not take the merged and the replaced files from the store before a receipt names them.
    _store: Lock,
}

impl Apply {
    pub fn plan(
        agent_dir: &Path,
        proposal: &StoredProposal,
        request: &ApplyRequest,
    ) -> Result<Self> {
        let (blobs, on_conflict) = (
            Blobs::at(agent_dir),
            request.on_conflict.unwrap_or_default(),
        );
        let store = blobs.hold()?;
        let changes = select(
            proposal,
            &with_places(agent_dir, proposal, request)?,
            &blobs,
        )?;
        let is_whole = |path: &RepoPath| {
            changes.files[path].after.map(|new| new.id)
                == proposal.files[path].after.map(|new| new.id)
        };
        (proposal.project.iter())
            .try_for_each(|project| project.check(Path::new(&proposal.root)))?;
        let mut planner = Planner::new(agent_dir, Path::new(&proposal.root))?;
        if on_conflict == OnConflict::Markers {
            planner.write_markers("proposal");
        }
        planner.add(changes.clone())?;
        let plan = planner.finish();

        let conflicts =
            Vec::from_iter(
                plan.conflicts()
                    .map(|(path, conflict)| IntegrationConflict {
                        path: path.to_string(),
                        reason: conflict.to_string(),
                        can_mark: conflict.can_mark().then_some(true),
                    }),
            );
        let goes_ahead = on_conflict != OnConflict::Stop || conflicts.is_empty();
        let applied = plan
            .files
            .iter()
            .filter(|(_, file)| goes_ahead && file.conflict.is_none());
        let applied: BTreeMap<_, _> = applied.collect();
        let mut rest = proposal.clone();
        rest.files
            .retain(|path, _| !applied.contains_key(path) || !is_whole(path));
        // What is left of a file starts from the hunks that were applied.
        for (path, diff) in rest
            .files
            .iter_mut()
            .filter(|(path, _)| applied.contains_key(path))
        {
            diff.before = changes.files[path].after;
        }
        let outcome = ApplyOutcome {
            applied_files: sorted_names(applied.keys()),
            marked_files: sorted_names(
                applied
                    .iter()
                    .filter(|(_, file)| file.has_markers)
                    .map(|(path, _)| path),
            ),
            conflicts,
            remaining_files: sorted_names(rest.files.keys()),
            ..ApplyOutcome::default()
        };
        let plan = (!applied.is_empty()).then_some(()).and(Some(plan));
        Ok(Self {
            rest,
            plan,
            outcome,
            _store: store,
        })
    }

    /// Changes the user's files, all or none. With `task`, that gets a receipt. Gives the outcome, and
    /// what is left of the proposal.
    pub fn commit(
        mut self,
        agent_dir: &Path,
        task: Option<RecordOptions>,
    ) -> Result<(ApplyOutcome, StoredProposal)> {
        let Some(plan) = self.plan else {
            return Ok((self.outcome, self.rest));
        };
        let changing = Vec::from_iter(plan.changes().map(|(path, _)| path.under(plan.root())));
        let task = task.filter(|_| !changing.is_empty());
        let mut recorder = task
            .map(|task| Receipts::new(agent_dir).record(task))
            .transpose()?;
        if let Some(recorder) = &mut recorder {
            recorder.before_replacing("apply", changing);
        }
        let purpose = format!(
            "the apply of proposal {}, which is still held,",
            self.rest.id
        );
        // On an error the recorder is dropped, and leaves no receipt.
        plan.commit(agent_dir, purpose, Vec::new())?;
        self.outcome.record = recorder.map(|mut recorder| {
            for (path, diff) in plan.changes() {
                recorder.note_replaced(&path.under(plan.root()), diff);
            }
            recorder.finish(LateFacts::default())
        });
        Ok((self.outcome, self.rest))
    }
}

/// The request with hunks in place of each `<file>:<line>` among its files.
fn with_places(
    agent_dir: &Path,
    proposal: &StoredProposal,
    request: &ApplyRequest,
) -> Result<ApplyRequest> {
    let (mut request, root) = (request.clone(), Path::new(&proposal.root));
    let named = |name: &str| choose(proposal, &[name.into()]);
    for name in request.files.clone().into_iter().flatten() {
        let Some((file, place)) = Place::split(&name).filter(|_| named(&name).is_err()) else {
            continue;
        };
        let Ok(path) = named(file)?.into_iter().exactly_one() else {
            fail!(
                Invalid,
                "{} is a folder, so it has no lines.",
                path::word(file)
            );
        };
        let picked = place.pick(proposal.files[&path], agent_dir, root, &path);
        let hunks = request.hunks.get_or_insert_default();
        let hunks = hunks.entry(path.to_string()).or_default();
        hunks.extend(picked.map_err(|error| error.about(&name))?);
        hunks.sort();
        hunks.dedup();
        (request.files.get_or_insert_default()).retain(|other| *other != name);
    }
    Ok(request)
}

/// The part of a proposal that `request` asks for, with the folders around its files.
fn select(proposal: &StoredProposal, request: &ApplyRequest, blobs: &Blobs) -> Result<ChangeSet> {
    let mut changes = proposal.changes();
    if request.files.is_none() && request.hunks.is_none() {
        return Ok(changes);
    }
    let with_hunks = request.hunks.iter().flat_map(BTreeMap::keys);
    let chosen = choose(
        proposal,
        &Vec::from_iter(request.files.iter().flatten().chain(with_hunks).cloned()),
    )?;
    changes.files.retain(|path, _| chosen.contains(path));
    let renames = match request.hunks {
        Some(_) => moves::pair(&proposal.files, std::iter::empty(), blobs),
        None => BTreeMap::new(),
    };
    for (name, hunks) in request.hunks.iter().flatten() {
        let Some(diff) = changes.files.get_mut(name.as_bytes()) else {
            fail!(
                Invalid,
                "{} is no file's path from the repository root, so it has no hunks",
                path::word(name)
            );
        };
        if renames.contains_key(name.as_bytes()) {
            fail!(
                Invalid,
                "{} was renamed, so it is applied only as a whole.",
                path::word(name)
            );
        }
        *diff = hunks::select(*diff, hunks, blobs).map_err(|error| error.about(name))?;
    }
    if chosen.len() < proposal.files.len() {
        let around: BTreeSet<&[u8]> = chosen.iter().flat_map(RepoPath::folders).collect();
        changes
            .folders
            .retain(|path, _| around.contains(path.bytes()));
    }
    Ok(changes)
}

/// The files that `names` stand for. Each must be a file of the proposal, or a folder that holds one.
pub fn choose(proposal: &StoredProposal, names: &[String]) -> Result<BTreeSet<RepoPath>> {
    let mut chosen = BTreeSet::new();
    for name in names {
        let typed = Path::new(name)
            .strip_prefix(&proposal.root)
            .unwrap_or(Path::new(name));
        let typed = typed.strip_prefix(".").unwrap_or(typed);
        let is_meant = |path: &&RepoPath| Path::new(&path.to_string()).starts_with(typed);
        let mut found = proposal.files.keys().filter(is_meant).peekable();
        if found.peek().is_none() {
            let all = sorted_names(proposal.files.keys());
            fail!(
                NotFound,
                "{} is not in proposal {}, which has: {}",
                path::word(name),
                proposal.id,
                path::some_of(&all, 10)
            );
        }
        chosen.extend(found.cloned());
    }
    Ok(chosen)
}
