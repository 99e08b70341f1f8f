use super::adaptive::{cases, grouped};
use super::*;

pub fn gate(more: Value) -> Value {
    json!({"gates": [with(json!({"assertion_id": "q", "alpha": 0.01, "min_drop": 0.01, "max_case_drop": null}), more)]})
}

/// `groups` holds (how many cases, the verdict before, the verdict now).
fn judged(groups: &[(usize, Value, Value)], now: Value, before: Value) -> Comparison {
    let side = |is_now| -> Vec<Value> {
        let verdicts = groups
            .iter()
            .flat_map(|(count, before, now)| vec![if is_now { now } else { before }; *count]);
        verdicts.enumerate().map(|(at, verdict)| case(&format!("{at:03}"), [verdict])).collect()
    };
    compare(run(side(true), now), run(side(false), before)).unwrap()
}

fn gated(groups: &[(usize, Value, Value)]) -> Comparison {
    judged(groups, gate(json!({})), gate(json!({})))
}

fn moved(count: usize, before: f64, now: f64) -> (usize, Value, Value) {
    (count, scored(before), scored(now))
}

fn draws(samples: &[f64]) -> Value {
    verdict(f64::from(samples.iter().all(|&x| x == 1.0)), json!({"samples": samples}))
}

pub fn gate_result(comparison: &Comparison, keys: &str) -> Value {
    pick(&json!(comparison.paired)[0]["gate"], keys)
}

#[test]
fn every_check_gets_its_mean_change() {
    let mixed =
        [moved(2, 0.9, 0.8), moved(1, 0.6, 0.7), moved(1, 0.6, 0.6), (1, scored(0.9), scored(()))];
    let keys = "check cases before after mean_change interval rose fell looks_like_noise gate";
    assert_eq!(
        columns(&json!(judged(&mixed, json!({}), json!({})).paired), keys),
        json!([["quality", 4, 0.75, 0.725, -0.025, [-0.118828, 0.068828], 1, 2, true, null]])
    );
    let twice = [case("a", [scored(0.9), scored(0.9)]), canary("c", 0.9)];
    assert_eq!(
        columns(&json!(of_cases(&twice, &twice).paired), "cases interval"),
        json!([[1, null]])
    );
}

#[test]
fn only_an_ungated_red_check_with_balanced_moves_looks_like_noise() {
    let looks = |groups: &[_], now| {
        json!(judged(groups, now, json!({})).paired)[0]["looks_like_noise"] == true
    };
    let balanced = [moved(1, 0.9, 0.8), moved(1, 0.8, 0.9)];
    assert!(looks(&balanced, json!({})));
    assert!(!looks(&balanced, gate(json!({}))));
    assert!(!looks(&balanced, json!({"strict": ["q"]})));
    assert!(looks(&[moved(6, 0.9, 0.8), moved(3, 0.6, 0.9)], json!({})));
    assert!(!looks(&[moved(5, 0.9, 0.8), moved(2, 0.6, 0.9)], json!({})));
    assert!(!looks(&[moved(20, 0.9, 0.6), moved(20, 0.8, 0.9)], json!({})));
    assert!(looks(&[moved(1, 0.9, 0.5), moved(2, 0.8, 0.9)], json!({})));
    assert!(!looks(&[moved(1, 0.9, 0.49), moved(2, 0.8, 0.9)], json!({})));
    assert!(!looks(&[moved(20, 0.6, 0.9), moved(20, 0.81, 0.8)], json!({})));
    assert!(!looks(&[moved(2, 0.9, 0.9)], json!({})));
}

#[test]
fn a_shift_must_be_both_clear_and_large_enough() {
    for (groups, expected) in [
        (vec![moved(8, 0.9, 0.89)], json!(["regressed", ["shift"], false])),
        (vec![moved(8, 0.89, 0.9)], json!(["improved", [], false])),
        (vec![moved(8, 0.9, 0.890001)], json!(["unchanged", [], false])),
        (vec![moved(7, 0.9, 0.6)], json!(["unchanged", [], true])),
        (vec![moved(8, 0.9, 0.9)], json!(["unchanged", [], false])),
    ] {
        assert_eq!(gate_result(&gated(&groups), "outcome fired too_few_cases"), expected);
    }
    let spread = gated(&[moved(4, 0.9, 0.8), moved(4, 0.8, 0.9)]);
    assert_eq!(
        gate_result(&spread, "shift_p detectable_drop samples_to_settle"),
        json!([null, 0.129106, null])
    );
    assert_eq!(
        gate_result(&gated(&[moved(8, 0.9, 0.9)]), "shift_p detectable_drop"),
        json!([null, 0.01])
    );
}

#[test]
fn a_shift_exactly_at_the_level_fires_and_so_has_enough_cases() {
    let groups = [moved(9, 0.9, 0.8)];
    let alpha = 2.0 * gate_result(&gated(&groups), "shift_p")[0].as_f64().unwrap();
    let exact = || gate(json!({"alpha": alpha}));
    let comparison = judged(&groups, exact(), exact());
    assert_eq!(gate_result(&comparison, "fired too_few_cases"), json!([["shift"], false]));
}

#[test]
fn breaks_are_told_from_flakes_by_their_samples() {
    let (passes, fails) = (draws(&[1.0; 3]), draws(&[0.0; 3]));
    let with_breaks = |count| {
        gated(&[
            (count, passes.clone(), fails.clone()),
            (1, draws(&[1.0, 1.0, 0.0]), draws(&[1.0, 0.0, 0.0])),
            (1, draws(&[1.0; 2]), fails.clone()),
            (1, fails.clone(), fails.clone()),
            (90, passes.clone(), passes.clone()),
        ])
    };
    let keys = "fired samples discordant samples_to_settle";
    assert_eq!(gate_result(&with_breaks(3), keys), json!([["breaks"], 3, 4, null]));
    assert_eq!(
        gate_result(&with_breaks(3), "broken"),
        json!([{"count": 3, "first": ["000", "001", "002"]}])
    );
    assert_eq!(with_breaks(3).tally.counts.regressed, 4);
    assert_eq!(with_breaks(3).worst_first(), [96, 0, 1, 2]);
    assert_eq!(gate_result(&with_breaks(1), keys), json!([[], 3, 2, 5]));
    assert_eq!(gate_result(&with_breaks(2), keys), json!([[], 3, 3, 4]));
    assert!(!with_breaks(2).is_worse());
    let tied = gated(&[(1, passes.clone(), passes.clone()), moved(1, 1.0, 1.0)]);
    assert_eq!(gate_result(&tied, "samples"), json!([3]));
    let mostly_one = gated(&[(1, passes.clone(), passes), moved(2, 1.0, 1.0)]);
    assert_eq!(gate_result(&mostly_one, "samples"), json!([1]));
}

#[test]
fn a_change_in_the_number_of_samples_hides_no_break() {
    // Two breaks, each with the chance 1 / C(before + now, before).
    for (before, now, p, fired, settle) in [
        (3, 5, 1.0 / 3136.0, json!(["breaks"]), None),
        (5, 2, 1.0 / 441.0, json!(["breaks"]), None),
        (5, 1, 1.0 / 36.0, json!([]), Some(3)),
        (1, 5, 1.0 / 36.0, json!([]), Some(3)),
    ] {
        let side = |count, draw| draws(&vec![draw; count]);
        let comparison = gated(&[
            (2, side(before, 1.0), side(now, 0.0)),
            (90, side(before, 1.0), side(now, 1.0)),
        ]);
        assert_eq!(
            gate_result(&comparison, "fired samples discordant samples_to_settle"),
            json!([fired, before, 2, settle])
        );
        assert!((gate_result(&comparison, "breaks_p")[0].as_f64().unwrap() - p).abs() < 1e-12);
    }
}

#[test]
fn a_gate_answers_for_its_cases_but_for_those_over_the_limit() {
    let limited = || gate(json!({"max_case_drop": 0.3}));
    let groups =
        [moved(1, 0.9, 0.6), moved(1, 0.9, 0.600001), moved(1, 0.6, 0.9), moved(5, 0.9, 0.9)];
    let comparison = judged(&groups, limited(), limited());
    let rows = columns(&details(&comparison), "outcome gate_effect within_noise");
    assert_eq!(
        rows.as_array().unwrap()[..4],
        [
            json!(["regressed", "over_limit", false]),
            json!(["unchanged", "excused", true]),
            json!(["unchanged", "excused", true]),
            json!(["unchanged", "excused", false])
        ]
    );
    assert_eq!(gate_result(&comparison, "fired frozen"), json!([["limit"], false]));
    let dropped = judged(&groups, gate(json!({})), limited());
    assert_eq!(gate_result(&dropped, "fired frozen max_case_drop"), json!([["limit"], true, 0.3]));
    assert_eq!(dropped.tally.counts.regressed, 2);
    let added = judged(&groups, limited(), gate(json!({})));
    assert_eq!(added.tally.counts.regressed, 2);
}

#[test]
fn a_gate_excuses_only_if_both_declare_it_and_either_could_fire() {
    let groups = [moved(1, 0.9, 0.8), moved(7, 0.9, 0.9)];
    let (usual, strict) = (|| gate(json!({})), || gate(json!({"alpha": 1e-6})));
    for (now, before, by_both, too_few) in [
        (usual(), usual(), true, false),
        (usual(), json!({}), false, false),
        (json!({}), usual(), false, false),
        (strict(), usual(), true, true),
        (usual(), strict(), true, true),
    ] {
        let comparison = judged(&groups, now, before);
        assert_eq!((comparison.is_worse(), comparison.deltas().len()), (!by_both || too_few, 9));
        assert_eq!(
            gate_result(&comparison, "declared_by_both too_few_cases"),
            json!([by_both, too_few])
        );
    }
}

#[test]
fn a_gates_row_sorts_among_the_aggregates_and_errors_with_nothing_to_pair() {
    let aggregates = json!({"aggregate": (["a", "z"].map(|id| verdict(1.0, json!({"assertion": id, "assertion_id": id}))))});
    let header = with(gate(json!({})), aggregates);
    let rows = details(&judged(&[moved(1, 0.9, 0.8)], header.clone(), header));
    assert_eq!(
        columns(&rows, "scope assertion before after"),
        json!([
            ["case", "quality", 0.9, 0.8],
            ["run", "a", 1.0, 1.0],
            ["run", "quality[paired]", 0.9, 0.8],
            ["run", "z", 1.0, 1.0]
        ])
    );
    let orphan = of_headers(json!({}), gate(json!({"assertion_id": "gone"})));
    assert_eq!(causes(&orphan), ["aggregate_unjudged"]);
    assert_eq!(orphan.tally.errored_gates.first, ["gone[paired]"]);
    assert!(causes(&gated(&[moved(1, 0.9, 0.9)])).is_empty());
}

#[test]
fn a_changed_gate_is_a_changed_rule() {
    let (strict, loose) =
        (|| gate(json!({"max_case_drop": 0.3})), || gate(json!({"alpha": 0.001, "min_drop": 0.1})));
    let rules =
        |now, before| columns(&json!(of_headers(now, before).changes.rules), "field direction");
    assert_eq!(
        rules(loose(), strict()),
        json!([["alpha", "loosened"], ["min_drop", "loosened"], ["max_case_drop", "loosened"]])
    );
    assert_eq!(
        rules(strict(), loose()),
        json!([["alpha", "tightened"], ["min_drop", "tightened"], ["max_case_drop", "tightened"]])
    );
    assert_eq!(rules(json!({}), strict()), json!([["", "loosened"]]));
}

#[test]
fn a_whole_runs_shift_goes_by_the_mean_and_the_least_drop_is_inclusive() {
    let keys = "outcome shift_p under_min_drop";
    let wide = gated(&[moved(7, 0.9, 0.89), moved(1, 0.9, 0.0)]);
    assert_eq!(gate_result(&wide, keys), json!(["regressed", 1.0 / 256.0, false]));
    let least = gated(&[moved(8, 0.9, 0.89)]);
    assert_eq!(gate_result(&least, keys), json!(["regressed", 1.0 / 256.0, false]));
    assert_eq!(gate_result(&gated(&[moved(8, 0.89, 0.9)]), keys), json!(["improved", null, false]));
    let unclear = gated(&[moved(5, 0.9, 0.89), moved(3, 0.89, 0.9)]);
    assert_eq!(gate_result(&unclear, keys), json!(["unchanged", null, false]));

    let any_drop = || gate(json!({"min_drop": 0.0}));
    let level = judged(&[moved(90, 0.9, 0.89), moved(1, 0.1, 1.0)], any_drop(), any_drop());
    assert_eq!(gate_result(&level, "outcome fired"), json!(["regressed", ["shift"]]));
}

#[test]
fn samples_that_are_averaged_count_as_fewer_values() {
    // Each case has three values, and 1/3^5 is the first within the level.
    let too_few = |count| {
        gate_result(&gated(&[(count, draws(&[1.0; 4]), draws(&[1.0; 2]))]), "too_few_cases")
    };
    assert_eq!([too_few(4), too_few(5)], [json!([true]), json!([false])]);
}

#[test]
fn a_gate_that_the_run_adds_takes_no_alpha_from_the_baselines() {
    let both = json!({"gates": [gate(json!({}))["gates"][0], gate(json!({"assertion_id": "t"}))["gates"][0]]});
    let fired = |before| {
        let tone = case("z", [verdict(1.0, json!({"assertion": "tone", "assertion_id": "t"}))]);
        let side =
            |score, more| run([cases("a", 8, &scored(score)), vec![tone.clone()]].concat(), more);
        gate_result(&compare(side(0.8, both.clone()), side(0.9, before)).unwrap(), "fired")
    };
    assert_eq!(fired(gate(json!({}))), json!([["shift"]]));
    assert_eq!([fired(both.clone()), fired(json!({}))], [json!([[]]), json!([[]])]);
}

#[test]
fn a_slice_that_can_just_fire_is_tested_and_takes_its_share() {
    // Two tests share 0.25 / 2, and four cases reach 1/16.
    let outcomes = |last| {
        let side = |scores: [f64; 2]| {
            let last = with(plain("z", scores[1]), json!({"group": "a"}));
            run(
                [grouped("a", 3, &scored(scores[0])), vec![last]].concat(),
                gate(json!({"alpha": 0.25})),
            )
        };
        let check = &json!(compare(side([0.8, last]), side([0.9; 2])).unwrap().paired)[0];
        json!([check["gate"]["outcome"], check["slices"][0]["gate"]["outcome"]])
    };
    assert_eq!(outcomes(0.8), json!(["regressed", "regressed"]));
    assert_eq!(outcomes(0.9), json!(["unchanged", "unchanged"]));
}
