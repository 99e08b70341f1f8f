use super::paired::gate;
use super::*;
use crate::explain::{Finding, findings, findings_alone, outline};

fn facts(findings: Vec<Finding>) -> Value {
    findings.into_iter().map(|finding| json!(finding.fact())).collect()
}

fn outlined(comparison: &Comparison) -> (Value, Value) {
    serde_json::from_str(&outline(findings(comparison))).unwrap()
}

fn noisy(score: f64) -> Value {
    verdict(score, json!({"samples": [0.7, 0.9], "floor_standard_errors": 1}))
}

#[test]
fn every_row_that_moved_is_listed_by_kind() {
    let tolerant = |score| verdict(score, json!({"tolerance": 0.2}));
    let now = [
        case("a", [tolerant(0.8)]),
        case("b", [noisy(0.75)]),
        plain("better", 1.0),
        with(calibration("broken", 0.5), json!({"verdicts": [scored(())]})),
        plain("error", ()),
        case("eased", [verdict(0.4, json!({"threshold": 0.1, "tolerance": 1}))]),
        plain("new", 0.0),
        suspended("paused"),
        calibration("scale", 0.4),
        plain("still", 0.9),
    ];
    let mut before =
        ["better", "error", "eased", "gone", "scale", "still"].map(|id| plain(id, 0.9)).to_vec();
    before.extend([
        case("a", [tolerant(0.9)]),
        case("b", [noisy(0.8)]),
        calibration("broken", 0.5),
    ]);
    let comparison = of_cases(now, before);
    assert_eq!(
        columns(&facts(findings(&comparison)), "kind case_id threshold noise_source"),
        json!([
            ["regressed", "eased", 0.5, ""],
            ["errored", "broken", 0.5, ""],
            ["errored", "error", 0.5, ""],
            ["new", "new", 0.5, ""],
            ["missing", "gone", null, ""],
            ["improved", "better", 0.5, ""],
            ["unchanged", "a", 0.5, ""],
            ["within_noise", "b", 0.5, "reference"],
            ["suspended", "paused", null, ""]
        ])
    );
}

#[test]
fn a_fact_holds_the_figures_of_its_row() {
    let comparison = of_cases([case("a", [noisy(0.6)])], [case("a", [noisy(0.8)])]);
    assert_eq!(
        facts(findings(&comparison)),
        json!([{
            "about": "check", "kind": "regressed", "scope": "case", "case_id": "a",
            "assertion": "quality", "assertion_id": "q", "threshold": 0.5,
            "before": 0.8, "after": 0.6, "delta": -0.2, "denominator_moved": false,
            "before_interval": {"min": 0.7, "max": 0.9, "samples": 2},
            "noise_min": 0.658579, "noise_max": 0.941421, "noise_samples": 2, "noise_width": 1.0,
            "noise_sd": 0.141421, "noise_judged": [0.7, 0.9], "noise_source": "reference",
        }])
    );
}

#[test]
fn a_run_alone_lists_what_does_not_pass() {
    let cases = [
        suspended("paused"),
        plain("error", ()),
        case("fails", [verdict(0.2, json!({"samples": [0.1, 0.3]}))]),
        plain("passes", 1.0),
        calibration("scale", 0.4),
    ];
    let run = run(cases, json!({"aggregate": [scored(0.3)]}));
    let keys = "kind scope case_id after threshold noise_min noise_max noise_samples noise_source";
    assert_eq!(
        columns(&facts(findings_alone(&run)), keys),
        json!([
            ["failing", "case", "fails", 0.2, 0.5, 0.1, 0.3, 2, "run"],
            ["failing", "run", "", 0.3, 0.5, null, null, 0, ""],
            ["errored", "case", "error", null, 0.5, null, null, 0, ""],
            ["suspended", "case", "paused", null, null, null, null, 0, ""]
        ])
    );
}

#[test]
fn an_outline_puts_gates_and_large_moves_first_and_words_equal_rows_once() {
    let limited = || gate(json!({"max_case_drop": 0.05}));
    let now = [plain("a", 0.8), plain("b", 0.6), plain("c", 0.8)];
    let before = ["a", "b", "c"].map(|id| plain(id, 0.9));
    let (distinct, lines) =
        outlined(&compare(run(now, limited()), run(before, limited())).unwrap());
    assert_eq!(
        lines,
        json!([
            [null, "quality[paired]", 0],
            ["b", "quality", 1],
            ["a", "quality", 2],
            ["c", "quality", 2]
        ])
    );
    assert_eq!(
        columns(&distinct, "step gate limits delta"),
        json!([
            ["gate", "q", null, -0.166667],
            ["fell", null, [0.5, 0.0], -0.3],
            ["fell", null, [0.5, 0.0], -0.1]
        ])
    );
}

#[test]
fn a_moved_denominator_is_reported_with_both_counts() {
    let over = |score, counts| json!({"aggregate": [verdict(score, json!({"metadata": counts}))]});
    let comparison = of_headers(
        over(0.6, json!({"considered": 2, "errored_excluded": 1})),
        over(0.9, json!({"considered": 3})),
    );
    assert_eq!(outlined(&comparison).0[0]["denominators"], json!([3, 2]));
    assert_eq!(facts(findings(&comparison))[0]["denominator_moved"], true);
}
