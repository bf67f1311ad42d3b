//! Digests of JSON values and launch contracts, equal byte for byte to those of pi-subagents 0.88.1
//! in an English locale.
//!
//! A digest is the hex SHA-256 of compact JSON whose keys are in `localeCompare` order. The input is
//! JSON text as JavaScript writes it, because reordering text is several times faster than walking
//! a value through N-API, and keeps numbers and lone surrogates exactly as JavaScript spells them.
//!
//! ```
//! use subagents_core::digest::of_text;
//!
//! assert_eq!(of_text(br#"{"B":1,"a":2}"#)?, of_text(br#"{"a":2,"B":1}"#)?);
//! # Ok::<(), subagents_core::Error>(())
//! ```

mod bindings;
mod collate;
mod projection;
mod reorder;

use sha2::{Digest, Sha256};

pub use bindings::{MAX_BINDINGS_BYTES, MAX_BINDINGS_DEPTH, canonical_bindings};
pub use projection::{BINDING_FIELDS, DEFINITION_FIELDS, agent_definition, launch_binding};

use crate::Result;

/// The deepest that arrays and objects may nest in a digested value.
pub const MAX_DEPTH: usize = 1000;

/// The digest of a value, given as compact JSON text.
pub fn of_text(json: &[u8]) -> Result<String> {
    Ok(of_bytes(&sorted_text(json)?))
}

/// The text that [`of_text`] hashes: `json` with its keys sorted, which has the same length.
pub fn sorted_text(json: &[u8]) -> Result<Vec<u8>> {
    Ok(reorder::reorder::<collate::Locale>(json, MAX_DEPTH)?.text)
}

/// The digest of a record.
pub fn of_record(record: &impl serde::Serialize) -> Result<String> {
    of_text(crate::base::json::text(record).as_bytes())
}

/// The digest of a string.
pub fn of_string(utf8: &[u8]) -> String {
    of_bytes(&quoted_text(utf8))
}

/// The text that [`of_string`] hashes: the string as `JSON.stringify` writes it.
pub fn quoted_text(utf8: &[u8]) -> Vec<u8> {
    const CHUNK: usize = 4096;
    let mut text = Vec::with_capacity(utf8.len() + utf8.len() / 8 + 2);
    let mut escaped = [0; CHUNK * 6 + 8];
    text.push(b'"');
    for chunk in utf8.chunks(CHUNK) {
        let length = escape(chunk, &mut escaped);
        text.extend_from_slice(&escaped[..length]);
    }
    text.push(b'"');
    text
}

/// The hex SHA-256 of raw bytes.
pub fn of_bytes(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Writes `text` into `out` with the escapes of `JSON.stringify`, and gives the length written.
fn escape(mut text: &[u8], out: &mut [u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let below =
        |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES * 0x80);
    let mut length = 0;
    loop {
        // Copy eight bytes at a time, up to the first that needs an escape.
        while let Some(bytes) = text.first_chunk::<8>() {
            let word = u64::from_le_bytes(*bytes);
            let special =
                below(word, b' ') | below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5c), 1);
            out[length..length + 8].copy_from_slice(bytes);
            if special != 0 {
                let plain = special.trailing_zeros() as usize / 8;
                (text, length) = (&text[plain..], length + plain);
                break;
            }
            (text, length) = (&text[8..], length + 8);
        }
        let Some((&byte, rest)) = text.split_first() else {
            return length;
        };
        let mut put = |bytes: &[u8]| {
            out[length..length + bytes.len()].copy_from_slice(bytes);
            length += bytes.len();
        };
        match byte {
            b'\n' => put(b"\\n"),
            b'"' | b'\\' => put(&[b'\\', byte]),
            b'\t' => put(b"\\t"),
            b'\r' => put(b"\\r"),
            0x08 => put(b"\\b"),
            0x0c => put(b"\\f"),
            ..b' ' => put(format!("\\u{byte:04x}").as_bytes()),
            _ => put(&[byte]),
        }
        text = rest;
    }
}
