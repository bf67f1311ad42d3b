//! Telling what git checked out, as HEAD moved, from what a task wrote and committed.
//!
//! HEAD's reflog lists each step that HEAD took since the last scan, and says whether it was a new
//! commit. Without a reflog, the open commands must say so.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use bstr::ByteSlice;
use gix_hash::ObjectId;
use gix_object::CommitRefIter;

use super::Observer;
use super::heads::Heads;
use crate::OrLog;
use crate::base::path::{RepoPath, innermost};
use crate::change::merge::merge;
use crate::change::{Diff, read_stored};
use crate::git::reflog::{self, StepKind};
use crate::git::trees::{Differences, Stored, Trees};
use crate::git::{Objects, parse_id};
use crate::log::observed::{Location, ObservedChange, ObservedVersion, same};
use crate::log::{Layout, LoggedCheckout, Move};
use crate::{Code, Result};

/// The most of a reflog that is read for one scan.
const MAX_REFLOG_BYTES: u64 = 1 << 20;

/// What the open calls say of a move of HEAD.
#[derive(Clone, Copy, PartialEq)]
pub enum Expectation {
    /// A caller has not said what its shell runs, so all that changes counts as its work.
    Undescribed,
    /// A command moves HEAD, and none writes commits.
    OnlyMoves,
    /// Only the reflog can tell.
    Anything,
}

/// One line of a reflog.
struct Step {
    from: Option<ObjectId>,
    to: ObjectId,
    kind: StepKind,
    /// The branches or commits between which a checkout went.
    names: Option<(String, String)>,
}

/// What HEAD did in one repository between two scans.
pub(super) struct Journey<'a> {
    pub repository: RepoPath,
    objects: &'a Objects,
    steps: Vec<Step>,
    /// Each step's kind, its tree, and the files that it changed. Empty if all the steps are commits.
    changes: Vec<(StepKind, ObjectId, Differences)>,
}

impl Step {
    fn parse(line: &[u8]) -> Option<Self> {
        let (ids, message) = line.split_once_str("\t").unwrap_or((line, b""));
        let mut ids = ids.fields().map(|id| parse_id(id).ok());
        let (from, to) = (ids.next()??, ids.next()??);
        let message = message.trim_ascii_end().to_str_lossy();
        let (kind, names) = (StepKind::of(&message), reflog::checkout_names(&message));
        Some(Self {
            from: (!from.is_null()).then_some(from),
            to,
            kind,
            names: names.map(|(from, to)| (short(from), short(to))),
        })
    }
}

/// A branch's name as it is, and the start of a commit's id.
fn short(name: &str) -> String {
    name[..parse_id(name).map_or(name.len(), |_| 10)].into()
}

/// The steps of the reflog from `then` to `now`, and where the last of them ends in the file.
fn read_reflog(then: &LoggedCheckout, now: &LoggedCheckout) -> Option<(Vec<Step>, u64)> {
    let mut end = then.reflog_read?;
    let (mut file, mut text) = (
        File::open(now.git_dir().join("logs/HEAD")).ok()?,
        Vec::new(),
    );
    file.seek(SeekFrom::Start(end)).ok()?;
    file.take(MAX_REFLOG_BYTES).read_to_end(&mut text).ok()?;
    let mut lines: Vec<&[u8]> = text.lines_with_terminator().collect();
    // Git may have gone on since the scan read HEAD.
    let reaches_head = |line: &&[u8]| Step::parse(line).map(|step| step.to) == now.commit;
    lines.truncate(lines.iter().rposition(reaches_head)? + 1);
    end += lines.iter().map(|line| line.len() as u64).sum::<u64>();
    let steps: Vec<Step> = lines.into_iter().map(Step::parse).collect::<Option<_>>()?;
    (steps.first()?.from == then.commit).then_some((steps, end))
}

impl Observer<'_> {
    /// The journey of each HEAD that has moved. Notes in `layout` how far each reflog has been read.
    pub(super) fn journeys<'a>(&self, layout: &mut Layout, heads: &'a Heads) -> Vec<Journey<'a>> {
        let mut journeys = Vec::new();
        for (prefix, now) in &mut layout.checkouts {
            let then = self
                .tree
                .layout
                .checkouts
                .get(prefix)
                .filter(|_| !self.is_idle);
            if let Some(then) = then.filter(|then| then.commit == now.commit) {
                now.reflog_read = then.reflog_read;
                continue;
            }
            let logged = then.and_then(|then| read_reflog(then, now));
            let length = || {
                now.git_dir()
                    .join("logs/HEAD")
                    .metadata()
                    .map_or(0, |file| file.len())
            };
            now.reflog_read = Some(logged.as_ref().map_or_else(length, |(_, end)| *end));
            let (Some(then), Some(to), Some(objects)) = (then, now.commit, heads.objects(prefix))
            else {
                continue;
            };
            let guess = |kind| {
                vec![Step {
                    from: then.commit,
                    to,
                    kind,
                    names: None,
                }]
            };
            let steps = match (self.expectation, logged) {
                (Expectation::Undescribed, _) | (Expectation::Anything, None) => {
                    guess(StepKind::Commit)
                }
                (Expectation::OnlyMoves, None) => guess(StepKind::Reset),
                (_, Some((steps, _))) => steps,
            };
            journeys.push(Journey::new(prefix, objects, steps));
        }
        journeys
    }

    /// Takes git's part out of a change. Gives false if nothing else is left of it.
    pub(super) fn leave_out_gits_part(
        &self,
        change: &mut ObservedChange,
        journey: &Journey,
        trees: &mut Trees,
        layout: &Layout,
    ) -> bool {
        let path = &change.path;
        let Some((_, inside)) =
            innermost(&layout.checkouts, path).filter(|(prefix, _)| **prefix == journey.repository)
        else {
            return true;
        };
        let steps = journey
            .changes
            .iter()
            .filter(|(.., files)| files.contains_key(path));
        let steps: Vec<_> = steps.collect();
        let is_gits = |step: &&&(StepKind, _, _)| step.0 != StepKind::Commit;
        // Git's steps on this file that came before the task's commits, those commits, and the rest.
        let (first, rest) = steps.split_at(steps.iter().take_while(is_gits).count());
        let (own, last) = rest.split_at(rest.iter().take_while(|step| !is_gits(step)).count());
        if (first.is_empty() && last.is_empty()) || !last.iter().all(|step| is_gits(&step)) {
            return true;
        }
        if own.is_empty() && change.was_clean && change.is_clean {
            return false;
        }

        let checkout = &layout.checkouts[&journey.repository];
        // A converted file that git has checked out and replaced again was never seen.
        let clean_files = Some(checkout.clean_files).filter(|_| !checkout.converts);
        let on_disk = |stored: Option<Stored>| {
            stored.map_or(Some(None), |Stored { kind, id }| {
                let (mode, id, location) =
                    (clean_files?.usual_mode(kind)?, Some(id), Location::Git);
                Some(Some(ObservedVersion {
                    kind,
                    mode,
                    id,
                    location,
                }))
            })
        };
        let mut left_by = |step: &(_, ObjectId, _)| {
            on_disk(
                trees
                    .find_file(Some(step.1), inside)
                    .or_log("reading a commit")?,
            )
        };
        if let Some(brought) = first.last().and_then(|step| left_by(step)) {
            if change.was_clean && first.iter().all(|step| step.0 == StepKind::Checkout) {
                (change.before, change.committed) = (brought, brought.and_then(|file| file.id));
            } else if own.is_empty() && !change.was_clean && !change.is_clean {
                // Uncommitted work was carried over, as by `git pull --autostash`.
                let read = |id, limit| {
                    let in_git = |error| journey.objects.read_within(id, limit)?.ok_or(error);
                    read_stored(&self.contents.blobs, id, limit).or_else(in_git)
                };
                let carried_over = || {
                    let gits = Diff::new(on_disk(first[0].2[path])?, brought).kept()?;
                    let merged = merge(gits, Some(change.before?.kept()?), read).ok()?;
                    merged.version.filter(|_| merged.marked.is_none())
                };
                return carried_over()
                    .is_none_or(|version| !same(Some(version.into()), change.after));
            }
        }
        if let Some(committed) = own
            .last()
            .filter(|_| !last.is_empty() && change.is_clean)
            .and_then(|step| left_by(step))
        {
            change.after = committed;
        }
        !same(change.before, change.after)
    }
}

impl<'a> Journey<'a> {
    fn new(repository: &RepoPath, objects: &'a Objects, steps: Vec<Step>) -> Self {
        let mut journey = Self {
            repository: repository.clone(),
            objects,
            steps,
            changes: Vec::new(),
        };
        if journey.as_move().is_some() {
            journey.changes = journey
                .read_changes()
                .or_log("reading the commits of a reflog")
                .unwrap_or_default();
        }
        journey
    }

    fn read_changes(&self) -> Result<Vec<(StepKind, ObjectId, Differences)>> {
        let tree_of = |commit: ObjectId| {
            let tree =
                CommitRefIter::from_bytes(&self.objects.read(commit)?, commit.kind()).tree_id();
            tree.map_err(|_| Code::Damaged.error(format!("commit {commit} is damaged")))
        };
        let mut trees = self.trees();
        let read = |step: &Step| {
            let (from, to) = (step.from.map(tree_of).transpose()?, tree_of(step.to)?);
            let mut files = Differences::new();
            trees.diff(
                &self.repository,
                from.map(Stored::folder),
                Some(Stored::folder(to)),
                &mut files,
            )?;
            Ok((step.kind, to, files))
        };
        self.steps.iter().map(read).collect()
    }

    pub fn trees(&self) -> Trees<'a> {
        Trees::new(self.objects)
    }

    pub fn has_commit(&self) -> bool {
        self.steps.iter().any(|step| step.kind == StepKind::Commit)
    }

    /// The journey without its new commits, if HEAD moved in any other way.
    pub fn as_move(&self) -> Option<Move> {
        let is_move = |step: &&Step| step.kind != StepKind::Commit && step.from != Some(step.to);
        let (first, last) = (
            self.steps.iter().find(is_move)?,
            self.steps.iter().rfind(is_move)?,
        );
        let mut checkouts = self.steps.iter().filter_map(|step| step.names.as_ref());
        let (left, reached) = (checkouts.clone().next(), checkouts.next_back());
        let branches = left
            .zip(reached)
            .map(|((from, _), (_, to))| (from.clone(), to.clone()));
        let branches = branches.filter(|(from, to)| from != to);
        // After a visit to another branch, this one has moved from where it was at first.
        let start = if first.names.is_some() {
            self.steps[0].from
        } else {
            first.from
        };
        let commits = (short(&start?.to_string()), short(&last.to.to_string()));
        let is_checkout = branches.is_some();
        let (from, to) = branches.unwrap_or(commits);
        (from != to).then(|| Move {
            repository: self.repository.clone(),
            from,
            to,
            is_checkout,
        })
    }
}
