//! When a paired gate is red: the mean shifted, cases broke, or one fell past the limit.

use std::collections::BTreeMap;

use serde::Serialize;

use super::statistics::{Sums, binomial_tail, chance_of_a_break, normal_cdf};
use crate::compare::classify::Outcome;
use crate::compare::delta::Delta;
use crate::compare::row::GateEffect;
use crate::document::{Gate, Listed, Num, Verdict};
use crate::json::Text;
use crate::number::steps;

/// One case of a check, scored on both sides.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    row: usize,
    case_id: &'a str,
    /// The run's verdict, then the baseline's.
    verdicts: [&'a Verdict; 2],
    pub before_steps: i64,
    pub change_steps: i64,
}

impl<'a> Pair<'a> {
    pub fn of(row: usize, delta: Delta<'a>) -> Option<Self> {
        let (now, before) = delta.now.zip(delta.before)?;
        let before_steps = steps(before.score?.0);
        let change_steps = steps(now.score?.0) - before_steps;
        Some(Self {
            row,
            case_id: delta.case_id,
            verdicts: [now, before],
            before_steps,
            change_steps,
        })
    }

    /// Of a case with the usual `samples`, of which as many pass at the threshold of `side` as
    /// the baseline has: whether those are all the baseline's. Any other case says nothing.
    fn broke(&self, samples: Samples, side: usize) -> Option<bool> {
        let threshold = self.verdicts[side].threshold;
        let passes = |verdict: &Verdict, usual| {
            (verdict.draws().len() == usual)
                .then(|| verdict.draws().iter().filter(|&&draw| draw >= threshold).count())
        };
        let now = passes(self.verdicts[0], samples.now)?;
        let before = passes(self.verdicts[1], samples.before)?;
        (now + before == samples.before).then_some(now == 0)
    }
}

/// The commonest number of samples on each side. They differ when the suite's `samples` changed,
/// which must not hide a break.
#[derive(Clone, Copy)]
struct Samples {
    now: usize,
    before: usize,
}

/// The test for breaks, at one side's threshold.
struct Breaks {
    /// Whether each pair broke.
    broke: Vec<bool>,
    broken: u64,
    discordant: u64,
    p: f64,
}

impl Breaks {
    fn of(pairs: &[Pair], samples: Samples, side: usize) -> Self {
        let answers: Vec<_> = pairs.iter().map(|pair| pair.broke(samples, side)).collect();
        let discordant = answers.iter().flatten().count() as u64;
        let broke: Vec<_> = answers.iter().map(|&answer| answer == Some(true)).collect();
        let broken = broke.iter().filter(|&&broke| broke).count() as u64;
        Self {
            broke,
            broken,
            discordant,
            p: binomial_tail(discordant, chance_of_a_break(samples.before, samples.now), broken),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct GateResult {
    pub outcome: Outcome,
    /// The parameters that decided: the run's, unless only the baseline's make the gate red.
    alpha: f64,
    min_drop: f64,
    max_case_drop: Option<f64>,
    #[serde(rename = "frozen")]
    by_baseline_limits: bool,
    /// Those of `shift`, `breaks` and `limit` that hold.
    fired: Vec<&'static str>,
    shift_p: f64,
    breaks_p: f64,
    samples: usize,
    /// Cases where as many samples pass as the baseline has.
    discordant: u64,
    /// Those of them that passed every sample before, and none now.
    broken: Listed<Text>,
    over_limit: Listed<Text>,
    detectable_drop: Option<Num>,
    /// With this many samples on each side, the broken cases alone would turn a green gate red.
    samples_to_settle: Option<usize>,
    declared_by_both: bool,
    too_few_cases: bool,
    /// What becomes of the check's rows, by index. Empty unless the gate answers for them.
    #[serde(skip)]
    pub rows: Vec<(usize, GateEffect)>,
}

impl GateResult {
    /// The gate is red if it is under either side's parameters, so a change cannot loosen it.
    pub fn of(gates: [Option<&Gate>; 2], sums: &Sums, pairs: &[Pair]) -> Option<Self> {
        let samples =
            Samples { now: commonest_samples(pairs, 0), before: commonest_samples(pairs, 1) };
        let mut own = Self::under(gates[0].or(gates[1])?, 0, samples, sums, pairs);
        let mut second = Self::under(gates[1].or(gates[0])?, 1, samples, sums, pairs);
        let mut rows = std::mem::take(&mut own.rows);
        for (row, other) in rows.iter_mut().zip(std::mem::take(&mut second.rows)) {
            if row.1 == GateEffect::Excused {
                *row = other;
            }
        }
        let declared_by_both = gates.iter().all(Option::is_some);
        let too_few_cases = own.too_few_cases || second.too_few_cases;
        if !declared_by_both || too_few_cases {
            rows.clear();
        }
        let result = if own.fired.is_empty() && !second.fired.is_empty() {
            Self { by_baseline_limits: true, ..second }
        } else {
            own
        };
        Some(Self { rows, declared_by_both, too_few_cases, ..result })
    }

    fn under(gate: &Gate, side: usize, samples: Samples, sums: &Sums, pairs: &[Pair]) -> Self {
        // The shift and the breaks share the allowance for false alarms.
        let level = gate.alpha / 2.0;
        let mean = sums.mean_change().unwrap_or(0.0);
        let shifted =
            |sign: f64| normal_cdf(sign * sums.z()) <= level && sign * mean <= -gate.min_drop;
        let breaks = Breaks::of(pairs, samples, side);
        let is_over_limit = |pair: &Pair| {
            gate.max_case_drop.is_some_and(|limit| pair.change_steps <= -steps(limit).max(1))
        };
        let over_limit: Listed<Text> = pairs
            .iter()
            .filter(|pair| is_over_limit(pair))
            .map(|pair| pair.case_id.into())
            .collect();
        let rules =
            [("shift", shifted(1.0)), ("breaks", breaks.p <= level), ("limit", over_limit.any())];
        let fired: Vec<_> =
            rules.into_iter().filter_map(|(rule, holds)| holds.then_some(rule)).collect();
        let effect = |(pair, &broke): (&Pair, &bool)| match () {
            () if broke && breaks.p <= level => (pair.row, GateEffect::Broken),
            () if is_over_limit(pair) => (pair.row, GateEffect::OverLimit),
            () => (pair.row, GateEffect::Excused),
        };
        let settles =
            |&more: &usize| chance_of_a_break(more, more).powf(breaks.broken as f64) <= level;
        Self {
            outcome: match () {
                () if pairs.is_empty() => Outcome::Errored,
                () if !fired.is_empty() => Outcome::Regressed,
                () if shifted(-1.0) => Outcome::Improved,
                () => Outcome::Unchanged,
            },
            alpha: gate.alpha,
            min_drop: gate.min_drop,
            max_case_drop: gate.max_case_drop,
            by_baseline_limits: false,
            shift_p: normal_cdf(sums.z()),
            breaks_p: breaks.p,
            samples: samples.before,
            discordant: breaks.discordant,
            broken: pairs
                .iter()
                .zip(&breaks.broke)
                .filter(|(_, broke)| **broke)
                .map(|(pair, _)| pair.case_id.into())
                .collect(),
            over_limit,
            detectable_drop: sums.detectable_drop(level).map(|drop| drop.max(gate.min_drop).into()),
            samples_to_settle: (fired.is_empty() && breaks.broken > 0)
                .then(|| (samples.now.min(samples.before) + 1..).find(settles))
                .flatten(),
            declared_by_both: true,
            too_few_cases: normal_cdf(-(sums.count as f64).sqrt()) > level,
            rows: pairs.iter().zip(&breaks.broke).map(effect).collect(),
            fired,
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
