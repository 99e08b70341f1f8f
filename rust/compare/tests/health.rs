use super::*;
use crate::document::Declared;

fn errored(metadata: Value) -> Value {
    verdict((), json!({"metadata": metadata}))
}

#[test]
fn a_run_counts_its_cases_checks_and_errors() {
    let torn = || verdict(0.5, json!({"samples": [0.4, 0.6]}));
    let cases = [
        case("a", [errored(json!({"unreconciled": true})), errored(json!({"misnamed": true}))]),
        case("b", [torn(), torn(), verdict(1.0, json!({"metadata": {"unreconciled": true}}))]),
        with(calibration("c", 0.5), json!({"verdicts": [torn()]})),
        calibration("d", 0.7),
        suspended("e"),
        case("f", [errored(json!({"unreconciled": 1}))]),
    ];
    let emptied = with(errored(json!({"suspended_excluded": 1})), json!({"assertion": "recall"}));
    let run = run(cases, json!({"aggregate": [torn(), emptied, scored(())]}));
    let one = |item| json!({"count": 1, "first": [item]});
    assert_eq!(
        json!(run.health(None)),
        json!({
            "cases": 6, "checks": 8, "errored_checks": 3, "suspended": 1, "on_the_line": 3,
            "contradictions": {"count": 0, "first": []}, "passed_no": 0, "failed_yes": 0, "agreement": null,
            "nothing_judged": false,
            "unjudged": {"count": 2, "first": ["a", "f"]},
            "errors": [{"kind": "check", "check": "quality", "cases": 2}],
            "unreconciled": one(json!(["a", "quality"])),
            "misnamed": one(json!(["a", "quality"])),
            "out_of_band": one(json!({"case_id": "d", "check": "quality", "score": 0.7, "samples": [], "low": 0.4, "high": 0.6})),
            "errored_aggregates": one(json!("quality")),
            "suspended_aggregates": one(json!("recall")),
        })
    );
    let alone = crate::compare::verdict(&run, None, Context::default());
    assert_eq!(json!(alone.causes), json!(["unjudged", "scale_lost", "aggregate_unjudged"]));
    assert_eq!(Vec::from_iter(run.unreconciled()), [("a", "quality")]);
}

#[test]
fn watching_cases_count_as_judged_only_where_there_is_no_subject() {
    let watching = run([canary("c", 1.0)], json!({}));
    assert!(!watching.health(None).nothing_judged);
    let declared = Declared { subject: vec!["absent"], watching: vec!["c"] };
    assert!(watching.health(Some(&declared)).nothing_judged);
}

#[test]
fn cases_that_were_not_run_are_all_counted_and_twenty_are_named() {
    let run = run([plain("a", 1.0), suspended("b"), plain("c", ()), case("e", [(); 0])], json!({}));
    assert_eq!(run.not_run(&["c", "b", "a", "d", "e"]).first, ["b", "d", "e"]);
    let many = run.not_run(&["absent"; 21]);
    assert_eq!((many.count, many.first.len()), (21, 20));
}

#[test]
fn a_scored_verdict_with_errored_samples_is_partly_judged() {
    let of_five = |id, score: Option<f64>, errored: usize| {
        let metadata = json!({"metadata": {"samples": 5, "errored_samples": errored}});
        let samples = score.map_or(json!({}), |score| json!({"samples": vec![score; 5 - errored]}));
        case(id, [verdict(score, with(metadata, samples))])
    };
    let cases = [of_five("a", Some(1.0), 2), of_five("b", Some(1.0), 0), of_five("c", None, 5)];
    assert_eq!(run(cases, json!({})).partly_judged(), [(("a", "quality"), 3, 5)]);
}

#[test]
fn a_contradicted_review_is_red_with_no_baseline_and_enters_no_count() {
    let cases = |yes, no| {
        [
            plain("a", 1.0),
            reviewed("n", false, no),
            reviewed("y", true, yes),
            reviewed("z", true, yes),
        ]
    };
    let (agreeing, contradicting) =
        (run(cases(0.9, 0.1), json!({})), run(cases(0.1, 0.9), json!({})));
    let alone = |run| {
        let verdict = crate::compare::verdict(run, None, Context::default());
        json!([
            verdict.exit_code,
            verdict.causes,
            verdict.health.passed_no,
            verdict.health.failed_yes
        ])
    };
    assert_eq!(alone(&agreeing), json!([0, [], 0, 0]));
    assert_eq!(alone(&contradicting), json!([1, ["contradicted"], 1, 2]));
    let stopped = run(cases(0.1, 0.9), json!({"adaptive": {"stopped_early": true}}));
    assert_eq!(alone(&stopped)[1], json!(["contradicted"]));

    let comparison = compare(Arc::clone(&contradicting), Arc::clone(&agreeing)).unwrap();
    assert_eq!(
        columns(&details(&comparison), "concern"),
        json!([["none"], ["contradicted"], ["contradicted"], ["contradicted"]])
    );
    assert_eq!(
        pick(&json!(comparison.tally.counts), "regressed improved unchanged"),
        json!([0, 0, 1])
    );
    assert_eq!(json!(comparison.tally.agreement_before)["agreed"], 3);
    assert_eq!(pick(&json!(contradicting.health(None).agreement), "agreed judged"), json!([0, 3]));
}

#[test]
fn errors_are_counted_by_kind_once_a_case_and_the_commonest_first() {
    let failed = |id, kind| with(case(id, [scored(()), scored(())]), json!({"error_kind": kind}));
    let split = |id| case(id, [errored(json!({"agreement": 0.4}))]);
    let cases = [failed("a", "raised"), failed("b", "shape"), split("c"), split("d")];
    assert_eq!(
        columns(&json!(run(cases, json!({})).health(None).errors), "kind check cases"),
        json!([["disagreement", "quality", 2], ["target_raised", "", 1], ["target_shape", "", 1]])
    );
}

#[test]
fn a_baselines_error_is_named_and_is_no_dropped_score() {
    let before = [plain("a", 1.0), case("b", [errored(json!({"unreconciled": true}))])];
    let comparison = of_cases([plain("a", 1.0)], before);
    assert_eq!(json!(comparison.tally.reference_unreconciled), json!([["b", "quality"]]));
    assert_eq!(details(&comparison)[1]["concern"], "missing");
}
