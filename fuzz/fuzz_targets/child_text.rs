//! What children and providers send: acceptance reports, model names and error texts.

#![no_main]

use subagents_core::launch::outcome::{
    AcceptanceEvidence, FailedAttempt, after_failure, judge_acceptance,
};
use subagents_core::launch::profile::{
    AcceptanceLevel, AcceptancePlan, ModelId, resolve_model, verify_model,
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let plan = AcceptancePlan {
        level: AcceptanceLevel::Checked,
        explicit: true,
        verify: Vec::new(),
        report: None,
    };
    let output = format!("```acceptance-report\n{text}");
    let verdict = judge_acceptance(AcceptanceEvidence {
        plan,
        output,
        report: None,
        staged: Vec::new(),
        verify_runs: Vec::new(),
    });
    assert!(verdict.error.is_some() || verdict.report.is_some());

    if let Ok((model, _)) = resolve_model(text, None, &["local"]) {
        assert_eq!(verify_model(&model, &model.name(), &[]), None);
    }
    drop(verify_model(
        &ModelId {
            provider: "a".into(),
            id: "b/c:7b".into(),
        },
        text,
        &[],
    ));
    let (error, limits) = (text.to_owned(), Default::default());
    after_failure(&FailedAttempt {
        retryable: None,
        model_exclusion_ms: None,
        error,
        retries: text.len() as u32,
        called_tool: false,
        may_have_written: false,
        has_fallback: false,
        restartable: true,
        limits,
    });
});
