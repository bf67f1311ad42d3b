//! Bringing a proposal to the user's files, in one transaction and with a receipt.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Cursor, Read};
use std::path::Path;

use super::merge::{IntegrationConflict, Merge, Step, merge_all};
use super::proposal::StoredProposal;
use crate::base::error::{IoContext, fail};
use crate::base::json::{apply, kebab_choice, record};
use crate::base::path::{self, RepoPath, sorted_names};
use crate::disk::{FileKind, Folder};
use crate::log::observed::ObservedVersion;
use crate::receipt::{LateFacts, ReceiptLimits, Receipts, RecordOptions, TaskRecord};
use crate::store::blobs::Blobs;
use crate::store::files;
use crate::store::transaction::{NewFile, Transaction};
use crate::{Code, Result};

/// What to do if some files clash with the user's.
#[apply(kebab_choice)]
#[derive(Default)]
pub enum OnConflict {
    /// Diff nothing.
    #[default]
    Stop,
    /// Write both sides between conflict markers. Files that cannot hold markers stay in the proposal.
    Markers,
    /// Apply the other files. Those that clash stay in the proposal.
    Skip,
}

/// Which proposal to apply, and how.
#[apply(record)]
#[derive(Default)]
pub struct ApplyRequest {
    /// The proposal.
    pub id: String,
    /// Only these files, or the files in these folders, from the repository root.
    pub files: Option<Vec<String>>,
    /// `stop`, if unset.
    pub on_conflict: Option<OnConflict>,
    /// What the receipt may keep. The defaults, if unset.
    #[ts(type = "Partial<ReceiptLimits>", optional)]
    pub limits: Option<ReceiptLimits>,
}

/// What an apply did, or would do.
#[apply(record)]
#[derive(Default)]
pub struct ApplyOutcome {
    /// The files that now hold the task's changes, the marked ones included.
    pub applied_files: Vec<String>,
    /// Those that now hold conflict markers.
    pub marked_files: Vec<String>,
    /// The files that clash and were not applied.
    pub conflicts: Vec<IntegrationConflict>,
    /// The files that are still held. With none, the proposal is gone.
    pub remaining_files: Vec<String>,
    /// The receipt of the apply, if a file changed.
    pub record: Option<TaskRecord>,
}

/// An apply that has been worked out.
pub struct Plan<'a> {
    proposal: &'a StoredProposal,
    steps: BTreeMap<&'a RepoPath, Step>,
    pub outcome: ApplyOutcome,
}

impl<'a> Plan<'a> {
    pub fn new(
        agent_dir: &Path,
        proposal: &'a StoredProposal,
        request: &ApplyRequest,
    ) -> Result<Self> {
        let chosen = request
            .files
            .as_ref()
            .map(|names| choose(proposal, names))
            .transpose()?;
        let changes = proposal
            .files
            .iter()
            .filter(|(path, _)| chosen.as_ref().is_none_or(|chosen| chosen.contains(*path)));
        let on_conflict = request.on_conflict.unwrap_or_default();
        let merges = merge_all(
            Path::new(&proposal.root),
            &Blobs::at(agent_dir),
            &changes.collect(),
            on_conflict == OnConflict::Markers,
        )?;

        let (mut steps, mut outcome) = (BTreeMap::new(), ApplyOutcome::default());
        for (path, merge) in merges {
            match merge {
                Merge::Clean(step) => drop(steps.insert(path, step)),
                Merge::Marked(step) if on_conflict == OnConflict::Markers => {
                    outcome.marked_files.push(path.to_string());
                    steps.insert(path, step);
                }
                clash => outcome.conflicts.extend(clash.conflict(path)),
            }
        }
        if on_conflict == OnConflict::Stop && !outcome.conflicts.is_empty() {
            steps.clear();
        }
        outcome.applied_files = sorted_names(steps.keys());
        outcome.remaining_files = sorted_names(
            proposal
                .files
                .keys()
                .filter(|path| !steps.contains_key(path)),
        );
        Ok(Self {
            proposal,
            steps,
            outcome,
        })
    }

    /// Changes the user's files, all or none. With `task`, that gets a receipt. Gives the outcome, and
    /// what is left of the proposal.
    pub fn commit(
        mut self,
        agent_dir: &Path,
        task: Option<RecordOptions>,
    ) -> Result<(ApplyOutcome, StoredProposal)> {
        let root = Path::new(&self.proposal.root);
        let changing = Vec::from_iter(self.changing().map(|(path, _)| path.under(root)));
        let receipts = Receipts::new(agent_dir);
        let mut recorder = task
            .filter(|_| !changing.is_empty())
            .map(|task| receipts.record(task))
            .transpose()?;
        if let Some(recorder) = &mut recorder {
            recorder.before_replacing("apply", changing);
        }
        if !self.steps.is_empty() {
            // Clean-up must not take the replaced files from the store before the receipt names them.
            let _store = Blobs::at(agent_dir).hold()?;
            // On an error the recorder is dropped, and leaves no receipt.
            self.write(agent_dir)?;
            self.outcome.record = recorder.map(|mut recorder| {
                for (path, step) in self.changing() {
                    let sides =
                        [step.current, step.wanted].map(|side| side.map(ObservedVersion::from));
                    recorder.note_replaced(&path.under(root), sides);
                }
                recorder.finish(LateFacts::default())
            });
        }

        let mut rest = self.proposal.clone();
        rest.files.retain(|path, _| !self.steps.contains_key(path));
        Ok((self.outcome, rest))
    }

    fn changing(&self) -> impl Iterator<Item = (&RepoPath, &Step)> {
        let steps = self.steps.iter().map(|(path, step)| (*path, step));
        steps.filter(|(_, step)| !step.changes_nothing())
    }

    fn write(&self, agent_dir: &Path) -> Result<()> {
        let (root, blobs) = (Path::new(&self.proposal.root), Blobs::at(agent_dir));
        let purpose = format!(
            "the apply of proposal {}, which is still held,",
            self.proposal.id
        );
        let mut transaction = Transaction::begin(agent_dir, root, purpose)?;
        for (path, step) in self.changing() {
            let new = step.wanted.map(|wanted| {
                let content: Box<dyn Read> = match &step.merged {
                    Some(bytes) => {
                        blobs.put(wanted.id, bytes, u64::MAX)?;
                        Box::new(Cursor::new(bytes))
                    }
                    // Only its permissions change.
                    None if step
                        .current
                        .is_some_and(|current| current.content() == wanted.content()) =>
                    {
                        Box::new(
                            std::fs::File::open(path.under(root)).on("read", path.to_string())?,
                        )
                    }
                    None => Box::new(blobs.open(wanted.id).ok_or_else(|| {
                        Code::Damaged.error(format!(
                            "the proposed content of {path} is missing from the store, or damaged"
                        ))
                    })?),
                };
                Result::Ok(NewFile {
                    kind: wanted.kind,
                    mode: wanted.mode,
                    content,
                })
            });
            transaction.stage(
                path,
                step.current.map(|current| current.id),
                new.transpose()?,
            )?;
            if step.current.is_none() {
                stage_removal_of_empty_folders(&mut transaction, root, path)?;
            }
        }
        self.stage_folders(&mut transaction)?;
        transaction.commit()
    }

    /// Stages the folders around the applied files, and with the proposal's last files all the others.
    fn stage_folders(&self, transaction: &mut Transaction) -> Result<()> {
        let root = Folder::open(Path::new(&self.proposal.root)).on("open", &self.proposal.root)?;
        let around: BTreeSet<&[u8]> = self.steps.keys().flat_map(|path| path.folders()).collect();
        let kind_of = |path: &RepoPath| {
            Result::Ok(
                root.stat_below(path)
                    .on("stat", path.to_string())?
                    .map(|stat| stat.kind),
            )
        };
        for (path, change) in &self.proposal.folders {
            if !self.outcome.remaining_files.is_empty() && !around.contains(path.bytes()) {
                continue;
            }
            let mut is_free = true;
            for place in path.folders().map(RepoPath::from).chain([path.clone()]) {
                is_free &= match self.steps.get(&place) {
                    Some(step) => step.wanted.is_none(),
                    None => matches!(kind_of(&place)?, None | Some(FileKind::Folder)),
                };
            }
            // A folder that the user has made or removed meanwhile stays as the user has it.
            let is_as_before =
                (kind_of(path)? == Some(FileKind::Folder)) == change.before.is_some();
            if is_free && is_as_before {
                transaction.stage_folder(path, change.after)?;
            }
        }
        Ok(())
    }
}

/// Where a file takes the place of a folder, that folder and those in it must go first.
fn stage_removal_of_empty_folders(
    transaction: &mut Transaction,
    root: &Path,
    path: &RepoPath,
) -> Result<()> {
    let stat = Folder::open(root)
        .and_then(|folder| folder.stat_below(path))
        .on("stat", path.to_string())?;
    if stat.is_some_and(|stat| stat.kind == FileKind::Folder) {
        transaction.stage_folder(path, None)?;
        for entry in files::entries(&path.under(root))
            .iter()
            .filter_map(|entry| RepoPath::between(root, entry))
        {
            stage_removal_of_empty_folders(transaction, root, &entry)?;
        }
    }
    Ok(())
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
