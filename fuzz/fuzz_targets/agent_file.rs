//! An agent file loads with a name and a description, or is refused.

#![no_main]

use subagents_core::launch::agents::parse_agent_file;
use subagents_core::launch::profile::AgentSource;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for file in [bytes.to_vec(), [b"---\n", bytes, b"\n---\n"].concat()] {
        if let Ok(Some(agent)) = parse_agent_file(&file, "/agents/a.md".as_ref(), AgentSource::User)
        {
            assert!(!agent.description.is_empty());
        }
    }
});
