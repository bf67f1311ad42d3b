//! Extension bindings: small JSON values, by namespace, that a launch hands to the child's extensions.

use std::cmp::Ordering;

use super::reorder::{KeyOrder, reorder, units};
use crate::Result;
use crate::base::error::fail;

const MAX_NAMESPACES: usize = 16;
const MAX_KEYS: usize = 256;
/// How deep containers may nest in bindings, the outermost object being level 0.
pub const MAX_BINDINGS_DEPTH: usize = 16;
/// The most UTF-8 bytes that canonical bindings may take.
pub const MAX_BINDINGS_BYTES: usize = 16 * 1024;

/// Checks bindings, given as compact JSON text, and gives their canonical text: integer keys first in
/// numeric order, then the others by UTF-16 unit.
pub fn canonical_bindings(json: &[u8]) -> Result<String> {
    if !json.starts_with(b"{") {
        fail!(
            Invalid,
            "extensionBindings must be a plain JSON object, keyed by namespace"
        );
    }
    if json.len() > MAX_BINDINGS_BYTES {
        fail!(
            Limit,
            "extensionBindings takes {} bytes as JSON; the limit is {MAX_BINDINGS_BYTES}",
            json.len()
        );
    }
    let bindings = reorder::<PropertyOrder>(json, MAX_BINDINGS_DEPTH)
        .map_err(|error| error.about("extensionBindings"))?;
    if bindings.members.len() > MAX_NAMESPACES {
        fail!(
            Limit,
            "extensionBindings has {} namespaces; the limit is {MAX_NAMESPACES}",
            bindings.members.len()
        );
    }
    let mut namespaces = bindings
        .members
        .iter()
        .map(|member| String::from_utf8_lossy(member.key));
    if let Some(bad) = namespaces.find(|key| !is_namespace(key)) {
        fail!(
            Invalid,
            "extensionBindings namespace '{bad}' is not a name and a version, such as 'my.package/1'"
        );
    }
    if bindings.key_count > MAX_KEYS {
        fail!(
            Limit,
            "extensionBindings has {} keys in all; the limit is {MAX_KEYS}",
            bindings.key_count
        );
    }
    Ok(String::from_utf8_lossy(&bindings.text).into_owned())
}

fn is_namespace(key: &str) -> bool {
    let Some((name, version)) = key.split_once('/') else {
        return false;
    };
    name.len() <= 63
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        && array_index(version.as_bytes()).is_some_and(|number| (1..=999_999_999).contains(&number))
}

/// The number that a key is if JavaScript treats it as an array index.
fn array_index(key: &[u8]) -> Option<u32> {
    let canonical = key.iter().all(u8::is_ascii_digit) && (key == b"0" || !key.starts_with(b"0"));
    std::str::from_utf8(key)
        .ok()
        .filter(|_| canonical)?
        .parse()
        .ok()
        .filter(|index| *index != u32::MAX)
}

struct PropertyOrder;

impl KeyOrder for PropertyOrder {
    fn compare(left: &[u8], right: &[u8]) -> Ordering {
        let index = |key| array_index(key).unwrap_or(u32::MAX);
        index(left)
            .cmp(&index(right))
            .then_with(|| units(left).cmp(&units(right)))
    }
}
