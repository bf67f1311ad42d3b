//! Rules for git's subcommands.

use super::args::{Args, listed};
use super::shell::Shell;
use super::word::{self, DEEP, UNKNOWN};
use super::{Action, Reach, Target};

/// Subcommands that change nothing in the work tree, though some change references or settings.
const LEAVE_FILES: &str = "blame branch cat-file check-attr check-ignore cherry config count-objects describe diff \
    diff-files diff-index diff-tree fetch for-each-ref fsck gc grep hash-object help init log ls-files ls-remote ls-tree \
    merge-base name-rev notes range-diff reflog remote rev-list rev-parse shortlog show show-branch show-ref status tag \
    version whatchanged";

/// How many exclusions of one command are followed.
const MAX_SPARES: usize = 16;

const NOTHING: Reach = Reach {
    staged: false,
    unstaged: false,
    untracked: false,
    ignored: false,
};
const STAGED: Reach = Reach {
    staged: true,
    ..NOTHING
};
const UNSTAGED: Reach = Reach {
    unstaged: true,
    ..NOTHING
};

/// What the command has done to the index so far, which decides what a later commit takes.
#[derive(Default)]
pub struct Index {
    /// What `git add` staged, each with the work tree that it ran in.
    added: Vec<(Target, Target, Reach)>,
    /// What the pathspecs of those calls left out.
    excluded: Vec<Target>,
    /// The work tree in which all that was staged before has been unstaged.
    emptied: Option<Target>,
}

/// What a pathspec leaves out, if it is an exclusion.
fn exclusion(spec: &str) -> Option<&str> {
    let long = spec
        .strip_prefix(":(exclude")
        .and_then(|rest| Some(rest.split_once(')')?.1));
    long.or(spec.strip_prefix(":!")).or(spec.strip_prefix(":^"))
}

impl Shell {
    /// Follows git, if there is a rule for the subcommand.
    pub fn git(&mut self, words: &[String], input: &str) -> Option<String> {
        let output = self.git_subcommand(words, input);
        self.spares.clear();
        output
    }

    fn git_subcommand(&mut self, words: &[String], input: &str) -> Option<String> {
        let (global, rest) = Args::leading(words, "-C -c --git-dir --work-tree");
        global
            .values("-C")
            .for_each(|folder| self.change_folder(folder));
        let is_set = |name| self.scope.variables.contains_key(name);
        if global.has("--git-dir --work-tree")
            || ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"]
                .into_iter()
                .any(is_set)
        {
            self.change_folder(UNKNOWN);
        }
        let (name, words) = rest.split_first()?;
        let args = Args::parse(
            words,
            match &name[..] {
                "commit" => {
                    "-m --message -F --file -C -c --author --date --fixup --squash --trailer"
                }
                "checkout" | "switch" | "worktree" => "-b -B -c -C --create --orphan",
                "restore" => "-s --source",
                "clean" => "-e --exclude",
                "apply" => "-p",
                "clone" => "-b --branch --depth -o -c",
                "archive" => "-o --output",
                _ => "-m --message --output",
            },
        );
        let (tree, operands) = (self.work_tree(), &args.operands[..]);
        let first = operands.first().copied().unwrap_or_default();
        if args.has("--help")
            || (args.has("--dry-run") && listed("add clean commit mv push rm", name))
        {
            return Some(UNKNOWN.to_owned());
        }
        if args.has("--pathspec-from-file") {
            return None;
        }
        let excluded = operands.iter().filter_map(|spec| exclusion(spec));
        self.spares = excluded
            .take(MAX_SPARES)
            .flat_map(|spec| self.pathspecs(&[spec]))
            .collect();
        match &name[..] {
            _ if listed(LEAVE_FILES, name) => args
                .values("--output")
                .for_each(|path| self.overwrite(path, false)),
            "archive" => args
                .values("-o --output")
                .for_each(|path| self.overwrite(path, false)),
            // A hook may do anything.
            "push" => self.effects.unknown |= !args.has("--no-verify"),
            "add" | "clean" | "rm" | "mv" if args.has("-n") => {}
            "add" | "stage" => {
                let reach =
                    Reach::tracked_and(!args.has("-u --update -p --patch"), args.has("-f --force"));
                let added = self
                    .pathspecs(operands)
                    .into_iter()
                    .map(|target| (tree.clone(), target, reach));
                self.index.added.extend(added.take(1024));
                self.index.excluded.append(&mut self.spares);
                self.index.excluded.truncate(MAX_SPARES);
            }
            "commit" => self.commit(&args),
            "checkout" | "switch" => self.checkout(name, &args),
            "restore" if args.has("-S --staged") && !args.has("-W --worktree") => {}
            "restore" => {
                let reach = if args.has("-S --staged -s --source") {
                    Reach::TRACKED
                } else {
                    UNSTAGED
                };
                self.destroy_all(Action::Discard, operands, reach);
            }
            "reset" => {
                let has_paths = operands.len() > args.dashes.unwrap_or(1);
                self.effects.moves_head |= !has_paths && !matches!(first, "" | "HEAD" | "@" | ".");
                if args.has("--hard --merge") {
                    self.destroy(
                        Action::Discard,
                        tree.clone(),
                        if args.has("--hard") {
                            Reach::TRACKED
                        } else {
                            STAGED
                        },
                    );
                }
                if !has_paths
                    && !args.has("--soft")
                    && listed("HEAD @", operands.first().unwrap_or(&"HEAD"))
                {
                    self.index.added.retain(|(place, ..)| *place != tree);
                    self.index.emptied = Some(tree);
                }
            }
            "clean" => {
                let reach = Reach {
                    untracked: !args.has("-X"),
                    ignored: args.has("-x -X"),
                    ..NOTHING
                };
                for pattern in args.values("-e --exclude").take(MAX_SPARES) {
                    let anywhere = format!("{DEEP}/{}", pattern.trim_matches('/'));
                    self.spares.push(self.target(&word::glob(&anywhere), true));
                }
                // Without `-d` it enters only the folders that git tracks, and the text does not say which.
                if !args.has("-d") && operands.is_empty() {
                    self.spares.push(self.target(&word::glob("*/*"), true));
                }
                self.destroy_all(Action::Delete, args.paths_from(0), reach);
            }
            "stash" => match if args.dashes == Some(0) { "" } else { first } {
                "list" | "show" | "create" | "store" => {}
                "drop" | "clear" => self.destroy(Action::DropStash, tree, NOTHING),
                "pop" | "apply" | "branch" => {
                    self.effects.moves_head |= first == "branch";
                    self.write(tree);
                }
                verb => {
                    let all = Reach::tracked_and(
                        args.has("-u --include-untracked -a --all"),
                        args.has("-a --all"),
                    );
                    let paths = if verb == "save" {
                        &[]
                    } else {
                        &operands[usize::from(verb == "push")..]
                    };
                    self.destroy_all(
                        Action::Stash,
                        paths,
                        if args.has("-S --staged") { STAGED } else { all },
                    );
                }
            },
            "rm" if args.has("--cached") => {}
            "rm" if args.has("-f --force") => {
                self.destroy_all(Action::Delete, operands, Reach::TRACKED)
            }
            // Without force, git refuses to remove or replace work that is not committed.
            "rm" => self
                .pathspecs(operands)
                .into_iter()
                .for_each(|target| self.write(target)),
            "mv" if args.has("-f --force") => self.copy("mv", words)?,
            "mv" => self.copy("mv", &[&["-n".to_owned()], words].concat())?,
            "merge" | "pull" | "rebase" | "cherry-pick" | "revert" | "am" => {
                let is_undone = args.has("--abort --skip");
                let is_own = listed("cherry-pick revert am", name) || args.has("--squash");
                self.effects.moves_head |= !is_own || is_undone;
                self.effects.commits |= args.has("--continue")
                    || (is_own && !is_undone && !args.has("-n --no-commit --squash"));
                if is_undone || args.has("--autostash") {
                    self.destroy(
                        if is_undone {
                            Action::Discard
                        } else {
                            Action::Stash
                        },
                        tree,
                        // All but a rebase are undone as by `git reset --merge`, which keeps unstaged changes.
                        if is_undone && name != "rebase" {
                            STAGED
                        } else {
                            Reach::TRACKED
                        },
                    );
                } else if is_own {
                    self.write(tree);
                }
                self.effects.unknown |= args.has("-x --exec") && name == "rebase";
            }
            "bisect" => {
                self.effects.moves_head |= first != "log";
                self.effects.unknown |= first == "run";
            }
            "apply" if args.has("--check --stat --numstat --cached") && !args.has("--apply") => {}
            "apply" if operands.iter().any(|file| *file != "-") || args.has("--directory") => {
                return None;
            }
            "apply" => self.patch(input, args.value("-p").unwrap_or("1").parse().ok()?),
            "checkout-index" if args.has("-f --force") && !args.has("--prefix") => {
                self.destroy_all(Action::Discard, operands, UNSTAGED)
            }
            "read-tree" if args.has("-u") && args.has("--reset") => {
                self.destroy(Action::Discard, tree, Reach::TRACKED)
            }
            "clone" => {
                let humanish = first
                    .trim_end_matches('/')
                    .trim_end_matches(".git")
                    .rsplit(['/', ':'])
                    .next()?;
                self.write_all(&[operands.get(1).unwrap_or(&humanish)], true);
            }
            "worktree" | "submodule" if listed("list prune status", first) => {}
            "worktree" if first == "add" => self.write_all(operands.get(1..2)?, true),
            "worktree" if first == "remove" => {
                let reach = if args.has("-f --force") {
                    Reach::ALL
                } else {
                    Reach {
                        ignored: true,
                        ..NOTHING
                    }
                };
                self.destroy(Action::Delete, self.target(operands.get(1)?, true), reach);
            }
            _ => return None,
        }
        Some(UNKNOWN.to_owned())
    }

    fn commit(&mut self, args: &Args) {
        let tree = self.work_tree();
        self.effects.commits = true;
        // A hook may do anything, such as format the files.
        self.effects.unknown |= !args.has("-n --no-verify");
        if args.has("-a --all") || !args.operands.is_empty() {
            self.destroy_all(Action::Commit, &args.operands, Reach::TRACKED);
        }
        // A commit of some paths leaves the rest of the index out.
        if (args.operands.is_empty() && !args.has("-o --only")) || args.has("-i --include") {
            if self.index.emptied.as_ref() != Some(&tree) && !args.has("-a --all") {
                self.destroy(Action::Commit, tree.clone(), STAGED);
            }
            // An `add` elsewhere may be in another repository, but one above or below is likely not.
            let is_near = |place: &Target| match (place, &tree) {
                (Target::Repository(there), Target::Repository(here)) => {
                    there.starts_with(here) || here.starts_with(there)
                }
                _ => true,
            };
            let added: Vec<_> = self
                .index
                .added
                .extract_if(.., |(place, ..)| is_near(place))
                .collect();
            self.spares.append(&mut self.index.excluded);
            added
                .into_iter()
                .for_each(|(_, target, reach)| self.destroy(Action::Commit, target, reach));
        }
    }

    fn checkout(&mut self, name: &str, args: &Args) {
        let operands = &args.operands[..];
        let creates = args.has("-b -B -c -C --create --orphan");
        let is_path = |word: &str| {
            word.starts_with(['.', '/', ':'])
                || word.ends_with('/')
                || word.contains('*')
                || matches!(self.target(word, true), Target::Pattern { .. })
        };
        let is_file = |word: &str| std::path::Path::new(word).extension().is_some();
        let revisions = match (args.dashes, operands) {
            _ if name == "switch" || creates => operands.len(),
            (Some(dashes), _) => dashes,
            (None, [first, ..]) if is_path(first) || args.has("--ours --theirs -p") => 0,
            (None, [first, _, ..]) if is_file(first) => 0,
            (None, _) => operands.len().min(1),
        };
        let paths = &operands[revisions..];
        if !paths.is_empty() {
            return self.destroy_all(
                Action::Discard,
                paths,
                if revisions == 0 {
                    UNSTAGED
                } else {
                    Reach::TRACKED
                },
            );
        }
        self.effects.moves_head |=
            operands.first().is_some_and(|revision| *revision != "HEAD") || args.has("--orphan");
        if args.has("-f --force --discard-changes") {
            self.destroy(Action::Discard, self.work_tree(), Reach::TRACKED);
        } else if let [word] = operands
            && name == "checkout"
            && !creates
            && args.dashes.is_none()
            && !args.has("--detach -t --track")
            && !listed("- HEAD", word)
        {
            // Only the repository can tell whether a lone word is a branch or a path, so it is both.
            self.destroy_all(Action::Discard, operands, UNSTAGED);
        }
    }

    fn destroy_all(&mut self, action: Action, pathspecs: &[&str], reach: Reach) {
        self.pathspecs(pathspecs)
            .into_iter()
            .for_each(|target| self.destroy(action, target, reach));
    }

    /// What pathspecs select, which is the whole work tree if there are none. Exclusions are not applied.
    fn pathspecs(&self, pathspecs: &[&str]) -> Vec<Target> {
        let targets: Vec<_> = pathspecs
            .iter()
            .filter(|spec| exclusion(spec).is_none())
            .map(|&spec| match spec.rfind('*') {
                _ if spec == ":/" => self.work_tree(),
                _ if spec.starts_with(':') => Target::Unknown,
                // Git's `*` also crosses folders.
                Some(star) => {
                    let (folder, name) =
                        spec.split_at(spec[..star].rfind('/').map_or(0, |slash| slash + 1));
                    self.target(&word::glob(&format!("{folder}{DEEP}/{name}")), true)
                }
                None => self.target(spec, true),
            })
            .collect();
        if targets.is_empty() {
            vec![self.work_tree()]
        } else {
            targets
        }
    }

    fn work_tree(&self) -> Target {
        match self.target(".", false) {
            Target::File(folder) => Target::Repository(folder),
            _ => Target::Unknown,
        }
    }
}
