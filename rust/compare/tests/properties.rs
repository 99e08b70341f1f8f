use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn any_verdict() -> impl Strategy<Value = Value> {
    let tenths = || (0..=10).prop_map(|tenths| f64::from(tenths) / 10.0);
    (0..3_u8, prop::option::weighted(0.9, tenths()), tenths(), tenths()).prop_map(|(id, score, threshold, tolerance)| {
        verdict(score, json!({"assertion_id": id.to_string(), "threshold": threshold, "tolerance": tolerance}))
    })
}

fn any_cases() -> impl Strategy<Value = Vec<Value>> {
    prop::collection::btree_map("[a-e]", prop::collection::vec(any_verdict(), 0..4), 0..5)
        .prop_map(|cases| cases.iter().map(|(id, verdicts)| case(id, verdicts)).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_run_is_never_worse_than_itself(cases in any_cases()) {
        let counts = of_cases(&cases, &cases).tally.counts;
        prop_assert_eq!(counts.regressed + counts.improved + counts.new + counts.missing, 0);
    }

    #[test]
    fn the_order_of_cases_changes_nothing(now in any_cases(), before in any_cases()) {
        let reversed: Vec<_> = now.iter().rev().collect();
        prop_assert_eq!(details(&of_cases(&now, &before)), details(&of_cases(reversed, &before)));
    }

    #[test]
    fn every_verdict_is_in_exactly_one_row(now in any_cases(), before in any_cases()) {
        let comparison = of_cases(now, before);
        prop_assert_eq!(comparison.deltas().filter_map(|delta| delta.now).count(), comparison.run.results.verdicts().count());
        prop_assert_eq!(comparison.deltas().filter_map(|delta| delta.before).count(), comparison.baseline.results.verdicts().count());
    }

    #[test]
    fn no_choice_of_limits_hides_a_regression(now in any_verdict(), before in any_verdict()) {
        let worse = |now| of_cases([case("a", [now])], [case("a", [&before])]).is_worse();
        let under_old_bars = with(before.clone(), json!({"score": now["score"]}));
        let under_new_bars = with(now, json!({"assertion_id": before["assertion_id"]}));
        prop_assert!(!worse(under_old_bars) || worse(under_new_bars));
    }
}
