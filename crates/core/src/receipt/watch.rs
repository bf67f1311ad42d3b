//! Turning a walk's suspects into changes, and keeping the content on both sides of each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use gix_hash::{Kind, ObjectId};
use ignore::gitignore::Gitignore;
use rayon::prelude::*;

use super::ignores::{self, Ignores};
use super::seeds::{self, Seed, Seeds};
use super::store::{Store, cost};
use super::version::{Change, NO_ROOM, Place, TOO_LARGE, UNREADABLE, Version, WAS_IGNORED, same};
use super::walk::{Known, Node, Position, Suspect, Walk};
use crate::base::error::IoContext;
use crate::base::path::{RepoPath, innermost};
use crate::disk::{Folder, Moment, Stat, blob_id, read_bytes, read_content};
use crate::git::index::Index;
use crate::git::trees::check_depth;
use crate::git::{Head, Objects, Repository};
use crate::{Cancel, Result};

/// The largest file that is hashed only to tell a touch from a change.
const MAX_COMPARED_BYTES: u64 = 256 << 20;

/// A work tree whose changes are followed. Outside git, only files that were named are.
pub struct Watch {
    pub root: PathBuf,
    pub hash: Kind,
    pub is_repository: bool,
    pub head: Option<Head>,
    /// The folders that the last full scan found empty.
    pub empty_folders: BTreeSet<RepoPath>,
    /// Why a part of the tree could not be seen.
    pub blind_spot: Option<String>,
    tree: Node,
    last_full_scan: Option<Moment>,
    index_seen: Option<Stat>,
    outer_rules: (Vec<u8>, Gitignore),
    /// Each submodule's git folder.
    pub submodules: BTreeMap<RepoPath, PathBuf>,
}

impl Watch {
    pub fn new(root: &Path, repository: Option<&Repository>) -> Self {
        Self {
            root: root.into(),
            hash: repository.map_or(Kind::Sha1, |repository| repository.hash),
            is_repository: repository.is_some(),
            head: None,
            empty_folders: BTreeSet::new(),
            blind_spot: None,
            tree: Node::default(),
            last_full_scan: None,
            index_seen: None,
            outer_rules: (Vec::new(), Gitignore::empty()),
            submodules: BTreeMap::new(),
        }
    }

    pub fn follows(&self, path: &RepoPath) -> bool {
        self.tree.follows(path.bytes())
    }

    /// What has changed since the last scan: anywhere, or among `only`. The first scan is of everything, and finds nothing.
    pub fn scan(&mut self, only: Option<&[RepoPath]>, store: &Store) -> Result<Vec<Change>> {
        let (started, is_first) = (
            Moment::now(),
            self.is_repository && self.last_full_scan.is_none(),
        );
        let only = only.filter(|_| !is_first);
        let repository = self
            .is_repository
            .then(|| Repository::discover(&self.root, &Cancel::default()))
            .transpose()?;
        let mut seeds = Seeds::default();
        match &repository {
            Some(repository) if only.is_none() => {
                self.follow_git(repository, is_first.then_some(&mut seeds), started)?
            }
            Some(_) => {}
            None => only.into_iter().flatten().try_for_each(|path| {
                check_depth(path).map(|()| _ = self.tree.entry(path.bytes()))
            })?,
        }

        let root = Folder::open(&self.root).on("open", &self.root)?;
        let walk = Walk {
            seeds: &seeds,
            started,
            ignore_case: repository
                .as_ref()
                .is_some_and(|found| found.settings.ignore_case),
            findings: Default::default(),
        };
        let top = RepoPath::default();
        let outer = Ignores {
            rules: &self.outer_rules.1,
            folder: &top,
            outer: None,
        };
        for only in only.map_or(vec![None], |paths| {
            paths.iter().map(|path| Some(path.bytes())).collect()
        }) {
            walk.folder(
                &mut self.tree,
                &root,
                Position {
                    path: &top,
                    ignores: Some(&outer),
                    ignored: !self.is_repository,
                    was_hidden: false,
                    only,
                },
            );
        }
        let findings = walk
            .findings
            .into_inner()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        self.blind_spot = findings
            .blind_spot
            .or(self.blind_spot.take().filter(|_| only.is_some()));

        // Whatever the tree holds, one scan reads and stores a bounded amount.
        let allowance = store.limits.max_total_bytes / if is_first { 4 } else { 2 };
        let reader = Reader {
            root: &root,
            hash: self.hash,
            store,
        };
        let mut changes = Vec::new();
        for (suspect, now) in reader.read_all(findings.suspects, allowance) {
            // It was read again only because it was too recent to trust, and cannot be compared. Its version
            // stands: each change of a file must begin where the one before ended.
            let standing = suspect.known.zip(now).and_then(|(known, (stat, version))| {
                (known.stat == stat && (known.version.id.is_none() || version.id.is_none()))
                    .then_some(known.version)
            });
            if suspect.stat.is_some() {
                *self.tree.entry(suspect.path.bytes()) = now.map(|(stat, version)| Known {
                    stat,
                    settled: stat.is_older_than(started),
                    version: standing.unwrap_or(version),
                });
            }
            if !is_first && standing.is_none() {
                changes.extend(self.change(suspect, now.map(|(_, version)| version), &root));
            }
        }
        if let Some(repository) = &repository {
            self.copy_from_git(&mut changes, repository, store);
        }
        if only.is_none() {
            self.last_full_scan = Some(started);
            self.empty_folders = findings.empty_folders.into_iter().collect();
        }
        changes.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(changes)
    }

    /// Catches up with HEAD, the ignore rules outside the tree, and files that have become tracked.
    fn follow_git(
        &mut self,
        repository: &Repository,
        seeds: Option<&mut Seeds>,
        started: Moment,
    ) -> Result<()> {
        self.head = repository.head;
        let rules = ignores::outer_rules(repository);
        if rules != self.outer_rules.0 {
            self.outer_rules = (
                rules.clone(),
                ignores::compile(&rules, repository.settings.ignore_case),
            );
        }
        let index = Folder::open(&repository.git_dir)
            .and_then(|folder| folder.stat(b"index"))
            .on("stat", &repository.git_dir)?;
        let mut follow =
            |path: RepoPath| check_depth(&path).map(|()| _ = self.tree.entry(path.bytes()));
        if let Some(seeds) = seeds {
            seeds.add(RepoPath::default(), repository)?;
            seeds.paths().try_for_each(follow)?;
            self.submodules = seeds.submodules.clone();
        } else if index != self.index_seen {
            seeds::tracked(&*Index::read(repository)?).try_for_each(|path| follow(path.into()))?;
        }
        self.index_seen = index.filter(|stat| stat.is_older_than(started));
        Ok(())
    }

    fn change(&self, suspect: Suspect, after: Option<Version>, root: &Folder) -> Option<Change> {
        let Suspect {
            path,
            known,
            was_hidden,
            ..
        } = suspect;
        let before = match (known, after, self.last_full_scan) {
            (None, Some(version), Some(since)) if was_hidden && self.is_repository => {
                if root.has_held_since(&path, since).unwrap_or(false) {
                    return None;
                }
                Some(Version {
                    id: None,
                    place: WAS_IGNORED,
                    ..version
                })
            }
            _ => known.map(|known| known.version),
        };
        (!same(before, after)).then_some(Change {
            path,
            before,
            after,
        })
    }

    /// Copies into the store the committed content that changes involve, so that `git gc` cannot take it.
    fn copy_from_git(&self, changes: &mut [Change], repository: &Repository, store: &Store) {
        let submodules: BTreeMap<RepoPath, Objects> = self
            .submodules
            .iter()
            .map(|(path, git_dir)| (path.clone(), Objects::through_program(git_dir)))
            .collect();
        changes.par_iter_mut().for_each(|change| {
            let objects = innermost(&submodules, &change.path)
                .map_or(&repository.objects, |(prefix, _)| &submodules[prefix]);
            for version in [&mut change.before, &mut change.after]
                .into_iter()
                .flatten()
                .filter(|version| version.place == Place::Git)
            {
                version.place = match version.id {
                    _ if version.size > store.limits.max_file_bytes => TOO_LARGE,
                    // The size differs if a conversion that is no longer configured made the file.
                    Some(id) => objects
                        .read(id)
                        .ok()
                        .filter(|bytes| bytes.len() as u64 == version.size)
                        .map_or(UNREADABLE, |bytes| store.keep(id, &bytes)),
                    None => UNREADABLE,
                };
            }
        });
    }
}

struct Reader<'a> {
    root: &'a Folder,
    hash: Kind,
    store: &'a Store,
}

type Reading = Option<(Stat, Version)>;

impl Reader<'_> {
    /// What is at each suspect's path. Content is stored while `allowance` lasts: tracked files first, then the smallest.
    fn read_all(&self, suspects: Vec<Suspect>, mut allowance: u64) -> Vec<(Suspect, Reading)> {
        let (mut done, mut to_store): (Vec<_>, Vec<_>) =
            suspects.into_par_iter().partition_map(|suspect| {
                let Some(stat) = suspect.stat else {
                    return rayon::iter::Either::Left((suspect, None));
                };
                match self.recognise(&suspect, &stat) {
                    Some(version) => rayon::iter::Either::Left((suspect, Some((stat, version)))),
                    None => rayon::iter::Either::Right((
                        suspect.seed == Seed::Untracked && suspect.known.is_none(),
                        stat,
                        suspect,
                    )),
                }
            });
        to_store.sort_by_key(|(is_untracked, stat, _)| (*is_untracked, stat.size));
        let mut affordable = Vec::new();
        for (_, stat, suspect) in to_store {
            let too_large = stat.size > self.store.limits.max_file_bytes;
            match allowance
                .checked_sub(cost(stat.size))
                .filter(|_| !too_large)
            {
                Some(left) => {
                    allowance = left;
                    affordable.push((suspect, stat));
                }
                None => done.push((
                    suspect,
                    Some((
                        stat,
                        Version::new(&stat, None, if too_large { TOO_LARGE } else { NO_ROOM }),
                    )),
                )),
            }
        }
        done.par_extend(affordable.into_par_iter().map(|(suspect, stat)| {
            let reading = self.capture(&suspect.path, stat);
            (suspect, reading)
        }));
        done
    }

    /// The version, if the file has content that is already known.
    fn recognise(&self, suspect: &Suspect, stat: &Stat) -> Option<Version> {
        let (expected, place) = match (suspect.seed, suspect.known) {
            (Seed::Likely(id), _) if stat.size <= self.store.limits.max_file_bytes => {
                (id, Place::Git)
            }
            (_, Some(known))
                if known.version.size == stat.size && stat.size <= MAX_COMPARED_BYTES =>
            {
                (known.version.id?, known.version.place)
            }
            _ => return None,
        };
        (self.id_of(&suspect.path)? == expected).then(|| Version::new(stat, Some(expected), place))
    }

    fn id_of(&self, path: &RepoPath) -> Option<ObjectId> {
        Some(
            read_content(
                &self.root.holder(path).ok()??,
                path.name(),
                self.hash,
                &Cancel::default(),
            )
            .ok()??
            .id,
        )
    }

    fn capture(&self, path: &RepoPath, stat: Stat) -> Reading {
        let limit = self.store.limits.max_file_bytes;
        match self.root.holder(path).and_then(|folder| {
            folder.map_or(Ok(None), |folder| read_bytes(&folder, path.name(), limit))
        }) {
            Ok(Some((stat, bytes))) => {
                let id = blob_id(self.hash, &bytes);
                Some((
                    stat,
                    Version::new(&stat, Some(id), self.store.capture(id, &bytes)),
                ))
            }
            // It has vanished since the walk.
            Ok(None) => None,
            Err(_) => Some((stat, Version::new(&stat, None, UNREADABLE))),
        }
    }
}
