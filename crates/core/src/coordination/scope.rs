//! Write scopes: the paths that a task says it will write.
//!
//! A scope is a list of globs, relative to the task's folder. `*` does not cross `/`, `**` does, and a
//! final `/` means everything below.
//!
//! ```
//! use std::path::Path;
//! use subagents_core::coordination::scope::WriteScope;
//!
//! let scope = |glob: &str| WriteScope::new(Path::new("/project"), &[glob.to_owned()]);
//! assert!(scope("src/*.rs")?.allows(Path::new("/project/src/lib.rs")));
//! assert!(!scope("src/*.rs")?.allows(Path::new("/project/src/git/mod.rs")));
//! assert!(scope("src/**")?.is_disjoint(&scope("docs/")?));
//! assert!(!scope("src/**")?.is_disjoint(&scope("**/*.md")?));
//! # Ok::<(), subagents_core::Error>(())
//! ```

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use globset::{Glob, GlobBuilder, GlobSet};
use itertools::Itertools;

use crate::base::error::fail;
use crate::{Code, Result};

const MAX_GLOBS: usize = 256;
const MAX_GLOB_BYTES: usize = 1024;
const MAX_BRACES: usize = 16;
const SPECIAL: [char; 8] = ['*', '?', '[', ']', '{', '}', '\\', ','];

/// The paths that a task may write.
#[derive(Debug, Clone)]
pub struct WriteScope {
    patterns: Vec<Pattern>,
    /// The text that each pattern's paths start with, and the reversed text that they end with. Both
    /// lists are sorted, so that two scopes are compared in one pass and not pattern by pattern.
    starts: Vec<Affix>,
    ends: Vec<Affix>,
}

/// Some text, and the number of its pattern.
type Affix = (String, usize);

#[derive(Debug, Clone)]
struct Pattern {
    base: PathBuf,
    glob: Glob,
    /// Most scopes are only ever compared, which needs no matcher.
    matcher: OnceLock<Option<GlobSet>>,
    /// The whole absolute pattern, a name at a time.
    segments: Vec<Segment>,
}

/// What is certain of the names that one part of a pattern matches. In lower case, since a file system may fold case.
#[derive(Debug, Clone)]
enum Segment {
    Literal(String),
    /// One name, with this start and end.
    Wildcard {
        start: String,
        end: String,
    },
    /// Any number of names.
    Unknown,
}

/// Refuses a glob that is too large to compile quickly.
pub(crate) fn check_glob(glob: &str) -> Result<()> {
    if glob.len() > MAX_GLOB_BYTES || glob.matches('{').count() > MAX_BRACES {
        fail!(
            Limit,
            "a glob may have {MAX_GLOB_BYTES} bytes and {MAX_BRACES} pairs of braces"
        );
    }
    Ok(())
}

impl WriteScope {
    /// Compiles `globs` for a task whose real folder is `cwd`.
    pub fn new(cwd: &Path, globs: &[String]) -> Result<Self> {
        if globs.len() > MAX_GLOBS {
            fail!(
                Limit,
                "writes has {} globs; the limit is {MAX_GLOBS}",
                globs.len()
            );
        }
        let patterns: Vec<Pattern> = globs
            .iter()
            .map(|glob| Pattern::new(cwd, glob).map_err(|error| error.about("writes")))
            .collect::<Result<_>>()?;
        let sorted =
            |affix: fn(&Pattern) -> String| patterns.iter().map(affix).zip(0..).sorted().collect();
        Ok(Self {
            starts: sorted(Pattern::start),
            ends: sorted(Pattern::reversed_end),
            patterns,
        })
    }

    /// Whether the scope holds a real, absolute path.
    pub fn allows(&self, path: &Path) -> bool {
        self.patterns.iter().any(|pattern| {
            let matcher = || {
                pattern
                    .matcher
                    .get_or_init(|| GlobSet::new([&pattern.glob]).ok())
            };
            path.strip_prefix(&pattern.base).is_ok_and(|rest| {
                matcher()
                    .as_ref()
                    .is_some_and(|matcher| matcher.is_match(rest))
            })
        })
    }

    /// Whether no path can be in both scopes. In doubt, false.
    pub fn is_disjoint(&self, other: &Self) -> bool {
        let can_overlap = |ours: usize, theirs: usize| {
            !are_disjoint(
                &self.patterns[ours].segments,
                &other.patterns[theirs].segments,
            )
        };
        !any_related(&self.starts, &other.starts, |_, _| true)
            || !any_related(&self.ends, &other.ends, |_, _| true)
            || !any_related(&self.starts, &other.starts, can_overlap)
    }
}

impl Pattern {
    fn new(cwd: &Path, glob: &str) -> Result<Self> {
        check_glob(glob)?;
        if Path::new(glob).has_root() || glob.starts_with('!') {
            fail!(
                Invalid,
                "'{glob}' must be relative to the task's cwd, and cannot be negated"
            );
        }
        let mut base = cwd.to_owned();
        let mut parts: Vec<&str> = glob
            .split('/')
            .filter(|part| !matches!(*part, "" | "."))
            .collect();
        while parts.first() == Some(&"..") {
            parts.remove(0);
            base.pop();
        }
        if parts.contains(&"..") {
            fail!(Invalid, "'{glob}' may have '..' only at its start");
        }
        if parts.is_empty() || glob.ends_with('/') {
            parts.push("**");
        }
        let invalid = |error: globset::Error| Code::Invalid.error(error.to_string());
        let compiled = GlobBuilder::new(&parts.join("/"))
            .literal_separator(true)
            .backslash_escape(true)
            .build()
            .map_err(invalid)?;

        let mut segments: Vec<Segment> = base
            .iter()
            .map(|name| Segment::Literal(name.to_string_lossy().to_lowercase()))
            .collect();
        for part in parts {
            // A class, an escape or a brace left open can hold a `/`, so nothing from here on is certain.
            if part.contains(['[', '\\']) || part.matches('{').count() != part.matches('}').count()
            {
                segments.push(Segment::Unknown);
                break;
            }
            segments.push(Segment::of(&part.to_lowercase()));
        }
        Ok(Self {
            base,
            glob: compiled,
            matcher: OnceLock::new(),
            segments,
        })
    }

    fn start(&self) -> String {
        let mut text = String::new();
        for segment in &self.segments {
            match segment {
                Segment::Literal(name) => text.extend([name, "/"]),
                Segment::Wildcard { start, .. } => return text + start,
                Segment::Unknown => break,
            }
        }
        text
    }

    fn reversed_end(&self) -> String {
        let mut text = String::new();
        for segment in self.segments.iter().rev() {
            match segment {
                Segment::Literal(name) => text.extend(name.chars().rev().chain(['/'])),
                Segment::Wildcard { end, .. } => {
                    return text.chars().chain(end.chars().rev()).collect();
                }
                Segment::Unknown => break,
            }
        }
        text
    }
}

impl Segment {
    fn of(part: &str) -> Self {
        match (part.find(SPECIAL), part.rfind(SPECIAL)) {
            _ if part.contains("**") => Self::Unknown,
            (Some(first), Some(last)) => Self::Wildcard {
                start: part[..first].into(),
                end: part[last + 1..].into(),
            },
            _ => Self::Literal(part.into()),
        }
    }

    fn excludes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Literal(left), Self::Literal(right)) => left != right,
            (Self::Literal(name), Self::Wildcard { start, end })
            | (Self::Wildcard { start, end }, Self::Literal(name)) => {
                !name.starts_with(start) || !name.ends_with(end)
            }
            (
                Self::Wildcard { start, end },
                Self::Wildcard {
                    start: other_start,
                    end: other_end,
                },
            ) => {
                !(start.starts_with(other_start) || other_start.starts_with(start))
                    || !(end.ends_with(other_end) || other_end.ends_with(end))
            }
            _ => false,
        }
    }
}

/// Whether `test` holds for some two patterns, one from each list, of which one's affix begins with the other's.
fn any_related(left: &[Affix], right: &[Affix], test: impl Fn(usize, usize) -> bool) -> bool {
    // For each side, the affixes so far that the current one begins with.
    let mut open: [Vec<&Affix>; 2] = Default::default();
    let mut merged = left
        .iter()
        .map(|affix| (affix, 0))
        .merge(right.iter().map(|affix| (affix, 1)));
    merged.any(|(affix, side)| {
        for stack in &mut open {
            while stack.pop_if(|top| !affix.0.starts_with(&top.0)).is_some() {}
        }
        open[side].push(affix);
        open[1 - side].iter().any(|other| {
            if side == 0 {
                test(affix.1, other.1)
            } else {
                test(other.1, affix.1)
            }
        })
    })
}

/// Names line up from each end as far as the first unknown stretch; one pair that cannot match decides.
fn are_disjoint(left: &[Segment], right: &[Segment]) -> bool {
    let is_known = |segment: &Segment| !matches!(segment, Segment::Unknown);
    let differ = |pairs: &mut dyn Iterator<Item = (&Segment, &Segment)>| {
        pairs
            .take_while(|(left, right)| is_known(left) && is_known(right))
            .any(|(left, right)| left.excludes(right))
    };
    let too_short = |short: &[Segment], long: &[Segment]| {
        short.iter().all(is_known)
            && short.len() < long.iter().filter(|segment| is_known(segment)).count()
    };
    differ(&mut left.iter().zip(right))
        || differ(&mut left.iter().rev().zip(right.iter().rev()))
        || too_short(left, right)
        || too_short(right, left)
}
