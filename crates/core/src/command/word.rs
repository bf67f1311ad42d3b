//! Expands the shell's words, and turns them into paths.
//!
//! An expanded word is a string with its quotes removed. What is not plain text is marked by one of
//! Unicode's noncharacters, so a word keeps its meaning through variables, pipes and concatenation.

use rable::{Node, NodeKind};

use super::Target;
use super::shell::Shell;

/// Text that only running the command would tell.
pub const UNKNOWN: &str = "\u{fdd0}";
/// A backquote that was kept from the parser.
pub const BACKQUOTE: char = '\u{fdd1}';
/// Any number of folders: `**`.
pub const DEEP: char = '\u{fdd2}';
/// A program's `*`, which matches a leading dot.
const STAR: char = '\u{fdd3}';
/// The shell's `*`, which does not.
const SHELL_STAR: char = '\u{fdd4}';
/// The wildcard `?`.
const ONE: char = '\u{fdd5}';
/// The `[` that opens a class.
const CLASS: char = '\u{fdd6}';
/// The end of a word, where one expands to several.
const BREAK: char = '\u{fdd7}';
/// A pair of quotes, which makes a word even if it is empty.
const QUOTES: char = '\u{fdd8}';
/// A `{` that was kept from the parser.
pub const BRACE: char = '\u{fdd9}';

const WILDCARDS: [char; 5] = [DEEP, STAR, SHELL_STAR, ONE, CLASS];
/// The most words that one word's braces may give.
const MAX_ALTERNATIVES: usize = 256;

pub fn is_mark(found: char) -> bool {
    ('\u{fdd0}'..=BRACE).contains(&found)
}

/// Hides backquotes and braces from the parser where there are enough to make it slow. So many are
/// nearly always in a here-document or in quotes, where they are text. Elsewhere they are unknown.
pub fn mask(text: &str) -> String {
    let count = |chars: &[char]| text.matches(chars).count() as u64;
    let mut masked = text.to_owned();
    // The parser tries each backquote in two ways, so its time can double with each one.
    if count(&['`']) > 8 {
        masked = masked.replace('`', &BACKQUOTE.to_string());
    }
    // For each brace it may pass over the rest of a word, and at each byte over all quoted parts.
    if count(&['{']) * text.len() as u64 * (1 + count(&['"', '\'', '$', '`', '\\', '(']))
        > 10_000_000
    {
        masked = masked
            .replace('{', &BRACE.to_string())
            .replace(&format!("${BRACE}"), "${");
    }
    masked
}

/// Words as the command has them, with their quotes.
pub fn written<'a>(words: impl Iterator<Item = &'a Node>) -> String {
    let texts = words.filter_map(|word| match &word.kind {
        NodeKind::Word { value, .. } => Some(unmarked(value)),
        _ => None,
    });
    Vec::from_iter(texts).join(" ")
}

/// A word with each mark as the character that it was. Unknown text becomes `$`.
pub fn unmarked(word: &str) -> String {
    let plain = |found| match found {
        BACKQUOTE => '`',
        BRACE => '{',
        DEEP | STAR | SHELL_STAR => '*',
        ONE => '?',
        CLASS => '[',
        _ if is_mark(found) => '$',
        _ => found,
    };
    word.chars().map(plain).collect()
}

/// Marks the wildcards of a glob that a program, and not the shell, expands.
pub fn glob(text: &str) -> String {
    let marked = text.replace("**", &DEEP.to_string());
    marked.chars().map(|found| wildcard(found, STAR)).collect()
}

fn wildcard(found: char, star: char) -> char {
    match found {
        '*' => star,
        '?' => ONE,
        '[' => CLASS,
        other => other,
    }
}

/// The texts that `a{b,c}` or `{1..3}` stands for.
pub fn alternatives(text: &str) -> Vec<String> {
    let (mut done, mut pending) = (Vec::new(), vec![text.to_owned()]);
    for _ in 0..2 * MAX_ALTERNATIVES {
        let Some(text) = pending.pop() else {
            return done;
        };
        let innermost = text
            .split_once('}')
            .and_then(|(start, after)| Some((start.rsplit_once('{')?, after)));
        let Some(((before, inside), after)) = innermost else {
            done.push(text);
            continue;
        };
        let range = inside
            .split_once("..")
            .and_then(|(from, to)| Some((from.parse::<u8>().ok()?, to.parse().ok()?)));
        let members: Vec<String> = match range {
            _ if inside.contains(',') => inside.split(',').map(str::to_owned).collect(),
            Some((from, to)) if from <= to && !inside.starts_with('0') => {
                (from..=to).map(|number| number.to_string()).collect()
            }
            _ => break,
        };
        if text.len() > 4096 || members.len() + pending.len() > MAX_ALTERNATIVES {
            break;
        }
        pending.extend(
            members
                .iter()
                .rev()
                .map(|member| format!("{before}{member}{after}")),
        );
    }
    vec![UNKNOWN.to_owned()]
}

/// `path` from `folder`, with no `.` or `..` left.
pub fn join(folder: &str, path: &str) -> String {
    let path = match path.as_bytes() {
        // Git Bash writes `C:\a` as `/c/a`.
        [b'/', drive] | [b'/', drive, b'/', ..] if cfg!(windows) => {
            format!("{}:{}", drive.to_ascii_uppercase() as char, &path[2..])
        }
        [_, b':', ..] if cfg!(windows) => path.to_owned(),
        [b'/', ..] => path.to_owned(),
        _ if path.starts_with(UNKNOWN) => return UNKNOWN.to_owned(),
        _ => format!("{folder}/{path}"),
    };
    if path.contains(UNKNOWN) || path.len() > 4096 {
        return UNKNOWN.to_owned();
    }
    let mut parts = path.split(std::path::is_separator);
    let is_share = cfg!(windows) && path.chars().take(2).all(std::path::is_separator);
    let root = if is_share {
        "/"
    } else {
        parts.next().unwrap_or_default()
    };
    let mut names = Vec::new();
    for part in parts {
        match part {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    format!("{root}/{}", names.join("/"))
}

/// The paths that a result of [`join`] stands for, with all below them if `recursive`.
pub fn target(path: &str, recursive: bool) -> Target {
    if path.contains(UNKNOWN) {
        return Target::Unknown;
    }
    let Some(first) = path.find(WILDCARDS) else {
        return if recursive {
            Target::Folder(path.into())
        } else {
            Target::File(path.into())
        };
    };
    let (folder, rest) = path.split_at(path[..first].rfind('/').map_or(0, |slash| slash + 1));
    let mut glob = String::new();
    for found in rest.chars() {
        match found {
            DEEP => glob.push_str("**"),
            STAR | SHELL_STAR if glob.ends_with('*') => {}
            STAR | SHELL_STAR => glob.push('*'),
            ONE => glob.push('?'),
            CLASS => glob.push('['),
            '*' | '?' | '[' | '\\' => glob.extend(['\\', found]),
            other => glob.push(other),
        }
    }
    let hidden = !rest.contains(SHELL_STAR) || rest.contains(DEEP);
    Target::Pattern {
        folder: folder.into(),
        glob,
        recursive,
        hidden,
    }
}

impl Shell {
    /// The arguments that these words give. Reads the commands that are substituted in them.
    pub fn expand_all(&mut self, words: &[Node]) -> Vec<String> {
        let mut arguments = Vec::new();
        for text in words.iter().flat_map(|word| self.expand(word, true)) {
            for field in text.split(BREAK).filter(|field| !field.is_empty()) {
                // The shell leaves a pattern that matches nothing as it is, and a name such as
                // `[id].tsx` is far more often meant than a class with no other wildcard.
                let is_name = !field.contains([SHELL_STAR, ONE, STAR, DEEP]);
                let field = field.replace(QUOTES, "");
                arguments.push(if is_name {
                    field.replace(CLASS, "[")
                } else {
                    field
                });
            }
        }
        arguments
    }

    /// The text of an assignment or a here-string, which is neither split nor matched against files.
    pub fn expand_whole(&mut self, word: &Node) -> String {
        self.expand(word, false).concat().replace(QUOTES, "")
    }

    fn expand(&mut self, word: &Node, splits: bool) -> Vec<String> {
        let NodeKind::Word { parts, .. } = &word.kind else {
            return vec![self.not_understood()];
        };
        let mut texts = vec![String::new()];
        let mut quote = None;
        for (position, part) in parts.iter().enumerate() {
            let is_bare = splits && quote.is_none();
            let piece = match &part.kind {
                NodeKind::WordLiteral { value } => {
                    self.unquote(value, &mut quote, splits, position == 0)
                }
                NodeKind::BraceExpansion { content } if is_bare => {
                    let mut members = alternatives(content);
                    if content.contains(['$', '"', '\''])
                        || texts.len() * members.len() > MAX_ALTERNATIVES
                    {
                        members = vec![self.not_understood()];
                    }
                    let members: Vec<_> = members
                        .iter()
                        .map(|member| self.unquote(member, &mut None, true, false))
                        .collect();
                    let joined = texts.iter().flat_map(|text| {
                        members.iter().map(move |member| format!("{text}{member}"))
                    });
                    texts = joined.collect();
                    String::new()
                }
                NodeKind::BraceExpansion { content } => {
                    self.unquote(content, &mut quote, splits, false)
                }
                NodeKind::AnsiCQuote { decoded, .. } if !decoded.contains(is_mark) => {
                    decoded.clone()
                }
                _ if is_bare => {
                    let mark = |found| match found {
                        ' ' | '\t' | '\n' => BREAK,
                        other => wildcard(other, SHELL_STAR),
                    };
                    self.substitute(part).chars().map(mark).collect()
                }
                _ => self.substitute(part),
            };
            if !self.spend_bytes(texts.len() * (piece.len() + 1)) {
                return vec![UNKNOWN.to_owned()];
            }
            texts.iter_mut().for_each(|text| text.push_str(&piece));
        }
        texts
    }

    /// Removes quotes from literal text. `quote` is the one that is open, before and after it.
    fn unquote(
        &mut self,
        raw: &str,
        quote: &mut Option<char>,
        globs: bool,
        is_start: bool,
    ) -> String {
        let mut text = String::new();
        let mut chars = raw.chars().peekable();
        while let Some(found) = chars.next() {
            let next = chars.peek().copied();
            match (found, *quote) {
                (_, Some(open)) if found == open => *quote = None,
                (BACKQUOTE, Some('\'')) => text.push('`'),
                (BRACE, Some(_)) => text.push('{'),
                (_, Some('\'')) => text.push(found),
                ('\'' | '"', None) => {
                    *quote = Some(found);
                    text.push(QUOTES);
                }
                ('\\', _)
                    if quote.is_none()
                        || matches!(next, Some('$' | '"' | '\\' | '`' | BACKQUOTE)) =>
                {
                    text.extend(
                        chars
                            .next()
                            .map(|next| if next == BACKQUOTE { '`' } else { next }),
                    );
                }
                // The parser leaves a substitution as text where it could not take it apart.
                ('`' | BACKQUOTE, _) | ('(' | BRACE, None) => text += &self.not_understood(),
                ('$', _) if matches!(next, Some('(' | '{' | '[')) => text += &self.not_understood(),
                ('~', None) if is_start && (text.is_empty() || (!globs && text.ends_with('='))) => {
                    match next {
                        None | Some('/') => text += &self.variable("HOME"),
                        _ => text += UNKNOWN,
                    }
                }
                (_, None) if globs => text.push(wildcard(found, SHELL_STAR)),
                _ => text.push(found),
            }
        }
        text
    }

    /// The value of a parameter or a substituted command.
    fn substitute(&mut self, part: &Node) -> String {
        match &part.kind {
            NodeKind::ParamExpansion { param, op, arg } => {
                let (value, operand) = (self.variable(param), arg.as_deref().unwrap_or_default());
                self.skip_text(param);
                self.skip_text(operand);
                let is_plain = !operand.contains(['*', '?', '[', '$', '"', '\'', '\\']);
                match op.as_deref() {
                    None => Some(&value[..]),
                    Some(":-" | ":?") if !value.is_empty() => Some(&value[..]),
                    Some("%" | "%%") if is_plain => value.strip_suffix(operand),
                    Some("#" | "##") if is_plain => value.strip_prefix(operand),
                    _ => None,
                }
                .unwrap_or(UNKNOWN)
                .to_owned()
            }
            NodeKind::CommandSubstitution { command, .. } => {
                let output = self.in_subshell(|shell| shell.walk(command, UNKNOWN));
                output.trim_end_matches('\n').to_owned()
            }
            NodeKind::ProcessSubstitution { command, .. } => {
                self.in_subshell(|shell| shell.walk(command, UNKNOWN));
                "/dev/fd/63".to_owned()
            }
            NodeKind::ArithmeticExpansion {
                expression: Some(_),
            }
            | NodeKind::ParamLength { .. } => UNKNOWN.to_owned(),
            _ => self.not_understood(),
        }
    }

    /// Sets `$1`, `$2` and so on, and `$@`.
    pub fn set_arguments(&mut self, arguments: &[String]) {
        let variables = &mut self.scope.variables;
        variables.retain(|name, _| name.parse::<usize>().is_err());
        variables.extend(
            (1..10)
                .zip(arguments)
                .map(|(number, value)| (number.to_string(), value.clone())),
        );
        variables.insert("@".to_owned(), arguments.join(&BREAK.to_string()));
    }
}
