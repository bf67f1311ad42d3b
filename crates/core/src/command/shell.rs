//! Follows a parsed command as the shell would run it, and collects its effects.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use rable::{ListOperator, Node, NodeKind};

use super::word::{self, BACKQUOTE, BRACE, UNKNOWN};
use super::{Action, Destruction, Effects, MAX_BYTES, Reach, SimpleCommand, Target, git};

const MAX_DEPTH: usize = 64;
const MAX_STEPS: usize = 4096;
const MAX_PATHS: usize = 1024;
const MAX_EXPANDED_BYTES: usize = 1 << 20;

/// What a subshell inherits and cannot change for its parent.
#[derive(Clone, Default, PartialEq)]
pub struct Scope {
    /// The variables whose values are known. `PWD` is the current folder.
    pub variables: BTreeMap<String, String>,
    /// The folders that `pushd` left.
    pub pushed: Vec<String>,
}

/// The state of one reading. Each step takes what is on its standard input and returns what it
/// prints, so that a list of files can be followed through a pipe or a substitution.
#[derive(Default)]
pub struct Shell {
    pub effects: Effects,
    pub scope: Scope,
    pub index: git::Index,
    /// What the git command that is being followed leaves alone.
    pub spares: Vec<Target>,
    /// Whether a search has picked files by more than their names, so that a pattern may stand for too many.
    pub has_loose_patterns: bool,
    /// If set, each simple command is listed here, and no program is looked into.
    pub listed: Option<Vec<SimpleCommand>>,
    functions: BTreeMap<String, Rc<Node>>,
    /// The length of the command, which the stack was sized for.
    length: usize,
    depth: usize,
    steps: usize,
    bytes: usize,
}

impl Shell {
    pub fn listing() -> Self {
        Self {
            listed: Some(Vec::new()),
            ..Self::default()
        }
    }

    pub fn read(mut self, text: &str, folder: &Path, home: Option<&Path>) -> Self {
        self.length = text.len();
        for (name, path) in [("PWD", Some(folder)), ("HOME", home)] {
            self.set(
                name,
                word::join(UNKNOWN, path.and_then(Path::to_str).unwrap_or(UNKNOWN)),
            );
        }
        self.script(text, UNKNOWN);
        self
    }

    /// Parses and follows shell text.
    pub fn script(&mut self, text: &str, input: &str) -> String {
        if text.len() > (self.length + 256).min(MAX_BYTES) || !self.spend_bytes(text.len()) {
            return self.not_understood();
        }
        // Text that was put together at run time may hold any syntax.
        self.effects.unknown |= text.contains(UNKNOWN);
        match rable::parse(&word::mask(text), false) {
            Ok(nodes) => nodes.iter().map(|node| self.walk(node, input)).collect(),
            Err(_) => self.not_understood(),
        }
    }

    pub fn walk(&mut self, node: &Node, input: &str) -> String {
        self.step(|shell| shell.follow(node, input))
    }

    /// Takes one step, a level deeper, unless a limit has been reached.
    pub fn step(&mut self, work: impl FnOnce(&mut Self) -> String) -> String {
        self.steps += 1;
        if self.depth >= MAX_DEPTH || self.steps > MAX_STEPS || !self.spend_bytes(0) {
            return self.not_understood();
        }
        self.depth += 1;
        let output = work(self);
        self.depth -= 1;
        if self.spend_bytes(output.len()) {
            output
        } else {
            UNKNOWN.to_owned()
        }
    }

    fn follow(&mut self, node: &Node, input: &str) -> String {
        use NodeKind::*;
        let mut input = input.to_owned();
        if let Command { redirects, .. }
        | If { redirects, .. }
        | While { redirects, .. }
        | Until { redirects, .. }
        | For { redirects, .. }
        | ForArith { redirects, .. }
        | Case { redirects, .. }
        | Subshell { redirects, .. }
        | BraceGroup { redirects, .. }
        | ConditionalExpr { redirects, .. }
        | ArithmeticCommand { redirects, .. } = &node.kind
        {
            redirects
                .iter()
                .for_each(|redirect| self.redirect(redirect, &mut input));
        }
        let input = &input[..];
        match &node.kind {
            Command {
                assignments, words, ..
            } => return self.simple(assignments, words, input),
            Pipeline { commands, .. } => {
                let pipe =
                    |input: String, command| self.in_subshell(|shell| shell.walk(command, &input));
                return commands.iter().fold(input.to_owned(), pipe);
            }
            List { .. } => return self.list(node, input),
            Subshell { body, .. } => return self.in_subshell(|shell| shell.walk(body, input)),
            BraceGroup { body, .. } | Negation { pipeline: body } | Time { pipeline: body, .. } => {
                return self.walk(body, input);
            }
            If {
                condition,
                then_body,
                else_body,
                ..
            } => {
                self.walk(condition, input);
                self.branches(
                    [then_body].into_iter().chain(else_body).map(|body| &**body),
                    input,
                );
            }
            Case { word, patterns, .. } => {
                self.expand_whole(word);
                patterns
                    .iter()
                    .flat_map(|case| &case.patterns)
                    .for_each(|pattern| drop(self.expand_whole(pattern)));
                self.branches(patterns.iter().filter_map(|case| case.body.as_ref()), input);
            }
            While {
                condition, body, ..
            }
            | Until {
                condition, body, ..
            } => {
                // The second round sees as unknown what the first one changed.
                for _ in 0..2 {
                    self.walk(condition, input);
                    self.branches([&**body], input);
                }
            }
            For {
                var, words, body, ..
            } => {
                let values = words
                    .as_ref()
                    .map_or(vec![UNKNOWN.to_owned()], |words| self.expand_all(words));
                for value in values {
                    self.set(var, value);
                    self.walk(body, input);
                }
            }
            ForArith {
                init,
                cond,
                incr,
                body,
                ..
            } => {
                [init, cond, incr]
                    .into_iter()
                    .for_each(|text| self.arithmetic(text));
                self.branches([&**body], input);
            }
            Function { name, body } => drop(
                self.functions
                    .insert(name.clone(), Rc::new((**body).clone())),
            ),
            ConditionalExpr { body: inner, .. }
            | UnaryTest { operand: inner, .. }
            | CondNot { operand: inner }
            | CondParen { inner } => {
                drop(self.walk(inner, input));
            }
            BinaryTest { left, right, .. } | CondAnd { left, right } | CondOr { left, right } => {
                self.walk(left, input);
                self.walk(right, input);
            }
            CondTerm { value, .. } => self.skip_text(value),
            ArithmeticCommand { raw_content, .. } => self.arithmetic(raw_content),
            Empty | Comment { .. } => return String::new(),
            _ => self.effects.unknown = true,
        }
        UNKNOWN.to_owned()
    }

    /// Follows a list. The parser nests lists to the left, but a long list is not a deep one.
    fn list(&mut self, node: &Node, input: &str) -> String {
        let mut output = String::new();
        let mut pending = vec![(node, None, None)];
        while let Some((node, before, after)) = pending.pop() {
            match &node.kind {
                _ if after == Some(ListOperator::Background) => {
                    output += &self.in_subshell(|shell| shell.walk(node, input))
                }
                _ if before == Some(ListOperator::Or) => {
                    self.branches([node], input);
                    output += UNKNOWN;
                }
                NodeKind::List { items } => {
                    pending.extend(items.iter().enumerate().rev().map(|(position, item)| {
                        let before = position
                            .checked_sub(1)
                            .and_then(|previous| items[previous].operator);
                        (&item.command, before, item.operator)
                    }))
                }
                _ => output += &self.walk(node, input),
            }
        }
        output
    }

    /// Follows commands that may or may not run, and then forgets what any of them changed.
    fn branches<'a>(&mut self, bodies: impl IntoIterator<Item = &'a Node>, input: &str) {
        let mut kept = self.scope.clone();
        for body in bodies {
            self.in_subshell(|shell| {
                shell.walk(body, input);
                kept.variables
                    .retain(|name, value| shell.scope.variables.get(name) == Some(value));
                if kept.pushed != shell.scope.pushed {
                    kept.pushed.clear();
                }
            });
        }
        self.scope = kept;
    }

    pub fn in_subshell<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let result = work(self);
        self.scope = outer;
        result
    }

    fn simple(&mut self, assignments: &[Node], words: &[Node], input: &str) -> String {
        let is_declaration = matches!(words.first().map(|word| &word.kind),
            Some(NodeKind::Word { value, .. }) if ["export", "local", "declare", "readonly"].contains(&&value[..]));
        let (arguments, declared) = if is_declaration {
            (Vec::new(), &words[1..])
        } else {
            (self.expand_all(words), &[][..])
        };
        let mut outer = Vec::new();
        for assignment in assignments.iter().chain(declared) {
            if let Some((name, value)) = self.expand_whole(assignment).split_once('=') {
                let plain = name.split(['+', '[']).next().unwrap_or_default();
                outer.push((plain.to_owned(), self.scope.variables.get(plain).cloned()));
                self.set(
                    plain,
                    if plain == name { value } else { UNKNOWN }.to_owned(),
                );
            }
        }
        if let Some(listed) = &mut self.listed {
            listed.push(SimpleCommand {
                text: word::written(assignments.iter().chain(words)),
                words: arguments.iter().map(|text| word::unmarked(text)).collect(),
            });
        }
        let Some((name, rest)) = arguments.split_first() else {
            return String::new();
        };
        let output = match self.functions.get(name).cloned() {
            Some(body) => {
                let is_argument = |name: &String| name == "@" || name.parse::<usize>().is_ok();
                let own: Vec<_> = self
                    .scope
                    .variables
                    .extract_if(.., |name, _| is_argument(name))
                    .collect();
                self.set_arguments(rest);
                let output = self.walk(&body, input);
                self.scope.variables.retain(|name, _| !is_argument(name));
                self.scope.variables.extend(own);
                output
            }
            None if self.listed.is_some() && name != "cd" => UNKNOWN.to_owned(),
            None => self.run(&arguments, input),
        };
        for (name, value) in outer.into_iter().rev() {
            self.scope.variables.remove(&name);
            self.scope
                .variables
                .extend(value.map(|value| (name, value)));
        }
        output
    }

    fn redirect(&mut self, node: &Node, input: &mut String) {
        match &node.kind {
            NodeKind::HereDoc {
                content, quoted, ..
            } => {
                *input = content.replace(BACKQUOTE, "`").replace(BRACE, "{");
                if !quoted && input.contains(['$', '`', '\\']) {
                    self.skip_text(content);
                    *input = UNKNOWN.to_owned();
                }
            }
            NodeKind::Redirect { op, target, .. } if op == "<<<" => {
                *input = self.expand_whole(target)
            }
            NodeKind::Redirect { op, target, .. } => {
                for path in self.expand_all(std::slice::from_ref(target)) {
                    match &op[..] {
                        "<" | "<&" => *input = UNKNOWN.to_owned(),
                        ">&-" | "<&-" => {}
                        ">&" if path
                            .trim_end_matches('-')
                            .bytes()
                            .all(|byte| byte.is_ascii_digit()) => {}
                        ">>" | "&>>" | "<>" => self.write(self.target(&path, false)),
                        _ => self.destroy(Action::Overwrite, self.target(&path, false), Reach::ALL),
                    }
                }
            }
            _ => self.effects.unknown = true,
        }
    }

    /// Passes over text that the parser does not take apart. It is unknown if it may run a command.
    pub fn skip_text(&mut self, text: &str) {
        let mut chars = text.chars().peekable();
        while let Some(found) = chars.next() {
            match found {
                '\\' => drop(chars.next()),
                '`' | BACKQUOTE => self.effects.unknown = true,
                '$' | '<' | '>' if chars.peek() == Some(&'(') => self.effects.unknown = true,
                _ => {}
            }
        }
    }

    /// Passes over arithmetic, which may set any variable that it mentions.
    fn arithmetic(&mut self, text: &str) {
        self.skip_text(text);
        for name in text.split(|found: char| !found.is_alphanumeric() && found != '_') {
            self.scope.variables.remove(name);
        }
    }

    /// Notes that a part was not understood, and returns its output.
    pub fn not_understood(&mut self) -> String {
        self.effects.unknown = true;
        UNKNOWN.to_owned()
    }

    /// Counts expanded text, and returns whether it is still within the limit.
    pub fn spend_bytes(&mut self, count: usize) -> bool {
        self.bytes = self.bytes.saturating_add(count);
        self.effects.unknown |= self.bytes > MAX_EXPANDED_BYTES;
        self.bytes <= MAX_EXPANDED_BYTES
    }

    pub fn variable(&self, name: &str) -> String {
        self.scope
            .variables
            .get(name)
            .map_or(UNKNOWN, String::as_str)
            .to_owned()
    }

    pub fn set(&mut self, name: &str, value: String) {
        // Each subshell copies the variables, so only so many are kept.
        if self.scope.variables.len() < 256 && value.len() < 8192 {
            self.scope.variables.insert(name.to_owned(), value);
        } else {
            self.scope.variables.remove(name);
        }
    }

    /// The absolute form of `path`.
    pub fn path(&self, path: &str) -> String {
        word::join(&self.variable("PWD"), path)
    }

    pub fn change_folder(&mut self, path: &str) {
        self.set("PWD", self.path(path));
    }

    /// The paths that an argument stands for. An empty argument stands for no known path.
    pub fn target(&self, path: &str, recursive: bool) -> Target {
        if path.is_empty() {
            Target::Unknown
        } else {
            word::target(&self.path(path), recursive)
        }
    }

    pub fn write(&mut self, target: Target) {
        let writes = &mut self.effects.writes;
        if target == Target::Unknown || writes.len() >= MAX_PATHS {
            self.give_up_on(&target);
        } else if !is_device(&target) && !writes.contains(&target) {
            writes.push(target);
        }
    }

    /// Notes a path that cannot be listed. Past the limit on paths, the reading ends.
    fn give_up_on(&mut self, target: &Target) {
        self.effects.unknown = true;
        if *target != Target::Unknown {
            self.steps = MAX_STEPS;
        }
    }

    /// Notes that work is at stake, and names its paths for writing if the action changes them.
    pub fn destroy(&mut self, action: Action, target: Target, reach: Reach) {
        if !matches!(action, Action::Commit | Action::DropStash) {
            self.write(target.clone());
        }
        let is_loose = self.has_loose_patterns && matches!(target, Target::Pattern { .. });
        let spares = self.spares.iter().cloned();
        let destruction = Destruction {
            spares: spares.chain(is_loose.then_some(Target::Unknown)).collect(),
            action,
            target,
            reach,
        };
        if self.effects.destroys.len() >= MAX_PATHS {
            self.give_up_on(&destruction.target);
        } else if !is_device(&destruction.target) && !self.effects.destroys.contains(&destruction) {
            self.effects.destroys.push(destruction);
        }
    }
}

fn is_device(target: &Target) -> bool {
    let devices = [
        "/dev/null",
        "/dev/stdout",
        "/dev/stderr",
        "/dev/tty",
        "/dev/fd",
    ];
    matches!(target, Target::File(path) if devices.iter().any(|device| path.starts_with(device)))
}
