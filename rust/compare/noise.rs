//! The noise floor: how far a score may move and still be the baseline's own noise.
//!
//! A case's is the baseline's score ± w·√2·sd/√samples, for the check's `floor_standard_errors` w.
//! It needs two samples or more that vary and are not all 0 or 1. An aggregate's is the range of
//! its samples.

use std::f64::consts::SQRT_2;

use super::row::Scope;
use crate::document::{Num, Verdict};
use crate::number::rounded_stdev;

#[derive(Clone, Copy, Debug)]
pub struct Floor {
    pub low: Num,
    pub high: Num,
    /// The width in standard errors and the deviation. An aggregate's floor has neither.
    pub spread: Option<(Num, Num)>,
}

impl Floor {
    /// From the samples of `before`, at the width that `limits` declares.
    pub fn of(before: &Verdict, limits: &Verdict, scope: Scope) -> Option<Self> {
        match scope {
            Scope::Case => Self::of_case(before, limits.floor_standard_errors?),
            Scope::Run => Self::of_aggregate(before),
        }
    }

    fn of_case(before: &Verdict, width: Num) -> Option<Self> {
        let samples: Vec<f64> = before.samples.iter().map(|sample| sample.0).collect();
        // The spread of passes and fails is flakiness to be fixed, not noise to be excused.
        let binary = !before.sample_means && samples.iter().all(|&x| x == 0.0 || x == 1.0);
        if samples.len() < 2 || binary {
            return None;
        }
        let sd = rounded_stdev(&samples);
        // Both runs have an error, hence √2. Another order of the factors moves the last digit.
        let half = ((width.0 * SQRT_2) * sd) / (samples.len() as f64).sqrt();
        let Num(score) = before.score?;
        (sd > 0.0).then(|| Self {
            low: (score - half).into(),
            high: (score + half).into(),
            spread: Some((width, Num(sd))),
        })
    }

    fn of_aggregate(before: &Verdict) -> Option<Self> {
        let (low, high) = before.sample_min.zip(before.sample_max)?;
        (low != high || Some(low) != before.score).then_some(Self { low, high, spread: None })
    }

    pub fn holds(self, score: Num) -> bool {
        self.low <= score && score <= self.high
    }
}
