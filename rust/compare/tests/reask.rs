//! What a run asks again, and what that is expected to cost.

use super::adaptive::*;
use super::*;
use crate::compare::{Reasker, estimate};
use crate::document::Num;

/// With the first samples of 20 cases that always passed: these, and then passes.
fn reasker(scores: &[f64], fail_fast: bool) -> Reasker {
    // The others rise, so that the mean does not shift.
    let before = baseline(cases("a", 20, &sampled(&[0.6; 5])), json!({}));
    let mut reasker = Reasker::new(before, fail_fast);
    reasker.add(vec![first_samples(scores)], true).unwrap();
    reasker
}

fn first_samples(scores: &[f64]) -> Arc<Run> {
    let score = |at| scores.get(at).copied().unwrap_or(1.0);
    adaptive_run(
        Vec::from_iter((0..20).map(|at| plain(&format!("a{at:02}"), score(at)))),
        json!({}),
    )
}

/// Takes up to `limit` re-asks and answers each with `score`. Gives their cases.
fn answer(reasker: &mut Reasker, limit: usize, score: Option<f64>) -> Vec<String> {
    let asks = reasker.take(limit);
    for (case_id, ids) in &asks {
        ids.iter().for_each(|id| reasker.record(case_id, id, score.map(Num)));
    }
    asks.iter().map(|(case_id, _)| case_id.to_string()).collect()
}

/// How many re-asks each round takes, if every answer is worse.
fn rounds(reasker: &mut Reasker) -> Vec<usize> {
    let rounds = (0..50).map(|_| answer(reasker, 100, Some(0.0)).len());
    rounds.take_while(|&count| count > 0).collect()
}

#[test]
fn the_largest_fall_is_asked_first_and_one_answer_clears_it() {
    let mut reasker = reasker(&[0.5, 0.1, 0.3], false);
    assert_eq!(reasker.open(), 3);
    assert_eq!(answer(&mut reasker, 2, Some(0.6)), ["a01", "a02"]);
    assert_eq!(json!(reasker.take(5)), json!([["a00", ["q"]]]));
    assert_eq!((reasker.take(5).len(), reasker.open()), (0, 1));
}

#[test]
fn a_case_that_stays_worse_is_asked_ahead_but_never_past_its_confirmation() {
    let mut reasker = reasker(&[0.0], false);
    assert_eq!(rounds(&mut reasker), [1, 1, 1, 1, 1, 1, 6, 1]);
    assert!(!reasker.should_stop());
    let run = reasker.recorded_in(Run::clone(&first_samples(&[0.0])), false);
    assert_eq!((run.results[0].verdicts[0].reasks.len(), run.stopped_early()), (13, false));
}

#[test]
fn asking_ahead_keeps_to_the_limit() {
    let mut reasker = reasker(&[0.0, 0.1], false);
    (0..6).for_each(|_| drop(answer(&mut reasker, 2, Some(0.0))));
    let cases = |asks: Vec<(_, _)>| {
        columns(&json!(asks.iter().map(|ask| json!({"id": ask.0})).collect::<Value>()), "id")
    };
    assert_eq!(cases(reasker.take(7)), json!([vec![["a00"]; 6], vec![["a01"]]].concat()));
    assert_eq!(cases(reasker.take(7)), json!(vec![["a01"]; 5]));
}

#[test]
fn five_confirmed_cases_are_enough() {
    let mut reasker = reasker(&[0.0; 6], false);
    assert_eq!(rounds(&mut reasker), [6, 6, 6, 6, 6, 6, 30, 5]);
    assert_eq!(reasker.open(), 0);
    reasker.add(vec![], true).unwrap();
    assert_eq!(reasker.open(), 0);
}

#[test]
fn an_error_ends_a_cases_reasks_for_good() {
    let mut reasker = reasker(&[0.0, 0.1], false);
    assert_eq!(answer(&mut reasker, 1, None), ["a00"]);
    assert_eq!(reasker.open(), 1);
    reasker.add(vec![], true).unwrap();
    assert_eq!(answer(&mut reasker, 5, Some(1.0)), ["a01"]);
}

#[test]
fn fail_fast_stops_at_the_first_confirmed_case_or_at_a_shift() {
    let mut confirming = reasker(&[0.0, 0.1], true);
    for _ in 0..13 {
        assert!(!confirming.should_stop());
        assert_eq!(answer(&mut confirming, 1, Some(0.0)), ["a00"]);
    }
    assert_eq!(
        (confirming.should_stop(), confirming.open(), confirming.take(9).len()),
        (true, 0, 0)
    );
    assert!(reasker(&[0.0; 20], true).should_stop());
}

#[test]
fn a_batch_before_the_last_is_an_early_look() {
    for last in [false, true] {
        let mut reasker =
            Reasker::new(baseline(cases("a", 20, &sampled(&PASSES)), json!({})), true);
        reasker.add(vec![adaptive_run(cases("a", 4, &scored(0.0)), json!({}))], last).unwrap();
        assert_eq!(reasker.should_stop(), last);
    }
}

#[test]
fn a_shift_spares_the_reasks_of_its_own_cases() {
    assert_eq!(reasker(&[0.0; 20], false).open(), 0);
    let side = |fell: Value, steady: Value| {
        [grouped("a", 4, &fell), cases("b", 1, &fell), cases("s", 40, &steady)].concat()
    };
    let before = side(sampled(&[0.9; 5]), sampled(&[0.9; 5]));
    let mut reasker = Reasker::new(baseline(before, json!({})), false);
    reasker.add(vec![adaptive_run(side(scored(0.85), scored(0.9)), json!({}))], true).unwrap();
    assert_eq!(answer(&mut reasker, 9, Some(0.9)), ["b00"]);
}

#[test]
fn one_answer_serves_all_the_open_checks_of_a_case() {
    let both = |verdict: Value| {
        [case("a", [verdict.clone(), with(verdict, json!({"assertion_id": "r"}))])]
    };
    let mut reasker = Reasker::new(baseline(both(sampled(&PASSES)), json!({})), false);
    reasker.add(vec![adaptive_run(both(scored(0.0)), json!({}))], true).unwrap();
    assert_eq!(json!(reasker.take(9)), json!([["a", ["q", "r"]]]));
    reasker.record("a", "r", Some(Num(1.0)));
    reasker.record("a", "q", Some(Num(0.0)));
    assert_eq!(json!(reasker.take(9)), json!([["a", ["q"]]]));
}

fn estimated(before: Vec<Value>, ids: &[&str], more: Value) -> Value {
    json!(estimate(&adaptive_run([(); 0], more), &baseline(before, json!({})), ids, 1))
}

#[test]
fn confirming_takes_more_answers_in_a_larger_suite_and_against_fewer_samples() {
    let flaky = [1.0, 1.0, 0.0, 1.0, 1.0];
    for (samples, in_a_row) in [(&PASSES[..], [14, 24]), (&flaky, [31, 57]), (&[1.0; 3], [38, 83])]
    {
        let reasks = |others| estimated(among(others, sampled(samples), true), &["a"], json!({}));
        assert_eq!([19, 199].map(|n| reasks(n)["to_confirm"].as_u64().unwrap() + 1), in_a_row);
    }
}

#[test]
fn a_noisy_check_is_expected_to_cost_a_quarter_of_a_call_a_case() {
    let noisy = sampled(&[0.8, 0.84, 0.78, 0.86, 0.82]);
    let other = |verdict: &Value| with(verdict.clone(), json!({"assertion_id": "r"}));
    let mut before = cases("s", 15, &sampled(&PASSES));
    before.extend([case("a", [&noisy, &other(&noisy)]), case("b", [&noisy]), case("c", [&noisy])]);
    before.extend([
        case("few", [sampled(&[0.7, 0.9])]),
        with(case("w", [&noisy]), json!({"canary": true})),
    ]);
    let ids = ["a", "b", "s00", "few", "w", "absent"];
    let found = estimated(before.clone(), &ids, json!({}));
    let calls =
        |calls: &Value| json!([(calls["expected"].as_f64().unwrap() * 1e3).round(), calls["most"]]);
    assert_eq!(calls(&found["checks"]["q"]), json!([500.0, 39]));
    assert_eq!(calls(&found["checks"]["r"]), json!([250.0, 13]));
    // Two checks share their answers: 2 / 4, less the sum of 1 / C(5 + m, m)^2.
    assert_eq!(calls(&found["target"]), json!([720.0, 39]));

    let nothing = json!({"target": {"expected": 0.0, "most": 0}, "checks": {}, "to_confirm": 0});
    assert_eq!(
        estimated(before.clone(), &ids, json!({"adaptive": {}, "strict": ["q", "r"]})),
        nothing
    );
    let plain = with(super::paired::gate(json!({})), json!({"adaptive": null}));
    assert_eq!(estimated(before, &ids, plain), nothing);
}

#[test]
fn one_confirmed_case_does_not_end_the_reasks_of_another() {
    let mut reasker = reasker(&[0.0, 0.1], false);
    let asked = Vec::from_iter((0..30).flat_map(|_| answer(&mut reasker, 1, Some(0.0))));
    assert_eq!(asked, [["a00"; 13], ["a01"; 13]].concat());
}

#[test]
fn an_open_suspect_costs_more_the_longer_it_has_been_worse() {
    let mut reasker = reasker(&[0.0, 0.1], false);
    (0..2).for_each(|_| drop(answer(&mut reasker, 1, Some(0.0))));
    // (5 + 3) / 4 for the one that was asked twice, and (5 + 1) / 4 for the other.
    let calls = json!({"expected": 3.5, "most": 24});
    assert_eq!(
        json!(reasker.estimate()),
        json!({"target": calls, "checks": {"q": calls}, "to_confirm": 11})
    );
}
