//! Paths inside a repository, and the order in which JavaScript sorts them.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

/// The deepest that folders may nest inside a repository.
pub const MAX_FOLDER_DEPTH: usize = 256;

/// A path from a repository's root as git holds it: bytes, separated by `/`.
///
/// It displays with U+FFFD for bytes that are not UTF-8. In JSON such a path is that text, a NUL
/// and the bytes in hex, so that no two paths collide and each can be read back.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, ts_rs::TS)]
#[ts(type = "string")]
pub struct RepoPath(Vec<u8>);

impl RepoPath {
    /// The path of `path` from `root`, if it lies below it.
    pub fn between(root: &Path, path: &Path) -> Option<Self> {
        let rest = path
            .strip_prefix(root)
            .ok()
            .filter(|rest| !rest.as_os_str().is_empty())?;
        Some(rest.iter().fold(Self::default(), |path, part| {
            path.join(part.as_encoded_bytes())
        }))
    }

    /// The path's bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// This path followed by `rest`.
    pub fn join(&self, rest: &[u8]) -> Self {
        if self.0.is_empty() || rest.is_empty() {
            Self([&self.0, rest].concat())
        } else {
            Self([&self.0, &b"/"[..], rest].concat())
        }
    }

    /// What is left of this path below `folder`, if it lies there.
    pub fn below(&self, folder: &Self) -> Option<&[u8]> {
        if folder.0.is_empty() {
            Some(&self.0)
        } else {
            self.0.strip_prefix(folder.bytes())?.strip_prefix(b"/")
        }
    }

    /// The folders that hold this path, outermost first, without the root.
    pub fn folders(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        memchr::memchr_iter(b'/', &self.0).map(|end| &self.0[..end])
    }

    /// Whether this path, or a folder that holds it, is one of `places`.
    pub fn is_within(&self, places: &BTreeSet<Self>) -> bool {
        !places.is_empty()
            && (places.contains(self) || self.folders().any(|folder| places.contains(folder)))
    }

    /// The range of the paths below this one, in a sorted collection.
    pub fn descendants(&self) -> (Bound<Self>, Bound<Self>) {
        let followed_by = |byte: u8| Self([&self.0[..], &[byte]].concat());
        match self.0.is_empty() {
            true => (Bound::Excluded(self.clone()), Bound::Unbounded),
            false => (
                Bound::Included(followed_by(b'/')),
                Bound::Excluded(followed_by(b'/' + 1)),
            ),
        }
    }

    /// Takes this path, and all below it, out of `map`.
    pub fn remove_subtree<T>(&self, map: &mut BTreeMap<Self, T>) -> Vec<T> {
        let own = map.remove(self);
        let below = map.extract_if(self.descendants(), |_, _| true);
        own.into_iter()
            .chain(below.map(|(_, value)| value))
            .collect()
    }

    /// This path with `suffix` added to its last part.
    pub fn with_suffix(&self, suffix: &str) -> Self {
        Self([&self.0, suffix.as_bytes()].concat())
    }

    /// The last part of the path.
    pub fn name(&self) -> &[u8] {
        self.0
            .rsplit_once_str("/")
            .map_or(&self.0, |(_, name)| name)
    }

    /// Where this path is on disk under `root`.
    pub fn under(&self, root: &Path) -> PathBuf {
        self.0
            .split_str("/")
            .filter(|_| !self.0.is_empty())
            .fold(root.to_owned(), |path, part| {
                path.join(part.to_os_str_lossy())
            })
    }
}

impl From<&[u8]> for RepoPath {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }
}

impl Borrow<[u8]> for RepoPath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&String::from_utf8_lossy(&self.0))
    }
}

impl serde::Serialize for RepoPath {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.to_str() {
            Ok(text) => serializer.serialize_str(text),
            Err(_) => serializer.collect_str(&format_args!("{self}\0{}", hex::encode(&self.0))),
        }
    }
}

impl<'de> serde::Deserialize<'de> for RepoPath {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        match text.split_once('\0') {
            Some((_, bytes)) => hex::decode(bytes)
                .map(Self)
                .map_err(serde::de::Error::custom),
            None => Ok(Self(text.into_bytes())),
        }
    }
}

/// Compares as `Array.prototype.sort` does: by UTF-16 unit.
pub fn js_order(left: &str, right: &str) -> Ordering {
    left.encode_utf16().cmp(right.encode_utf16())
}

/// The paths as text, in [`js_order`].
pub fn sorted_names<T: ToString>(paths: impl IntoIterator<Item = T>) -> Vec<String> {
    let mut names: Vec<String> = paths.into_iter().map(|path| path.to_string()).collect();
    names.sort_by(|left, right| js_order(left, right));
    names
}

/// The real path of `path`, whose end need not exist yet. A dangling symlink is followed, as a write would.
pub fn real_path(path: &Path) -> PathBuf {
    fn resolve(path: &Path, links_left: u8) -> PathBuf {
        if let Ok(real) = dunce::canonicalize(path) {
            return without_long_prefix(real);
        }
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return path.to_owned();
        };
        let parent = resolve(parent, links_left);
        match parent.join(name).read_link() {
            Ok(target) if links_left > 0 => resolve(&parent.join(target), links_left - 1),
            _ => parent.join(name),
        }
    }
    // No system opens a path of more parts, so it has no other name.
    if path.components().count() > 2048 {
        path.to_owned()
    } else {
        resolve(path, 40)
    }
}

/// On Windows, `dunce` leaves `\\?\` before a path of more than 260 characters, which then does not
/// start with its own project's root. The standard library adds the prefix wherever it is needed.
fn without_long_prefix(real: PathBuf) -> PathBuf {
    let plain = real.to_str().and_then(|text| text.strip_prefix(r"\\?\"));
    match plain.filter(|plain| plain.len() > 255 && plain.get(1..3) == Some(r":\")) {
        Some(plain) => plain.into(),
        None => real,
    }
}

/// A path as text, for records.
pub(crate) fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// A name as one word of a message or command: as it is if it is plain, else quoted as JSON.
pub(crate) fn word(name: &str) -> String {
    let plain = !name.starts_with('-')
        && !name
            .contains(|found: char| found.is_whitespace() || found.is_control() || found == '"');
    if plain {
        name.to_owned()
    } else {
        crate::base::json::text(&name)
    }
}

/// The first few names as a list, and how many more there are.
pub(crate) fn some_of<T: AsRef<str>>(names: &[T], most: usize) -> String {
    let listed = names
        .iter()
        .take(most)
        .map(|name| word(name.as_ref()))
        .collect::<Vec<_>>()
        .join(", ");
    if names.len() > most {
        format!("{listed} and {} more", names.len() - most)
    } else {
        listed
    }
}

/// The innermost of `checkouts` that holds `path`, and the path from its root.
pub(crate) fn innermost<'a, 'b, T>(
    checkouts: &'a BTreeMap<RepoPath, T>,
    path: &'b RepoPath,
) -> Option<(&'a RepoPath, &'b [u8])> {
    let (prefix, _) = path
        .folders()
        .rev()
        .chain([&b""[..]])
        .find_map(|folder| checkouts.get_key_value(folder))?;
    Some((prefix, path.below(prefix)?))
}
