//! Rehearses the git commands with which pi-subagents captures a worktree's patch and checks it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::recorder::{Recorder, reply_of};
use super::saved_index::SavedIndex;
use super::stamp::{Stamp, is_rules_file};
use super::{Environment, Rehearsal, Reply};
use crate::base::env;
use crate::base::error::{IoContext, fail};
use crate::base::path::RepoPath;
use crate::git::Repository;
use crate::git::conversions::Conversions;
use crate::git::index::{self, Index};
use crate::worktree::{FileState, TreeState};
use crate::{Cancel, Result};

const ADD_ALL: [&str; 2] = ["add", "-A"];
/// The options by which pi-subagents keeps the user's settings out of a diff.
const PLAIN: [&str; 7] = [
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--src-prefix=a/",
    "--dst-prefix=b/",
    "--line-prefix=",
    "--no-relative",
];

/// A worktree of pi-subagents whose child has ended.
pub struct EndedWorktree {
    /// Its root.
    pub path: PathBuf,
    /// The commit that its patch starts from.
    pub base_commit: String,
    /// What pi-subagents put there for the child, and deletes before it captures the patch.
    pub synthetic_paths: Vec<String>,
    /// When it was checked out, in milliseconds since 1970, if [`converts_files`] then said no.
    pub unconverted_at_ms: Option<u64>,
    /// Whether to rehearse the check of the patch even where that reads every file. pi-subagents does not
    /// always make that check.
    pub may_read_everything: bool,
}

/// Whether line-ending rules or filters may apply to any file that the work tree at `path` tracks.
pub fn converts_files(path: &Path) -> Result<bool> {
    let repository = Repository::discover(path, &Cancel::default())?;
    let index = Index::read(&repository, None)?;
    Ok(Conversions::around(&repository, index.attribute_files()).can_alter(true))
}

/// Rehearses the end of a worktree. Its files and its index stay as they are.
pub fn rehearse_worktree_end(
    worktree: &EndedWorktree,
    environment: &Environment,
) -> Result<Rehearsal> {
    let root = dunce::canonicalize(&worktree.path).on("open", &worktree.path)?;
    let deleted = synthetic_paths(worktree, &root)?;
    let (stamp, state) = Stamp::take(&root, deleted.clone())?;
    if state.root != root {
        fail!(Refused, "{} is not the root of a work tree", root.display());
    }
    let synthetic = Synthetic::new(&deleted, &state)?;
    let index_file = state.outermost().repository.git_dir.join("index");
    let private = tempfile::tempdir().on("create a folder in", env::temp_dir())?;
    let recorder =
        |name, index| Recorder::new(environment, &root, private.path().join(name), index);
    let base = worktree.base_commit.as_str();
    let staged_diff = |form| [&["diff", "--cached"][..], &PLAIN, &[form, base]].concat();

    let mut capture = recorder("capture", SavedIndex::read(&index_file)?)?;
    capture.run_as(&ADD_ALL, |recorder| synthetic.add_the_rest(recorder))?;
    capture.run(&staged_diff("--stat"))?;
    let has_patch = !capture.run(&staged_diff("--binary"))?.stdout.is_empty();
    capture.run(&staged_diff("--numstat"))?;
    let status = ["status", "--porcelain"];
    capture.run_as(&status, |recorder| {
        reply_of(recorder.git(&status)).map(|reply| synthetic.leave_out_of_status(reply))
    })?;
    capture.run(&[&["diff", "--quiet"][..], &PLAIN, &[base, "--"]].concat())?;

    // pi-subagents checks its patch against one that it makes from a new index, for which git reads every file.
    let mut check = recorder("check", None)?;
    let untouched = untouched_files(worktree, &state, &deleted);
    if has_patch && (worktree.may_read_everything || !untouched.is_empty()) {
        check.run(&["read-tree", "HEAD"])?;
        check.run_as(&ADD_ALL, |recorder| {
            let mark = |flag| {
                let git = recorder.git(&["update-index", flag, "-z", "--stdin"]);
                git.input(untouched.clone()).run(&Cancel::default())
            };
            mark("--assume-unchanged")?;
            let reply = synthetic.add_the_rest(recorder)?;
            mark("--no-assume-unchanged").map(|_| reply)
        })?;
        check.run(&staged_diff("--binary"))?;
    }
    Ok(Rehearsal {
        index_file,
        steps: capture.steps.into_iter().chain(check.steps).collect(),
        stamp: Some(stamp),
    })
}

/// The files that git need not read to know that it would store them as HEAD has them, each followed by a NUL.
/// They are those that nothing has written since the checkout, if no conversion applied then or applies now.
fn untouched_files(
    worktree: &EndedWorktree,
    state: &TreeState,
    deleted: &BTreeSet<RepoPath>,
) -> Vec<u8> {
    let checkout = state.outermost();
    let rules = checkout.index.attribute_files().iter();
    let conversions = Conversions::around(&checkout.repository, rules.chain(state.files.keys()));
    let Some(checked_out_ms) = worktree
        .unconverted_at_ms
        .filter(|_| !conversions.can_alter(true) && state.sparse.is_empty())
    else {
        return Vec::new();
    };
    let mut list = Vec::new();
    for entry in checkout.index.state.entries() {
        let (path, changed) = (checkout.index.path(entry), entry.stat.ctime);
        let changed_ms = u64::from(changed.secs) * 1000 + u64::from(changed.nsecs) / 1_000_000;
        let is_as_committed = matches!(state.files.get(path), None | Some(FileState::Clean(..)));
        let stays = index::kind(entry).has_content() && !RepoPath::from(path).is_within(deleted);
        if is_as_committed && stays && changed_ms < checked_out_ms {
            list.extend(path.iter().chain(b"\0"));
        }
    }
    list
}

fn synthetic_paths(worktree: &EndedWorktree, root: &Path) -> Result<BTreeSet<RepoPath>> {
    let parse = |name: &String| match RepoPath::between(root, &root.join(name)) {
        Some(path) if !path.bytes().is_empty() => Ok(path),
        _ => fail!(
            Refused,
            "the synthetic path '{name}' is not in the worktree"
        ),
    };
    worktree.synthetic_paths.iter().map(parse).collect()
}

/// Lets git work as though the synthetic paths were deleted already. A rehearsal may not delete them, because
/// pi-subagents might not go on to end the worktree.
struct Synthetic {
    /// A pathspec for each path.
    all: Vec<String>,
    /// A pathspec that leaves out each path that git would otherwise add. Git refuses one for an ignored path.
    exclusions: Vec<String>,
}

impl Synthetic {
    fn new(paths: &BTreeSet<RepoPath>, state: &TreeState) -> Result<Self> {
        for path in paths {
            if is_rules_file(path) || !state.holder(path).prefix.bytes().is_empty() {
                fail!(
                    Refused,
                    "deleting '{path}' changes how git sees other paths"
                );
            }
        }
        let is_ignored = |path: &RepoPath| {
            state.ignores(path)
                || state
                    .folders
                    .get(path)
                    .is_some_and(|found| found.is_ignored)
        };
        let visible = paths.iter().filter(|path| !is_ignored(path));
        Ok(Self {
            all: paths
                .iter()
                .map(|path| format!(":(literal){path}"))
                .collect(),
            exclusions: visible
                .map(|path| format!(":(exclude,literal){path}"))
                .collect(),
        })
    }

    /// Does what `git add -A` will.
    fn add_the_rest(&self, recorder: &Recorder) -> Result<Reply> {
        let cancel = &Cancel::default();
        if !self.all.is_empty() {
            // The child may have staged or committed them.
            let forget = ["rm", "--cached", "-rfq", "--ignore-unmatch", "--"];
            recorder.git(&forget).args(&self.all).run(cancel)?;
        }
        let reply = reply_of(recorder.git(&ADD_ALL).args(["--"]).args(&self.exclusions))?;
        if reply.status != 0 {
            fail!(Git, "git add failed: {}", reply.stderr.as_bstr());
        }
        Ok(reply)
    }

    /// Once all else is added, only synthetic paths can be untracked.
    fn leave_out_of_status(&self, mut reply: Reply) -> Reply {
        if !self.exclusions.is_empty() {
            let lines = reply.stdout.lines_with_terminator();
            reply.stdout = bstr::concat(lines.filter(|line| !line.starts_with(b"?? ")));
        }
        reply
    }
}
