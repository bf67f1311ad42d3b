//! The raw halves of `lib/digest.js` and `lib/bindings.js`.

use napi::bindgen_prelude::BufferSlice;
use napi_derive::napi;
use subagents_core::digest;

use crate::boundary::{Result, catch_panic};

/// What the JavaScript halves must know to write their input.
#[napi(object, namespace = "raw")]
#[allow(missing_docs)]
pub struct DigestRules {
    pub definition_fields: Vec<String>,
    pub binding_fields: Vec<String>,
    pub max_depth: u32,
    pub max_bindings_depth: u32,
    pub max_bindings_bytes: u32,
}

/// The fields that are digested, and the limits.
#[napi(namespace = "raw")]
pub fn digest_rules() -> DigestRules {
    let owned = |fields: &[&str]| fields.iter().map(ToString::to_string).collect();
    DigestRules {
        definition_fields: owned(digest::DEFINITION_FIELDS),
        binding_fields: owned(digest::BINDING_FIELDS),
        max_depth: digest::MAX_DEPTH as u32,
        max_bindings_depth: digest::MAX_BINDINGS_DEPTH as u32,
        max_bindings_bytes: digest::MAX_BINDINGS_BYTES as u32,
    }
}

/// Sorts the keys of the compact JSON in the first `length` bytes of `buffer`, in place.
#[napi(namespace = "raw")]
pub fn sort_json(mut buffer: BufferSlice, length: u32) -> Result<()> {
    catch_panic(|| {
        let json = &mut buffer[..length as usize];
        let sorted = digest::sorted_text(json)?;
        json.copy_from_slice(&sorted);
        Ok(())
    })
}

/// Replaces the UTF-8 in the first `length` bytes of `buffer` by that string as JSON, and gives the new
/// length. If that is more than the buffer holds, the buffer is left as it was.
#[napi(namespace = "raw")]
pub fn quote_string(mut buffer: BufferSlice, length: u32) -> Result<f64> {
    catch_panic(|| {
        let quoted = digest::quoted_text(&buffer[..length as usize]);
        if let Some(room) = buffer.get_mut(..quoted.len()) {
            room.copy_from_slice(&quoted);
        }
        Ok(quoted.len() as f64)
    })
}

/// Digests the first `length` bytes of `buffer` as the JSON of an agent definition.
#[napi(namespace = "raw")]
pub fn digest_definition(buffer: &[u8], length: u32) -> Result<String> {
    catch_panic(|| digest::agent_definition(&buffer[..length as usize]))
}

/// Digests the first `length` bytes of `buffer` as the JSON of a launch.
#[napi(namespace = "raw")]
pub fn digest_binding(buffer: &[u8], length: u32) -> Result<String> {
    catch_panic(|| digest::launch_binding(&buffer[..length as usize]))
}

/// Checks bindings, given as JSON, and gives their canonical text.
#[napi(namespace = "raw")]
pub fn canonical_bindings(json: String) -> Result<String> {
    catch_panic(|| digest::canonical_bindings(json.as_bytes()))
}
