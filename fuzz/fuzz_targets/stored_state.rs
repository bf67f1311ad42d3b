//! A snapshot or a recovery descriptor that is read is written back as the same thing.

#![no_main]

use subagents_core::base::json;
use subagents_core::evidence::Snapshot;
use subagents_core::launch::run::RecoveryDescriptor;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(snapshot) = json::parse::<Snapshot>(text) {
        assert_eq!(
            json::parse::<Snapshot>(&json::text(&snapshot)).unwrap(),
            snapshot
        );
    }
    if let Ok(descriptor) = json::parse::<RecoveryDescriptor>(text) {
        let written = json::text(&descriptor);
        assert_eq!(
            json::text(&json::parse::<RecoveryDescriptor>(&written).unwrap()),
            written
        );
    }
});
