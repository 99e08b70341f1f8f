//! The counts of a comparison's rows, and the names of those that were not compared.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Comparison;
use super::classify::{Outcome, Step};
use super::delta::Delta;
use super::row::{GateEffect, Row, Scope};
use crate::document::{Agreement, Listed, Num, Status};
use crate::json::Text;

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Counts {
    pub regressed: usize,
    pub errored: usize,
    pub new: usize,
    pub missing: usize,
    pub improved: usize,
    pub unchanged: usize,
}

impl Counts {
    fn add(&mut self, outcome: Outcome) {
        *match outcome {
            Outcome::Regressed => &mut self.regressed,
            Outcome::Errored => &mut self.errored,
            Outcome::New => &mut self.new,
            Outcome::Missing => &mut self.missing,
            Outcome::Improved => &mut self.improved,
            Outcome::Unchanged => &mut self.unchanged,
        } += 1;
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(into = "Option<Num>")]
struct Mean {
    sum: f64,
    count: usize,
}

impl From<Mean> for Option<Num> {
    fn from(mean: Mean) -> Self {
        (mean.count != 0).then(|| (mean.sum / mean.count as f64).into())
    }
}

/// A check whose id changed, so that its scores could not be paired.
#[derive(Debug, Default, Serialize)]
pub struct Edited {
    before: Mean,
    now: Mean,
}

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub counts: Counts,
    pub moved_canaries: usize,
    pub within_noise: usize,
    /// The cases with a suspect that was confirmed, cleared, or left open in a check that is green.
    pub confirmed: Listed<Text>,
    pub cleared: Listed<Text>,
    pub unconfirmed: Listed<Text>,
    /// The rows of suspects that were left open in a check that is red anyway.
    pub suspected: usize,
    pub denominator_moved: usize,
    /// Rows that the baseline's threshold and tolerance decided, against the run's looser ones.
    pub by_baseline_limits: usize,
    pub unpaired: usize,
    pub edited: BTreeMap<Text, Edited>,
    /// Rows that the baseline scored, and that the run lacks with nothing in their place.
    pub dropped: usize,
    /// Their cases, where the run lacks the whole case; else the names of their checks.
    pub dropped_cases: Listed<Text>,
    pub dropped_checks: BTreeSet<Text>,
    /// New and missing rows, but for the edited, the dropped and those of suspended cases.
    pub added: usize,
    pub added_failing: usize,
    pub removed: usize,
    pub cases_added: usize,
    pub cases_removed: usize,
    /// The judge's agreement with the baseline's reviewed answers.
    pub agreement_before: Option<Agreement>,
    pub nothing_compared: bool,
    /// Paired gates that had nothing to pair.
    pub errored_gates: Listed<Text>,
    pub reference_unreconciled: Vec<(Text, Text)>,
}

impl Tally {
    pub(super) fn of(comparison: &Comparison) -> Self {
        let (now, before) = (&comparison.run.results, &comparison.baseline.results);
        let shared = now.shared_with(before);
        let unreconciled = comparison.baseline.unreconciled();
        let mut tally = Self {
            cases_added: now.len() - shared,
            cases_removed: before.len() - shared,
            agreement_before: comparison.baseline.agreement(),
            nothing_compared: nothing_compared(comparison),
            reference_unreconciled: unreconciled.map(|(a, b)| (a.into(), b.into())).collect(),
            ..Self::default()
        };
        let (mut last_dropped_case, mut last_suspects) = (None, [None; 3]);
        comparison.deltas_as_stored().for_each(|(_, delta)| tally.add(delta));
        let is_listed = |row: &&Row| {
            row.dropped || row.gate_effect.is_some_and(|effect| effect != GateEffect::Excused)
        };
        for delta in comparison.rows.iter().filter(is_listed).map(|row| comparison.delta_of(row)) {
            tally.add_suspect(delta, &mut last_suspects);
            if !delta.row.dropped {
                continue;
            }
            tally.dropped += 1;
            if delta.row.scope == Scope::Run || now.position(delta.case_id).is_some() {
                tally.dropped_checks.insert(delta.verdict.assertion.clone());
            } else if last_dropped_case.replace(delta.case_id) != Some(delta.case_id) {
                tally.dropped_cases.push(delta.case_id.into());
            }
        }
        tally
    }

    fn add(&mut self, delta: Delta) {
        let row = delta.row;
        if row.role.has_fixed_answer() {
            return;
        }
        self.moved_canaries += usize::from(row.is_moved_canary());
        self.within_noise += usize::from(delta.within_noise());
        self.denominator_moved += usize::from(row.decision.denominator_moved);
        self.by_baseline_limits += usize::from(delta.by_baseline_limits());
        self.suspected += usize::from(row.gate_effect == Some(GateEffect::Suspected));
        if row.is_counted() {
            self.counts.add(row.outcome());
        }
        match row.outcome() {
            _ if row.unpaired && row.expectation_edited => {
                self.unpaired += usize::from(delta.now.is_none())
            }
            _ if row.unpaired => self.add_edited(delta),
            Outcome::New => {
                self.added += 1;
                self.added_failing += usize::from(delta.verdict.status == Status::Fail);
            }
            Outcome::Missing if !(row.role.suspended || row.dropped) => self.removed += 1,
            Outcome::Errored if row.decision.step == Step::Gate => {
                self.errored_gates.push(delta.verdict.assertion.clone())
            }
            _ => {}
        }
    }

    /// The rows of a case follow one another, so the `last` of each list keeps it from repeating.
    fn add_suspect<'a>(&mut self, delta: Delta<'a>, last: &mut [Option<&'a str>; 3]) {
        let (cases, last) = match delta.row.gate_effect {
            Some(GateEffect::Confirmed) => (&mut self.confirmed, &mut last[0]),
            Some(GateEffect::Cleared) => (&mut self.cleared, &mut last[1]),
            Some(GateEffect::Unconfirmed) => (&mut self.unconfirmed, &mut last[2]),
            _ => return,
        };
        if last.replace(delta.case_id) != Some(delta.case_id) {
            cases.push(delta.case_id.into());
        }
    }

    fn add_edited(&mut self, delta: Delta) {
        let edited = self.edited.entry(delta.verdict.assertion.clone()).or_default();
        let mean = if delta.now.is_some() { &mut edited.now } else { &mut edited.before };
        if let Some(Num(score)) = delta.verdict.score {
            *mean = Mean { sum: mean.sum + score, count: mean.count + 1 };
        }
        self.unpaired += usize::from(delta.now.is_none());
    }
}

/// Both runs scored something, yet no row has both sides. A steady canary does not count.
fn nothing_compared(comparison: &Comparison) -> bool {
    let among = |include: fn(&Row) -> bool| {
        let mut deltas = comparison.deltas().filter(|delta| include(delta.row));
        !deltas.clone().any(|delta| delta.now.is_some() && delta.before.is_some())
            && deltas.clone().any(|delta| delta.now.is_some_and(|now| !now.errored()))
            && deltas.any(|delta| delta.before.is_some_and(|before| !before.errored()))
    };
    among(|row| row.scope == Scope::Case) || among(Row::is_ordinary)
}
