//! The gate against a baseline of several samples: suspects, slices, carried cases and early looks.

use super::paired::{gate, gate_result};
use super::*;

pub const PASSES: [f64; 5] = [1.0; 5];

/// A verdict with these samples, and their mean for a score.
pub fn sampled(samples: &[f64]) -> Value {
    verdict(samples.iter().sum::<f64>() / samples.len() as f64, json!({"samples": samples}))
}

pub fn reasked(first: f64, reasks: impl Serialize) -> Value {
    verdict(first, json!({"reasks": reasks}))
}

/// `count` cases with this verdict, whose ids start with `prefix`.
pub fn cases(prefix: &str, count: usize, verdict: &Value) -> Vec<Value> {
    (0..count).map(|at| case(&format!("{prefix}{at:02}"), [verdict])).collect()
}

/// Case `a` with this verdict, and `others` that always pass.
pub fn among(others: usize, verdict: Value, is_baseline: bool) -> Vec<Value> {
    let steady = if is_baseline { sampled(&PASSES) } else { scored(1.0) };
    [vec![case("a", [verdict])], cases("s", others, &steady)].concat()
}

pub fn grouped(group: &str, count: usize, verdict: &Value) -> Vec<Value> {
    let cases = cases(group, count, verdict).into_iter();
    cases.map(|case| with(case, json!({"group": group}))).collect()
}

pub fn baseline(cases: impl Serialize, more: Value) -> Arc<Run> {
    run(cases, with(json!({"adaptive": {"for_baseline": true}}), more))
}

pub fn adaptive_run(cases: impl Serialize, more: Value) -> Arc<Run> {
    run(cases, with(json!({"adaptive": {}, "created_at": "2026-03-03"}), more))
}

pub fn adaptive(now: impl Serialize, before: impl Serialize) -> Comparison {
    compare(adaptive_run(now, json!({})), baseline(before, json!({}))).unwrap()
}

fn one_of_twenty(before: Value, now: Value) -> Comparison {
    adaptive(among(19, now, false), among(19, before, true))
}

fn exit_code(comparison: &Comparison) -> u8 {
    comparison.verdict(Context::default()).exit_code
}

/// What became of the first case, and the exit code.
fn fate(comparison: &Comparison) -> Value {
    json!([details(comparison)[0]["gate_effect"], exit_code(comparison)])
}

#[test]
fn a_suspect_is_cleared_confirmed_or_left_open() {
    let zeros = |count| reasked(0.0, vec![0.0; count]);
    let graded = [0.8, 0.84, 0.78, 0.86, 0.82];
    for (before, now, expected) in [
        (&graded[..], scored(0.78), json!(["excused", 0])),
        (&graded, reasked(0.75, [0.77, 0.78]), json!(["cleared", 0])),
        (&graded, reasked(0.75, [0.77, 0.779999]), json!(["unconfirmed", 2])),
        (&PASSES, zeros(13), json!(["confirmed", 1])),
        (&PASSES, zeros(12), json!(["unconfirmed", 2])),
        (&PASSES, reasked(0.0, [vec![0.0; 13], vec![1.0]].concat()), json!(["confirmed", 1])),
        (&PASSES, reasked(0.0, [1.0, 0.0]), json!(["cleared", 0])),
        (&PASSES, reasked(0.0, [(); 13]), json!(["unconfirmed", 2])),
        (&PASSES, sampled(&[0.0, 1.0]), json!(["excused", 0])),
        (&PASSES, sampled(&[0.0; 14]), json!(["confirmed", 1])),
        // One failure in five is a flake, and is set aside at the price of more re-asks.
        (&[1.0, 1.0, 0.0, 1.0, 1.0], zeros(30), json!(["confirmed", 1])),
        (&[1.0, 1.0, 0.0, 1.0, 1.0], zeros(29), json!(["unconfirmed", 2])),
        (&[1.0, 0.0, 0.0, 1.0, 1.0], scored(0.0), json!(["excused", 0])),
        (&[1.0, 0.0, 1.0, 1.0], scored(0.0), json!(["excused", 0])),
        (&[1.0, 1.0, 0.5, 1.0, 1.0], scored(0.5), json!(["excused", 0])),
        (&[1.0; 3], zeros(37), json!(["confirmed", 1])),
        (&[1.0; 3], zeros(36), json!(["unconfirmed", 2])),
        (&[1.0; 2], scored(0.0), json!([null, 1])),
    ] {
        assert_eq!(fate(&one_of_twenty(sampled(before), now.clone())), expected, "{now}");
    }
}

#[test]
fn suspects_are_counted_once_a_case_and_say_how_often_they_were_worse() {
    let twice = |id, verdict: Value| {
        case(id, [verdict.clone(), with(verdict, json!({"assertion_id": "r"}))])
    };
    let before = ["a", "b", "c"].map(|id| twice(id, sampled(&[0.9; 5])));
    let steady = |verdict| cases("s", 17, &verdict);
    let against = |now: [Value; 3]| {
        let now = ["a", "b", "c"].into_iter().zip(now).map(|(id, verdict)| twice(id, verdict));
        let before = [&before[..], &steady(sampled(&PASSES))].concat();
        adaptive([now.collect(), steady(scored(1.0))].concat(), before)
    };
    let keys = "confirmed cleared unconfirmed suspected within_noise";
    let (none, one) = (json!({"count": 0, "first": []}), |id| json!({"count": 1, "first": [id]}));
    let (cleared, open) = (reasked(0.8, [0.9]), reasked(0.8, [Some(0.8), None, Some(0.8)]));

    let green = against([scored(1.0), cleared.clone(), open.clone()]);
    assert_eq!(pick(&json!(green.tally), keys), json!([none, one("b"), one("c"), 0, 4]));
    assert_eq!(causes(&green), ["unconfirmed"]);
    assert_eq!(
        pick(&details(&green)[4], "outcome concern times_worse"),
        json!(["errored", "unconfirmed", 3])
    );

    let red = against([reasked(0.0, [0.0; 20]), cleared, open]);
    assert_eq!(pick(&json!(red.tally), keys), json!([one("a"), one("b"), none, 2, 2]));
    assert_eq!(
        gate_result(&red, "fired suspects"),
        json!([["confirmed"], {"confirmed": {"count": 1, "first": [["a", 14]]}, "cleared": one("b"), "open": one("c")}])
    );
    assert_eq!(red.worst_first(), [24, 23, 0, 1, 4, 5]);
}

#[test]
fn worse_is_failing_or_past_the_tolerance_under_either_runs_limits() {
    let limits = |threshold, tolerance| json!({"threshold": threshold, "tolerance": tolerance});
    for (lowest, before, score, now, is_worse) in [
        (0.8, limits(0.5, 0.1), 0.7, limits(0.5, 0.1), false),
        (0.8, limits(0.5, 0.1), 0.699999, limits(0.5, 0.1), true),
        (0.5, limits(0.5, 0.1), 0.499999, limits(0.5, 0.1), true),
        (0.4, limits(0.5, 0.1), 0.3, limits(0.5, 0.1), false),
        (0.8, limits(0.5, 0.0), 0.75, limits(0.5, 0.1), true),
        (0.8, limits(0.5, 0.1), 0.75, limits(0.5, 0.0), true),
        (0.8, limits(0.8, 0.1), 0.75, limits(0.5, 0.1), true),
    ] {
        let comparison = one_of_twenty(with(sampled(&[lowest; 5]), before), verdict(score, now));
        assert_eq!(comparison.tally.unconfirmed.any(), is_worse, "{lowest} to {score}");
    }
}

#[test]
fn the_greater_alpha_confirms_and_an_undeclared_side_has_the_default() {
    let confirms = |reasks, now, before| {
        let now = adaptive_run(among(19, reasked(0.0, vec![0.0; reasks]), false), now);
        compare(now, baseline(among(19, sampled(&PASSES), true), before))
            .unwrap()
            .tally
            .confirmed
            .any()
    };
    let alpha = |alpha| gate(json!({"alpha": alpha}));
    // C(5 + 8, 8) = 1,287 is the first to reach 5 * 20 / 0.1.
    assert!(confirms(7, alpha(0.1), json!({})) && confirms(7, json!({}), alpha(0.1)));
    assert!(!confirms(6, alpha(0.1), alpha(0.1)));
    assert!(confirms(4, alpha(100.0 / 252.0), json!({})), "C(10, 5) just reaches it");
    assert!(confirms(13, alpha(1e-6), json!({})) && !confirms(13, alpha(1e-6), alpha(1e-6)));
}

#[test]
fn a_strict_check_is_never_excused() {
    let strict = || json!({"strict": ["q"]});
    for (now, before) in [(strict(), json!({})), (json!({}), strict())] {
        let now = adaptive_run(among(19, reasked(0.0, [1.0]), false), now);
        let comparison = compare(now, baseline(among(19, sampled(&PASSES), true), before)).unwrap();
        assert_eq!(fate(&comparison), json!([null, 1]));
        assert_eq!(gate_result(&comparison, "strict"), json!([true]));
    }
}

#[test]
fn only_a_fresh_run_against_an_adaptive_baseline_is_adaptive() {
    let (now, before) = (among(19, reasked(0.0, [1.0]), false), among(19, sampled(&PASSES), true));
    let replay = json!({"rejudged_from": "2026-03-02-0123456789abcdef"});
    for (now, before) in [
        (run(&now, json!({})), baseline(&before, json!({}))),
        (adaptive_run(&now, replay), baseline(&before, json!({}))),
        (adaptive_run(&now, json!({})), adaptive_run(&before, json!({}))),
    ] {
        let comparison = compare(now, before).unwrap();
        assert_eq!((fate(&comparison), comparison.deltas().len()), (json!([null, 1]), 20));
    }
}

#[test]
fn three_broken_cases_are_a_shift_that_answers_for_its_suspects() {
    let comparison = adaptive(cases("a", 3, &scored(0.0)), cases("a", 3, &sampled(&PASSES)));
    assert_eq!(fate(&comparison), json!(["suspected", 1]));
    assert_eq!(gate_result(&comparison, "fired too_few_cases"), json!([["shift"], false]));
    let p = gate_result(&comparison, "shift_p")[0].as_f64().unwrap();
    assert!((p * 216.0 - 1.0).abs() < 1e-12);
}

#[test]
fn the_least_drop_is_the_tolerance_and_a_smaller_fall_is_not_called_noise() {
    let against = |score, tolerance| {
        let tolerant = |verdict| with(verdict, json!({"tolerance": tolerance}));
        let now =
            [cases("a", 20, &tolerant(scored(score))), vec![case("b", [tolerant(scored(0.9))])]];
        let before = tolerant(sampled(&[0.9; 5]));
        adaptive(now.concat(), [cases("a", 20, &before), vec![case("b", [before])]].concat())
    };
    let keys = "outcome min_drop under_min_drop";
    assert_eq!(gate_result(&against(0.86, 0.0), keys), json!(["regressed", 0.01, false]));
    assert_eq!(gate_result(&against(0.94, 0.05), keys), json!(["unchanged", 0.05, false]));
    let small = against(0.86, 0.05);
    assert_eq!(gate_result(&small, keys), json!(["unchanged", 0.05, true]));
    assert_eq!(fate(&small), json!(["under_min_drop", 0]));
    assert_eq!(
        (&details(&small)[20]["gate_effect"], small.tally.within_noise),
        (&json!("excused"), 0)
    );
}

#[test]
fn a_slice_that_is_large_enough_has_a_shift_test_of_its_own() {
    let slices = |sizes: &[(&str, usize)]| {
        let side = |fell: &Value, steady: &Value| {
            let groups = sizes.iter().flat_map(|&(group, size)| grouped(group, size, fell));
            [groups.collect(), cases("s", 40, steady)].concat()
        };
        let before = sampled(&[0.9; 5]);
        let comparison = adaptive(side(&scored(0.85), &scored(0.9)), side(&before, &before));
        let rows = columns(&details(&comparison), "assertion outcome");
        let of_gates = rows.as_array().unwrap().iter().filter(|row| row[0] != "quality");
        json!([Vec::from_iter(of_gates), fate(&comparison)])
    };
    let whole = json!(["quality[paired]", "unchanged"]);
    let red = |group| json!([format!("quality[paired][group={group}]"), "regressed"]);
    // Three cases reach 1/216, which is over 0.01 / 2 / 2. Four reach 1/1,296.
    assert_eq!(slices(&[("a", 3)]), json!([[whole], ["unconfirmed", 2]]));
    assert_eq!(slices(&[("a", 4), ("b", 3)]), json!([[whole, red("a")], ["suspected", 1]]));
    assert_eq!(
        slices(&[("a", 4), ("b", 4)]),
        json!([[whole, red("a"), red("b")], ["suspected", 1]])
    );
}

#[test]
fn checks_and_slices_share_alpha() {
    // With four cases a slice can fire among 6.48 tests.
    let tested = |groups: usize| {
        let side = |verdict| {
            Vec::from_iter((0..groups).flat_map(|at| grouped(&format!("g{at}"), 4, &verdict)))
        };
        let comparison = adaptive(side(scored(1.0)), side(sampled(&PASSES)));
        json!(comparison.paired)[0]["slices"].as_array().unwrap().len()
    };
    assert_eq!([tested(5), tested(6)], [5, 0]);

    let other = |verdict| case("z", [verdict]);
    let second = || with(sampled(&PASSES), json!({"assertion": "tone", "assertion_id": "t"}));
    let fired = |extra: Value| {
        let side = |verdict| [cases("a", 3, &verdict), vec![extra.clone()]].concat();
        let before = baseline(side(sampled(&PASSES)), gate(json!({})));
        gate_result(&compare(adaptive_run(side(scored(0.0)), json!({})), before).unwrap(), "fired")
    };
    assert_eq!(fired(other(second())), json!([[]]));
    assert_eq!(fired(with(other(second()), json!({"canary": true}))), json!([["shift"]]));
}

#[test]
fn a_case_carried_over_from_the_baseline_enters_no_test() {
    let before = grouped("a", 4, &sampled(&[0.9; 5]));
    let carried = |day: &str, score| {
        let origin = json!({"carried_from": format!("2026-03-{day}-0123456789abcdef")});
        let now = grouped("a", 4, &sampled(&[score; 5])).into_iter();
        let comparison =
            adaptive(Vec::from_iter(now.map(|case| with(case, origin.clone()))), &before);
        let check = &json!(comparison.paired)[0];
        let keys = "cases carried_over before";
        assert_eq!(pick(check, keys), pick(&check["slices"][0], keys));
        json!([pick(check, keys), exit_code(&comparison)])
    };
    assert_eq!(carried("02", 0.9), json!([[0, 4, 0.9], 0]));
    assert_eq!(carried("01", 0.9), json!([[0, 4, 0.9], 0]));
    assert_eq!(carried("01", 1.0), json!([[4, 0, 0.9], 0]));
    assert_eq!(carried("03", 0.9), json!([[4, 0, 0.9], 0]));
}

#[test]
fn an_early_look_needs_a_smaller_p_and_the_whole_interval_and_is_never_green() {
    let look = |scores: &[f64]| {
        let now = scores.iter().enumerate().map(|(at, score)| plain(&format!("a{at:02}"), score));
        let now = adaptive_run(Vec::from_iter(now), json!({"adaptive": {"stopped_early": true}}));
        let before = baseline(cases("a", 20, &sampled(&[0.9; 5])), gate(json!({})));
        let comparison = compare(now, before).unwrap();
        json!([
            gate_result(&comparison, "outcome")[0],
            comparison.verdict(Context::default()).causes
        ])
    };
    let open = json!(["unchanged", ["unconfirmed", "stopped_early"]]);
    // 0.01 / 50 lies between 1/6^4 and 1/6^5.
    assert_eq!(look(&[0.8; 5]), json!(["regressed", ["worse"]]));
    assert_eq!(look(&[0.8; 4]), open);
    assert_eq!(look(&[0.89, 0.89, 0.89, 0.89, 0.0]), open);
    assert_eq!(look(&[0.0]), open);
    assert_eq!(look(&[0.9; 5]), json!(["unchanged", ["stopped_early"]]));
}

#[test]
fn a_trial_is_held_to_its_own_cases_under_the_whole_baselines_budget() {
    let before = baseline(among(19, sampled(&PASSES), true), gate(json!({"alpha": 0.1})));
    let tried = |verdict, more| {
        let now = adaptive_run([case("a", [verdict])], with(json!({"trial": true}), more));
        let comparison = compare(now, Arc::clone(&before)).unwrap();
        let causes = comparison.verdict(Context { stale: true, declared: None }).causes;
        json!([causes, columns(&json!(comparison.paired), "check")])
    };
    let gated = json!([["quality"]]);
    assert_eq!(tried(scored(1.0), json!({})), json!([[], gated]));
    assert_eq!(tried(reasked(0.0, [0.0; 6]), json!({})), json!([["unconfirmed"], gated]));
    assert_eq!(tried(reasked(0.0, [0.0; 7]), json!({})), json!([["worse"], gated]));
    assert_eq!(tried(scored(()), json!({})), json!([["unjudged"], []]));
    assert_eq!(tried(scored(0.9), gate(json!({"max_case_drop": 0.1}))), json!([["worse"], gated]));

    let wary = baseline(among(19, sampled(&PASSES), true), gate(json!({"alpha": 1e-6})));
    let trial = adaptive_run([case("a", [reasked(0.0, [0.0; 13])])], json!({"trial": true}));
    assert_eq!(causes(&compare(trial, wary).unwrap()), ["unconfirmed"]);
}

#[test]
fn a_declared_gate_with_nothing_to_pair_is_an_error_in_a_whole_run() {
    let before = baseline([plain("a", 1.0)], gate(json!({"assertion_id": "gone"})));
    let comparison = compare(adaptive_run([plain("a", 1.0)], json!({})), before).unwrap();
    assert_eq!(causes(&comparison), ["aggregate_unjudged"]);
}

#[test]
fn each_sides_least_drop_is_the_tolerance_of_its_ordinary_cases() {
    let fell = |now, before| {
        let tolerant = |verdict, tolerance| with(verdict, json!({"tolerance": tolerance}));
        let watching = with(case("0", [tolerant(scored(0.9), 0.5)]), json!({"canary": true}));
        let side = |verdict| [vec![watching.clone()], cases("a", 9, &verdict)].concat();
        let comparison =
            adaptive(side(tolerant(scored(0.86), now)), side(tolerant(sampled(&[0.9; 5]), before)));
        gate_result(&comparison, "fired min_drop frozen")
    };
    assert_eq!(fell(0.02, 0.05), json!([["shift"], 0.02, false]));
    assert_eq!(fell(0.05, 0.02), json!([["shift"], 0.02, true]));
}
