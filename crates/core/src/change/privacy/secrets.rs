//! Fingerprints, by which a private file's content is known again after it was copied and edited.
//!
//! Most of a private file is no secret: comments, `PORT=3000`, an `import`. Taking every line for one
//! would hide half of a project's diffs. So only these parts of it are remembered:
//!
//! | Part | Example |
//! |---|---|
//! | A setting whose name says that it is secret, and its value if that is long | `DB_PASSWORD=hunter2` |
//! | A setting that holds an address with a password | `DB=postgres://me:pw@host` |
//! | Any other long setting, as an environment file writes it | `REGION=eu-central-1` |
//! | A word that looks like a key, or that is all the file holds | `ghp_9fK2mQ7xLp4ZtR8vNw3A` |

use bstr::ByteSlice;
use sha2::{Digest, Sha256};

const MIN_WORD_BYTES: usize = 8;
/// A key has a run of at least this many letters and digits, with some of each.
const MIN_KEY_RUN: usize = 16;
const SECRET_NAMES: [&str; 8] = [
    "key",
    "secret",
    "token",
    "pass",
    "password",
    "passwd",
    "pwd",
    "credentials",
];

/// The start of a hash. The store keeps these in place of the text.
pub type Fingerprint = u64;

pub fn fingerprint(parts: &[&[u8]]) -> Fingerprint {
    let hash = parts.iter().fold(Sha256::new(), |hash, part| {
        hash.chain_update(part).chain_update([0])
    });
    let digest = hash.finalize();
    digest[..8]
        .iter()
        .fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

/// The fingerprints to remember of a private file's text.
pub fn in_private(text: &[u8]) -> Vec<Fingerprint> {
    let is_one_word = text.fields_with(is_blank).count() == 1 && Setting::of(text).is_none();
    let mut secret_words: Vec<&[u8]> = words(text)
        .filter(|word| is_one_word || is_key(word))
        .collect();
    let mut found = Vec::new();
    for setting in text.lines().filter_map(Setting::of) {
        if is_secret_name(setting.name) {
            secret_words
                .extend(words(setting.value).filter(|word| word.len() >= MIN_WORD_BYTES + 2));
        }
        if setting.is_secret() || (setting.is_plain && setting.value.len() >= MIN_WORD_BYTES) {
            found.push(setting.fingerprint());
        }
    }
    found.extend(secret_words.into_iter().map(|word| fingerprint(&[word])));
    found
}

/// Every fingerprint in `text` that a private file can have given. A template, such as `.env.example`,
/// is meant to share its ordinary settings with one.
pub fn candidates(text: &[u8], is_template: bool) -> impl Iterator<Item = Fingerprint> {
    let settings = text.lines().filter_map(Setting::of);
    let settings = settings.filter(move |setting| !is_template || setting.is_secret());
    let words = words(text).map(|word| fingerprint(&[word]));
    settings.map(|setting| setting.fingerprint()).chain(words)
}

/// Whether a word of a command looks like a secret, or like the name that comes before one.
pub fn is_secret_argument(word: &[u8]) -> bool {
    let word = word.trim_with(|found| "\"'{(".contains(found));
    let mut parts = word.split(|byte| b"=:".contains(byte));
    let value = parts.next_back().unwrap_or_default();
    let mut names = parts.chain(word.starts_with(b"-").then_some(value));
    let is_name = |name: &[u8]| {
        let name = name
            .trim_with(|found| "\"'".contains(found))
            .to_ascii_lowercase();
        is_secret_name(&name) || name.ends_with(b"authorization") || name.ends_with(b"cookie")
    };
    names.any(is_name)
        || (word.contains_str("://") && word.contains(&b'@'))
        || words(word).any(is_key)
}

fn is_secret_name(name: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    name.contains_str("secret")
        || SECRET_NAMES
            .iter()
            .any(|end| name.ends_with(end.as_bytes()))
}

/// A line that gives a name a literal value.
struct Setting<'a> {
    name: &'a [u8],
    value: &'a [u8],
    /// Whether it is written `NAME=value`.
    is_plain: bool,
}

impl<'a> Setting<'a> {
    fn of(line: &'a [u8]) -> Option<Self> {
        let sign = line.find_byteset("=:")?;
        let (left, right) = (&line[..sign], line[sign + 1..].trim_ascii_end());
        let unquote = |text: &'a [u8]| text.trim_with(|found| " \t\"'`,;".contains(found));
        // What comes before the name is `export`, `const`, a comment's sign or the like.
        let name = unquote(left)
            .rsplit(|byte| b" \t#\"'".contains(byte))
            .next()?;
        let is_plain = line[sign] == b'=' && left.ends_with(name) && !right.starts_with(b" ");
        let is_quoted = matches!(right.trim_ascii_start().first(), Some(b'"' | b'\''));
        let value = unquote(right);
        let is_literal = is_plain || is_quoted || value.iter().any(u8::is_ascii_digit);
        (is_literal && !name.is_empty() && value.len() >= 4).then_some(Self {
            name,
            value,
            is_plain,
        })
    }

    fn is_secret(&self) -> bool {
        is_secret_name(self.name) || (self.value.contains_str("://") && self.value.contains(&b'@'))
    }

    fn fingerprint(&self) -> Fingerprint {
        fingerprint(&[self.name, self.value])
    }
}

fn is_blank(found: char) -> bool {
    found.is_whitespace() || found == '\u{feff}'
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = text.split(|byte| !byte.is_ascii_alphanumeric() && !b"_-+".contains(byte));
    let words = words.map(|word| word.trim_with(|found| !found.is_ascii_alphanumeric()));
    words.filter(|word| word.len() >= MIN_WORD_BYTES)
}

fn is_key(word: &[u8]) -> bool {
    word.split(|byte| !byte.is_ascii_alphanumeric()).any(|run| {
        let digits = run.iter().filter(|byte| byte.is_ascii_digit()).count();
        run.len() >= MIN_KEY_RUN && digits >= 2 && digits < run.len()
    })
}
