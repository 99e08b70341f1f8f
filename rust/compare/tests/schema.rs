//! The schema at which a run is written, and the keys that an older one leaves out.

use super::*;
use crate::document::schema_of_file;

fn written(run: &Run, schema: i64) -> Value {
    let mut bytes = Vec::new();
    run.at_schema(schema).unwrap().write(&mut bytes).unwrap();
    serde_json::from_slice(&bytes).unwrap()
}

fn newest(case: Value, more: Value) -> Arc<Run> {
    run([case], with(json!({"schema_version": 24}), more))
}

fn with_origin() -> Value {
    verdict(1.0, json!({"origin": "builtin"}))
}

fn with_steps(verdict: Value) -> Value {
    with(
        case("a", [verdict]),
        json!({"responses": [{"output": "yes", "kind": "text", "finish": "stop"}]}),
    )
}

#[test]
fn a_run_needs_the_schema_that_keeps_its_meaning_and_may_have_keys_of_a_newer() {
    let named = json!({"values": {"provider": "p", "model": "m"}, "named": ["model", "provider"]});
    let excluded = json!({"promoted_at": "now", "excluded_at_promotion": [{"at": "now", "by": "a reviewer", "case_id": "b"}]});
    for (case, more, expected) in [
        (plain("a", 1.0), json!({}), [21, 21]),
        (case("a", [with_origin()]), json!({}), [21, 22]),
        (plain("a", 1.0), json!({"aggregate": [with_origin()]}), [21, 22]),
        (plain("a", 1.0), json!({"target_config": named}), [21, 22]),
        (
            plain("a", 1.0),
            json!({"judge_config": with(named.clone(), json!({"identities": ["p/m"]}))}),
            [21, 22],
        ),
        (with_steps(scored(1.0)), json!({}), [21, 23]),
        (reviewed("a", true, 1.0), json!({}), [23, 23]),
        (plain("a", 1.0), excluded, [24, 24]),
    ] {
        let run = newest(case, more);
        assert_eq!([run.needed_schema(), run.lossless_schema()], expected);
        assert_eq!(run.at_schema(21).unwrap().schema(), expected[0]);
        assert!(run.at_schema(20).is_err() && run.at_schema(25).is_err());
    }
}

#[test]
fn a_projection_needs_the_origins_in_its_header() {
    let needed = |aggregate| {
        let mut run = Run::clone(&newest(plain("a", 1.0), json!({"aggregate": [aggregate]})));
        run.projected = true;
        run.needed_schema()
    };
    assert_eq!([scored(1.0), with_origin()].map(needed), [21, 22]);
}

#[test]
fn an_older_schema_is_written_without_the_newer_keys() {
    let values = json!({"provider": "p", "model": "m", "score_prompt_digest": "0123456789abcdef"});
    let judge = json!({"identities": ["p/m"], "values": values, "named": ["model", "provider", "score_prompt_digest"]});
    let run = newest(
        with_steps(with_origin()),
        json!({"aggregate": [with_origin()], "judge_config": judge}),
    );
    let keys = [
        (21, "/judge_config/values/model"),
        (22, "/judge_config/named"),
        (22, "/aggregate/0/origin"),
        (22, "/results/0/verdicts/0/origin"),
        (23, "/results/0/responses/0/finish"),
        (24, "/judge_config/values/score_prompt_digest"),
    ];
    for schema in 21..=24 {
        let document = written(&run, schema);
        for (since, key) in keys {
            assert_eq!(document.pointer(key).is_some(), schema >= since, "{key} at {schema}");
        }
    }
}

#[test]
fn every_verdict_gets_an_origin() {
    let own = verdict(1.0, json!({"assertion_id": "own"}));
    let run = newest(plain("a", 1.0), json!({"aggregate": [own]}));
    let document = written(&run.with_origins(&["q".into()].into()).unwrap(), 22);
    assert_eq!(document["results"][0]["verdicts"][0]["origin"], "builtin");
    assert_eq!(document["aggregate"][0]["origin"], "foreign");
}

#[test]
fn a_files_schema_is_found_at_its_end_or_else_anywhere() {
    let path = std::env::temp_dir().join(format!("digline-schema-{}.json", std::process::id()));
    let long = "x".repeat(300_000);
    for (text, expected) in [
        (r#"torn, "schema_version": 23}"#.to_owned(), Some(23)),
        (format!(r#"{{"schema_version": 22, "z": "{long}"}}"#), Some(22)),
        ("[]".to_owned(), None),
    ] {
        std::fs::write(&path, text).unwrap();
        assert_eq!(schema_of_file(&path), expected);
    }
    std::fs::remove_file(path).unwrap();
}
