//! Finds the rule for a program, and holds the rules of the shell's built-ins and of wrappers.

use super::args::{Args, listed};
use super::shell::Shell;
use super::word::UNKNOWN;

/// Programs that write no file, whatever their arguments.
const READERS: &str = ": [ b2sum basename bc break cal cksum cmp column comm continue cut date df diff dig dirname du exit expand expr \
    false file fmt fold free getconf groups hash head hexdump host hostname id jobs join jq kill locale ls lsof \
    md5 md5sum netstat nl nm nproc objdump od paste pgrep ping printenv ps readelf readlink realpath return rev seq \
    sha1sum sha256sum sha512sum shasum shellcheck sleep ss stat strings tac tail test tput tr true type ulimit umask \
    uname uptime wait wc whereis which whoami zcat zgrep tokei";

/// A program that runs the command in its arguments: its names, a subcommand that it needs, its
/// options that take a value, and how many operands come before the command.
#[rustfmt::skip]
const WRAPPERS: &[(&str, &str, &str, usize)] = &[
    ("nohup setsid exec time cross-env", "", "-f --format", 0),
    ("env", "", "-u --unset -C --chdir", 0),
    ("sudo doas", "", "-u --user -g --group -D --chdir", 0),
    ("timeout gtimeout", "", "-s --signal -k --kill-after", 1),
    ("nice ionice stdbuf", "", "-n -c -i -o -e", 0),
    ("flock", "", "-w --timeout -E", 1),
    ("npx bunx pnpx uvx", "", "-p --package --from --with", 0),
    ("npm pnpm yarn bun bundle", "exec dlx x", "-p --package -C --dir", 0),
    ("uv poetry pipenv pdm pipx", "run", "--with --python -p --extra --group --directory", 0),
];

impl Shell {
    /// Follows one program with its arguments.
    pub fn run(&mut self, words: &[String], input: &str) -> String {
        let Some((program, rest)) = words.split_first() else {
            return UNKNOWN.to_owned();
        };
        // A program of the project's own is not the one that its name suggests.
        let name = match program.rsplit_once('/') {
            None => program,
            Some((folder, name))
                if listed("/bin /usr/bin /usr/local/bin /opt/homebrew/bin", folder)
                    || folder.ends_with("node_modules/.bin")
                    || folder.ends_with("venv/bin") =>
            {
                name
            }
            Some(_) => return self.not_understood(),
        };
        let name = name.split('@').next().unwrap_or_default();
        self.step(|shell| {
            shell
                .built_in(name, rest, input)
                .or_else(|| shell.in_subshell(|shell| shell.program(name, rest, input)))
                .unwrap_or_else(|| shell.not_understood())
        })
    }

    /// Follows a command that can change the shell's own state.
    fn built_in(&mut self, name: &str, words: &[String], input: &str) -> Option<String> {
        let operands = || Args::parse(words, "").operands;
        match name {
            "cd" | "pushd" => {
                let from = self.variable("PWD");
                let to = match (name, operands().first()) {
                    ("cd", None) => self.variable("HOME"),
                    (_, None) => UNKNOWN.to_owned(),
                    (_, Some(&"-")) => self.variable("OLDPWD"),
                    (_, Some(path)) => path.to_string(),
                };
                self.change_folder(&to);
                self.scope
                    .pushed
                    .extend((name == "pushd").then(|| from.clone()));
                self.set("OLDPWD", from);
            }
            "popd" => {
                let to = self.scope.pushed.pop().unwrap_or(UNKNOWN.to_owned());
                self.change_folder(&to);
            }
            "read" => {
                let names = Args::parse(words, "-d -n -p -t -u").operands;
                // Every line of the input is one value, so only a single line is followed.
                let line = input.trim_end();
                let value = if names.len() == 1 && !line.contains('\n') {
                    line
                } else {
                    UNKNOWN
                };
                names
                    .iter()
                    .for_each(|name| self.set(name, value.to_owned()));
            }
            "unset" => operands()
                .iter()
                .for_each(|name| drop(self.scope.variables.remove(*name))),
            "set" if !words.iter().any(|word| word == "--") => {}
            "set" | "shift" => self.set_arguments(&[UNKNOWN.to_owned()]),
            "printf" if words.first().is_some_and(|word| word == "-v") => {
                self.set(words.get(1)?, UNKNOWN.to_owned())
            }
            "eval" => return Some(self.script(&words.join(" "), input)),
            "trap" => drop(self.in_subshell(|shell| {
                words
                    .first()
                    .filter(|text| *text != "-")
                    .map(|text| shell.script(text, UNKNOWN))
            })),
            "command" | "builtin" => {
                let (options, command) = Args::leading(words, "");
                return Some(if options.has("-v -V") {
                    UNKNOWN.to_owned()
                } else {
                    self.run(command, input)
                });
            }
            _ => return None,
        }
        Some(String::new())
    }

    /// Follows a program, if there is a rule for it.
    fn program(&mut self, name: &str, words: &[String], input: &str) -> Option<String> {
        let first = words.first().map_or("", String::as_str);
        let is_query = words.len() == 1 && listed("--version --help", first);
        let output = match name {
            _ if is_query || listed(READERS, name) => UNKNOWN.to_owned(),
            "pwd" => self.variable("PWD"),
            "echo" if !first.starts_with('-') => words.join(" ") + "\n",
            "cat" if words.is_empty() => input.to_owned(),
            "echo" | "printf" | "cat" => UNKNOWN.to_owned(),
            "git" => self.git(words, input)?,
            "bash" | "sh" | "zsh" | "dash" => self.child_shell(words, input)?,
            "xargs" => self.xargs(words, input),
            "python" | "python3" if first == "-m" => self.run(&words[1..], input),
            _ => {
                return self
                    .wrapper(name, words, input)
                    .or_else(|| self.file_utility(name, words, input))
                    .or_else(|| self.tool(name, words));
            }
        };
        Some(output)
    }

    fn wrapper(&mut self, name: &str, words: &[String], input: &str) -> Option<String> {
        let &(_, subcommands, valued, skipped) =
            WRAPPERS.iter().find(|wrapper| listed(wrapper.0, name))?;
        let words = match words.first() {
            _ if subcommands.is_empty() => words,
            Some(first) if listed(subcommands, first) => &words[1..],
            // These run a package's program by its bare name, unless a script has that name.
            Some(first)
                if listed("pnpm yarn bun", name)
                    && listed("prettier eslint biome tsc jest vitest rimraf", first) =>
            {
                words
            }
            _ => return None,
        };
        let (options, rest) = Args::leading(words, valued);
        if options.has("-S --split-string --output") || (name == "time" && options.has("-o")) {
            return None;
        }
        // These first bring the project's environment and lockfile up to date.
        self.effects.unknown |= subcommands == "run";
        options
            .values("-C -D --chdir --dir --directory")
            .for_each(|folder| self.change_folder(folder));
        let mut command = rest.get(skipped..)?;
        while let Some((name, value)) = command.first().and_then(|word| word.split_once('=')) {
            self.set(name, value.to_owned());
            command = &command[1..];
        }
        Some(self.run(command, input))
    }

    fn child_shell(&mut self, words: &[String], input: &str) -> Option<String> {
        let (options, rest) = Args::leading(words, "-o -O");
        if options.has("-n") {
            return Some(String::new());
        }
        // Which variables were exported is not tracked, so all are taken to be.
        self.set_arguments(rest.get(2..).unwrap_or_default());
        self.set("0", rest.get(1).map_or(UNKNOWN, String::as_str).to_owned());
        match rest.first() {
            Some(text) if options.has("-c") => Some(self.script(text, input)),
            None => Some(self.script(input, UNKNOWN)),
            Some(_) => None,
        }
    }

    fn xargs(&mut self, words: &[String], input: &str) -> String {
        let (options, command) = Args::leading(
            words,
            "-I -n -P -L -d -s -E -a --max-args --max-procs --delimiter --arg-file",
        );
        let input = if options.has("-a --arg-file") {
            UNKNOWN
        } else {
            input
        };
        match options
            .value("-I")
            .or(options.has("-i --replace").then_some("{}"))
        {
            _ if command.is_empty() => {}
            Some(placeholder) => input
                .lines()
                .for_each(|line| self.run_on(command, placeholder, line)),
            None => {
                let items = input.split_whitespace().map(str::to_owned);
                self.run(
                    &command.iter().cloned().chain(items).collect::<Vec<_>>(),
                    UNKNOWN,
                );
            }
        }
        UNKNOWN.to_owned()
    }

    /// Follows `command` with `item` in the place of `placeholder`, as `xargs` and `find` run it.
    pub fn run_on(&mut self, command: &[String], placeholder: &str, item: &str) {
        let size = |word: &String| 1 + word.len() + word.matches(placeholder).count() * item.len();
        if self.spend_bytes(0) && self.spend_bytes(command.iter().map(size).sum()) {
            let words: Vec<_> = command
                .iter()
                .map(|word| word.replace(placeholder, item))
                .collect();
            self.in_subshell(|shell| shell.run(&words, UNKNOWN));
        }
    }
}
