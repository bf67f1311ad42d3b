//! A table of what utilities, formatters and package managers write.

use super::args::{Args, listed};
use super::shell::Shell;
use super::word::{self, DEEP, UNKNOWN};
use super::{Action, Reach, Target};
use Does::*;

/// One thing that a tool does. Lists are separated by spaces.
enum Does {
    /// Runs code that may do anything, such as tests or install scripts.
    RunsCode,
    /// Changes its operands from this position on.
    Edits(usize),
    /// Changes its operands from this position on, with all below them.
    EditsBelow(usize),
    /// Replaces the content of its operands from this position on.
    Replaces(usize),
    /// Deletes its operands, with all below them if true.
    Deletes(bool),
    /// Replaces the files that these options give.
    Outputs(&'static str),
    /// Rewrites its operands, or the current folder. In a folder it takes files with these
    /// extensions, or all if none is listed.
    Formats(&'static str),
    /// Writes these paths. `name/` is a folder, and `^name` is a [`Target::Nearest`].
    Writes(&'static str),
}

/// A tool's names, its subcommands, its options that take a value, those of them that give the folder
/// to work in, and its cases. The first case whose options are given applies, and one that lists
/// no options always does. A case with nothing to do only reads. With no case, the tool is unknown.
type Tool = (
    &'static str,
    &'static str,
    &'static str,
    &'static str,
    &'static [(&'static str, &'static [Does])],
);

const READS: &[(&str, &[Does])] = &[("", &[])];
const PYTHON: Does = Formats("py pyi ipynb");
const PYTHON_OPTIONS: &str = "-l --line-length --config --select --ignore --extend-select --exclude --profile -t --target-version";
const NODE_OPTIONS: &str = "--prefix -C --dir --cwd --workspace --filter -F --registry";
const CARGO_OPTIONS: &str = "-p --package --manifest-path -F --features";
const NODE_INSTALL: &str =
    "install i add remove rm uninstall un update up upgrade dedupe prune version";

#[rustfmt::skip]
const TOOLS: &[Tool] = &[
    ("rm", "", "", "", &[("-r -R --recursive", &[Deletes(true)]), ("", &[Deletes(false)])]),
    ("unlink shred", "", "-n -s", "", &[("", &[Deletes(false)])]),
    ("rimraf trash", "", "", "", &[("", &[Deletes(true)])]),
    ("touch mkdir rmdir mkfifo dos2unix unix2dos", "", "-d -r -t -m", "", &[("", &[Edits(0)])]),
    // A mode such as `-x` reads as an option, so that the first operand is a file.
    ("chmod", "", "", "", &[("-x -w -r", &[Edits(0)]), ("-R", &[EditsBelow(1)]), ("", &[Edits(1)])]),
    ("chown chgrp", "", "", "", &[("-R", &[EditsBelow(1)]), ("", &[Edits(1)])]),
    ("tee sponge", "", "", "", &[("-a --append", &[Edits(0)]), ("", &[Replaces(0)])]),
    ("truncate", "", "-s --size -r", "", &[("", &[Replaces(0)])]),
    ("uniq xxd", "", "-f -s -w -l -g", "", &[("", &[Replaces(1)])]),
    ("sort tree base64 iconv shuf", "", "-o --output -k -t -L -I", "", &[("", &[Outputs("-o --output")])]),
    ("yq", "", "", "", &[("-i --inplace", &[Edits(1)]), ("-s", &[RunsCode]), ("", &[])]),
    ("fd fdfind", "", "-e -t -E -d", "", &[("-x -X --exec --exec-batch", &[RunsCode]), ("", &[])]),
    ("curl", "", "-o --output -D --dump-header -c --cookie-jar -H -d -X -u -w -A -F -m", "", &[
        ("-O --remote-name -K --config --output-dir --trace", &[RunsCode]),
        ("", &[Outputs("-o --output -D --dump-header -c --cookie-jar")])]),
    ("wget", "", "-O --output-document", "", &[("-O --output-document", &[Outputs("-O --output-document")])]),
    ("tar", "", "-f --file -C --directory --exclude", "", &[("-t --list", &[]), ("-c --create", &[Outputs("-f --file")])]),
    ("tar", "", "-f --file -C --directory --exclude", "-C --directory", &[("-x --extract", &[Writes("./")])]),
    ("unzip", "", "-d", "-d", &[("-l -p -t", &[]), ("", &[Writes("./")])]),
    ("gzip gunzip", "", "", "", &[("-c --stdout -l -t", &[]), ("", &[Edits(0), RunsCode])]),
    ("node python python3 ruby rustc npm pnpm yarn", "-v -V", "", "", READS),
    ("node", "", "", "", &[("--check", &[])]),

    ("prettier", "", "--config --ignore-path --plugin --parser --log-level --print-width --tab-width --trailing-comma", "", &[
        ("-w --write", &[Formats("")]), ("--cache", &[RunsCode]), ("", &[])]),
    ("eslint stylelint oxlint standard markdownlint", "", "-c --config --ext -f --format --rule --max-warnings --ignore-pattern -o", "", &[
        ("--fix", &[Formats("")]), ("--cache --init", &[RunsCode]), ("", &[Outputs("-o")])]),
    ("biome", "check format lint ci", "--config-path --max-diagnostics", "", &[("--write --fix --apply", &[Formats("")]), ("", &[])]),
    ("deno dprint", "fmt", "--config", "", &[("--check", &[]), ("", &[Formats("")])]),
    ("black isort", "", PYTHON_OPTIONS, "", &[("--check --check-only --diff", &[]), ("", &[PYTHON])]),
    ("autopep8 yapf autoflake", "", PYTHON_OPTIONS, "", &[("-i --in-place", &[PYTHON]), ("", &[])]),
    ("ruff", "format", PYTHON_OPTIONS, "", &[("--check --diff", &[Writes(".ruff_cache/")]), ("", &[PYTHON, Writes(".ruff_cache/")])]),
    // Ruff's configuration can turn fixing on.
    ("ruff", "check", PYTHON_OPTIONS, "", &[("--fix --fix-only", &[PYTHON, Writes(".ruff_cache/")])]),
    ("rustfmt", "", "--edition --config --config-path", "", &[("--check", &[]), ("", &[Formats("rs")])]),
    ("gofmt goimports gofumpt", "", "-r -local", "", &[("-w", &[Formats("go")]), ("", &[])]),
    ("go", "fmt", "", "", &[("", &[Formats("go")])]),
    ("clang-format", "", "-style --style", "", &[("-i", &[Edits(0)]), ("", &[])]),
    ("shfmt", "", "-i -ln", "", &[("-w", &[Formats("sh bash")]), ("", &[])]),
    ("rubocop", "", "-c --config --only --except", "", &[("-a -A --autocorrect --autocorrect-all", &[Formats("rb")])]),
    ("terraform tofu", "fmt", "-check", "", &[("-check", &[]), ("", &[Formats("tf tfvars")])]),
    ("jest vitest", "", "-t", "", &[("-u --update --updateSnapshot", &[Writes("**/*.snap"), RunsCode])]),
    ("tsc", "", "-p --project --outDir", "", &[("--noEmit", &[Writes("**/*.tsbuildinfo")])]),

    ("npm pnpm yarn bun", NODE_INSTALL, NODE_OPTIONS, "", &[("-g --global", &[RunsCode])]),
    ("npm", "ci", NODE_OPTIONS, "--prefix", &[("", &[Writes("node_modules/"), RunsCode])]),
    ("npm pnpm yarn bun", NODE_INSTALL, NODE_OPTIONS, "--prefix -C --dir --cwd", &[
        ("-w --workspace --workspaces --filter -F -r", &[Writes("**/package.json"), NODE_LOCKS, RunsCode]),
        ("", &[Writes("package.json"), NODE_LOCKS, RunsCode])]),
    ("npm pnpm yarn", "ls list view info outdated why explain root whoami", NODE_OPTIONS, "", READS),
    ("cargo", "fmt", CARGO_OPTIONS, "", &[("--check", &[]), ("", &[Formats("rs")])]),
    ("cargo", "add remove rm", CARGO_OPTIONS, "", &[
        ("-p --package --manifest-path", &[Writes("**/Cargo.toml ^Cargo.lock")]), ("", &[Writes("Cargo.toml ^Cargo.lock")])]),
    ("cargo", "update generate-lockfile fetch tree metadata", CARGO_OPTIONS, "", &[("", &[Writes("^Cargo.lock")])]),
    ("cargo", "fix", CARGO_OPTIONS, "", &[("", &[Writes("**/*.rs ^Cargo.lock target/"), RunsCode])]),
    ("cargo", "build check test run clippy bench doc nextest", CARGO_OPTIONS, "", &[
        ("--fix", &[Writes("**/*.rs ^Cargo.lock target/"), RunsCode]), ("", &[Writes("^Cargo.lock target/"), RunsCode])]),
    ("go", "get mod", "", "", &[("", &[Writes("^go.mod ^go.sum vendor/")])]),
    ("go", "version env list doc vet", "", "", READS),
    ("uv", "add remove sync lock", "--directory", "--directory", &[("", &[Writes("pyproject.toml ^uv.lock .venv/"), RunsCode])]),
    ("poetry", "add remove install update lock", "-C", "-C", &[("", &[Writes("pyproject.toml poetry.lock .venv/"), RunsCode])]),
    ("pip pip3", "list show freeze check", "", "", READS),
    ("bundle", "install add remove update", "", "", &[("", &[Writes("Gemfile Gemfile.lock"), RunsCode])]),
    ("composer", "install require remove update", "", "", &[("", &[Writes("composer.json composer.lock vendor/"), RunsCode])]),
    ("docker podman", "ps images logs inspect info version", "", "", READS),
];

const NODE_LOCKS: Does =
    Writes("^package-lock.json ^pnpm-lock.yaml ^yarn.lock ^bun.lock node_modules/");

impl Shell {
    /// Follows a tool of the table, if a case applies.
    pub fn tool(&mut self, name: &str, words: &[String]) -> Option<String> {
        // Cargo hands what follows `--` to rustfmt or clippy, and takes `+toolchain` first.
        let is_kept = |word: &&String| name != "cargo" || !(*word == "--" || word.starts_with('+'));
        let words: Vec<_> = words.iter().filter(is_kept).cloned().collect();
        let (args, folders, steps) = TOOLS.iter().filter(|tool| listed(tool.0, name)).find_map(
            |&(_, subcommands, valued, folders, cases)| {
                let mut args = Args::parse(&words, valued);
                let is_bare_option = matches!(&words[..], [only] if listed(subcommands, only));
                if args
                    .operands
                    .first()
                    .is_some_and(|first| listed(subcommands, first))
                {
                    args.operands.remove(0);
                } else if !subcommands.is_empty() && !is_bare_option {
                    return None;
                }
                let (_, steps) = cases
                    .iter()
                    .find(|(options, _)| options.is_empty() || args.has(options))?;
                Some((args, folders, *steps))
            },
        )?;
        // A word that is not known may be an option that selects another case.
        self.effects.unknown |= args
            .operands
            .iter()
            .any(|operand| operand.starts_with(UNKNOWN));
        args.values(folders)
            .for_each(|folder| self.change_folder(folder));
        steps.iter().for_each(|step| self.apply(step, &args));
        Some(UNKNOWN.to_owned())
    }

    fn apply(&mut self, step: &Does, args: &Args) {
        let from = |start: usize| args.operands.get(start..).unwrap_or_default();
        match *step {
            RunsCode => self.effects.unknown = true,
            Edits(start) => self.write_all(from(start), false),
            EditsBelow(start) => self.write_all(from(start), true),
            Replaces(start) => from(start)
                .iter()
                .for_each(|path| self.overwrite(path, false)),
            Deletes(recursive) => from(0).iter().for_each(|path| {
                self.destroy(Action::Delete, self.target(path, recursive), Reach::ALL)
            }),
            Outputs(options) => args
                .values(options)
                .filter(|path| *path != "-")
                .for_each(|path| self.overwrite(path, false)),
            Formats(extensions) => {
                let known = self.effects.writes.len();
                for path in args
                    .paths_from(0)
                    .iter()
                    .filter(|path| **path != "-" && !path.starts_with('!'))
                {
                    for path in word::alternatives(path.strip_suffix("/...").unwrap_or(path)) {
                        if !self.spend_bytes(path.len() + 256) {
                            return;
                        }
                        let path = if path.contains('*') {
                            word::glob(&path)
                        } else {
                            path
                        };
                        if extensions.is_empty()
                            || std::path::Path::new(&path).extension().is_some()
                        {
                            self.write_all(&[&path], true);
                            continue;
                        }
                        for extension in extensions.split(' ') {
                            self.write_all(
                                &[&format!("{path}/{DEEP}/{}.{extension}", word::glob("*"))],
                                false,
                            );
                        }
                    }
                }
                let effects = &mut self.effects;
                effects.formats.extend_from_slice(&effects.writes[known..]);
            }
            Writes(paths) => {
                for path in paths.split(' ') {
                    let target = self.target(
                        &word::glob(path.trim_start_matches('^')),
                        path.ends_with('/'),
                    );
                    self.write(match target {
                        Target::File(file) if path.starts_with('^') => Target::Nearest(file),
                        other => other,
                    });
                }
            }
        }
    }
}
