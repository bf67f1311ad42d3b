//! Git's line-ending conversion and filters, which make a file on disk differ from its blob.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bstr::ByteSlice;
use gix_attributes::StateRef;
use gix_attributes::parse::Kind;
use gix_glob::Pattern;
use gix_glob::pattern::Case;
use gix_glob::wildmatch::Mode;
use gix_hash::ObjectId;
use itertools::Itertools;

use super::program::{Git, quote};
use super::{Repository, config, parse_id, read_rules_file};
use crate::base::env;
use crate::base::error::{IoContext, fail};
use crate::base::path::RepoPath;
use crate::{Cancel, Result};

/// The attributes that can change a file's bytes without changing its size.
const FILTER_ATTRIBUTES: [&str; 3] = ["filter", "ident", "working-tree-encoding"];

/// Which conversions may apply to some paths. It errs towards yes, because its only use is to spare
/// work where none applies: a rule counts even if a later one takes it back.
#[derive(Debug, Default, PartialEq)]
pub struct Conversions {
    pub line_endings: bool,
    /// A clean filter (LFS among them), `ident` or `working-tree-encoding`.
    pub filters: bool,
    /// The patterns of the rules behind `filters`: those that count from the root, and the others by their folders.
    top_patterns: Vec<Pattern>,
    nested_patterns: BTreeMap<RepoPath, Vec<Pattern>>,
    ignores_case: bool,
}

/// One line of an attributes file.
struct Rule {
    folder: RepoPath,
    subject: Kind,
    /// The attributes and macros that it turns on or gives a value.
    sets: Vec<String>,
}

impl Conversions {
    pub fn around<'a>(
        repository: &Repository,
        paths: impl IntoIterator<Item = &'a RepoPath>,
    ) -> Self {
        let folders: BTreeSet<&[u8]> = paths
            .into_iter()
            .flat_map(RepoPath::folders)
            .chain([&b""[..]])
            .collect();
        let inside = folders.into_iter().map(RepoPath::from).map(|folder| {
            let file = folder.join(b".gitattributes").under(&repository.root);
            (folder, file)
        });
        let outside = [
            Some(repository.common_dir.join("info/attributes")),
            Some(config::system_attributes()),
            repository.settings.attributes_file.clone(),
        ];
        let outside = outside.into_iter().flatten();
        let files = inside.chain(outside.map(|file| (RepoPath::default(), file)));
        let rules = Vec::from_iter(files.flat_map(|(folder, file)| read_rules(&folder, &file)));

        let names = filter_names(&rules);
        let mut found = Self {
            line_endings: repository.settings.auto_crlf,
            ignores_case: repository.settings.ignore_case,
            ..Self::default()
        };
        for rule in &rules {
            found.line_endings |= rule.sets_any(&["text", "eol", "crlf"]);
            if let Kind::Pattern(pattern) = &rule.subject
                && rule.sets_any(&names)
            {
                let patterns = match rule.folder.bytes() {
                    [] => &mut found.top_patterns,
                    _ => found
                        .nested_patterns
                        .entry(rule.folder.clone())
                        .or_default(),
                };
                patterns.push(pattern.clone());
                found.filters = true;
            }
        }
        found
    }

    /// Whether a file's blob can differ from its bytes.
    pub fn can_alter(&self, has_cr: bool) -> bool {
        self.filters || (self.line_endings && has_cr)
    }

    /// Whether one of the `filters` may apply to `path`, which is spelled as in the index.
    pub fn may_filter(&self, path: &[u8]) -> bool {
        let case = match self.ignores_case {
            true => Case::Fold,
            false => Case::Sensitive,
        };
        let matches = |patterns: &[Pattern], below: &[u8]| {
            let name_start = memchr::memrchr(b'/', below).map(|slash| slash + 1);
            let (below, mode) = (below.as_bstr(), Mode::NO_MATCH_SLASH_LITERAL);
            patterns.iter().any(|pattern| {
                pattern.matches_repo_relative_path(below, name_start, Some(false), case, mode)
            })
        };
        matches(&self.top_patterns, path)
            || memchr::memchr_iter(b'/', path).any(|slash| {
                let patterns = self.nested_patterns.get(&path[..slash]);
                patterns.is_some_and(|patterns| matches(patterns, &path[slash + 1..]))
            })
    }
}

impl Rule {
    fn sets_any(&self, names: &[&str]) -> bool {
        self.sets.iter().any(|name| names.contains(&&name[..]))
    }
}

/// The rules of an attributes file in `folder`. Git passes over the lines that cannot be parsed too.
fn read_rules(folder: &RepoPath, file: &Path) -> Vec<Rule> {
    let text = read_rules_file(file).unwrap_or_default();
    let rules = gix_attributes::parse(&text).flatten();
    let rules = rules.map(|(subject, assignments, _)| Rule {
        folder: folder.clone(),
        subject,
        sets: assignments
            .flatten()
            .filter(|found| matches!(found.state, StateRef::Set | StateRef::Value(_)))
            .map(|found| found.name.as_str().into())
            .collect(),
    });
    rules.collect()
}

/// The [`FILTER_ATTRIBUTES`], and the macros that lead to one of them.
fn filter_names(rules: &[Rule]) -> Vec<&str> {
    let mut names = Vec::from(FILTER_ATTRIBUTES);
    while let Some(next) = rules.iter().find_map(|rule| match &rule.subject {
        Kind::Macro(name) if !names.contains(&name.as_str()) && rule.sets_any(&names) => Some(name),
        _ => None,
    }) {
        names.push(next.as_str());
    }
    names
}

/// The blob id that git would store for each file, from one git process that writes nothing to the repository.
pub fn stored_ids(
    repository: &Repository,
    paths: &[&RepoPath],
    cancel: &Cancel,
) -> Result<Vec<ObjectId>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    // The LFS filter keeps a copy of what it cleans.
    let lfs = tempfile::tempdir().on("create a folder in", env::temp_dir())?;
    let git = Git::at(&repository.root)
        .args(["-c".into(), format!("lfs.storage={}", lfs.path().display())]);
    let list: String = paths
        .iter()
        .map(|path| quote(path.bytes()) + "\n")
        .collect();
    let output = git
        .args(["hash-object", "--stdin-paths"])
        .input(list.into_bytes())
        .run(cancel)?;
    let ids: Vec<ObjectId> = output.lines().map(parse_id).collect::<Result<_>>()?;
    if ids.len() != paths.len() {
        fail!(
            Git,
            "git hash-object answered for {} of {} files",
            ids.len(),
            paths.len()
        );
    }
    Ok(ids)
}

/// Those of `paths` that git runs through a filter or re-encodes, so that a patch of their bytes does not apply.
pub fn filtered(repository: &Repository, paths: &[&RepoPath]) -> Result<BTreeSet<RepoPath>> {
    if paths.is_empty() || !Conversions::around(repository, paths.iter().copied()).filters {
        return Ok(BTreeSet::new());
    }
    let list = paths
        .iter()
        .flat_map(|path| [path.bytes(), b"\0"])
        .flatten()
        .copied()
        .collect();
    let git = Git::at(&repository.root).args([
        "check-attr",
        "-z",
        "--stdin",
        "filter",
        "ident",
        "working-tree-encoding",
    ]);
    let output = git.input(list).run(&Cancel::default())?;
    let answers = output.split_str("\0").tuples();
    Ok(answers
        .filter(|(_, _, value)| !matches!(*value, b"unspecified" | b"unset"))
        .map(|(path, _, _)| path.into())
        .collect())
}
