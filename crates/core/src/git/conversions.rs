//! Git's line-ending conversion and filters, which make a file on disk differ from its blob.

use std::collections::BTreeSet;
use std::path::Path;

use bstr::ByteSlice;
use gix_hash::ObjectId;
use itertools::Itertools;

use super::program::{Git, quote};
use super::{Repository, config, parse_id, read_rules_file};
use crate::base::env;
use crate::base::error::{IoContext, fail};
use crate::base::path::RepoPath;
use crate::{Cancel, Result};

/// Which conversions may apply to some paths. It errs towards yes: patterns are not matched, because
/// its only use is to spare repositories without any such attribute a git process.
#[derive(Debug, Default)]
pub struct Conversions {
    pub line_endings: bool,
    /// A clean filter (LFS among them), `ident` or `working-tree-encoding`.
    pub filters: bool,
}

impl Conversions {
    pub fn around<'a>(
        repository: &Repository,
        paths: impl IntoIterator<Item = &'a RepoPath>,
    ) -> Self {
        let mut found = Self {
            line_endings: repository.settings.auto_crlf,
            filters: false,
        };
        let folders: BTreeSet<&[u8]> = paths
            .into_iter()
            .flat_map(RepoPath::folders)
            .chain([&b""[..]])
            .collect();
        for folder in folders {
            found.note(
                &RepoPath::from(folder)
                    .join(b".gitattributes")
                    .under(&repository.root),
            );
        }
        found.note(&repository.common_dir.join("info/attributes"));
        found.note(&config::system_attributes());
        if let Some(file) = &repository.settings.attributes_file {
            found.note(file);
        }
        found
    }

    /// Whether a file's blob can differ from its bytes.
    pub fn can_alter(&self, has_cr: bool) -> bool {
        self.filters || (self.line_endings && has_cr)
    }

    fn note(&mut self, file: &Path) {
        let Some(text) = read_rules_file(file) else {
            return;
        };
        let rules = text
            .lines()
            .filter(|line| !line.trim_ascii_start().starts_with(b"#"));
        for attribute in rules.flat_map(|rule| rule.fields().skip(1)) {
            match attribute
                .split_once_str("=")
                .map_or(attribute, |(name, _)| name)
            {
                b"text" | b"eol" | b"crlf" => self.line_endings = true,
                b"filter" | b"ident" | b"working-tree-encoding" => self.filters = true,
                _ => {}
            }
        }
    }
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
