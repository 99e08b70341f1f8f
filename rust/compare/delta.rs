//! A row joined to its two verdicts, and the shapes in which it leaves the core.

use std::cell::LazyCell;

use serde::Serialize;

use super::Comparison;
use super::classify::{Outcome, Step, change};
use super::denominator::{self, Denominator};
use super::noise::Floor;
use super::paired::samples_of;
use super::row::{Concern, GateEffect, Row, Scope};
use crate::document::{Num, Status, Verdict};
use crate::number::steps;

#[derive(Clone, Copy)]
pub struct Delta<'a> {
    pub row: &'a Row,
    /// Empty for an aggregate or a gate.
    pub case_id: &'a str,
    /// The run's verdict, or the baseline's if the run has none.
    pub verdict: &'a Verdict,
    pub now: Option<&'a Verdict>,
    pub before: Option<&'a Verdict>,
}

impl<'a> Delta<'a> {
    pub fn change(self) -> Option<Num> {
        change(self.now?, self.before?)
    }

    /// The change in whole storage steps, to sort and to add up by. 0 where there is none.
    pub fn change_in_steps(self) -> i64 {
        self.change().map_or(0, |change| steps(change.0))
    }

    pub fn within_noise(self) -> bool {
        match self.row.gate_effect {
            None => self.row.decision.step == Step::WithinNoise,
            Some(gate_effect) => {
                matches!(gate_effect, GateEffect::Excused | GateEffect::Cleared)
                    && self.verdict.score != self.before.and_then(|before| before.score)
            }
        }
    }

    /// For a suspect that was not cleared, how many times in a row it was worse. Else 0.
    pub fn times_worse(self) -> usize {
        use GateEffect::{Confirmed, Suspected, Unconfirmed};
        match (self.row.gate_effect, self.now.zip(self.before)) {
            (Some(Confirmed | Suspected | Unconfirmed), Some((now, before))) => {
                samples_of([now, before])[0].len() + now.reasks.iter().flatten().count()
            }
            _ => 0,
        }
    }

    /// Whether the baseline's threshold and tolerance decided this row, and not the run's own.
    pub fn by_baseline_limits(self) -> bool {
        self.row.decision.by_baseline_limits && self.row.gate_effect.is_none()
    }

    /// The numbers of cases before and now, where they keep the scores from comparing.
    pub fn denominators(self) -> Option<[i64; 2]> {
        let now = self.now.filter(|_| self.row.decision.denominator_moved)?;
        denominator::moved(now, self.before?, self.row.scope)
    }

    /// The noise floor, on a row that got as far as the steps that could use one.
    pub fn floor(self) -> Option<Floor> {
        let before = self.before.filter(|_| self.row.decision.step >= Step::Denominator)?;
        Floor::of(
            before,
            if self.row.decision.by_baseline_limits { before } else { self.verdict },
            self.row.scope,
        )
    }

    pub fn concern(self) -> Concern {
        let row = self.row;
        match row.outcome() {
            _ if row.contradicts => Concern::Contradicted,
            Outcome::Regressed if row.is_counted() => Concern::Regressed,
            Outcome::Improved if row.is_counted() && row.role.canary => Concern::CanaryRose,
            Outcome::Missing if row.unpaired => Concern::Unpaired,
            Outcome::Missing if row.role.suspended => Concern::Suspended,
            Outcome::Missing if row.dropped => Concern::Dropped,
            Outcome::Missing => Concern::Missing,
            Outcome::New if row.unpaired => Concern::Replacement,
            _ if row.scope == Scope::Run && self.verdict.emptied_by_suspension() => {
                Concern::Suspended
            }
            _ if self.verdict.errored() => Concern::Errored,
            _ if row.gate_effect == Some(GateEffect::Unconfirmed) => Concern::Unconfirmed,
            _ if row.out_of_band => Concern::OutOfBand,
            _ if row.role.has_fixed_answer() => Concern::None,
            _ if row.decision.denominator_moved => Concern::Incomparable,
            Outcome::New if self.verdict.status == Status::Fail => Concern::NewAndFailing,
            _ => Concern::None,
        }
    }

    /// An item of `deltas` in `compare --json full`: no reason, and no metadata.
    pub fn public(self) -> Public<'a> {
        let floor = self.floor();
        let spread = floor.and_then(|floor| floor.spread);
        let samples = self.before.map_or(&[][..], |before| &before.samples);
        Public {
            after: self.now.and_then(|now| now.score),
            assertion: &self.verdict.assertion,
            before: self.before.and_then(|before| before.score),
            before_interval: self.before.and_then(Interval::of),
            calibration: self.row.role.calibration,
            canary: self.row.role.canary,
            case_id: self.case_id,
            delta: self.change(),
            denominator_moved: self.row.decision.denominator_moved,
            noise_judged: if spread.is_some() { samples } else { &[] },
            noise_max: floor.map(|floor| floor.high),
            noise_min: floor.map(|floor| floor.low),
            noise_samples: floor.map_or(0, |_| samples.len()),
            noise_sd: spread.map(|(_, sd)| sd),
            noise_width: spread.map(|(width, _)| width),
            outcome: self.row.outcome(),
            reviewed: self.row.role.reviewed.is_some(),
            scope: self.row.scope,
            within_noise: self.within_noise(),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Public<'a> {
    pub after: Option<Num>,
    assertion: &'a str,
    pub before: Option<Num>,
    pub before_interval: Option<Interval>,
    calibration: bool,
    canary: bool,
    case_id: &'a str,
    pub delta: Option<Num>,
    pub denominator_moved: bool,
    pub noise_judged: &'a [Num],
    pub noise_max: Option<Num>,
    pub noise_min: Option<Num>,
    pub noise_samples: usize,
    pub noise_sd: Option<Num>,
    pub noise_width: Option<Num>,
    outcome: Outcome,
    reviewed: bool,
    scope: Scope,
    within_noise: bool,
}

/// The range of a sampled verdict.
#[derive(Debug, Serialize)]
pub struct Interval {
    pub max: Num,
    pub min: Num,
    pub samples: usize,
}

impl Interval {
    pub fn of(verdict: &Verdict) -> Option<Self> {
        Some(Self {
            max: verdict.sample_max?,
            min: verdict.sample_min?,
            samples: verdict.samples.len(),
        })
    }
}

/// Everything that Python's `AssertionDelta` holds.
#[derive(Debug, Serialize)]
pub struct Detail<'a> {
    #[serde(flatten)]
    public: Public<'a>,
    current: Option<&'a Verdict>,
    baseline: Option<&'a Verdict>,
    noise_asked: Option<i64>,
    counted: Option<Denominator>,
    denominators: Option<[i64; 2]>,
    step: Step,
    concern: Concern,
    by_baseline_limits: bool,
    gate_effect: Option<GateEffect>,
    times_worse: usize,
    band: Option<(Num, Num)>,
}

impl Comparison {
    /// `None` if an index is out of range.
    pub fn details(&self, indices: &[usize]) -> Option<Vec<Detail<'_>>> {
        let cases = &self.run.results;
        let unsuspended = LazyCell::new(|| cases.iter().filter(|case| !case.suspended).count());
        let detail = |&index| {
            let delta = self.delta(index)?;
            let public = delta.public();
            let band = || cases[cases.position(delta.case_id)?].calibration.as_ref();
            Some(Detail {
                current: delta.now,
                baseline: delta.before,
                noise_asked: public
                    .noise_sd
                    .and(delta.before)
                    .and_then(|before| before.metadata.int("samples")),
                counted: delta
                    .now
                    .and_then(|now| Denominator::of(now, cases.len(), || *unsuspended)),
                denominators: delta.denominators(),
                step: delta.row.decision.step,
                concern: delta.concern(),
                by_baseline_limits: delta.by_baseline_limits(),
                gate_effect: delta.row.gate_effect,
                times_worse: delta.times_worse(),
                band: public.calibration.then(band).flatten().map(|band| (band.low, band.high)),
                public,
            })
        };
        indices.iter().map(detail).collect()
    }

    /// The rows that a summary lists, the worst first: by concern, by rank, then by the drop.
    pub fn worst_first(&self) -> Vec<usize> {
        let mut ranked: Vec<_> = (self.deltas_as_stored())
            .map(|(index, delta)| (delta.concern(), delta, index))
            .filter(|&(concern, ..)| concern < Concern::Unpaired)
            .map(|(concern, delta, index)| {
                let change = delta.change().map_or(0, |change| crate::number::steps(change.0));
                (concern, delta.row.rank(), change, index)
            })
            .collect();
        ranked.sort_unstable();
        ranked.into_iter().map(|(.., index)| index).collect()
    }
}
