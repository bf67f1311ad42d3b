//! Parsing JSON with comments, last commas and keys that are written twice.

use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::{Map, Value};

use crate::base::error::fail;
use crate::launch::lenient::{BadValue, ValuePath};
use crate::{Code, Result};

/// The object that `text` holds, and the values that a later one of the same key replaced.
///
/// People paste a second `agentOverrides` below their first, and a plain parser would drop the
/// first in silence. Here two objects of one key are merged. Of other values, the last one stands.
pub(super) fn parse_object(text: &str) -> Result<(Value, Vec<BadValue>)> {
    let parsed =
        jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default())
            .map_err(|error| Code::Invalid.error(error.to_string()))?;
    let (mut members, mut replaced) = (Map::new(), Vec::new());
    match parsed.value {
        Some(ast::Value::Object(object)) => merge(object, &mut members, &Vec::new(), &mut replaced),
        Some(_) => fail!(Invalid, "expected an object"),
        None => {}
    }
    Ok((members.into(), replaced))
}

fn merge(
    object: ast::Object,
    members: &mut Map<String, Value>,
    parents: &ValuePath,
    replaced: &mut Vec<BadValue>,
) {
    for property in object.properties {
        let key = property.name.as_str().trim().to_owned();
        let path = [parents.as_slice(), std::slice::from_ref(&key)].concat();
        let mut earlier = members.shift_remove(&key);
        let value = match property.value {
            ast::Value::Object(object) => {
                let mut inner = match earlier.take_if(|value| value.is_object()) {
                    Some(Value::Object(inner)) => inner,
                    _ => Map::new(),
                };
                merge(object, &mut inner, &path, replaced);
                inner.into()
            }
            other => Value::from(other),
        };
        if earlier.is_some_and(|earlier| !earlier.is_null() && earlier != value) {
            let cause = format!(
                "the first value of {} is followed by another",
                path.join(".")
            );
            replaced.push(BadValue { path, cause });
        }
        members.insert(key, value);
    }
}
