//! Write admission: writers that could touch the same files are put in order, or refused.
//!
//! A writer's territory is its real git root, else its real folder. Equal and nested territories form
//! one group, transitively.
//!
//! | In one group | Outcome |
//! |---|---|
//! | shared writers of one call | in task order |
//! | isolated writers of one call | in parallel |
//! | shared and isolated writers | refused |
//! | a writer of another call, or a quarantined one | refused |
//!
//! Shared writers whose [write scopes](crate::coordination::scope) are disjoint do not count against each other.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::base::json::{apply, record};
use crate::base::path;
use crate::coordination::scope::WriteScope;
use crate::git::Repository;
use crate::{Cancel, Code, Error, Result};

/// A task that wants to write to the user's files.
#[apply(record)]
pub struct WriterClaim {
    /// Its place in its call.
    pub index: u32,
    /// What to call it in a message.
    pub label: String,
    /// Its folder.
    pub cwd: String,
    /// Whether it works in an isolated workspace.
    pub isolated: bool,
    /// Its write scope.
    pub writes: Option<Vec<String>>,
}

/// Where an ordered writer stands.
#[apply(record)]
pub struct WriterPlacement {
    /// The writer.
    pub index: u32,
    /// The earlier writers that it waits for. Those have ended only once the ones that they wait for have.
    pub after: Vec<u32>,
    /// Its group.
    pub serialized_group: u32,
}

/// The order that admitted writers must keep.
#[apply(record)]
pub struct Admission {
    /// Each writer of the call that waits or is waited for.
    pub placements: Vec<WriterPlacement>,
    /// The `Serialized: …` notice, if any are.
    pub notice: Option<String>,
}

struct Writer {
    owner: String,
    claim: WriterClaim,
    territory: PathBuf,
    scope: Option<WriteScope>,
    group: Option<u32>,
    quarantined: bool,
}

/// The writers that are admitted and have not been released.
#[derive(Default)]
pub struct Ledger(Mutex<Book>);

#[derive(Default)]
struct Book {
    writers: Vec<Writer>,
    /// How many groups each owner has had.
    groups: BTreeMap<String, u32>,
}

impl Ledger {
    /// Admits all of `claims` for the call `owner`, or none. An owner may come back with more.
    pub fn admit(&self, owner: &str, claims: Vec<WriterClaim>) -> Result<Admission> {
        let mut territories = BTreeMap::new();
        let arrivals = claims
            .into_iter()
            .map(|claim| Writer::locate(owner, claim, &mut territories))
            .collect::<Result<Vec<_>>>()?;

        // From here on, checking and reserving are one step.
        let mut book = self.book();
        let first_new = book.writers.len();
        book.writers.extend(arrivals);
        match predecessors(&book.writers, first_new) {
            Ok(after) => Ok(book.place(owner, first_new, &after)),
            Err(refusal) => {
                book.writers.truncate(first_new);
                Err(refusal)
            }
        }
    }

    /// Frees a writer's territory.
    pub fn release(&self, owner: &str, index: u32) {
        self.book()
            .writers
            .retain(|writer| writer.owner != owner || writer.claim.index != index);
    }

    /// Forgets a call that has ended. Its quarantined writers stay until they are released.
    pub fn close(&self, owner: &str) {
        let mut book = self.book();
        book.writers
            .retain(|writer| writer.owner != owner || writer.quarantined);
        book.groups.remove(owner);
    }

    /// Keeps the territory of a writer that was given up on, but may still write, from everyone.
    pub fn quarantine(&self, owner: &str, index: u32) {
        for writer in self
            .book()
            .writers
            .iter_mut()
            .filter(|writer| writer.owner == owner && writer.claim.index == index)
        {
            writer.quarantined = true;
        }
    }

    /// The label of a writer whose territory overlaps `root`, if there is one.
    pub fn writer_in(&self, root: &Path) -> Option<String> {
        self.book()
            .writers
            .iter()
            .find(|writer| overlap(&writer.territory, root))
            .map(|writer| writer.claim.label.clone())
    }

    fn book(&self) -> MutexGuard<'_, Book> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Writer {
    fn locate(
        owner: &str,
        claim: WriterClaim,
        known: &mut BTreeMap<String, PathBuf>,
    ) -> Result<Self> {
        let cwd = Path::new(&claim.cwd);
        let unverifiable = |error| {
            rejection(format!(
                "Where {} would write cannot be verified: {error}. Mend that, or give it `tools: ro`.",
                claim.label
            ))
        };
        if !known.contains_key(&claim.cwd) {
            known.insert(
                claim.cwd.clone(),
                Repository::root_or_folder(cwd, &Cancel::default()).map_err(unverifiable)?,
            );
        }
        let scope = claim
            .writes
            .as_deref()
            .filter(|_| !claim.isolated)
            .map(|globs| WriteScope::new(&path::real_path(cwd), globs))
            .transpose()?;
        Ok(Self {
            owner: owner.into(),
            territory: known[&claim.cwd].clone(),
            scope,
            claim,
            group: None,
            quarantined: false,
        })
    }

    fn keeps_apart_from(&self, other: &Self) -> bool {
        self.scope
            .as_ref()
            .zip(other.scope.as_ref())
            .is_some_and(|(ours, theirs)| ours.is_disjoint(theirs))
    }
}

fn overlap(left: &Path, right: &Path) -> bool {
    left.starts_with(right) || right.starts_with(left)
}

fn rejection(reason: String) -> Error {
    Code::Refused.error(format!(
        "Rejected before dispatch; no tasks were started. {reason}"
    ))
}

/// For each writer from `first_new` on, the positions of the writers that it must wait for.
fn predecessors(writers: &[Writer], first_new: usize) -> Result<Vec<Vec<usize>>> {
    // Nesting is a tree, so a group is all that lies under one outermost territory.
    let territories: std::collections::BTreeSet<&Path> = writers
        .iter()
        .map(|writer| writer.territory.as_path())
        .collect();
    let outermost: Vec<_> = writers
        .iter()
        .map(|writer| {
            writer
                .territory
                .ancestors()
                .filter(|folder| territories.contains(folder))
                .last()
        })
        .collect();

    let mut all = Vec::new();
    for (position, writer) in writers.iter().enumerate().skip(first_new) {
        let (mut after, mut covered) = (Vec::new(), false);
        for (earlier, other) in writers[..position].iter().enumerate().rev() {
            if outermost[earlier] != outermost[position] || writer.keeps_apart_from(other) {
                continue;
            }
            let (label, other_label, root) = (
                &writer.claim.label,
                &other.claim.label,
                writer.territory.display(),
            );
            if other.quarantined || other.owner != writer.owner {
                let holder = if other.quarantined {
                    "is quarantined and may still write"
                } else {
                    "is writing"
                };
                return Err(rejection(format!(
                    "{label} would write in {root}, where {other_label} of {} {holder}. Wait for it or cancel it, give both disjoint `writes`, or use `workspace: scratch` or `tools: ro`.",
                    other.owner
                )));
            }
            if writer.claim.isolated != other.claim.isolated {
                return Err(rejection(format!(
                    "{other_label} and {label} would write in {root}, one shared and one isolated. Give both the same workspace, or make two calls."
                )));
            }
            if !writer.claim.isolated && !covered {
                after.push(earlier);
                // A writer without a scope already waits for all before it.
                covered = other.scope.is_none();
            }
        }
        all.push(after);
    }
    Ok(all)
}

impl Book {
    fn place(&mut self, owner: &str, first_new: usize, after: &[Vec<usize>]) -> Admission {
        let count = self.groups.entry(owner.into()).or_default();
        for (position, waits_for) in (first_new..)
            .zip(after)
            .filter(|(_, waits_for)| !waits_for.is_empty())
        {
            let group = waits_for
                .iter()
                .find_map(|earlier| self.writers[*earlier].group)
                .unwrap_or_else(|| {
                    *count += 1;
                    *count - 1
                });
            for member in waits_for.iter().chain([&position]) {
                self.writers[*member].group.get_or_insert(group);
            }
        }

        let (mut placements, mut groups) = (Vec::new(), BTreeMap::<u32, Vec<&Writer>>::new());
        for (position, writer) in self
            .writers
            .iter()
            .enumerate()
            .filter(|(_, writer)| writer.owner == owner)
        {
            let Some(serialized_group) = writer.group else {
                continue;
            };
            let waits_for = position
                .checked_sub(first_new)
                .map_or(&[][..], |new| &after[new]);
            let after = waits_for
                .iter()
                .map(|earlier| self.writers[*earlier].claim.index)
                .collect();
            placements.push(WriterPlacement {
                index: writer.claim.index,
                after,
                serialized_group,
            });
            groups.entry(serialized_group).or_default().push(writer);
        }
        let describe = |group: &Vec<&Writer>| {
            let mut labels: Vec<&str> = group
                .iter()
                .take(12)
                .map(|writer| writer.claim.label.as_str())
                .collect();
            labels.extend((group.len() > labels.len()).then_some("…"));
            format!("{} in {}", labels.join(" → "), group[0].territory.display())
        };
        let notice = (!groups.is_empty()).then(|| {
            let groups: Vec<String> = groups.values().map(describe).collect();
            format!("Serialized: writers that could touch the same files run in task order: {}. To run them in parallel, give them disjoint `writes` or `workspace: isolated`.", groups.join("; "))
        });
        Admission { placements, notice }
    }
}
