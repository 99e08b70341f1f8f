//! The sums and distributions behind the paired gate.

use statrs::distribution::{Binomial, ContinuousCDF, Discrete, Normal, StudentsT};
use statrs::function::factorial::binomial;

use crate::document::Num;
use crate::number::STEPS;

/// The normal quantiles of a 95% interval, and of catching a drop four times in five.
const Z_INTERVAL: f64 = 1.96;
const Z_POWER: f64 = 0.84;

/// Sums over a check's cases in millionths: exact, whatever their number and order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sums {
    pub count: u64,
    pub rose: u64,
    pub fell: u64,
    before: i64,
    change: i64,
    squares: i128,
    largest: i64,
}

impl Sums {
    pub fn add(&mut self, before: i64, change: i64) {
        self.count += 1;
        self.rose += u64::from(change > 0);
        self.fell += u64::from(change < 0);
        self.before += before;
        self.change += change;
        self.allow(change.abs());
        self.squares += i128::from(change * change);
    }

    /// Notes that a change of this size can happen. Against a mean of more samples, one sample
    /// is often a little better and seldom much worse, so the changes seen may all be small.
    pub fn allow(&mut self, size: i64) {
        self.largest = self.largest.max(size);
    }

    pub fn mean_before(&self) -> Option<f64> {
        mean(self.before, self.count)
    }

    pub fn mean_after(&self) -> Option<f64> {
        mean(self.before + self.change, self.count)
    }

    pub fn mean_change(&self) -> Option<f64> {
        mean(self.change, self.count)
    }

    /// Whether the changes add up to a fall that tossing a coin for each sign would seldom give.
    /// It is only for wording: unlike the permutation test, it also sees less than a hundredth.
    pub fn clearly_fell(&self, level: f64) -> bool {
        self.change < 0 && normal_cdf(self.change as f64 / (self.squares as f64).sqrt()) <= level
    }

    fn standard_error(&self) -> Option<f64> {
        let count = self.count as f64;
        let spread = i128::from(self.count) * self.squares - i128::from(self.change).pow(2);
        (self.count > 1).then(|| (spread as f64 / (count - 1.0)).sqrt() / count / STEPS)
    }

    pub fn interval(&self) -> Option<(Num, Num)> {
        let (mean, half) = (self.mean_change()?, Z_INTERVAL * self.standard_error()?);
        Some(((mean - half).into(), (mean + half).into()))
    }

    /// An interval of the mean change that holds 95% of the time for all of `checks` at once
    /// (Bonferroni), even over a few cases or scores of 0 and 1.
    ///
    /// It is Student's, after adding one rise and one fall as large as the largest change. For
    /// binary scores that is Bonett and Price's adjustment; without it, three cases that all
    /// fell would give an interval of no width.
    pub fn simultaneous_interval(&self, checks: usize) -> Option<(Num, Num)> {
        let mean = self.mean_change().filter(|_| self.count > 1)?;
        let step = if self.largest == 0 { STEPS as i64 } else { self.largest };
        let mut padded = *self;
        padded.add(0, step);
        padded.add(0, -step);
        // Beyond this the quantile hardly moves, and is slow to find.
        let freedom = (self.count - 1).min(10_000) as f64;
        let student = StudentsT::new(0.0, 1.0, freedom).expect("there are two cases or more");
        let half = student.inverse_cdf(1.0 - 0.025 / checks as f64) * padded.standard_error()?;
        let centre = padded.mean_change()?;
        Some(((centre - half).clamp(-1.0, mean).into(), (centre + half).clamp(mean, 1.0).into()))
    }

    /// The smallest mean drop that a test at `level` would catch four times in five.
    pub fn detectable_drop(&self, level: f64) -> Option<f64> {
        Some((Z_POWER - Normal::standard().inverse_cdf(level)) * self.standard_error()?)
    }
}

/// From a sum in millionths.
pub fn mean(sum: i64, count: u64) -> Option<f64> {
    (count != 0).then(|| sum as f64 / (count as f64 * STEPS))
}

pub fn normal_cdf(z: f64) -> f64 {
    Normal::standard().cdf(z)
}

/// The chance that, when `before` of both sides' draws pass, those are the baseline's.
pub fn chance_of_a_break(before: usize, now: usize) -> f64 {
    1.0 / binomial((before + now) as u64, before as u64)
}

/// P[Binomial(trials, chance) >= least].
pub fn binomial_tail(trials: u64, chance: f64, least: u64) -> f64 {
    // statrs's own `sf` gives up after 140 terms of a continued fraction: too few at a million.
    let distribution = Binomial::new(chance, trials).expect("a chance is from 0 to 1");
    let sum_from = |counts: &mut dyn Iterator<Item = u64>| {
        let mut sum = 0.0;
        for term in counts.map(|count| distribution.pmf(count)) {
            if term <= sum * f64::EPSILON {
                break;
            }
            sum += term;
        }
        sum
    };
    // Terms shrink away from the mean, so the tail that does not hold it is the one to add up.
    if least as f64 > trials as f64 * chance {
        sum_from(&mut (least..=trials))
    } else {
        1.0 - sum_from(&mut (0..least).rev())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tail_agrees_with_scipy_up_to_a_million_cases() {
        // From `scipy.stats.binom.sf(least - 1, trials, chance)`.
        for (trials, chance, least, expected) in [
            (10, 0.5, 0, 1.0),
            (10, 0.5, 3, 0.9453125),
            (10, 0.5, 5, 0.623046875),
            (10, 0.5, 10, 0.0009765625),
            (40, 0.05, 7, 0.0033918975779359773),
            (1_000_000, 0.5, 500_001, 0.4996010578193346),
            (1_000_000, 0.5, 499_000, 0.9773038320453267),
            (1_000_000, 0.5, 503_000, 9.92574881961445e-10),
            (1_000_000, 0.05, 50_600, 0.0030144991246204337),
            (999_999, 0.003968253968253968, 4_000, 0.30887392810203124),
            (3, 1e-200, 1, 3e-200),
        ] {
            let tail = binomial_tail(trials, chance, least);
            assert!((tail / expected - 1.0).abs() < 1e-7, "{tail} is not {expected}");
        }
    }

    #[test]
    fn very_many_samples_or_cases_overflow_nothing() {
        assert_eq!(binomial_tail(5, chance_of_a_break(2000, 2000), 1), 0.0);
        assert_eq!(binomial_tail(5, chance_of_a_break(2000, 2000), 0), 1.0);
        let sums = Sums {
            count: 40_000_000,
            change: -40_000_000_000_000,
            squares: 40_000_000_000_000_000_000,
            ..Sums::default()
        };
        assert_eq!(sums.interval(), Some((Num(-1.0), Num(-1.0))));
    }
}
