use proptest::collection::vec;
use proptest::prelude::*;
use statrs::distribution::{Binomial, DiscreteCDF};

use crate::compare::paired::shift::Shift;
use crate::document::Num;

/// The baseline's samples, then the run's.
type Case = (Vec<f64>, Vec<f64>);

fn shift(cases: &[Case]) -> Shift {
    let nums = |samples: &[f64]| samples.iter().map(|&x| Num::from(x)).collect::<Vec<_>>();
    let cases: Vec<_> = cases.iter().map(|(before, now)| [nums(now), nums(before)]).collect();
    Shift::of(cases.iter().map(|[now, before]| [&now[..], &before[..]]), 1)
}

fn moved(count: usize, before: f64, now: f64) -> Vec<Case> {
    vec![(vec![before], vec![now]); count]
}

#[test]
fn each_value_is_scored_against_the_others_of_its_case() {
    let test = shift(&[
        (vec![0.8, 0.85, 0.9], vec![0.6]),
        (vec![1.0, 1.0, 0.0], vec![0.0]),
        (vec![0.7, 0.7, 0.7], vec![0.7]),
        (vec![0.6, 0.75, 0.655], vec![0.62]),
    ]);
    let scores: Vec<_> = test.cases().collect();
    assert_eq!(scores, [[-60, 5, 20, 35], [-40, 40, 40, -40], [-15, -23, 37, 1]]);
    assert_eq!((test.total, test.p(0.005)), (-115, 1.0 / 16.0));
}

#[test]
fn samples_are_taken_as_many_at_a_time_as_the_smaller_side_has() {
    let test =
        shift(&[(vec![0.8, 0.9, 0.7, 0.7, 0.0], vec![0.7, 0.8]), (vec![0.9], vec![0.8, 0.0, 0.0])]);
    assert_eq!(test.cases().collect::<Vec<_>>(), [&[-5, 25, -20][..], &[-10, 10]]);
}

#[test]
fn a_mean_is_rounded_to_hundredths_half_up() {
    let total = |now: &[f64]| shift(&[(vec![0.5; now.len()], now.to_vec())]).total;
    assert_eq!([total(&[0.504999]), total(&[0.505])], [0, 1]);
    assert_eq!(shift(&moved(1, 0.01, 0.0)).total, -1);
    assert_eq!([total(&[0.5, 0.509999]), total(&[0.5, 0.51])], [0, 1]);
}

#[test]
fn a_large_suite_skips_the_convolution_only_where_a_bound_decides() {
    let p = |fell, rose, level| {
        shift(&[moved(fell, 1.0, 0.0), moved(rose, 0.0, 1.0)].concat()).p(level)
    };
    let exact = |fell, rose| Binomial::new(0.5, fell + rose).unwrap().cdf(rose);
    assert!((p(1_050, 950, 0.005) / exact(1_050, 950) - 1.0).abs() < 1e-9);
    assert!((p(100, 50, 0.005) / exact(100, 50) - 1.0).abs() < 1e-9);
    assert!((exact(1_100, 900)..0.005).contains(&p(1_100, 900, 0.005)));
}

#[test]
fn the_approximation_for_a_very_large_suite_allows_for_skew() {
    // A case's one failure is the run's once in six.
    let cases = [
        vec![(vec![1.0; 5], vec![0.0]); 2_120],
        vec![(vec![1.0, 1.0, 0.0, 1.0, 1.0], vec![1.0]); 9_880],
    ];
    let exact = Binomial::new(1.0 / 6.0, 12_000).unwrap().sf(2_119);
    let test = shift(&cases.concat());
    assert!((test.distribution().approximate_cdf(test.total) / exact - 1.0).abs() < 5e-3);
}

#[test]
fn a_convolution_that_would_take_seconds_is_approximated() {
    let test =
        shift(&[moved(22_100, 1.0, 0.0), moved(21_900, 0.0, 1.0), moved(1, 0.9, 0.89)].concat());
    assert_eq!(test.p(0.005), test.distribution().approximate_cdf(test.total));
}

fn cases() -> impl Strategy<Value = Vec<Case>> {
    let samples = |most| vec((0..=200).prop_map(|n| f64::from(n) / 200.0), 1..=most);
    vec((samples(5), samples(3)), 0..6)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn p_is_the_share_of_all_choices_that_sum_to_no_more(cases in cases()) {
        let test = shift(&cases);
        let sums = test.cases().fold(vec![0], |sums: Vec<i64>, scores| {
            sums.iter().flat_map(|sum| scores.iter().map(move |score| sum + score)).collect()
        });
        let share = sums.iter().filter(|&&sum| sum <= test.total).count() as f64 / sums.len() as f64;
        prop_assert!((test.p(0.005) - share).abs() < 1e-12);
    }

    #[test]
    fn a_lower_sample_never_raises_p(mut cases in cases(), at: usize, by in 0.0..1.0) {
        let before = shift(&cases).p(0.005);
        let mut samples: Vec<_> = cases.iter_mut().flat_map(|case| &mut case.1).collect();
        if let Some(at) = at.checked_rem(samples.len()) {
            *samples[at] *= by;
        }
        prop_assert!(shift(&cases).p(0.005) <= before + 1e-12);
    }
}
