//! A configuration that loads can be written and read again.

#![no_main]

use subagents_core::base::json;
use subagents_core::launch::config;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let retry = config::RetryLimits::default();
    if let Ok((mut loaded, _)) = config::parse(text, &retry) {
        // Only the reader sets these, so they do not come back from the text.
        loaded.unreadable_restrictions = None;
        loaded.may_clean_up = true;
        assert_eq!(
            config::parse(&json::text(&loaded), &retry).unwrap(),
            (loaded, Vec::new())
        );
    }
});
