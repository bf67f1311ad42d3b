//! Rules for the utilities whose arguments take more than a table to read: `cp`, `find`, `sed` and their kind.

use super::args::{Args, listed};
use super::shell::Shell;
use super::word::{self, DEEP, UNKNOWN};
use super::{Action, Reach};

/// The words of `find` with which its patterns stand for about the files that it picks.
const EXACT_FIND_WORDS: &str =
    "-name -iname -type -o -or -a -and -print -print0 -delete -exec -execdir -depth";

impl Shell {
    /// Follows a file utility, if there is a rule for it.
    pub fn file_utility(&mut self, name: &str, words: &[String], input: &str) -> Option<String> {
        match name {
            "find" => return Some(self.find(words)),
            "grep" | "egrep" | "fgrep" | "rg" => return self.grep(name, words, input),
            "cp" | "mv" | "ln" | "install" | "rsync" => self.copy(name, words)?,
            "sed" | "gsed" => self.sed(words)?,
            "awk" | "gawk" | "mawk" => {
                let args = Args::parse(words, "-F -v -f -i");
                let (program, files) = args.operands.split_first()?;
                if args.value("-i") == Some("inplace") {
                    self.write_all(files, false);
                }
                let redirects = program
                    .split_once("print")
                    .is_some_and(|(_, rest)| rest.contains('>'));
                let runs = program.contains("system") || program.replace("||", "").contains('|');
                self.effects.unknown |=
                    redirects || runs || program.contains(UNKNOWN) || args.has("-f");
            }
            "perl" | "ruby" => {
                let args = Args::parse(words, "-e -E -I -M");
                if args.has("-i") && args.has("-e -E") {
                    self.write_all(&args.operands, false);
                }
                return None;
            }
            "dd" => {
                for path in words.iter().filter_map(|word| word.strip_prefix("of=")) {
                    self.overwrite(path, false);
                }
            }
            // The first word holds options even without a dash.
            "tar" if !words.first()?.starts_with('-') => {
                return self.tool(name, &[&[format!("-{}", words[0])], &words[1..]].concat());
            }
            "patch" => {
                let args = Args::parse(words, "-p -i -d -o -F");
                args.values("-d")
                    .for_each(|folder| self.change_folder(folder));
                match args.value("-o").or(args.operands.first().copied()) {
                    _ if args.has("--dry-run") => {}
                    Some(file) => self.write_all(&[file], false),
                    None => self.patch(
                        if args.has("-i") { UNKNOWN } else { input },
                        args.value("-p")?.parse().ok()?,
                    ),
                }
            }
            _ => return None,
        }
        Some(UNKNOWN.to_owned())
    }

    pub fn write_all(&mut self, paths: &[&str], recursive: bool) {
        paths
            .iter()
            .for_each(|path| self.write(self.target(path, recursive)));
    }

    pub fn overwrite(&mut self, path: &str, recursive: bool) {
        self.destroy(Action::Overwrite, self.target(path, recursive), Reach::ALL);
    }

    /// Names the files of a unified diff, without the first `strip` parts of their paths.
    pub fn patch(&mut self, diff: &str, strip: usize) {
        let pairs = diff.lines().zip(diff.lines().skip(1));
        let headers = pairs
            .filter_map(|(old, new)| Some([old.strip_prefix("--- ")?, new.strip_prefix("+++ ")?]));
        let paths = headers.flatten().filter_map(|header| {
            header
                .split('\t')
                .next()
                .filter(|path| *path != "/dev/null")
        });
        let paths: Vec<_> = paths
            .map(|path| {
                path.splitn(strip.saturating_add(1), '/')
                    .last()
                    .unwrap_or(UNKNOWN)
            })
            .collect();
        self.effects.unknown |= paths.is_empty() || diff.contains("\nrename ");
        self.write_all(&paths, false);
    }

    /// Follows a program that puts its sources at a destination, or in it if that is a folder.
    pub fn copy(&mut self, name: &str, words: &[String]) -> Option<()> {
        let is_rsync = name == "rsync";
        let args = Args::parse(
            words,
            if is_rsync {
                "-e --exclude --include --filter"
            } else {
                "-t --target-directory -m -o -g -S"
            },
        );
        let folder = args.value("-t --target-directory").filter(|_| !is_rsync);
        let (destination, sources) = match (folder, &args.operands[..]) {
            (Some(folder), sources) => (folder, sources),
            (None, [sources @ .., last])
                if !sources.is_empty() && !args.has("-d --remove-source-files") =>
            {
                (*last, sources)
            }
            _ => return None,
        };
        if is_rsync && args.has("-n --dry-run") {
            return Some(());
        }
        let replaces = if name == "ln" {
            args.has("-f --force")
        } else {
            !args.has("-n --no-clobber --ignore-existing")
        };
        let is_folder = folder.is_some() || sources.len() > 1 || destination.ends_with(['/', '.']);
        for source in sources {
            let last = source
                .trim_end_matches('/')
                .rsplit('/')
                .next()
                .unwrap_or_default();
            let recursive = name == "mv" || args.has("-r -R -a --recursive --archive");
            let merges = args.has("-T") || (is_rsync && source.ends_with('/'));
            let mut places = vec![(
                format!("{destination}/{}", if merges { "." } else { last }),
                recursive,
            )];
            if !is_folder {
                places.push((destination.to_owned(), false));
            }
            for (path, recursive) in places {
                if replaces {
                    self.overwrite(&path, recursive)
                } else {
                    self.write_all(&[&path], recursive)
                }
            }
            // A folder may get the destination as its new name. A name with an extension is taken for a file's.
            if recursive && !is_folder && std::path::Path::new(last).extension().is_none() {
                self.write_all(&[destination], true);
            }
            if name == "mv" {
                self.write_all(&[source], true);
            }
        }
        Some(())
    }

    fn sed(&mut self, words: &[String]) -> Option<()> {
        // The suffix for backups is part of `-i`'s word, or with BSD's sed an empty word after it.
        let suffix = words
            .iter()
            .find_map(|word| word.strip_prefix("--in-place=").or(word.strip_prefix("-i")));
        let suffix = suffix.filter(|suffix| suffix.starts_with(['.', '~']));
        let words = words.iter().filter(|word| !word.is_empty());
        let words: Vec<_> = words
            .map(|word| if word.starts_with("-i.") { "-i" } else { word }.to_owned())
            .collect();
        let args = Args::parse(&words, "-e --expression -f --file");
        let mut scripts: Vec<_> = args.values("-e --expression").collect();
        let mut files = &args.operands[..];
        if !args.has("-e --expression -f --file") {
            scripts.push(files.split_off_first()?);
        }
        if args.has("-i --in-place") {
            self.write_all(files, false);
            for backup in files
                .iter()
                .filter_map(|file| Some(format!("{file}{}", suffix?)))
            {
                self.overwrite(&backup, false);
            }
        }
        (!args.has("-f --file") && scripts.into_iter().all(only_edits)).then_some(())
    }

    /// Follows `grep`, whose output matters when it lists files or filters a list of them.
    fn grep(&mut self, name: &str, words: &[String], input: &str) -> Option<String> {
        let args = Args::parse(
            words,
            "-e -f -m -A -B -C -g -t -T --regexp --glob --type --include --exclude --exclude-dir",
        );
        if args.has("--pre") {
            return None;
        }
        let start = usize::from(!args.has("-e -f --regexp --files"));
        let recursive = name == "rg" || args.has("-r -R --recursive");
        if !args.has("-l --files-with-matches --files") {
            // The lines of a pattern for files that pass the filter still match that pattern.
            let is_filter =
                args.operands.len() == start && !args.has("-o -c -n") && input.contains(DEEP);
            self.has_loose_patterns |= is_filter;
            return Some(if is_filter { input } else { UNKNOWN }.to_owned());
        }
        self.has_loose_patterns = true;
        let mut globs: Vec<_> = args
            .values("--include -g --glob")
            .filter(|glob| !glob.starts_with('!'))
            .collect();
        if globs.is_empty() {
            globs.push("*");
        }
        let mut list = String::new();
        for path in args
            .paths_from(start)
            .iter()
            .take_while(|_| self.spend_bytes(globs.len() * 256))
        {
            match recursive && std::path::Path::new(path).extension().is_none() {
                true => list.extend(
                    globs
                        .iter()
                        .map(|glob| format!("{path}/{DEEP}/{}\n", word::glob(glob))),
                ),
                false => list += &format!("{path}\n"),
            }
        }
        Some(list)
    }

    /// Follows `find`, and returns patterns for what it prints. Tests other than those of a name or a
    /// path are taken to pass.
    fn find(&mut self, words: &[String]) -> String {
        let words = &words[words
            .iter()
            .take_while(|word| listed("-H -L -P", word))
            .count()..];
        let (starts, mut rest) = words.split_at(
            words
                .iter()
                .take_while(|word| !word.starts_with(['-', '(', '!']))
                .count(),
        );
        let starts = if starts.is_empty() {
            &[".".to_owned()]
        } else {
            starts
        };
        let is_shallow = rest.windows(2).any(|pair| pair == ["-maxdepth", "1"]);
        let depth = if is_shallow {
            String::new()
        } else {
            format!("{DEEP}/")
        };
        let named = |name: &str| {
            starts
                .iter()
                .map(|start| format!("{start}/{depth}{}\n", word::glob(name)))
                .collect::<String>()
        };
        // `earlier` holds the matches of the alternatives before the last `-o`.
        let (mut earlier, mut current, mut printed) = (String::new(), None::<String>, None);
        let (mut is_negated, mut is_empty, mut groups) = (false, false, 0_usize);
        let (mut is_negated_group, everything) = (false, named("*"));
        while let Some(word) = rest.split_off_first() {
            if !self.spend_bytes(
                earlier.len()
                    + everything.len()
                    + starts.len() * rest.first().map_or(0, String::len),
            ) {
                return UNKNOWN.to_owned();
            }
            let found = || earlier.clone() + current.as_ref().unwrap_or(&everything);
            self.has_loose_patterns |=
                word.starts_with(['-', '!']) && !listed(EXACT_FIND_WORDS, word);
            match &word[..] {
                "-name" | "-iname" | "-path" | "-ipath" => {
                    let glob = rest.split_off_first().map_or(UNKNOWN, String::as_str);
                    if !is_negated && !is_negated_group && word.ends_with("name") {
                        current = Some(named(glob));
                    } else if !is_negated && !is_negated_group && current.is_none() {
                        current = Some(
                            word::glob(&glob.replace("*/", "**/").replace("/*", "/**/*")) + "\n",
                        );
                    }
                }
                "(" => (groups, is_negated_group) = (groups + 1, is_negated || is_negated_group),
                ")" => {
                    (groups, is_negated_group) =
                        (groups.saturating_sub(1), is_negated_group && groups > 1)
                }
                "-o" | "-or" if !is_negated_group => (earlier, current) = (found(), None),
                "-prune" if rest.first().is_some_and(|next| next == "-o") => {
                    (earlier, current) = (String::new(), Some(String::new()))
                }
                "-empty" => is_empty = !is_negated,
                "-print" | "-print0" => printed = Some(found()),
                "-printf" | "-ls" => printed = Some(UNKNOWN.to_owned()),
                // Nothing is lost with an empty file or folder.
                "-delete" if is_empty => {
                    self.write_all(&found().lines().collect::<Vec<_>>(), false)
                }
                "-delete" => found().lines().for_each(|path| {
                    self.destroy(Action::Delete, self.target(path, false), Reach::ALL)
                }),
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let (command, after) =
                        rest.split_at(rest.iter().take_while(|word| !listed("; +", word)).count());
                    for path in found().lines() {
                        let path = self.path(path);
                        self.in_subshell(|shell| {
                            if word.ends_with("dir") {
                                shell.change_folder(UNKNOWN);
                            }
                            shell.run_on(command, "{}", &path);
                        });
                    }
                    (rest, printed) = (after, Some(UNKNOWN.to_owned()));
                }
                "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                    self.overwrite(rest.first().map_or(UNKNOWN, String::as_str), false)
                }
                _ => {}
            }
            is_negated = listed("! -not", word);
        }
        printed.unwrap_or_else(|| earlier + &current.unwrap_or(everything))
    }
}

/// Whether a sed script only edits its input: it has no `w` or `e`, as a command or as a flag.
fn only_edits(script: &str) -> bool {
    let mut chars = script.chars();
    let skip_to = |chars: &mut std::str::Chars, end: char| {
        while let Some(found) = chars.next().filter(|found| *found != end) {
            if found == '\\' {
                chars.next();
            }
        }
    };
    while let Some(command) = chars.next() {
        match command {
            '/' => skip_to(&mut chars, '/'),
            '\\' | 's' | 'y' => {
                let Some(end) = chars.next() else {
                    return false;
                };
                (0..if command == '\\' { 1 } else { 2 }).for_each(|_| skip_to(&mut chars, end));
            }
            'a' | 'i' | 'c' | 'r' | '#' => skip_to(&mut chars, '\n'),
            'w' | 'W' | 'e' => return false,
            _ if UNKNOWN.contains(command) => return false,
            _ => {}
        }
    }
    true
}
