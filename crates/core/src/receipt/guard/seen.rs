//! Which lines an agent has seen. Its conversation is the evidence, so it does not matter which tool
//! showed a line, in which prompt, or whether the file has been saved again since.

use std::collections::BTreeSet;
use std::path::Path;

use crate::base::json::{apply, record};
use crate::base::path::RepoPath;
use crate::receipt::lines::Wording;

/// Some text of an agent's conversation.
#[apply(record)]
pub struct SeenText {
    /// The text.
    pub text: String,
    /// The file that it is of, if a file tool read or wrote it. It then says nothing of a file of another name.
    pub path: Option<String>,
}

impl SeenText {
    /// Whether a file tool read or wrote it in a file of this name. Pi may take a leading `@` off a path.
    pub(super) fn is_of(&self, path: &RepoPath) -> bool {
        let name = self
            .path
            .as_ref()
            .and_then(|own| Path::new(own).file_name());
        let name = name.unwrap_or_default().as_encoded_bytes();
        name == path.name() || name.strip_prefix(b"@") == Some(path.name())
    }
}

/// Those of the `wanted` lines of the file at `path` that one of `texts` shows.
pub fn among(texts: &[SeenText], path: &RepoPath, wanted: BTreeSet<&Wording>) -> BTreeSet<Wording> {
    let is_of_file = |seen: &&SeenText| seen.path.is_none() || seen.is_of(path);
    let lines = texts
        .iter()
        .filter(is_of_file)
        .flat_map(|seen| seen.text.lines());
    let wordings = lines
        .flat_map(readings)
        .map(|line| Wording::of(line.as_bytes()));
    wordings
        .filter(|wording| wanted.contains(wording))
        .collect()
}

/// A line of output as it is, and without each prefix that `diff`, `cat -n` or `grep` may have given it.
fn readings(line: &str) -> impl Iterator<Item = &str> {
    let line = line.trim_start();
    let without_number = |text| -> Option<&str> {
        let rest = str::trim_start_matches(text, |found: char| found.is_ascii_digit());
        let rest = Some(rest).filter(|rest| rest.len() < text.len())?;
        rest.strip_prefix([':', '-', '\t', ' '])
    };
    let without_name = line.split_once(':').map(|(_, rest)| rest);
    [
        Some(line),
        line.strip_prefix(['+', '-', '<', '>']),
        without_number(line),
        without_name,
        without_name.and_then(without_number),
    ]
    .into_iter()
    .flatten()
}
