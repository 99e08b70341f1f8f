//! A case that came out worse than all of its baseline's samples, and what would confirm it.
//!
//! By chance, m samples all lie below k others at most once in C(k + m, m). The streak that
//! confirms a case is the least m that makes this `alpha`/5N, for the baseline's N scored verdicts.
//! For N of 20, 200, 2,000 and 20,000 that is 14, 24, 39 and 63 with five samples, and 31, 57, 103
//! and 184 with one of them set aside. A case with fewer than three samples is judged by itself.

use foldhash::HashMap;

use crate::document::{Num, Verdict};
use crate::number::steps;

/// With fewer samples in the baseline, confirming a case would take thousands of calls.
pub const FEWEST_SAMPLES: usize = 3;
/// From this many samples on, a single failing one is set aside as a flake.
const SAMPLES_FOR_A_FLAKE: usize = 5;

/// What a baseline's samples say of one case: a score under `below` is worse.
#[derive(Clone, Copy, Debug)]
pub struct Cutoff {
    /// In millionths.
    below: i64,
    samples: usize,
    set_aside: bool,
}

impl Cutoff {
    /// The stricter one under the thresholds and tolerances of `limits`.
    pub fn of(samples: &[Num], limits: [&Verdict; 2]) -> Self {
        let (lowest, second) = two_lowest(samples);
        let under = |limits: &Verdict| {
            let set_aside = samples.len() >= SAMPLES_FOR_A_FLAKE
                && lowest < limits.threshold
                && second >= limits.threshold;
            let below = worse_below(if set_aside { second } else { lowest }, limits);
            Self { below, samples: samples.len(), set_aside }
        };
        let [now, before] = limits;
        let own = under(now);
        if (now.threshold, now.tolerance) == (before.threshold, before.tolerance) {
            return own;
        }
        std::cmp::max_by_key(own, under(before), |cutoff| cutoff.below)
    }

    pub fn is_worse(self, score: Num) -> bool {
        steps(score.0) < self.below
    }
}

fn two_lowest(samples: &[Num]) -> (Num, Num) {
    let lower = |(lowest, second): (f64, f64), &Num(x)| (lowest.min(x), second.min(lowest.max(x)));
    let (lowest, second) = samples.iter().fold((1.0, 1.0), lower);
    (Num(lowest), Num(second))
}

/// A score is worse than `score` if only it fails, or if it is lower by more than the tolerance.
fn worse_below(score: Num, limits: &Verdict) -> i64 {
    let failing = if score >= limits.threshold { steps(limits.threshold.0) } else { 0 };
    failing.max(steps(score.0).saturating_sub(steps(limits.tolerance.0)))
}

/// Whether one of the verdict's samples is worse than all of its others.
pub fn is_noisy(verdict: &Verdict) -> bool {
    let (lowest, second) = two_lowest(&verdict.samples);
    steps(lowest.0) < worse_below(second, verdict)
}

/// How many worse samples in a row confirm a case. Few cases differ in that, so it is remembered.
pub struct Confirmations {
    /// Chance alone may confirm one case in this many.
    odds: f64,
    known: HashMap<(usize, bool), usize>,
}

impl Confirmations {
    /// A fifth of `alpha` is shared among the baseline's `verdicts`.
    pub fn new(alpha: f64, verdicts: usize) -> Self {
        Self { odds: 5.0 * verdicts.max(1) as f64 / alpha, known: HashMap::default() }
    }

    /// By chance, m samples all lie below k others at most once in C(k + m, m).
    pub fn needed(&mut self, cutoff: Cutoff) -> usize {
        let Cutoff { samples, set_aside, .. } = cutoff;
        *self.known.entry((samples, set_aside)).or_insert_with(|| {
            let kept = (samples - usize::from(set_aside)) as f64;
            let odds = self.odds * if set_aside { samples as f64 } else { 1.0 };
            let (mut orders, mut streak) = (1.0, 0);
            while orders < odds * (1.0 - 1e-12) && streak < MOST_CONFIRMATIONS {
                streak += 1;
                orders *= (kept + streak as f64) / streak as f64;
            }
            streak
        })
    }
}

/// So that an absurdly small `alpha` cannot hang the comparison.
const MOST_CONFIRMATIONS: usize = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Open,
    Cleared,
    Confirmed,
}

/// A case whose first samples were all worse.
#[derive(Clone, Copy, Debug)]
pub struct Suspect {
    cutoff: Cutoff,
    /// How many more worse samples confirm it.
    pub remaining: usize,
    /// How many re-asks were worse.
    pub reasked: usize,
    first: usize,
    cleared: bool,
}

impl Suspect {
    pub fn of(first: &[Num], cutoff: Cutoff, confirmations: &mut Confirmations) -> Option<Self> {
        first.iter().all(|&sample| cutoff.is_worse(sample)).then(|| Self {
            cutoff,
            remaining: confirmations.needed(cutoff).saturating_sub(first.len()),
            reasked: 0,
            first: first.len(),
            cleared: false,
        })
    }

    /// Takes the score of one re-ask. Those after the one that settles it do not count.
    pub fn record(&mut self, score: Num) {
        if self.standing() != Standing::Open {
            return;
        }
        self.cleared = !self.cutoff.is_worse(score);
        if !self.cleared {
            self.remaining -= 1;
            self.reasked += 1;
        }
    }

    /// The re-asks still to come if it is noise. After s worse samples against k, the next is
    /// worse with the chance (s + 1) / (k + s + 1), which makes (k + s) / (k - 1) on average.
    pub fn expected_reasks(&self) -> f64 {
        let (samples, streak) = (self.cutoff.samples, self.first + self.reasked);
        ((samples + streak) as f64 / (samples - 1) as f64).min(self.remaining as f64)
    }

    pub fn standing(&self) -> Standing {
        match self.remaining {
            _ if self.cleared => Standing::Cleared,
            0 => Standing::Confirmed,
            _ => Standing::Open,
        }
    }
}
