//! Lists of names, in each form that people and models write them.

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// A list, a JSON list in a string, or names separated by commas.
pub fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(
            serde_json::from_str(&text).unwrap_or_else(|_| split(&text)),
        )),
        other => Vec::deserialize(other)
            .map(Some)
            .map_err(|_| D::Error::custom("expected a list of names")),
    }
}

/// Reads a list of tools, which spaces separate as commas do. `Bash(git diff:*)` is one name.
pub fn tools<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    let items = match Value::deserialize(deserializer)? {
        Value::String(text) => Some(serde_json::from_str(&text).unwrap_or(vec![text])),
        other => list(other).map_err(D::Error::custom)?,
    };
    Ok(items.map(|items| items.iter().flat_map(|item| split_tools(item)).collect()))
}

fn split_tools(text: &str) -> Vec<String> {
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    let (mut names, mut depth) = (vec![String::new()], 0usize);
    for (position, found) in text.char_indices() {
        depth = match found {
            '(' => depth + 1,
            ')' => depth.saturating_sub(1),
            _ => depth,
        };
        // `Bash (git:*)` must not come apart, which would give all of bash.
        let is_space =
            found.is_whitespace() && !text[position + found.len_utf8()..].starts_with('(');
        match names.last_mut() {
            Some(name) if depth > 0 || !(is_space || ",;".contains(found)) => name.push(found),
            _ => names.push(String::new()),
        }
    }
    let unquoted = names.iter().map(|name| {
        name.trim_matches(|found: char| found.is_whitespace() || "\"'`".contains(found))
    });
    unquoted
        .filter(|name| !name.is_empty())
        .map(String::from)
        .collect()
}

fn split(text: &str) -> Vec<String> {
    text.split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .map(String::from)
        .collect()
}

/// One command, or a list of commands, each a string or `{ command }`.
pub fn commands<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let items = match Value::deserialize(deserializer)? {
        Value::Array(items) => items,
        one => vec![one],
    };
    let command = |item: &Value| {
        item.get("command")
            .unwrap_or(item)
            .as_str()
            .filter(|text| !text.trim().is_empty())
            .map(String::from)
    };
    items
        .iter()
        .map(command)
        .collect::<Option<_>>()
        .ok_or_else(|| D::Error::custom("expected shell commands"))
}
