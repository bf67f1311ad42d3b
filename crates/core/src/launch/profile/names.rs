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
