//! A call that was repaired passes through again unchanged.

#![no_main]

use subagents_core::base::json;
use subagents_core::launch::call;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(arguments) = json::parse::<serde_json::Value>(text) else {
        return;
    };
    drop(call::parse_workflow_launches(arguments.clone()));
    if let Ok(parsed) = call::parse(arguments) {
        let repaired = json::text(&parsed);
        assert_eq!(
            json::text(&call::parse(json::parse(&repaired).unwrap()).unwrap()),
            repaired
        );
    }
});
