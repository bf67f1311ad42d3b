//! The folder that Windows uses gives the same answers as the one that Unix uses.

use std::fs;
use std::os::unix::fs::symlink;

use super::{FileKind, Stat, portable, unix};

const NAMES: [&str; 9] = [
    "file",
    "empty",
    "folder",
    "to-file",
    "to-folder",
    "dangling",
    "missing",
    "caf\u{e9} 1",
    ".",
];

/// What both kinds of folder can know of a file.
fn common(stat: Stat) -> (FileKind, u64, i64) {
    (stat.kind, stat.size, stat.modified.0)
}

macro_rules! answers {
    ($folder:ty, $root:expr) => {{
        let folder = <$folder>::open($root).unwrap().try_clone().unwrap();
        let mut names = folder.names().unwrap();
        names.sort();
        let of_each = NAMES.map(str::as_bytes).map(|name| {
            (
                folder.stat(name).unwrap().map(common),
                folder.child(name).unwrap().is_some(),
                folder.open_file(name).unwrap().map(|open| common(open.1)),
                folder.read_link(name).unwrap(),
            )
        });
        (names, of_each)
    }};
}

#[test]
fn both_folders_agree_on_every_kind_of_entry() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path();
    for (name, text) in [("file", "text"), ("empty", ""), ("caf\u{e9} 1", "x")] {
        fs::write(root.join(name), text).unwrap();
    }
    fs::create_dir(root.join("folder")).unwrap();
    for (name, target) in [
        ("to-file", "file"),
        ("to-folder", "folder"),
        ("dangling", "no/such"),
    ] {
        symlink(target, root.join(name)).unwrap();
    }
    let expected = answers!(unix::Folder, root);
    assert_eq!(expected.0.len(), 7);
    assert_eq!(answers!(portable::Folder, root), expected);
}

#[test]
fn a_name_that_windows_would_take_for_a_path_is_absent() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = portable::Folder::open(scratch.path()).unwrap();
    for name in ["..\\outside", "C:other", "file:stream"] {
        fs::write(scratch.path().join(name), "").unwrap();
        assert_eq!(folder.stat(name.as_bytes()).unwrap(), None, "{name}");
    }
}
