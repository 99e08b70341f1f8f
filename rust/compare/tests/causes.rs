use super::*;
use crate::document::Declared;
use crate::error::Error;

#[test]
fn rows_are_tallied_but_for_a_calibrations() {
    let noisy = |score| verdict(score, json!({"samples": [0.7, 0.9], "floor_standard_errors": 2}));
    let loosened = verdict(0.6, json!({"tolerance": 1}));
    let now = [
        case("noise", [noisy(0.7)]),
        case("loose", [loosened]),
        canary("up", 1.0),
        canary("still", 0.9),
        calibration("scale", 0.4),
        plain("new", 0.0),
        plain("newer", 1.0),
        plain("newest", 1.0),
        suspended("paused"),
        plain("error", ()),
    ];
    let mut before = ["loose", "up", "still", "scale", "paused", "gone", "error"]
        .map(|id| plain(id, 0.9))
        .to_vec();
    before.push(case("noise", [noisy(0.8)]));
    let comparison = of_cases(now, before);
    let tally = json!(comparison.tally);
    assert_eq!(
        tally["counts"],
        json!({"regressed": 1, "errored": 1, "new": 3, "missing": 2, "improved": 1, "unchanged": 2})
    );
    let keys = "moved_canaries within_noise by_baseline_limits added added_failing dropped cases_added cases_removed unpaired";
    assert_eq!(pick(&tally, keys), json!([1, 1, 1, 3, 1, 1, 3, 1, 0]));
    assert_eq!(tally["errored_gates"]["count"], 0);
    assert_eq!(causes(&comparison), ["unjudged", "dropped"]);
    assert_eq!(comparison.verdict(Context::default()).exit_code, 1);
}

#[test]
fn a_moved_denominator_is_tallied_apart() {
    let over = |score, counts| json!({"aggregate": [verdict(score, json!({"metadata": counts}))]});
    let comparison = of_headers(
        over(0.6, json!({"considered": 0, "errored_excluded": 1})),
        over(0.9, json!({"considered": 1})),
    );
    assert_eq!((comparison.is_worse(), comparison.tally.denominator_moved), (false, 1));
}

#[test]
fn an_edited_check_was_not_compared() {
    let edited = |id, score| {
        case(
            id,
            [
                verdict(score, json!({"assertion_id": "r"})),
                verdict(1.0, json!({"assertion": "other", "assertion_id": "s"})),
            ],
        )
    };
    let comparison = of_cases(
        [edited("a", 0.2), edited("b", 0.4), plain("c", 1.0)],
        [plain("a", 0.9), plain("b", 0.6), plain("c", 1.0)],
    );
    assert_eq!(
        pick(&json!(comparison.tally), "unpaired edited added"),
        json!([2, {"quality": {"before": 0.75, "now": 0.3}}, 2])
    );
    assert_eq!(
        columns(&details(&comparison), "concern").as_array().unwrap()[..3],
        [json!(["unpaired"]), json!(["replacement"]), json!(["none"])]
    );
    assert_eq!(causes(&comparison), ["unpaired"]);
    assert!(comparison.worst_first().is_empty(), "the headline reports it once for all cases");
    let errored =
        of_cases([case("a", [verdict((), json!({"assertion_id": "r"}))])], [plain("a", 0.9)]);
    assert_eq!(json!(errored.tally)["edited"]["quality"], json!({"before": 0.9, "now": null}));
}

#[test]
fn nothing_is_compared_when_no_ordinary_case_has_both_sides() {
    assert_eq!(
        causes(&of_cases([plain("new", 1.0)], [plain("old", 1.0)])),
        ["nothing_compared", "dropped"]
    );
    assert_eq!(
        causes(&of_cases([canary("new", 1.0)], [canary("old", 1.0)])),
        ["nothing_compared", "dropped"]
    );
    let beside_a_canary =
        of_cases([plain("new", 1.0), canary("c", 1.0)], [plain("old", 1.0), canary("c", 1.0)]);
    assert_eq!(causes(&beside_a_canary), ["nothing_compared", "dropped"]);
    assert!(beside_a_canary.tally.nothing_compared);
    assert!(causes(&of_cases([plain("new", 1.0)], [plain("old", ())])).is_empty());
    assert_eq!(
        causes(&of_cases([plain("new", ())], [plain("old", 1.0)])),
        ["unjudged", "nothing_judged", "dropped"]
    );
}

#[test]
fn only_the_declared_subjects_count_as_judged() {
    let cases = [suspended("a"), canary("c", 1.0)];
    let comparison = of_cases(&cases, &cases);
    assert_eq!(causes(&comparison), ["nothing_judged"]);
    for (subject, exit_code) in [(vec!["a"], 2), (vec![], 0)] {
        let declared = Some(&Declared { subject, watching: vec!["c"] });
        assert_eq!(comparison.verdict(Context { declared, stale: false }).exit_code, exit_code);
    }
}

#[test]
fn an_errored_aggregate_is_no_answer_unless_suspensions_emptied_it() {
    for (counts, cause, concern) in [
        (json!({}), vec!["aggregate_unjudged"], "errored"),
        (
            json!({"suspended_excluded": 1, "errored_excluded": 1}),
            vec!["aggregate_unjudged"],
            "errored",
        ),
        (json!({"suspended_excluded": 1, "errored_excluded": 0}), vec![], "suspended"),
    ] {
        let comparison =
            of_headers(json!({"aggregate": [verdict((), json!({"metadata": counts}))]}), json!({}));
        assert_eq!(causes(&comparison), cause);
        assert_eq!(details(&comparison)[1]["concern"], concern);
    }
}

#[test]
fn a_band_includes_its_ends() {
    for (score, lost) in [(0.399999, true), (0.4, false), (0.6, false), (0.600001, true)] {
        let cases = [plain("a", 1.0), calibration("c", score)];
        assert_eq!(causes(&of_cases(&cases, &cases)) == ["scale_lost"], lost);
    }
}

#[test]
fn on_the_line_needs_a_sample_on_each_side() {
    for (samples, count) in [([0.4, 0.5], 1), ([0.5, 0.6], 0), ([0.3, 0.4], 0)] {
        let cases = [case("a", [verdict(0.5, json!({"samples": samples}))])];
        assert_eq!(run(cases, json!({})).health(None).on_the_line, count);
    }
}

#[test]
fn other_tenants_and_regimes_are_refused() {
    let empty = |more| run([(); 0], more);
    let refusal = |more| compare(empty(more), empty(json!({}))).err();
    assert!(matches!(refusal(json!({"tenant": "other"})), Some(Error::DifferentTenants { .. })));
    assert!(matches!(
        refusal(json!({"projected": true, "redacted": true})),
        Some(Error::DifferentRegimes { projected: "run" })
    ));
}

#[test]
fn a_namesake_of_a_check_that_still_pairs_is_no_edit_and_neither_is_a_calibrations() {
    let namesake = || verdict(0.5, json!({"assertion_id": "r"}));
    let doubled = of_cases([case("a", [scored(0.9), namesake()])], [plain("a", 0.9)]);
    assert!(causes(&doubled).is_empty());
    let band = json!({"assertion_id": "r", "check": "quality", "low": 0.4, "high": 0.6});
    let edited = with(case("c", [namesake()]), json!({"calibration": band}));
    let recalibrated =
        of_cases([plain("a", 0.9), edited], [plain("a", 0.9), calibration("c", 0.5)]);
    assert!(causes(&recalibrated).is_empty());
}

#[test]
fn removed_cases_are_counted_and_suspended_ones_are_not() {
    let before = ["a", "b", "c", "d", "e"].map(|id| plain(id, 0.9));
    let comparison = of_cases([plain("a", 0.9), suspended("b")], before);
    assert_eq!(
        pick(&json!(comparison.tally), "dropped dropped_cases removed cases_removed"),
        json!([3, {"count": 3, "first": ["c", "d", "e"]}, 0, 3])
    );
    assert_eq!(causes(&comparison), ["dropped"]);
}

#[test]
fn whatever_the_baseline_scored_is_dropped_by_its_absence() {
    let tone = |score| verdict(score, json!({"assertion": "tone", "assertion_id": "t"}));
    let both = |id| case(id, [scored(0.9), tone(Some(0.9))]);
    let before = [
        both("a"),
        both("gone"),
        canary("bird", 0.9),
        calibration("scale", 0.5),
        case("unscored", [tone(None)]),
    ];
    let recall = verdict(1.0, json!({"assertion": "recall"}));
    let baseline = run(before, json!({"aggregate": [recall]}));
    let comparison = compare(run([plain("a", 0.9)], json!({})), baseline).unwrap();
    assert_eq!(
        pick(&json!(comparison.tally), "dropped dropped_cases dropped_checks removed"),
        json!([6, {"count": 3, "first": ["bird", "gone", "scale"]}, ["recall", "tone"], 1])
    );
}

#[test]
fn a_withdrawn_pin_is_dropped_and_staleness_comes_last() {
    let file = |pinned: &[&str]| json!({"artifacts": {"p": {"sha": "1"}}, "pinned": pinned});
    let comparison = of_headers(file(&[]), file(&["p"]));
    let stale = comparison.verdict(Context { stale: true, ..Context::default() });
    assert_eq!(pick(&json!(stale), "exit_code causes"), json!([2, ["dropped", "stale"]]));
    assert_eq!(comparison.tally.dropped, 0);
}

#[test]
fn a_canary_cannot_rise_unseen_under_a_widened_tolerance() {
    let wide = |canary| {
        with(case("c", [verdict(0.9, json!({"tolerance": 0.5}))]), json!({"canary": canary}))
    };
    for (is_canary, expected) in
        [(true, json!(["improved", true])), (false, json!(["unchanged", false]))]
    {
        let comparison = of_cases([wide(is_canary)], [plain("c", 0.6)]);
        assert_eq!(pick(&details(&comparison)[0], "outcome by_baseline_limits"), expected);
        assert_eq!(comparison.verdict(Context::default()).exit_code, u8::from(is_canary));
    }
}
