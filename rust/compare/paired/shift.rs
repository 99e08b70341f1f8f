//! The exact permutation test for a shift: if nothing changed, any of a case's values could have
//! been the run's.
//!
//! 1. With b samples on the side that has fewer, a case's values are the mean of the run's first b,
//!    and the means of the baseline's, b at a time, in whole hundredths. Re-asks never enter, nor
//!    do cases carried over from the baseline itself.
//! 2. Each value scores the sum of its differences from the others, each clamped to ±0.20.
//! 3. p is the chance that one score from each case, drawn at random, sums to no more than the
//!    run's scores do. Making a sample worse never turns a red shift green.
//!
//! In a large suite p is replaced by Hoeffding's bound where that already decides, and from several
//! thousand moving cases on by a normal approximation corrected for skew.

use num_integer::gcd;

use super::statistics::normal_cdf;
use crate::document::Num;
use crate::number::steps;

/// In hundredths. It keeps one wild score from outweighing all the other cases.
const CLAMP: i64 = 20;
const NEGLIGIBLE: f64 = 1e-18;
/// In multiplications: a convolution that is too quick to be worth avoiding, and one that takes
/// about a second.
const TRIVIAL_WORK: f64 = 1e6;
const MOST_WORK: f64 = 2e9;

/// The samples of one case: the run's, then the baseline's.
pub type Samples<'a> = [&'a [Num]; 2];

/// How many values a case has, of which one is the run's.
pub fn value_count([now, before]: Samples) -> usize {
    1 + before.len() / now.len().min(before.len())
}

/// The mean in whole hundredths, rounded half up.
fn hundredths(samples: &[Num]) -> i64 {
    let (sum, count) = (samples.iter().map(|x| steps(x.0)).sum::<i64>(), samples.len() as i64);
    (sum + 5_000 * count) / (10_000 * count)
}

/// The cases whose values differ. Each value is scored by how far it lies above the others.
#[derive(Debug, Default)]
pub struct Shift {
    /// The scores of all cases in a row, the run's first in each.
    scores: Vec<i64>,
    lengths: Vec<usize>,
    /// The sum of the run's scores.
    pub total: i64,
}

impl Shift {
    /// The test for a drop, or with a `sign` of -1 for a rise.
    pub fn of<'a>(cases: impl Iterator<Item = Samples<'a>>, sign: i64) -> Self {
        let (mut shift, mut values) = (Self::default(), Vec::new());
        for [now, before] in cases {
            let size = now.len().min(before.len());
            values.clear();
            values.push(hundredths(&now[..size]));
            values.extend(before.chunks_exact(size).map(hundredths));
            if values.iter().all(|&value| value == values[0]) {
                continue;
            }
            let score = |own: &i64| {
                sign * values.iter().map(|other| (own - other).clamp(-CLAMP, CLAMP)).sum::<i64>()
            };
            shift.total += score(&values[0]);
            shift.scores.extend(values.iter().map(score));
            shift.lengths.push(values.len());
        }
        shift
    }

    pub fn cases(&self) -> impl Iterator<Item = &[i64]> {
        let mut rest = &self.scores[..];
        self.lengths.iter().map(move |&length| rest.split_off(..length).expect("lengths add up"))
    }

    /// The chance that one score from each case sums to at most `total`. In a large suite it may
    /// be an upper bound, if that is within `level`.
    pub fn p(&self, level: f64) -> f64 {
        let (sum, total) = (self.distribution(), self.total as f64);
        let hoeffding = if total < 0.0 { (-2.0 * total * total / sum.ranges).exp() } else { 1.0 };
        if sum.work > TRIVIAL_WORK && hoeffding <= level {
            hoeffding
        } else if sum.work > MOST_WORK {
            sum.approximate_cdf(self.total)
        } else {
            self.convolved(sum.unit)
        }
    }

    pub fn distribution(&self) -> Distribution {
        let gaps = self.cases().flat_map(|scores| scores.iter().map(|score| score - scores[0]));
        let unit = gaps.fold(0, |unit, gap| if unit == 1 { 1 } else { gcd(unit, gap) }).max(1);
        let mut sum = Distribution { unit, ..Distribution::default() };
        for scores in self.cases() {
            let (low, high) = extremes(scores);
            let count = scores.len() as f64;
            // A case's scores add up to 0, so these are central moments.
            let moment =
                |power| scores.iter().map(|&s| (s as f64).powi(power)).sum::<f64>() / count;
            sum.ranges += ((high - low) as f64).powi(2);
            sum.variance += moment(2);
            sum.third_moment += moment(3);
            sum.work += count * 18.0 * sum.variance.sqrt() / unit as f64; // nine deviations each way
        }
        sum
    }

    fn convolved(&self, unit: i64) -> f64 {
        // `chances[i]` is that of the sum `least + i * unit`.
        let (mut chances, mut next, mut least) = (vec![1.0], Vec::new(), 0);
        for scores in self.cases() {
            let (low, high) = extremes(scores);
            let share = 1.0 / scores.len() as f64;
            next.clear();
            next.resize(chances.len() + ((high - low) / unit) as usize, 0.0);
            for score in scores {
                let sums = next[((score - low) / unit) as usize..].iter_mut();
                sums.zip(&chances).for_each(|(sum, chance)| *sum += chance * share);
            }
            let matters = |&chance: &f64| chance >= NEGLIGIBLE;
            let first = next.iter().position(matters).expect("the chances add up to 1");
            let last = next.iter().rposition(matters).expect("the chances add up to 1");
            least += low + first as i64 * unit;
            chances.clear();
            chances.extend(&next[first..=last]);
        }
        let reached = ((self.total - least) / unit + 1).max(0) as usize;
        chances.iter().take(reached).fold(0.0, |sum, chance| sum + chance).min(1.0)
    }
}

/// What is known of the sum of one score from each case, short of the convolution.
#[derive(Debug, Default)]
pub struct Distribution {
    /// Any two sums differ by a multiple of it.
    unit: i64,
    /// The sum of the cases' squared ranges.
    ranges: f64,
    variance: f64,
    third_moment: f64,
    /// Of the convolution.
    work: f64,
}

impl Distribution {
    /// A sum of thousands of bounded terms is normal, but for the skew that this corrects.
    pub fn approximate_cdf(&self, total: i64) -> f64 {
        let skew = self.third_moment / self.variance.powf(1.5);
        let z = ((total as f64 + self.unit as f64 / 2.0) / self.variance.sqrt()).clamp(-9.0, 9.0);
        normal_cdf(z - skew * (z * z - 1.0) / 6.0)
    }
}

fn extremes(scores: &[i64]) -> (i64, i64) {
    scores.iter().fold((0, 0), |(low, high), &score| (low.min(score), high.max(score)))
}
