//! Reading a record from values that a person typed, so that one bad value costs only itself.
//!
//! The record's own type says what each value should be. Where a value does not fit, its other
//! readings are tried (`"4"` as a number, `"HIGH"` in lower case, a name as a list of one), and if
//! none fits, that value alone is taken out and reported.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

use crate::Result;
use crate::base::error::fail;
use crate::base::json;

/// Each repair reads the whole record again, so their number is limited.
const MAX_REPAIRS: usize = 500;

/// The keys and list positions that lead to a value.
pub type ValuePath = Vec<String>;

/// A value that was taken out.
pub struct BadValue {
    /// Where it was.
    pub path: ValuePath,
    /// What was wrong with it, starting with its path.
    pub cause: String,
}

/// Reads `values` as a `T`, repairing them in place. Every field of `T` must have a default.
pub fn read<T: DeserializeOwned>(values: &mut Value) -> Result<(T, Vec<BadValue>)> {
    tidy(values);
    let mut bad = Vec::new();
    for _ in 0..MAX_REPAIRS {
        let error = match json::convert(&*values) {
            Ok(record) => return Ok((record, bad)),
            Err(error) => error,
        };
        let path = first_misfit::<T>(values).unwrap_or_default();
        let Some(typed) = value_at(values, &path)
            .filter(|_| !path.is_empty())
            .cloned()
        else {
            return Err(error);
        };
        let mut fits = |reading: Value| {
            if let Some(value) = value_at(values, &path) {
                *value = reading;
            }
            first_misfit::<T>(values).is_none_or(|next| !next.starts_with(&path))
        };
        // serde would fill a record's fields from a list in order, which nobody means by a word.
        let is_record = fits(Value::Object(Map::new()));
        let is_repaired = !is_record && readings(&typed).into_iter().any(fits);
        if !is_repaired {
            remove(values, &path);
            bad.push(BadValue {
                path,
                cause: error.message,
            });
        }
    }
    fail!(
        Limit,
        "more than {MAX_REPAIRS} of its values have the wrong type"
    )
}

/// The value that `path` leads to.
pub fn value_at<'a>(values: &'a mut Value, path: &[String]) -> Option<&'a mut Value> {
    path.iter().try_fold(values, |value, step| match value {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        _ => value.get_mut(step),
    })
}

/// Takes out the value that `path` leads to.
fn remove(values: &mut Value, path: &[String]) -> Option<Value> {
    let (last, parents) = path.split_last()?;
    match value_at(values, parents)? {
        Value::Array(items) => Some(items.remove(last.parse().ok()?)),
        parent => parent.as_object_mut()?.shift_remove(last),
    }
}

/// A name without its case and separators, so that `max_turns`, `Max-Turns` and `maxTurns` are equal.
pub fn fold(name: &str) -> String {
    let kept = name
        .chars()
        .filter(|found| !matches!(found, '_' | '-') && !found.is_whitespace());
    kept.flat_map(char::to_lowercase).collect()
}

fn first_misfit<T: DeserializeOwned>(values: &Value) -> Option<ValuePath> {
    let error = serde_path_to_error::deserialize::<_, T>(values).err()?;
    let steps = error.path().iter().map_while(|segment| match segment {
        Segment::Map { key } => Some(key.clone()),
        Segment::Seq { index } => Some(index.to_string()),
        Segment::Enum { .. } | Segment::Unknown => None,
    });
    Some(steps.collect())
}

/// Trims keys and text, and makes `null` mean unset.
fn tidy(value: &mut Value) {
    match value {
        Value::String(text) => *text = text.trim().to_owned(),
        Value::Array(items) => items.iter_mut().for_each(tidy),
        Value::Object(members) => {
            let set = std::mem::take(members)
                .into_iter()
                .filter(|(_, value)| !value.is_null());
            members.extend(set.map(|(key, value)| (key.trim().to_owned(), value)));
            members.values_mut().for_each(tidy);
        }
        _ => {}
    }
}

/// What else a person may have meant by `typed`, the likeliest first.
fn readings(typed: &Value) -> Vec<Value> {
    let number = |number: f64| match number as u64 {
        whole if whole as f64 == number => Some(Value::from(whole)),
        _ => serde_json::Number::from_f64(number).map(Value::Number),
    };
    match typed {
        Value::Number(typed) => typed
            .as_f64()
            .and_then(number)
            .into_iter()
            .chain([typed.to_string().into()])
            .collect(),
        Value::String(text) => {
            let lower = text.to_lowercase();
            let flag = match lower.as_str() {
                "true" | "yes" | "on" => Some(Value::Bool(true)),
                "false" | "no" | "off" => Some(Value::Bool(false)),
                _ => None,
            };
            let amount = text.trim_start_matches('$').parse().ok().and_then(number);
            let words = Vec::from_iter(lower.split(',').map(str::trim));
            let others = [
                lower.as_str().into(),
                vec![text.as_str()].into(),
                words.into(),
            ];
            flag.into_iter().chain(amount).chain(others).collect()
        }
        _ => Vec::new(),
    }
}
