//! How records cross to JavaScript and to disk.

use serde::Deserializer;
use serde::de::DeserializeOwned;

use crate::{Code, Result};

/// Makes a struct a JSON record: camel-case names, unset members left out, and a TypeScript type.
macro_rules! record {
    ($item:item) => {
        #[serde_with::skip_serializing_none]
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize, ts_rs::TS)]
        #[serde(rename_all = "camelCase")]
        #[ts(optional_fields)]
        $item
    };
}

/// Makes an enum without fields a JSON string, in the given case, with a TypeScript type.
macro_rules! choice {
    ($case:tt, $item:item) => {
        #[derive(
            Debug,
            Clone,
            Copy,
            PartialEq,
            Eq,
            PartialOrd,
            Ord,
            Hash,
            serde::Serialize,
            serde::Deserialize,
            ts_rs::TS,
        )]
        #[serde(rename_all = $case)]
        $item
    };
}

/// A [`choice`] written `like-this`.
macro_rules! kebab_choice {
    ($item:item) => {
        $crate::base::json::choice! { "kebab-case", $item }
    };
}

/// A [`choice`] written `like_this`.
macro_rules! snake_choice {
    ($item:item) => {
        $crate::base::json::choice! { "snake_case", $item }
    };
}

pub(crate) use macro_rules_attribute::apply;
pub(crate) use {choice, kebab_choice, record, snake_choice};

/// Reads a record from JSON text. An error names the member at fault.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    let value = serde_json::from_str::<serde_json::Value>(text)
        .or_else(|_| serde_json::from_str(&well_formed(text)));
    convert(value.map_err(|error| Code::Invalid.error(error.to_string()).caused_by(error))?)
}

/// Replaces lone surrogates, which Rust strings cannot hold, by U+FFFD. `JSON.stringify` escapes no other surrogates.
fn well_formed(text: &str) -> String {
    let mend = |part: &str| {
        let mut pieces = part.split("\\ud");
        let head = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(head, |mended, piece| match piece.split_at_checked(3) {
            Some((digits, rest)) if digits >= "800" => mended + "\u{fffd}" + rest,
            _ => mended + "\\ud" + piece,
        })
    };
    text.split("\\\\")
        .map(mend)
        .collect::<Vec<_>>()
        .join("\\\\")
}

/// Reads a record from a parsed value. An error names the member at fault.
pub fn convert<'de, T: DeserializeOwned>(value: impl Deserializer<'de>) -> Result<T> {
    serde_path_to_error::deserialize(value)
        .map_err(|error| Code::Invalid.error(in_plain_words(error.to_string())))
}

/// serde ends an error with the Rust type that it expected, which means nothing to most readers.
fn in_plain_words(error: String) -> String {
    let Some((cause, expected)) = error.rsplit_once(", expected ") else {
        return error;
    };
    let expected = match expected {
        "a nonzero u32" => "a whole number above zero",
        "u32" | "u64" => "a whole number, zero or more",
        "f64" => "a number",
        "a sequence" => "a list",
        _ if expected == "a map" || expected.starts_with("struct ") => "an object",
        other => other,
    };
    format!("{cause}, expected {expected}")
}

/// Writes a record as `JSON.stringify` would.
pub fn text(record: &impl serde::Serialize) -> String {
    struct JsNumbers;
    impl serde_json::ser::Formatter for JsNumbers {
        fn write_f64<W: ?Sized + std::io::Write>(
            &mut self,
            out: &mut W,
            value: f64,
        ) -> std::io::Result<()> {
            out.write_all(ryu_js::Buffer::new().format(value).as_bytes())
        }
    }
    let mut bytes = Vec::new();
    let written = record.serialize(&mut serde_json::Serializer::with_formatter(
        &mut bytes, JsNumbers,
    ));
    written
        .ok()
        .and_then(|()| String::from_utf8(bytes).ok())
        .expect("records have only string keys and UTF-8 paths")
}

/// The name that a [`choice`] has in JSON.
pub(crate) fn name(choice: impl serde::Serialize) -> String {
    text(&choice).trim_matches('"').to_owned()
}
