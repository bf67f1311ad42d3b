//! Three-way merges of file contents.

use git2::MergeFileInput;

/// Both sides' changes to `base`, or `None` if they conflict. Binary files merge only if a side is unchanged.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if ours == base || ours == theirs {
        return Some(theirs.to_vec());
    }
    if theirs == base {
        return Some(ours.to_vec());
    }
    if [base, ours, theirs].iter().any(|bytes| bytes.contains(&0)) {
        return None;
    }
    let [base, ours, theirs] = [base, ours, theirs].map(|bytes| {
        let mut input = MergeFileInput::new();
        input.content(bytes);
        input
    });
    crate::git::library::start();
    let merged = git2::merge_file(&base, &ours, &theirs, None)
        .ok()
        .filter(git2::MergeFileResult::is_automergeable)?;
    Some(merged.content().to_vec())
}
