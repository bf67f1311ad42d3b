//! Splitting an agent file into its frontmatter and its body.
//!
//! Frontmatter is meant to be YAML, but many published files are not: a description runs on over
//! unindented lines, or `tools: *` is left unquoted. Such frontmatter is read one key at a time.

use serde_json::{Map, Value};

use crate::base::error::fail;
use crate::launch::lenient::fold;
use crate::{Code, Result};

/// Whether the text starts as an agent file does.
fn is_present(text: &str) -> bool {
    text.trim_start().lines().next().is_some_and(is_fence)
}

fn is_fence(line: &str) -> bool {
    line.trim_end() == "---"
}

/// The frontmatter, from the end of its opening line so that errors give the file's line numbers, and the body.
pub fn split(text: &str) -> Result<(&str, &str)> {
    if !is_present(text) {
        fail!(
            Invalid,
            "it does not start with frontmatter between two `---` lines"
        );
    }
    let text = text.trim_start();
    let mut ends = text.match_indices("\n---").map(|(end, _)| end);
    match ends.find(|end| text[end + 1..].lines().next().is_some_and(is_fence)) {
        Some(end) => Ok((&text[3..=end], &text[end + 4..])),
        None => fail!(Invalid, "its frontmatter has no closing `---` line"),
    }
}

/// The lines of the frontmatter, even if it never closes.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let text = if is_present(text) {
        text.trim_start()
    } else {
        ""
    };
    text.lines().skip(1).take_while(|line| !is_fence(line))
}

/// Whether the text has frontmatter with a key that `is_known` accepts, even if the rest cannot be read.
pub fn has_key(text: &str, is_known: impl Fn(&str) -> bool) -> bool {
    lines(text)
        .filter_map(|line| line.split_once(':'))
        .any(|(key, _)| is_known(key.trim_matches(['"', '\''])))
}

/// The name that a file gives itself, even if the rest of it cannot be read.
pub fn stated_name(text: &str) -> Option<&str> {
    let name = lines(text).find_map(|line| line.strip_prefix("name:"))?;
    Some(name.trim().trim_matches(['"', '\''])).filter(|name| !name.is_empty())
}

/// The keys and values of frontmatter. `is_known` tells the keys that end a run-on description.
pub fn parse(yaml: &str, is_known: impl Fn(&str) -> bool) -> Result<Vec<(String, Value)>> {
    if let Ok(values) = parse_yaml(yaml) {
        return Ok(values.into_iter().collect());
    }
    let entries = entries(yaml, &is_known)?
        .into_iter()
        .filter(|entry| is_known(entry.key));
    entries
        .map(|entry| Ok((entry.key.to_owned(), entry.value()?)))
        .collect()
}

fn parse_yaml(yaml: &str) -> Result<Map<String, Value>> {
    // YAML 1.2, as Pi reads it: `thinking: off` is a word, not a boolean.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    let values: Option<Map<String, Value>> = serde_saphyr::from_str_with_options(yaml, options)
        .map_err(|error| {
            Code::Invalid.error(format!("its frontmatter is not valid YAML: {error}"))
        })?;
    Ok(values.unwrap_or_default())
}

/// One key, with the lines up to the next.
struct Entry<'a> {
    key: &'a str,
    /// How many lines of the file come before it.
    line: usize,
    text: String,
}

impl Entry<'_> {
    fn is_description(&self) -> bool {
        fold(self.key) == "description"
    }

    fn value(&self) -> Result<Value> {
        // YAML would read a lone `*` as an alias.
        let quote_star = |line: &str| {
            if line.trim() == "- *" {
                line.replace('*', "'*'")
            } else {
                line.to_owned()
            }
        };
        let lines = Vec::from_iter(self.text.lines().map(quote_star)).join("\n");
        let error = match parse_yaml(&format!("{}value: {lines}\n", "\n".repeat(self.line))) {
            Ok(mut values) if values.len() == 1 => {
                return Ok(values.remove("value").unwrap_or_default());
            }
            Ok(_) => Code::Invalid.error(format!(
                "{} runs on over lines that are not indented",
                self.key
            )),
            Err(error) => error,
        };
        let text = self.text.trim();
        if self.is_description() {
            return Ok(text
                .trim_start_matches(['|', '>', '-'])
                .trim_matches(['"', '\''])
                .into());
        }
        let text = text.split(" #").next().unwrap_or(text).trim();
        let text = text
            .strip_prefix('[')
            .and_then(|list| list.strip_suffix(']'))
            .unwrap_or(text);
        if text.contains('\n') || text.starts_with(['[', '{']) || text.matches('"').count() % 2 == 1
        {
            return Err(error);
        }
        Ok(text.into())
    }
}

fn entries<'a>(yaml: &'a str, is_known: &impl Fn(&str) -> bool) -> Result<Vec<Entry<'a>>> {
    let mut entries: Vec<Entry> = Vec::new();
    // Examples quote conversations, whose lines look like keys. An example that never closes hides none.
    let (mut in_example, mut closings_left) = (false, yaml.matches("</example>").count());
    for (number, line) in yaml.lines().enumerate() {
        let is_indented = line.starts_with(char::is_whitespace);
        let starts_entry = |key: &str| match entries.last() {
            _ if in_example => false,
            Some(last) if last.is_description() => {
                is_known(key) && !(is_indented && last.text.trim_start().starts_with(['|', '>']))
            }
            Some(_) => !is_indented,
            None => true,
        };
        let keyed = line
            .split_once(':')
            .map(|(key, rest)| (key.trim().trim_matches(['"', '\'']), rest));
        match (
            keyed.filter(|(key, _)| is_key(key) && starts_entry(key)),
            entries.last_mut(),
        ) {
            (Some((key, rest)), _) => entries.push(Entry {
                key,
                line: number,
                text: rest.to_owned(),
            }),
            (None, Some(last))
                if last.is_description() || is_indented || line.starts_with(['-', ']', '}']) =>
            {
                last.text.extend(["\n", line]);
            }
            (None, _) if line.trim().is_empty() || line.trim_start().starts_with('#') => {}
            (None, _) => fail!(
                Invalid,
                "line {} of its frontmatter is not `key: value`",
                number + 1
            ),
        }
        closings_left -= line.matches("</example>").count();
        if let Some(tag) = line.rfind("<example>").max(line.rfind("</example>")) {
            in_example = line[tag..].starts_with("<example>") && closings_left > 0;
        }
    }
    Ok(entries)
}

fn is_key(text: &str) -> bool {
    text.starts_with(char::is_alphabetic)
        && text
            .chars()
            .all(|found| found.is_alphanumeric() || "_-".contains(found))
}
