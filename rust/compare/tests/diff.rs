use super::paired::gate;
use super::*;
use crate::compare::CheckDifference;

fn sampled(score: f64, samples: [f64; 2]) -> Value {
    verdict(score, json!({"samples": samples}))
}

/// A case for each (left, right), named by its position.
fn side_by_side(pairs: &[(Option<Value>, Option<Value>)]) -> Comparison {
    let (left, right): (Vec<_>, Vec<_>) = (pairs.iter().zip('a'..))
        .map(|((left, right), id)| {
            let side = |verdict: &Option<Value>| case(&id.to_string(), verdict.as_slice());
            (side(left), side(right))
        })
        .unzip();
    compare(run(right, gate(json!({}))), run(left, gate(json!({})))).unwrap()
}

fn check(left: Option<Value>, right: Option<Value>, keys: &str) -> Value {
    let comparison = side_by_side(&[(left, right)]);
    pick(&json!(CheckDifference::of(comparison.delta(0).unwrap())), keys)
}

#[test]
fn a_pair_differs_by_status_or_by_more_than_the_larger_tolerance() {
    let tolerant = |score| Some(verdict(score, json!({"tolerance": 0.1})));
    let strict = |score: f64| Some(scored(score));
    for (left, right, expected) in [
        (tolerant(0.9), None, json!(["only_left", "neither", false, null, 0.0])),
        (None, tolerant(0.9), json!(["only_right", "neither", false, null, 0.0])),
        (tolerant(0.9), Some(scored(())), json!(["errored", "neither", false, null, 0.0])),
        (tolerant(0.5), strict(0.49), json!(["differs", "left", true, -0.01, 0.1])),
        (tolerant(0.49), strict(0.5), json!(["differs", "right", true, 0.01, 0.1])),
        (tolerant(0.8), strict(0.7), json!(["same", "neither", false, -0.1, 0.1])),
        (strict(0.7), tolerant(0.8), json!(["same", "neither", false, 0.1, 0.1])),
        (strict(0.9), tolerant(0.7), json!(["differs", "left", false, -0.2, 0.1])),
        (strict(0.7), tolerant(0.9), json!(["differs", "right", false, 0.2, 0.1])),
    ] {
        assert_eq!(check(left, right, "outcome favours flipped delta tolerance"), expected);
    }
}

#[test]
fn intervals_that_touch_overlap_and_a_flip_has_none() {
    for (right, expected) in [
        (sampled(0.9, [0.8, 1.0]), json!([true, false])),
        (sampled(0.6, [0.5, 0.7]), json!([true, false])),
        (sampled(0.9, [0.81, 1.0]), json!([false, true])),
        (sampled(0.6, [0.5, 0.69]), json!([false, true])),
        (sampled(0.4, [0.0, 0.8]), json!([false, false])),
        (scored(0.9), json!([false, false])),
    ] {
        let left = Some(sampled(0.75, [0.7, 0.8]));
        assert_eq!(check(left, Some(right), "intervals_overlap intervals_disjoint"), expected);
    }
}

#[test]
fn differences_are_counted_and_listed_without_a_gates_row() {
    let both = |left, right| (Some(left), Some(right));
    let (low, high) = (|| sampled(0.6, [0.55, 0.65]), || sampled(0.9, [0.85, 0.95]));
    let comparison = side_by_side(&[
        both(low(), low()),
        both(scored(()), low()),
        (None, Some(low())),
        (Some(low()), None),
        both(low(), sampled(0.7, [0.6, 0.8])),
        both(high(), low()),
        both(low(), high()),
        both(low(), sampled(0.95, [0.9, 1.0])),
        both(scored(0.5), scored(0.49)),
    ]);
    assert_eq!(
        json!(comparison.difference_counts()),
        json!({
            "total": 9, "differing": 8, "favours_left": 2, "favours_right": 3,
            "within_tolerance": 1, "only_left": 1, "only_right": 1, "errored": 1,
            "interval_pairs": 4, "left_exceeds": 1, "right_exceeds": 2,
        })
    );
    assert_eq!(comparison.widest_first(), [8, 7, 5, 6, 4, 3, 2, 1]);
}

#[test]
fn on_a_rejected_answer_the_lower_score_is_favoured() {
    for (good, favours) in [(true, "right"), (false, "left")] {
        let comparison = of_cases([reviewed("a", good, 0.4)], [reviewed("a", good, 0.2)]);
        assert_eq!(json!(CheckDifference::of(comparison.delta(0).unwrap()))["favours"], favours);
    }
}

/// Each of `checks` has these scores on the right, and `left` on the left in as many cases.
fn mean_difference(left: Value, right: &[f64], checks: usize) -> Value {
    let of = |verdict: &Value| {
        Vec::from_iter(
            (0..checks).map(|id| with(verdict.clone(), json!({"assertion_id": id.to_string()}))),
        )
    };
    let (mut before, mut now): (Vec<_>, Vec<_>) = (right.iter().enumerate())
        .map(|(at, score)| {
            (case(&at.to_string(), of(&left)), case(&at.to_string(), of(&scored(score))))
        })
        .unzip();
    // A check with one case has no interval, and so widens no other's.
    [&mut before, &mut now].into_iter().for_each(|side| side.push(plain("once", 1.0)));
    pick(&json!(of_cases(now, before).mean_differences())[0], "change interval favours")
}

#[test]
fn a_mean_favours_the_side_that_its_whole_interval_does() {
    // From `scipy.stats.t`, over the changes with one more rise and fall of the largest size.
    let falls = [[0.6; 10], [0.7; 10]].concat();
    for (left, right, checks, expected) in [
        (scored(0.8), &falls[..], 1, json!([-0.15, [-0.176620, -0.096107], "left"])),
        (scored(0.8), &falls, 3, json!([-0.15, [-0.186854, -0.085873], "left"])),
        (scored(0.5), &falls, 1, json!([0.15, [0.096107, 0.176620], "right"])),
        (scored(0.8), &[0.8; 20], 1, json!([0.0, [-0.137711, 0.137711], "neither"])),
        (scored(1.0), &[0.0; 3], 1, json!([-1.0, [-1.0, 1.0], "neither"])),
        (sampled(0.8, [0.6, 1.0]), &[0.81; 20], 1, json!([0.01, [-0.046009, 0.064191], "neither"])),
        (scored(0.8), &[0.800001; 6], 1, json!([0.000001, [0.0, 0.000001], "neither"])),
        (scored(0.8), &[0.799999; 6], 1, json!([-0.000001, [-0.000001, 0.0], "neither"])),
        (scored(0.8), &[0.6], 1, json!([-0.2, null, "neither"])),
    ] {
        assert_eq!(mean_difference(left, right, checks), expected);
    }
}

#[test]
fn the_means_end_with_the_aggregates_of_the_whole_run() {
    let named = |name, score| verdict(score, json!({"assertion": name, "assertion_id": name}));
    let header = |score| {
        with(
            gate(json!({})),
            json!({"aggregate": [named("f1", score), named("f1[group=a]", score)]}),
        )
    };
    assert_eq!(
        columns(
            &json!(of_headers(header(0.7), header(0.9)).mean_differences()),
            "check scope left right change"
        ),
        json!([["quality", "case", 1.0, 1.0, 0.0], ["f1", "run", 0.9, 0.7, -0.2]])
    );
}
