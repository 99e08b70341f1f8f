//! When a gate is red: the mean shifted, cases broke, or one fell past the limit.

use serde::Serialize;

use super::budget::{Budget, Gated};
use super::cases::{Breaks, Suspects};
use super::shift::{Shift, value_count};
use super::suspect::Confirmations;
use super::{Pair, Pairs};
use crate::compare::classify::Outcome;
use crate::compare::row::GateEffect;
use crate::document::{Gate, Listed, Num};
use crate::json::Text;
use crate::number::steps;

/// Sums of chances are rounded, and one that equals the level must still reach it.
const ROUNDING: f64 = 1.0 + 1e-9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    Shift,
    Breaks,
    Confirmed,
    Limit,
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
    fired: Vec<Rule>,
    /// Only if the mean fell by `min_drop`.
    shift_p: Option<f64>,
    /// The mean clearly fell, but by less than `min_drop`.
    pub under_min_drop: bool,
    #[serde(flatten)]
    breaks: Option<Breaks>,
    /// Only in an adaptive run.
    pub suspects: Option<Suspects>,
    over_limit: Listed<Text>,
    detectable_drop: Option<Num>,
    declared_by_both: bool,
    too_few_cases: bool,
    strict: bool,
}

/// What becomes of each pair's row. With `None` it is judged by itself.
pub type Effects = Vec<Option<GateEffect>>;

/// One gate over some pairs: those of a check, or of one of its slices.
pub struct Test<'a> {
    budget: &'a Budget,
    gated: &'a Gated,
    pairs: &'a Pairs<'a>,
    /// For a shift the way that the mean went, if it went far enough to matter.
    p: Option<f64>,
}

impl<'a> Test<'a> {
    pub fn new(budget: &'a Budget, gated: &'a Gated, pairs: &'a Pairs) -> Self {
        let mean = pairs.sums.mean_change().unwrap_or(0.0);
        let sides = gated.sides.iter().filter(|gate| mean.abs() >= gate.min_drop);
        let p = sides.map(|gate| budget.level(gate)).reduce(f64::min).map(|level| {
            Shift::of(pairs.list.iter().map(Pair::samples), if mean > 0.0 { -1 } else { 1 })
                .p(level)
        });
        Self { budget, gated, pairs, p }
    }

    /// A slice is tested for a shift alone.
    pub fn of_slice(&self) -> GateResult {
        redder(self.gated.sides.each_ref().map(|gate| self.shift(gate)))
    }

    pub fn of_check(&self) -> (GateResult, Effects) {
        let (budget, gated, pairs) = (self.budget, self.gated, &self.pairs.list);
        let mut effects = vec![Some(GateEffect::Excused); pairs.len()];
        let mut suspects = budget.adaptive.then(Suspects::default);
        if let Some(suspects) = suspects.as_mut().filter(|_| !gated.strict) {
            let mut confirmations = Confirmations::new(gated.alpha(), budget.verdicts);
            for (effect, pair) in effects.iter_mut().zip(pairs) {
                *effect = suspects.add(pair, &mut confirmations);
            }
        }
        let is_confirmed = suspects.as_ref().is_some_and(|suspects| suspects.confirmed.any());
        let sides = [0, 1].map(|side| self.under(side, is_confirmed, &mut effects));
        let too_few_cases = sides.iter().any(|side| side.too_few_cases);
        let result = GateResult { suspects, too_few_cases, ..redder(sides) };
        if gated.strict || !(budget.adaptive || (result.declared_by_both && !too_few_cases)) {
            effects.fill(None);
        }
        (result, effects)
    }

    fn under(&self, side: usize, is_confirmed: bool, effects: &mut Effects) -> GateResult {
        let (gate, pairs) = (&self.gated.sides[side], &self.pairs.list);
        let (mut result, level) = (self.shift(gate), self.budget.level(gate));
        if is_confirmed {
            result.fire(Rule::Confirmed);
        }
        if let Some(limit) = gate.max_case_drop {
            let over = pairs.iter().zip(&mut *effects);
            for (pair, effect) in over.filter(|(pair, _)| pair.change() <= -steps(limit).max(1)) {
                result.over_limit.push(pair.case_id.into());
                result.fire(Rule::Limit);
                if !matches!(effect, Some(GateEffect::Broken | GateEffect::Confirmed)) {
                    *effect = Some(GateEffect::OverLimit);
                }
            }
        }
        if !self.budget.adaptive {
            let mut breaks = Breaks::of(pairs, side, level);
            if breaks.p <= level {
                result.fire(Rule::Breaks);
                breaks.positions.iter().for_each(|&at| effects[at] = Some(GateEffect::Broken));
            }
            breaks.samples_to_settle.take_if(|_| !result.fired.is_empty());
            result.breaks = Some(breaks);
        }
        result
    }

    fn shift(&self, gate: &Gate) -> GateResult {
        let (sums, level) = (&self.pairs.sums, self.budget.level(gate));
        let mean = sums.mean_change().unwrap_or(0.0);
        // An early look must leave little doubt that the whole run would move as far.
        let least_move = match sums.interval() {
            _ if !self.budget.early => mean.abs(),
            Some((low, high)) => low.0.max(-high.0),
            None => f64::NEG_INFINITY,
        };
        let shifted = least_move >= gate.min_drop && self.p.is_some_and(|p| p <= level * ROUNDING);
        let mut least_p = self.pairs.list.iter().scan(1.0, |p, pair| {
            *p /= value_count(pair.samples()) as f64;
            Some(*p)
        });
        GateResult {
            outcome: match shifted {
                _ if sums.count == 0 && self.pairs.carried == 0 => Outcome::Errored,
                true if mean > 0.0 => Outcome::Improved,
                true => Outcome::Regressed,
                false => Outcome::Unchanged,
            },
            alpha: gate.alpha,
            min_drop: gate.min_drop,
            max_case_drop: gate.max_case_drop,
            by_baseline_limits: false,
            fired: Vec::from_iter((shifted && mean <= 0.0).then_some(Rule::Shift)),
            shift_p: self.p.filter(|_| mean <= -gate.min_drop),
            under_min_drop: mean > -gate.min_drop && sums.clearly_fell(level),
            breaks: None,
            suspects: None,
            over_limit: Listed::default(),
            detectable_drop: sums.detectable_drop(level).map(|drop| drop.max(gate.min_drop).into()),
            declared_by_both: self.gated.declared == [true; 2],
            too_few_cases: !least_p.any(|p| p <= level * ROUNDING),
            strict: self.gated.strict,
        }
    }
}

/// The gate is red if it is under either side's parameters, so a change cannot loosen it.
fn redder([own, second]: [GateResult; 2]) -> GateResult {
    if own.fired.is_empty() && !second.fired.is_empty() {
        GateResult { by_baseline_limits: true, ..second }
    } else {
        own
    }
}

impl GateResult {
    fn fire(&mut self, rule: Rule) {
        self.outcome = Outcome::Regressed;
        if let Err(at) = self.fired.binary_search(&rule) {
            self.fired.insert(at, rule);
        }
    }

    pub fn has_shifted(&self) -> bool {
        self.fired.contains(&Rule::Shift)
    }

    /// What this result makes of a row that the rules for single cases left with `effect`.
    pub fn settle(&self, pair: &Pair, effect: &mut Option<GateEffect>) {
        let is_red = self.outcome == Outcome::Regressed;
        match effect {
            Some(GateEffect::Unconfirmed) if is_red => *effect = Some(GateEffect::Suspected),
            Some(GateEffect::Excused) if self.under_min_drop && pair.change() < 0 => {
                *effect = Some(GateEffect::UnderMinDrop);
            }
            _ => {}
        }
    }
}
