use super::*;

fn case_row(now: Value, before: Value) -> Value {
    details(&of_cases([case("a", [now])], [case("a", [before])]))[0].clone()
}

fn aggregate_row(now: Value, before: Value) -> Value {
    details(&of_headers(json!({"aggregate": [now]}), json!({"aggregate": [before]})))[1].clone()
}

#[test]
fn each_step_decides_in_its_turn() {
    let tolerant = |score| verdict(score, json!({"tolerance": 0.1}));
    for (now, before, expected) in [
        (scored(()), scored(0.9), json!(["errored", "errored", null])),
        (scored(0.9), scored(()), json!(["errored", "errored", null])),
        (tolerant(0.499999), tolerant(0.5), json!(["regressed", "began_failing", -0.000001])),
        (tolerant(0.5), tolerant(0.49), json!(["improved", "began_passing", 0.01])),
        (tolerant(0.7), tolerant(0.8), json!(["unchanged", "within_tolerance", -0.1])),
        (tolerant(0.699999), tolerant(0.8), json!(["regressed", "fell", -0.100001])),
        (tolerant(0.1), tolerant(0.4), json!(["regressed", "fell", -0.3])),
        (tolerant(0.900001), tolerant(0.8), json!(["improved", "rose", 0.100001])),
    ] {
        assert_eq!(pick(&case_row(now, before), "outcome step delta"), expected);
    }
}

#[test]
fn rows_pair_by_id_and_occurrence_and_sort_by_code_point() {
    let named = |id, name, score| verdict(score, json!({"assertion_id": id, "assertion": name}));
    let now = [
        case("é", [named("z", "renamed", 0.9), named("y", "y", 0.6), named("y", "y", 0.7)]),
        plain("Z", 1.0),
    ];
    let before = [case("é", [named("y", "y", 0.6), named("z", "z", 0.9)]), plain("a", 1.0)];
    assert_eq!(
        columns(&details(&of_cases(now, before)), "case_id assertion outcome after"),
        json!([
            ["Z", "quality", "new", 1.0],
            ["a", "quality", "missing", null],
            ["é", "y", "unchanged", 0.6],
            ["é", "y", "new", 0.7],
            ["é", "renamed", "unchanged", 0.9]
        ])
    );
}

#[test]
fn a_loosened_threshold_hides_no_drop_and_invents_none() {
    let noisy = json!({"samples": [0.7, 0.9]});
    for (now, before, expected) in [
        (verdict(0.6, json!({"tolerance": 0.5})), scored(0.9), json!(["regressed", true, null])),
        (verdict(0.2, json!({"threshold": 0.1})), scored(0.4), json!(["regressed", true, null])),
        (
            verdict(0.7, json!({"floor_standard_errors": 9})),
            verdict(0.8, noisy),
            json!(["regressed", true, null]),
        ),
        (verdict(0.9, json!({"tolerance": 0.5})), scored(0.9), json!(["unchanged", false, null])),
        (verdict(0.6, json!({"tolerance": 0.1})), scored(0.9), json!(["regressed", false, null])),
        (verdict(0.9, json!({"threshold": 0.95})), scored(0.9), json!(["regressed", false, null])),
    ] {
        assert_eq!(
            pick(&case_row(now, before), "outcome by_baseline_limits noise_width"),
            expected
        );
    }
    let loosened =
        with(calibration("c", 0.5), json!({"verdicts": [verdict(0.5, json!({"tolerance": 0.5}))]}));
    assert_eq!(details(&of_cases([loosened], [calibration("c", 0.6)]))[0]["outcome"], "unchanged");
}

fn tolerant(samples: &[f64]) -> Value {
    let mean = samples.iter().sum::<f64>() / samples.len() as f64;
    verdict(mean, json!({"samples": samples, "tolerance": 0.5}))
}

fn strict_step(now: Value, before: Value, marks: [&[&str]; 2]) -> Value {
    let [now, before] = [(now, marks[0]), (before, marks[1])]
        .map(|(case, strict)| run([case], json!({"strict": strict})));
    details(&compare(now, before).unwrap())[0]["step"].clone()
}

#[test]
fn a_strict_check_is_red_when_a_greater_share_of_its_samples_fails() {
    let (pass, edge, fail) = (1.0, 0.5, 0.25);
    for (now, before, expected) in [
        (&[pass, pass, pass, fail][..], &[pass, pass][..], "sample_failed"),
        (&[pass, pass, pass, edge], &[pass, pass], "within_tolerance"),
        (&[pass, pass, pass, fail], &[edge, edge], "sample_failed"),
        (&[pass, fail], &[pass, pass, pass, fail], "sample_failed"),
        (&[pass, pass, fail, fail], &[pass, fail], "within_tolerance"),
        (&[pass, fail], &[pass, pass, fail, fail], "within_tolerance"),
        (&[pass, pass, pass, fail], &[pass, fail], "within_tolerance"),
    ] {
        let [now, before] = [now, before].map(|samples| case("a", [tolerant(samples)]));
        assert_eq!(strict_step(now, before, [&["q"], &["q"]]), expected);
    }
}

#[test]
fn a_strict_check_is_red_when_a_reask_fails_and_the_baseline_never_did() {
    let reasked = |samples, reasks| case("a", [with(tolerant(samples), json!({"reasks": reasks}))]);
    for (reasks, samples, earlier_reasks, expected) in [
        (json!([1.0, null, 0.0]), &[1.0, 1.0], json!([1.0]), "reask_failed"),
        (json!([0.5, null]), &[1.0, 1.0], json!([]), "within_tolerance"),
        (json!([0.0]), &[1.0, 0.0], json!([]), "within_tolerance"),
        (json!([0.0]), &[1.0, 1.0], json!([0.0]), "within_tolerance"),
    ] {
        let (now, before) = (reasked(&[1.0, 1.0], reasks), reasked(samples, earlier_reasks));
        assert_eq!(strict_step(now, before, [&["q"], &["q"]]), expected);
    }
}

#[test]
fn either_sides_strict_mark_holds_but_not_for_a_canary_or_a_fixed_answer() {
    let step = |role: Value, marks| {
        let [now, before] = [[1.0, 0.0], [0.5, 0.5]]
            .map(|samples| with(role.clone(), json!({"verdicts": [tolerant(&samples)]})));
        strict_step(now, before, marks)
    };
    assert_eq!(step(plain("a", 1.0), [&["q"], &[]]), "sample_failed");
    assert_eq!(step(plain("a", 1.0), [&[], &["q"]]), "sample_failed");
    assert_eq!(step(plain("a", 1.0), [&["other"], &[]]), "within_tolerance");
    assert_eq!(step(canary("a", 1.0), [&["q"], &["q"]]), "within_tolerance");
    assert_eq!(step(calibration("a", 1.0), [&["q"], &["q"]]), "within_tolerance");
}

#[test]
fn a_case_floor_is_exact_and_inclusive() {
    let sampled = |score| {
        verdict(
            score,
            json!({"samples": [0.617, 0.638], "floor_standard_errors": 1.5, "metadata": {"samples": 3}}),
        )
    };
    let keys = "noise_min noise_max noise_sd noise_width noise_samples noise_judged noise_asked before_interval";
    assert_eq!(
        pick(&case_row(sampled(0.6275), sampled(0.6275)), keys),
        json!([0.605226, 0.649774, 0.014849, 1.5, 2, [0.617, 0.638], 3, {"min": 0.617, "max": 0.638, "samples": 2}])
    );
    for (score, outcome) in [
        (0.605225, "regressed"),
        (0.605226, "unchanged"),
        (0.649774, "unchanged"),
        (0.649775, "improved"),
    ] {
        let row = case_row(sampled(score), sampled(0.6275));
        assert_eq!(pick(&row, "outcome within_noise"), json!([outcome, outcome == "unchanged"]));
    }
    assert_eq!(
        case_row(sampled(0.4), sampled(0.6275))["noise_min"],
        json!(null),
        "a flip has no floor"
    );
}

#[test]
fn only_graded_samples_that_vary_give_a_floor() {
    for (more, has_floor) in [
        (json!({"samples": [0.8]}), false),
        (json!({"samples": [0.8, 0.8]}), false),
        (json!({"samples": [1, 0, 1]}), false),
        (json!({"samples": [1, 0, 1], "sample_means": true}), true),
        (json!({"samples": [1, 0.5]}), true),
        (json!({"samples": [0, 0.5]}), true),
    ] {
        let side = with(verdict(0.8, json!({"floor_standard_errors": 2})), more);
        assert_eq!(case_row(side.clone(), side)["noise_min"].is_number(), has_floor);
    }
}

#[test]
fn an_aggregates_floor_is_the_range_of_its_samples() {
    for (samples, expected) in [
        (json!([0.7, 0.9]), json!(["unchanged", 0.7, 0.9, 2, []])),
        (json!([0.8, 0.9]), json!(["regressed", 0.8, 0.9, 2, []])),
        (json!([0.7, 0.7]), json!(["unchanged", 0.7, 0.7, 2, []])),
        (json!([0.8, 0.8]), json!(["regressed", null, null, 0, []])),
    ] {
        let row = aggregate_row(scored(0.7), verdict(0.8, json!({"samples": samples})));
        assert_eq!(pick(&row, "outcome noise_min noise_max noise_samples noise_judged"), expected);
    }
}

#[test]
fn a_denominator_moves_when_the_same_cases_are_counted_otherwise() {
    let over = |score, counts| verdict(score, json!({"metadata": counts}));
    let cells = |considered, hits| json!({"considered": considered, "errored_excluded": 1, "true_positive": hits, "false_positive": 0, "true_negative": 0, "false_negative": 0});
    let fewer = || json!({"considered": 2, "errored_excluded": 1});
    for (now, expected) in [
        (over(0.6, fewer()), json!(["regressed", true, "incomparable"])),
        (over(0.9, cells(2, 2)), json!(["improved", true, "incomparable"])),
        (over(0.1, fewer()), json!(["regressed", false, "regressed"])),
        (over(0.6, cells(2, 1)), json!(["regressed", false, "regressed"])),
        (over(0.6, json!({"considered": 2})), json!(["regressed", false, "regressed"])),
        (over(0.6, json!({"considered": 3})), json!(["regressed", false, "regressed"])),
        (
            over(0.6, json!({"considered": 4, "errored_excluded": -1})),
            json!(["regressed", false, "regressed"]),
        ),
        (
            over(0.6, json!({"considered": -1, "errored_excluded": 4})),
            json!(["regressed", false, "regressed"]),
        ),
        (
            over(0.6, json!({"considered": 2.0, "errored_excluded": 1})),
            json!(["regressed", false, "regressed"]),
        ),
    ] {
        let row = aggregate_row(now, over(0.9, json!({"considered": 3})));
        assert_eq!(pick(&row, "outcome denominator_moved concern"), expected);
    }
}

#[test]
fn a_denominator_is_reported_only_if_it_adds_up_against_the_run() {
    for (name, counts, expected) in [
        (
            "f1",
            json!({"considered": 1, "suspended_excluded": 1, "errored_excluded": 0}),
            json!({"considered": 1, "excluded": {"suspended_excluded": 1}}),
        ),
        ("f1[group=g]", json!({"considered": 1}), json!({"considered": 1, "excluded": {}})),
        ("f1", json!({"considered": 1}), json!(null)),
        ("f1", json!({"considered": 2}), json!(null)),
    ] {
        let aggregate =
            json!({"aggregate": [verdict(0.9, json!({"assertion": name, "metadata": counts}))]});
        let side = run([plain("a", 1.0), suspended("b")], aggregate);
        assert_eq!(details(&compare(side.clone(), side).unwrap())[1]["counted"], expected);
    }
    let aggregate = || json!({"aggregate": [verdict(0.9, json!({"metadata": {"considered": 1}}))]});
    assert_eq!(details(&of_headers(aggregate(), aggregate()))[1]["counted"]["considered"], 1);
}

#[test]
fn rows_are_listed_by_concern_and_then_by_the_drop() {
    let now = [
        plain("small", 0.8),
        plain("large", 0.6),
        canary("up", 1.0),
        plain("error", ()),
        calibration("out", 0.7),
        calibration("in", 0.4),
        calibration("new", 0.4),
        plain("fails", 0.0),
        plain("passes", 1.0),
        suspended("paused"),
        plain("better", 1.0),
    ];
    let before = ["small", "large", "up", "error", "out", "in", "gone", "paused", "better"]
        .map(|id| plain(id, 0.9));
    let comparison = of_cases(now, before);
    assert_eq!(
        columns(&json!(comparison.details(&comparison.worst_first())), "case_id concern band"),
        json!([
            ["large", "regressed", null],
            ["small", "regressed", null],
            ["up", "canary_rose", null],
            ["error", "errored", null],
            ["out", "out_of_band", [0.4, 0.6]],
            ["gone", "dropped", null],
            ["fails", "new_and_failing", null]
        ])
    );
}

#[test]
fn shape_counts_judged_scores_at_the_extremes() {
    let judged = |id: &str, score: Option<f64>, more| {
        case(id, [with(verdict(score, json!({"judged": true})), more)])
    };
    let claims = |total| json!({"metadata": {"claims_total": total}, "samples": [1.0, 0.5, 0.0]});
    let now = [
        judged("a", Some(0.5), claims(2)),
        judged("b", Some(0.5), claims(1)),
        judged("b0", Some(0.5), claims(0)),
        judged("c", Some(1.0), json!({"metadata": {"claims_total": 3}})),
        judged("d", None, json!({})),
        judged("e", Some(0.5), json!({"samples": [0.5], "sample_means": true})),
        with(judged("f", Some(1.0), json!({})), json!({"canary": true})),
    ];
    let before =
        [judged("a", Some(0.5), json!({"samples": [0.5]})), judged("b", Some(0.7), json!({}))];
    let keys = "scores extremes single_claim claims_unrecorded sample_means";
    let shape = json!(of_cases(&now, before).shape());
    assert_eq!(pick(&shape[0]["run"], keys), json!([4, 3, 2, 1, 1]));
    assert_eq!(pick(&shape[0]["reference"], keys), json!([1, 0, 0, 0, 1]));
    assert_eq!(json!(of_cases(&now, [plain("a", 1.0)]).shape())[0]["reference"], json!(null));
    assert!(of_cases([plain("a", 1.0)], &now).shape().is_empty());
}

#[test]
fn each_case_pairs_by_id_whatever_order_the_case_before_it_had() {
    let of = |id| verdict(1.0, json!({"assertion": id, "assertion_id": id}));
    let now = [case("a", ["x", "y"].map(of)), case("b", ["y", "x"].map(of))];
    let before = ["a", "b"].map(|id| case(id, ["x", "y"].map(of)));
    assert_eq!(
        columns(&details(&of_cases(now, before)), "assertion outcome"),
        json!(["x", "y", "x", "y"].map(|name| [name, "unchanged"]))
    );
}

#[test]
fn over_unlabelled_cases_only_a_rise_is_set_aside_when_some_are_suspended() {
    let moved = |origin, considered: [i64; 2], unlabelled: [i64; 2], score| {
        let side = |at: usize, score| {
            let suspended = 9 - considered[at] - unlabelled[at];
            let metadata = json!({"considered": considered[at], "unlabelled_excluded": unlabelled[at], "suspended_excluded": suspended});
            json!({"schema_version": 22, "aggregate": [verdict(score, json!({"metadata": metadata, "origin": origin}))]})
        };
        details(&of_headers(side(1, score), side(0, 0.8)))[1]["denominators"].clone()
    };
    assert_eq!(moved("builtin", [0, 0], [9, 7], 0.9), json!([9, 7]));
    assert_eq!(moved("builtin", [0, 0], [9, 7], 0.8), json!(null));
    assert_eq!(moved("builtin", [0, 0], [9, 7], 0.7), json!(null));
    assert_eq!(moved("foreign", [5, 4], [4, 3], 0.9), json!([9, 7]));
    assert_eq!(moved("builtin", [5, 4], [4, 3], 0.9), json!([5, 4]));
    assert_eq!(moved("foreign", [9, 7], [0, 0], 0.7), json!([9, 7]));
}
