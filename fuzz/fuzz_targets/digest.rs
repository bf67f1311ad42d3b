//! The key sorter takes any bytes, and agrees with serde_json on real JSON.

#![no_main]

use subagents_core::base::json;
use subagents_core::digest;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    drop((
        digest::of_text(bytes),
        digest::launch_binding(bytes),
        digest::canonical_bindings(bytes),
    ));
    if let Ok(text) = std::str::from_utf8(bytes) {
        assert_eq!(
            digest::of_string(bytes),
            digest::of_text(json::text(&text).as_bytes()).unwrap()
        );
    }
    if let Ok(value) = serde_json::from_slice::<serde_json::Value>(bytes) {
        digest::of_record(&value).unwrap();
        let bindings = json::text(&serde_json::json!({ "n/1": value }));
        if let Ok(canonical) = digest::canonical_bindings(bindings.as_bytes()) {
            assert_eq!(
                json::parse::<serde_json::Value>(&canonical).ok(),
                json::parse(&bindings).ok()
            );
        }
    }
});
