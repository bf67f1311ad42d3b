//! Splits a program's arguments into options and operands, as `getopt` does.

/// Whether `word` is in a list that spaces separate.
pub fn listed(list: &str, word: &str) -> bool {
    !word.is_empty() && list.split(' ').any(|member| member == word)
}

#[derive(Default)]
pub struct Args<'a> {
    /// Each option with its value, which is empty if it has none.
    options: Vec<(String, &'a str)>,
    pub operands: Vec<&'a str>,
    /// How many operands came before `--`, if it was given.
    pub dashes: Option<usize>,
}

impl<'a> Args<'a> {
    /// Reads all of `words`. `valued` lists the options that take a value.
    pub fn parse(words: &'a [String], valued: &str) -> Self {
        let (mut args, mut rest) = (Self::default(), words);
        loop {
            rest = args.take_options(rest, valued);
            let Some((operand, after)) = rest.split_first() else {
                return args;
            };
            args.operands.push(operand);
            rest = after;
        }
    }

    /// Reads the options before the first operand, and returns the words from there on.
    pub fn leading(words: &'a [String], valued: &str) -> (Self, &'a [String]) {
        let mut args = Self::default();
        let rest = args.take_options(words, valued);
        (args, rest)
    }

    fn take_options(&mut self, words: &'a [String], valued: &str) -> &'a [String] {
        let mut words = words.iter();
        while self.dashes.is_none()
            && let Some(word) = words
                .as_slice()
                .first()
                .filter(|word| word.starts_with('-') && word.len() > 1)
        {
            words.next();
            let mut next = || words.next().map_or("", String::as_str);
            if word == "--" {
                self.dashes = Some(self.operands.len());
            } else if listed(valued, word) {
                self.options.push((word.clone(), next()));
            } else if word.starts_with("--") {
                let (name, value) = word.split_once('=').unwrap_or((word, ""));
                self.options.push((name.to_owned(), value));
            } else {
                for (position, letter) in word.char_indices().skip(1).take(32) {
                    let (name, rest) =
                        (format!("-{letter}"), &word[position + letter.len_utf8()..]);
                    if listed(valued, &name) {
                        self.options
                            .push((name, if rest.is_empty() { next() } else { rest }));
                        break;
                    }
                    self.options.push((name, ""));
                }
            }
        }
        words.as_slice()
    }

    /// Whether any of the listed options was given.
    pub fn has(&self, names: &str) -> bool {
        self.values(names).next().is_some()
    }

    /// The values of the listed options, in order.
    pub fn values(&self, names: &str) -> impl Iterator<Item = &'a str> {
        self.options
            .iter()
            .filter(move |(name, _)| listed(names, name))
            .map(|(_, value)| *value)
    }

    /// The value of the last of the listed options.
    pub fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).last()
    }

    /// The operands from position `start` on, or `.` if there are none.
    pub fn paths_from(&self, start: usize) -> &[&'a str] {
        self.operands
            .get(start..)
            .filter(|paths| !paths.is_empty())
            .unwrap_or(&["."])
    }
}
