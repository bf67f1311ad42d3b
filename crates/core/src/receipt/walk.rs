//! The last known state of a work tree, and the parallel walk that finds where the disk differs from it.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Mutex, PoisonError};

use bstr::ByteSlice;
use ignore::gitignore::Gitignore;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::ignores::{self, Ignores, MAX_IGNORE_BYTES};
use super::seeds::{Seed, Seeds};
use super::version::{Place, Version};
use crate::base::path::RepoPath;
use crate::disk::{FileKind, Folder, Moment, Stat, read_bytes};
use crate::git::trees::check_depth;

#[derive(Clone, Copy)]
pub struct Known {
    pub stat: Stat,
    /// Whether the same stat data proves the same content.
    pub settled: bool,
    pub version: Version,
}

/// One folder. A file that it has is followed even where it is ignored.
#[derive(Default)]
pub struct Node {
    /// `None` for a file that is to be followed, and has not been seen yet.
    files: BTreeMap<Vec<u8>, Option<Known>>,
    folders: FxHashMap<Vec<u8>, Node>,
    /// The names that the last walk passed over as ignored.
    hidden: FxHashSet<Vec<u8>>,
    /// Whether the last walk did not list this folder, because it is ignored as a whole.
    unlisted: bool,
    rules: Option<(Option<Stat>, Gitignore)>,
}

impl Node {
    /// The entry of `path`, which is followed from now on.
    pub fn entry(&mut self, path: &[u8]) -> &mut Option<Known> {
        match path.split_once_str("/") {
            None => self.files.entry(path.to_vec()).or_default(),
            Some((name, rest)) => {
                if !self.folders.contains_key(name) {
                    self.folders.insert(name.to_vec(), Self::default());
                }
                self.folders
                    .get_mut(name)
                    .expect("it was just inserted")
                    .entry(rest)
            }
        }
    }

    pub fn follows(&self, path: &[u8]) -> bool {
        match path.split_once_str("/") {
            None => self.files.contains_key(path),
            Some((name, rest)) => self
                .folders
                .get(name)
                .is_some_and(|node| node.follows(rest)),
        }
    }
}

/// A path whose stat data does not show it to be as it was.
pub struct Suspect {
    pub path: RepoPath,
    pub known: Option<Known>,
    /// `None` if there is no file any more.
    pub stat: Option<Stat>,
    pub seed: Seed,
    /// Whether it may have been there all along, out of the last walk's sight.
    pub was_hidden: bool,
}

#[derive(Default)]
pub struct Findings {
    pub suspects: Vec<Suspect>,
    pub empty_folders: Vec<RepoPath>,
    /// Why a part of the tree could not be seen.
    pub blind_spot: Option<String>,
}

pub struct Walk<'a> {
    /// Empty but for the first scan.
    pub seeds: &'a Seeds,
    pub started: Moment,
    pub ignore_case: bool,
    pub findings: Mutex<Findings>,
}

/// Where a walk is.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    pub path: &'a RepoPath,
    pub ignores: Option<&'a Ignores<'a>>,
    /// Whether all here is ignored, so that only followed files count.
    pub ignored: bool,
    pub was_hidden: bool,
    /// The rest of the one path to look at, if the walk is not of everything.
    pub only: Option<&'a [u8]>,
}

impl Walk<'_> {
    pub fn folder(&self, node: &mut Node, folder: &Folder, at: Position) {
        if let Err(error) = check_depth(at.path)
            .map_err(io::Error::other)
            .and_then(|()| self.try_folder(node, folder, at))
        {
            self.found(|findings| {
                findings.blind_spot = Some(format!("cannot read the folder '{}': {error}", at.path))
            });
        }
    }

    fn try_folder(&self, node: &mut Node, folder: &Folder, at: Position) -> io::Result<()> {
        let only = at.only.map(|path| {
            path.split_once_str("/")
                .map_or((path, None), |(name, rest)| (name, Some(rest)))
        });
        let names = match only {
            Some((name, _)) => vec![name.to_vec()],
            None if at.ignored => node
                .files
                .keys()
                .chain(
                    node.folders
                        .keys()
                        .filter(|name| !node.files.contains_key(*name)),
                )
                .cloned()
                .collect(),
            None => folder.names()?,
        };
        let has = |name: &[u8]| {
            !at.ignored
                && if only.is_some() {
                    matches!(folder.stat(name), Ok(Some(_)))
                } else {
                    names.iter().any(|listed| listed == name)
                }
        };
        if !at.ignored && names.is_empty() {
            self.found(|findings| findings.empty_folders.push(at.path.clone()));
        }
        self.refresh_rules(node, folder, has(b".gitignore"));
        // A repository inside another has only its own rules.
        let outer = at
            .ignores
            .filter(|_| at.path.bytes().is_empty() || !has(b".git"));
        let own = node.rules.as_ref().map(|(_, rules)| Ignores {
            rules,
            folder: at.path,
            outer,
        });
        let ignores = own.as_ref().or(outer);
        let is_ignored = |path: &RepoPath, is_folder| {
            at.ignored || ignores.is_some_and(|ignores| ignores.hide(path, is_folder))
        };

        let was_hidden = |name: &[u8]| at.was_hidden || node.unlisted || node.hidden.contains(name);
        let (mut hidden, mut files_seen, mut entered) =
            (Vec::new(), Vec::new(), FxHashMap::default());
        for name in names.iter().filter(|name| name.as_slice() != b".git") {
            let Some(stat) = folder.stat(name)? else {
                continue;
            };
            if stat.kind == FileKind::Folder {
                let path = at.path.join(name);
                match (is_ignored(&path, true), node.folders.contains_key(name)) {
                    (true, false) => hidden.push(name.clone()),
                    (ignored, _) => {
                        drop(entered.insert(name.as_slice(), (path, ignored, was_hidden(name))))
                    }
                }
            } else if stat.kind.has_content() && only.is_none_or(|(_, rest)| rest.is_none()) {
                let entry = node.files.get_mut(name);
                files_seen.extend(entry.is_some().then_some(name.as_slice()));
                if matches!(entry, Some(Some(known)) if known.settled && known.stat == stat) {
                    continue;
                }
                let path = at.path.join(name);
                match (entry, self.seeds.of(&path, &stat)) {
                    (None, _) if is_ignored(&path, false) => hidden.push(name.clone()),
                    (Some(entry), Seed::Committed(id)) => {
                        *entry = Some(Known {
                            stat,
                            settled: true,
                            version: Version::new(&stat, Some(id), Place::Git),
                        });
                    }
                    (entry, seed) => {
                        let known = entry.and_then(|entry| *entry);
                        let suspect = Suspect {
                            path,
                            known,
                            stat: Some(stat),
                            seed,
                            was_hidden: was_hidden(name),
                        };
                        self.found(|findings| findings.suspects.push(suspect));
                    }
                }
            }
        }

        let is_due = |name: &[u8], as_file: bool| {
            only.is_none_or(|(only, rest)| only == name && rest.is_none() == as_file)
        };
        if files_seen.len() < node.files.len() {
            let files_seen = FxHashSet::from_iter(files_seen);
            let gone = node.files.extract_if(.., |name, _| {
                is_due(name, true) && !files_seen.contains(name.as_slice())
            });
            gone.for_each(|(name, known)| self.report_gone(at.path.join(&name), known));
        }
        let gone = node
            .folders
            .extract_if(|name, _| is_due(name, false) && !entered.contains_key(name.as_slice()));
        gone.for_each(|(name, inner)| self.report_folder_gone(&at.path.join(&name), inner));
        if only.is_none() {
            (node.hidden, node.unlisted) = (FxHashSet::default(), at.ignored);
        }
        node.hidden.extend(hidden);

        entered.retain(|name, _| is_due(name, false));
        for name in entered.keys() {
            if !node.folders.contains_key(*name) {
                node.folders.insert(name.to_vec(), Node::default());
            }
        }
        let inner: Vec<_> = node
            .folders
            .iter_mut()
            .filter_map(|(name, inner)| Some((name, inner, entered.get(name.as_slice())?)))
            .collect();
        inner.into_par_iter().with_max_len(1).try_for_each(
            |(name, inner, (path, ignored, was_hidden))| {
                match folder.child(name)? {
                    Some(child) => {
                        let only = only.and_then(|(_, rest)| rest);
                        self.folder(
                            inner,
                            &child,
                            Position {
                                path,
                                ignores,
                                ignored: *ignored,
                                was_hidden: *was_hidden,
                                only,
                            },
                        );
                    }
                    None => self.report_folder_gone(path, std::mem::take(inner)),
                }
                Ok(())
            },
        )
    }

    fn refresh_rules(&self, node: &mut Node, folder: &Folder, has_file: bool) {
        // Git does not follow a `.gitignore` that is a symlink.
        let stat = has_file
            .then(|| folder.stat(b".gitignore").ok()?)
            .flatten()
            .filter(|stat| stat.kind != FileKind::Symlink);
        if stat.is_none() || node.rules.as_ref().is_none_or(|(known, _)| *known != stat) {
            let read =
                stat.and_then(|_| read_bytes(folder, b".gitignore", MAX_IGNORE_BYTES).ok()?);
            node.rules = read.map(|(stat, text)| {
                (
                    stat.is_older_than(self.started).then_some(stat),
                    ignores::compile(&text, self.ignore_case),
                )
            });
        }
    }

    fn report_gone(&self, path: RepoPath, known: Option<Known>) {
        if known.is_some() {
            self.found(|findings| {
                findings.suspects.push(Suspect {
                    path,
                    known,
                    stat: None,
                    seed: Seed::Untracked,
                    was_hidden: false,
                })
            });
        }
    }

    fn report_folder_gone(&self, path: &RepoPath, node: Node) {
        node.files
            .into_iter()
            .for_each(|(name, known)| self.report_gone(path.join(&name), known));
        node.folders
            .into_iter()
            .for_each(|(name, inner)| self.report_folder_gone(&path.join(&name), inner));
    }

    fn found(&self, add: impl FnOnce(&mut Findings)) {
        add(&mut self.findings.lock().unwrap_or_else(PoisonError::into_inner));
    }
}
