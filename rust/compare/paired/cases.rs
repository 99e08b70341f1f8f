//! The rules for single cases: confirmed suspects in an adaptive run, and breaks in any other.
//!
//! Asking stops once a check has shifted or has five confirmed cases. A suspect left open then
//! counts as regressed. If its check is green, because a re-ask errored or the baseline was
//! replaced, it is unconfirmed and the gate has no answer.
//!
//! For breaks, take k samples in the baseline and k' in the run. M cases have exactly k passing
//! samples, and in B of them those are all the baseline's. Flakiness does that with the chance
//! 1/C(k + k', k), and the gate is red if B or more is as unlikely as a shift would have to be.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Pair;
use super::statistics::{binomial_tail, chance_of_a_break};
use super::suspect::{Confirmations, Cutoff, FEWEST_SAMPLES, Standing, Suspect};
use crate::compare::row::GateEffect;
use crate::document::{Listed, Verdict};
use crate::json::Text;

/// What became of the cases of one check that came out worse.
#[derive(Debug, Default, Serialize)]
pub struct Suspects {
    /// Each with the number of times in a row that it was worse.
    pub confirmed: Listed<(Text, usize)>,
    pub cleared: Listed<Text>,
    pub open: Listed<Text>,
    /// The open ones by row, unless a shift already answers for them.
    #[serde(skip)]
    pub to_ask: Vec<(usize, Suspect)>,
}

impl Suspects {
    /// What the re-asks make of the pair. `None` if the baseline has too few samples of it to say.
    pub fn add(&mut self, pair: &Pair, confirmations: &mut Confirmations) -> Option<GateEffect> {
        let [first, before] = pair.samples();
        if before.len() < FEWEST_SAMPLES {
            return None;
        }
        let cutoff = Cutoff::of(before, pair.verdicts);
        let Some(mut suspect) = Suspect::of(first, cutoff, confirmations) else {
            return Some(GateEffect::Excused);
        };
        pair.verdicts[0].reasks.iter().flatten().for_each(|&score| suspect.record(score));
        Some(match suspect.standing() {
            Standing::Confirmed => {
                self.confirmed.push((pair.case_id.into(), first.len() + suspect.reasked));
                GateEffect::Confirmed
            }
            Standing::Cleared => {
                self.cleared.push(pair.case_id.into());
                GateEffect::Cleared
            }
            Standing::Open => {
                self.open.push(pair.case_id.into());
                self.to_ask.push((pair.row(), suspect));
                GateEffect::Unconfirmed
            }
        })
    }
}

/// The test for breaks, at one side's threshold.
#[derive(Debug, Serialize)]
pub struct Breaks {
    #[serde(rename = "breaks_p")]
    pub p: f64,
    /// The commonest number of samples in the baseline.
    samples: usize,
    /// Cases where as many samples pass as the baseline has.
    discordant: u64,
    /// Those of them that passed every sample before, and none now.
    broken: Listed<Text>,
    /// With this many samples on each side, the broken cases alone would turn a green gate red.
    pub samples_to_settle: Option<usize>,
    /// Their positions among the pairs.
    #[serde(skip)]
    pub positions: Vec<usize>,
}

impl Breaks {
    pub fn of(pairs: &[Pair], side: usize, level: f64) -> Self {
        // They differ when the suite's `samples` changed, which must not hide a break.
        let [now, before] = [0, 1].map(|side| commonest_samples(pairs, side));
        let (mut discordant, mut positions) = (0, Vec::new());
        for (at, pair) in pairs.iter().enumerate() {
            let threshold = pair.verdicts[side].threshold;
            let passes = |verdict: &Verdict, usual| {
                (verdict.draws().len() == usual)
                    .then(|| verdict.draws().iter().filter(|&&draw| draw >= threshold).count())
            };
            let both = passes(pair.verdicts[0], now).zip(passes(pair.verdicts[1], before));
            if let Some((passing, _)) = both.filter(|both| both.0 + both.1 == before) {
                discordant += 1;
                positions.extend((passing == 0).then_some(at));
            }
        }
        let broken = positions.len();
        let settles = |&more: &usize| chance_of_a_break(more, more).powf(broken as f64) <= level;
        Self {
            p: binomial_tail(discordant, chance_of_a_break(before, now), broken as u64),
            samples: before,
            discordant,
            broken: positions.iter().map(|&at| pairs[at].case_id.into()).collect(),
            samples_to_settle: (broken > 0)
                .then(|| (now.min(before) + 1..).find(settles))
                .flatten(),
            positions,
        }
    }
}

/// The greater, on a tie.
fn commonest_samples(pairs: &[Pair], side: usize) -> usize {
    let mut counts: BTreeMap<usize, usize> = BTreeMap::new();
    for pair in pairs {
        *counts.entry(pair.verdicts[side].draws().len()).or_default() += 1;
    }
    counts
        .into_iter()
        .max_by_key(|&(samples, count)| (count, samples))
        .map_or(1, |(samples, _)| samples)
}
