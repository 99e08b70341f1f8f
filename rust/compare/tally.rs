//! Counting the rows, and naming the causes for which a comparison gives no answer.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Comparison;
use super::classify::{Cause, Outcome};
use super::delta::Delta;
use super::row::{Row, Scope};
use crate::document::{Declared, Health, Listed, Num, Place, Status};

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
pub struct Tally<'a> {
    pub counts: Counts,
    pub worse: bool,
    pub moved_canaries: usize,
    pub within_noise: usize,
    pub denominator_moved: usize,
    /// Regressions that the baseline's bar decided, against the run's looser one.
    pub frozen: usize,
    pub unpaired: usize,
    pub edited: BTreeMap<&'a str, Edited>,
    /// New and missing rows that are neither an edited check's nor a suspended case's.
    pub added: usize,
    pub added_failing: usize,
    pub removed: usize,
    pub cases_added: usize,
    pub cases_removed: usize,
    pub nothing_compared: bool,
    /// Paired gates that had nothing to pair.
    pub errored_gates: Listed<&'a str>,
    pub reference_unreconciled: Vec<Place<'a>>,
}

impl<'a> Tally<'a> {
    fn add(&mut self, delta: Delta<'a>) {
        let row = delta.row;
        if row.role.calibration {
            return;
        }
        self.moved_canaries += usize::from(row.is_moved_canary());
        self.within_noise += usize::from(delta.within_noise());
        self.denominator_moved += usize::from(row.decision.denominator_moved);
        self.frozen += usize::from(delta.is_frozen());
        if row.is_counted() {
            self.counts.add(row.outcome());
        }
        match row.outcome() {
            _ if row.unpaired => self.add_edited(delta),
            Outcome::New => {
                self.added += 1;
                self.added_failing += usize::from(delta.verdict.status == Status::Fail);
            }
            Outcome::Missing if !row.role.suspended => self.removed += 1,
            Outcome::Errored if row.decision.cause == Cause::Gate => {
                self.errored_gates.push(&delta.verdict.assertion)
            }
            _ => {}
        }
    }

    fn add_edited(&mut self, delta: Delta<'a>) {
        let edited = self.edited.entry(&delta.verdict.assertion).or_default();
        let mean = if delta.now.is_some() { &mut edited.now } else { &mut edited.before };
        if let Some(Num(score)) = delta.verdict.score {
            *mean = Mean { sum: mean.sum + score, count: mean.count + 1 };
        }
        self.unpaired += usize::from(delta.now.is_none());
    }
}

#[derive(Debug, Serialize)]
pub struct Facts<'a> {
    pub health: Health<'a>,
    /// Each is a reason to exit 2, unless something got worse.
    pub unjudged_causes: Vec<&'static str>,
}

impl Comparison {
    pub fn tally(&self) -> Tally<'_> {
        let mut tally = Tally::default();
        self.deltas().for_each(|delta| tally.add(delta));
        tally.worse = tally.counts.regressed > 0;
        tally.nothing_compared = self.nothing_compared();
        let (now, before) = (&self.run.results, &self.baseline.results);
        let shared = now.shared_with(before);
        (tally.cases_added, tally.cases_removed) = (now.len() - shared, before.len() - shared);
        tally.reference_unreconciled = self.baseline.unreconciled().collect();
        tally
    }

    /// Both runs scored something, yet no row has both sides. A steady canary does not count.
    fn nothing_compared(&self) -> bool {
        let among = |include: fn(&Row) -> bool| {
            let mut deltas = self.deltas().filter(|delta| include(delta.row));
            !deltas.clone().any(|delta| delta.now.is_some() && delta.before.is_some())
                && deltas.clone().any(|delta| delta.now.is_some_and(|now| !now.errored()))
                && deltas.any(|delta| delta.before.is_some_and(|before| !before.errored()))
        };
        among(|row| row.scope == Scope::Case) || among(Row::is_ordinary)
    }

    pub fn facts(&self, declared: Option<&Declared>) -> Facts<'_> {
        let health = self.run.health(declared);
        let pins = &self.changes.pins;
        let is_errored_gate =
            |row: &Row| row.decision.cause == Cause::Gate && row.outcome() == Outcome::Errored;
        let causes = [
            ("unjudged", health.unjudged.any()),
            ("scale_lost", health.out_of_band.any()),
            ("pinned_drifted", !pins.changed.is_empty()),
            ("pinned_lost", pins.lost),
            ("nothing_judged", health.nothing_judged),
            (
                "aggregate_unjudged",
                health.errored_aggregates.any() || self.rows.iter().any(is_errored_gate),
            ),
            ("unpaired", self.rows.iter().any(|row| row.unpaired)),
            ("nothing_compared", self.nothing_compared()),
        ];
        let unjudged_causes =
            causes.into_iter().filter_map(|(cause, holds)| holds.then_some(cause)).collect();
        Facts { health, unjudged_causes }
    }
}
