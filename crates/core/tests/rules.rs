//! The rules that need no repository, as tables.

mod support;

use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;
use subagents_core::coordination::admission::{Ledger, WriterClaim};
use subagents_core::coordination::scope::WriteScope;
use subagents_core::launch::agents::parse_agent_file;
use subagents_core::launch::config::{self, DelegateConfig, RecordedWork, RetryLimits};
use subagents_core::launch::outcome::{FailedAttempt, after_failure, structured_output_parameters};
use subagents_core::launch::profile::AgentSource;
use subagents_core::launch::profile::tools::{ToolTraits, can_write, expand_tools};
use support::{Repo, seeded};

fn scope(glob: &str) -> subagents_core::Result<WriteScope> {
    WriteScope::new(Path::new("/p"), &[glob.to_owned()])
}

#[test]
fn scopes_are_disjoint_only_where_that_is_certain() {
    for (left, right, disjoint) in [
        ("src/**", "docs/**", true),
        ("src/*", "src/deep/*", true),
        ("**/*.ts", "**/*.md", true),
        ("a*.ts", "b*.ts", true),
        ("./src/a.ts", "src/b.ts", true),
        ("src/**", "src/a.ts", false),
        ("src/", "**/*.md", false),
        ("README.md", "readme.md", false),
        ("{src,docs}/**", "docs/a", false),
        ("{a/b,c}", "a/b", false),
        ("../p/a", "a", false),
    ] {
        assert_eq!(
            scope(left).unwrap().is_disjoint(&scope(right).unwrap()),
            disjoint,
            "{left} and {right}"
        );
    }
    for refused in [
        "/etc/*",
        "!a",
        "a/../b",
        "[a",
        &"a".repeat(1025),
        &"{a,".repeat(17),
    ] {
        assert!(scope(refused).is_err(), "{refused}");
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn no_path_is_in_two_disjoint_scopes(globs in vec(vec(prop::sample::select(&["a", "b", "/", "/", "*", "**", "?", "{a,b}", "{a/b,b}", "[!b]"][..]), 1..5), 2)) {
        let (Ok(left), Ok(right)) = (scope(&globs[0].concat()), scope(&globs[1].concat())) else { return Ok(()) };
        let names = ["a", "b", "aa", "ab", "ba"];
        let deeper = |paths: &[String]| paths.iter().flat_map(|path| names.map(|name| format!("{path}/{name}"))).collect::<Vec<_>>();
        let levels = std::iter::successors(Some(deeper(&["/p".into()])), |paths| Some(deeper(paths))).take(3);
        let shared = left.is_disjoint(&right).then(|| levels.flatten().find(|path| left.allows(Path::new(path)) && right.allows(Path::new(path))));
        prop_assert_eq!(shared.flatten(), None);
    }
}

#[test]
fn admission_groups_nested_folders_and_orders_only_what_may_collide() {
    let place = Repo::without_git();
    place.sh("mkdir -p one/a one/b two");
    let claims = |specs: &[(&str, Option<&str>)]| {
        let claim = |(index, (folder, glob)): (u32, &(&str, Option<&str>))| WriterClaim {
            index,
            label: format!("task {index}"),
            cwd: format!("{}/{folder}", place.cwd()),
            isolated: false,
            writes: glob.map(|glob| vec![glob.into()]),
        };
        (0..).zip(specs).map(claim).collect()
    };
    let order = |specs: &[(&str, Option<&str>)]| {
        let placements = Ledger::default()
            .admit("call", claims(specs))
            .unwrap()
            .placements;
        Vec::from_iter(
            placements
                .into_iter()
                .map(|placed| (placed.index, placed.after)),
        )
    };
    assert_eq!(
        order(&[("one/a", None), ("one/b", None), ("two", None)]),
        []
    );
    assert_eq!(
        order(&[
            ("one/a", None),
            ("one/b", None),
            ("two", None),
            ("one", None)
        ]),
        [(0, vec![]), (1, vec![0]), (3, vec![1])]
    );
    assert_eq!(
        order(&[("one", Some("a/**")), ("one", Some("b/**")), ("one", None)]),
        [(0, vec![]), (1, vec![]), (2, vec![1, 0])]
    );

    let ledger = Ledger::default();
    ledger
        .admit("first", claims(&[("one", Some("a/**"))]))
        .unwrap();
    ledger
        .admit("second", claims(&[("one/b", Some("**"))]))
        .unwrap();
    assert!(
        ledger
            .admit("third", claims(&[("two", None), ("one/a", None)]))
            .is_err()
    );
    // The refusal reserved nothing.
    ledger.admit("fourth", claims(&[("two", None)])).unwrap();
}

#[test]
fn agent_files_read_the_same_however_they_are_written() {
    let read = |bytes: &[u8]| {
        let agent = parse_agent_file(bytes, Path::new("/a/helper.md"), AgentSource::User)
            .unwrap()
            .unwrap();
        let tools = expand_tools(&agent.settings.tools.unwrap()).join(" ");
        format!(
            "{} | {} | {tools} | {:?} | {}",
            agent.name,
            agent.description,
            agent.settings.thinking,
            agent.system_prompt.unwrap()
        )
    };
    let usual = "---\nname: helper\ndescription: \"Use when: é\"\ntools: [read, write, edit, bash]\nthinking: off\n---\nFirst\n---\nSecond\n";
    let expected = "helper | Use when: é | read write edit bash | Some(Off) | First\n---\nSecond";
    let tools = "[read, write, edit, bash]";
    for text in [
        usual.to_owned(),
        format!("\u{feff}{}", usual.replace('\n', "\r\n")),
        format!("\n{}", usual.replacen("---\n", "---  \n", 2)),
        usual.replace('"', ""),
        usual.replace("\"Use when: é\"", "Use when:\n  é"),
        usual.replace("name: helper", "color: blue"),
        usual.replace(tools, "*"),
        usual.replace(tools, "[*]").replace('"', ""),
        usual.replace(tools, "\n  - *"),
        usual.replace(tools, "Read, write,edit , bash"),
        usual.replace(tools, "Read Write MultiEdit Bash"),
        usual.replace("thinking: off", "Thinking : OFF "),
        usual.replace("\"Use when: é\"", "Use when:\né"),
        usual.replace(tools, "\n  - read\n  - write\n  - edit\n  - bash"),
    ] {
        assert_eq!(read(text.as_bytes()), expected, "{text}");
    }
    assert_eq!(
        read(&Vec::from_iter(
            format!("\u{feff}{usual}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
        )),
        expected
    );
}

#[test]
fn a_broken_agent_file_gets_its_cause() {
    let bomb: String = (1..30)
        .map(|level| format!("  k{level}: &k{level} [*k{0}, *k{0}, *k{0}]\n", level - 1))
        .collect();
    for (text, cause) in [
        ("Just text".to_owned(), "does not start with frontmatter"),
        ("---\nname: a\n".into(), "no closing"),
        ("---\n---\ntools: read\n---\n".into(), "nothing between"),
        (
            "---\ndescription: a\nthinking: hard\n---\n".into(),
            "thinking: unknown variant `hard`",
        ),
        (
            "---\ndescription: a\nfast: maybe\n---\n".into(),
            "fast: invalid type",
        ),
        (
            "---\ndescription: a\nrunner: { type: other, command: x }\n---\n".into(),
            "external-cli",
        ),
        ("---\nname: a\ntools: \"open\n---\n".into(), "line 3"),
        (
            format!("---\noutputSchema:\n  k0: &k0 x\n{bomb}---\n"),
            "not valid YAML",
        ),
        (
            format!("---\ntools: {}\n---\n", "[".repeat(100_000)),
            "not valid YAML",
        ),
    ] {
        let error = parse_agent_file(text.as_bytes(), Path::new("a.md"), AgentSource::User)
            .unwrap_err()
            .message;
        assert!(error.contains(cause), "{cause}: {error}");
    }
}

fn settings(text: &str) -> (DelegateConfig, Vec<String>) {
    config::parse(text, &RetryLimits::default()).unwrap()
}

#[test]
fn the_configuration_reads_as_it_was_meant() {
    let clean = settings(
        r#"{"maxConcurrent": 4, "maxThinking": "high", "receipts": {"record": ["prompts"]}}"#,
    );
    assert_eq!(clean.0.receipts.record, [RecordedWork::Prompts]);
    assert_eq!(clean.0.receipts.keep_ignored[0], ".env");
    for typed in [
        r#"{"maxConcurrent": 4.0, "maxThinking": "high", "receipts": {"record": "prompts", "maxAgeDays": null}}"#,
        r#"{" maxConcurrent ": "4", "maxThinking": " HIGH ", "receipts": {"record": ["Prompts",],},}"#,
        "// Mine.\n{max_concurrent: 4, /* so far */ 'MaxThinking': 'high', Receipts: {RECORD: ['prompts']}}",
    ] {
        assert_eq!(settings(typed), clean, "{typed}");
    }
    assert_eq!(settings(r#"{"retry": []}"#), settings("{}"));
    let error = config::parse("[]", &RetryLimits::default()).unwrap_err();
    assert_eq!(error.message, "expected an object");
}

#[test]
fn a_bad_setting_costs_only_itself() {
    let (rest, _) = settings(r#"{"abortGraceMs": 1}"#);
    for (bad, cause) in [
        (r#""maxConcurent": 1"#, "'maxConcurent' is unknown"),
        (r#""retry": {"x": 1}"#, "'retry.x' is unknown"),
        (r#""retry": "often""#, "retry: invalid type"),
        (r#""acceptance": "make test""#, "acceptance: invalid type"),
        (r#""maxConcurrent": 1.5"#, "a whole number above zero"),
        (r#""stallTimeoutMs": -1"#, "stallTimeoutMs"),
        (r#""fastModels": ["[", "openai-codex/*"]"#, "fastModels"),
        (r#""receipts": {"record": "nothing"}"#, "receipts.record"),
    ] {
        let (config, warnings) = settings(&format!(r#"{{{bad}, "abortGraceMs": 1}}"#));
        assert_eq!(config, rest, "{bad}");
        assert!(warnings.concat().contains(cause), "{bad}: {warnings:?}");
    }
}

#[test]
fn a_mistake_deletes_nothing_and_applies_nothing_unreviewed() {
    for (text, may_clean_up, review) in [
        (r#"{"receipts": {"maxAgeDays": 365}}"#, true, false),
        (r#"{"maxConcurent": 1, "mayCleanUp": false}"#, true, false),
        (r#"{"workspaces": {"maxIgnoredBytes": "x"}}"#, true, false),
        (r#"{"receipts": {"maxAgeDays": "1y"}}"#, false, false),
        (r#"{"receipts": {"maxAgeDays": 0}}"#, false, false),
        (r#"{"receipts": {"maxTotalBytes": "9 GB"}}"#, false, false),
        (r#"{"receipts": {"maxAge": 365}}"#, false, false),
        (r#"{"reciepts": {"maxAgeDays": 365}}"#, false, false),
        (r#"{"max_age_days": 365, "mayCleanUp": true}"#, false, false),
        (r#"{"runs": 365}"#, false, false),
        (
            r#"{"runs": {"maxAgeDays": 9, "maxAgeDays": 1}}"#,
            false,
            false,
        ),
        (r#"{"workspaces": {"review": "please"}}"#, true, true),
        (r#"{"workspaces": {"reveiw": true}}"#, true, true),
        (r#"{"workspace": {"review": true}}"#, true, true),
        (r#"{"review": true}"#, true, true),
        (r#"{"receipts": {"maxAgeDays": 365}"#, false, true),
    ] {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("delegate.json"), text).unwrap();
        for last_good in [None, Some(config::DelegateConfig::default())] {
            let loaded = config::load(folder.path(), last_good, RetryLimits::default());
            let (config, warnings) = (loaded.config, loaded.warnings.concat());
            let said = ["nothing old is deleted", "proposals are held"];
            assert_eq!(
                [!config.may_clean_up, config.workspaces.review],
                [!may_clean_up, review],
                "{text}"
            );
            assert_eq!(
                said.map(|words| warnings.contains(words)),
                [!may_clean_up, review],
                "{text}: {warnings}"
            );
        }
    }
}

#[cfg(unix)]
#[test]
fn a_link_to_missing_settings_is_not_the_same_as_no_settings() {
    let folder = tempfile::tempdir().unwrap();
    let load = || config::load(folder.path(), None, RetryLimits::default()).config;
    assert!(load().may_clean_up);
    std::os::unix::fs::symlink("dotfiles/gone", folder.path().join("delegate.json")).unwrap();
    assert!(!load().may_clean_up);
}

#[test]
fn a_repeated_key_loses_no_restriction() {
    let (scout, coder) = (r#""scout": {"maxTurns": 3}"#, r#""coder": {"maxCost": 1}"#);
    assert_eq!(
        settings(&format!(
            r#"{{"agentOverrides": {{{scout}}}, "agentOverrides": {{{coder}}}}}"#
        )),
        settings(&format!(r#"{{"agentOverrides": {{{scout}, {coder}}}}}"#)),
    );
    assert_eq!(
        settings(r#"{"maxCost": 1, "maxCost": 1}"#),
        settings(r#"{"maxCost": 1}"#)
    );

    let (config, warnings) = settings(r#"{"abortGraceMs": 2, "abortGraceMs": 1}"#);
    assert_eq!(config, settings(r#"{"abortGraceMs": 1}"#).0);
    assert!(warnings[0].contains("first value of abortGraceMs"));
    for ambiguous in [
        r#"{"maxCost": 1, "maxCost ": 9}"#,
        r#"{"max_cost": 1, "max_cost": null}"#,
        r#"{"maxCost": 9, "max_cost": 1}"#,
        r#"{"agentOverrides": {"scout": {"tools": ["read"], "tools": ["*"]}}}"#,
    ] {
        assert!(
            settings(ambiguous).0.unreadable_restrictions.is_some(),
            "{ambiguous}"
        );
    }
}

#[test]
fn a_tool_is_recorded_unless_it_is_known_to_change_nothing_itself() {
    for (tool, claims_read_only, lets_write, is_recorded) in [
        ("bash", false, true, true),
        ("write", true, true, true),
        ("codemode", false, true, true),
        ("mcp_deploy", false, true, true),
        ("mcp_lookup", true, true, false),
        ("delegate", false, true, false),
        ("grep", false, false, false),
        ("structured_output", false, false, false),
        ("AskUserQuestion", false, false, false),
        ("ask_user", false, false, false),
    ] {
        let traits = ToolTraits::of(tool, claims_read_only);
        assert_eq!(
            (can_write(tool), traits.is_recorded),
            (lets_write, is_recorded),
            "{tool}"
        );
    }
}

#[test]
fn provider_errors_are_told_apart() {
    for (error, alone, with_fallback) in [
        ("429 Too Many Requests", "retry", "fallback"),
        ("529 {\"type\":\"overloaded_error\"}", "retry", "fallback"),
        ("Connection error.", "retry", "fallback"),
        ("429: You exceeded your current quota", "stop", "fallback"),
        ("404 model not found", "stop", "fallback"),
        ("400 invalid schema for timeout", "stop", "stop"),
        ("prompt is too long: 500123 tokens", "stop", "stop"),
    ] {
        let next = |has_fallback| {
            let limits = RetryLimits::default();
            after_failure(&FailedAttempt {
                error: error.into(),
                retryable: None,
                model_exclusion_ms: None,
                retries: 2,
                called_tool: false,
                may_have_written: false,
                has_fallback,
                restartable: true,
                limits,
            })
        };
        assert_eq!(
            json!([next(false).action, next(true).action, next(false).delay_ms]),
            json!([alone, with_fallback, 4000]),
            "{error}"
        );
    }
}

#[test]
fn only_a_schemas_own_references_are_rebased() {
    let schema = json!({ "properties": { "const": { "$ref": "#" }, "$ref": { "const": { "$ref": "#/x" } } }, "items": [{ "$ref": "#name" }] });
    let mut expected = schema.clone();
    expected["properties"]["const"]["$ref"] = "#/properties/value".into();
    assert_eq!(
        structured_output_parameters(schema, None)["properties"]["value"],
        expected
    );
}

#[test]
fn a_blank_list_means_unset_however_it_is_written() {
    for blank in [r#""[]""#, r#""[ ]""#, r#"",""#, r#""[\"\"]""#, "[]"] {
        let arguments = serde_json::from_str(&format!(
            r#"{{"prompt": "a", "tools": {blank}, "fallbackModels": {blank}}}"#
        ));
        let call = subagents_core::launch::call::parse(arguments.unwrap()).unwrap();
        assert_eq!(
            json!(call),
            json!({ "tasks": [{ "prompt": "a" }] }),
            "{blank}"
        );
    }
}
