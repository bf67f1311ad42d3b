//! A configuration that loads can be written and read again.

#![no_main]

use subagents_core::base::json;
use subagents_core::launch::config;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok((loaded, _)) = config::parse(bytes) {
        assert_eq!(
            config::parse(json::text(&loaded).as_bytes()).unwrap(),
            (loaded, Vec::new())
        );
    }
});
