//! The outcome of one row.

use serde::Serialize;

use super::denominator;
use super::noise::Floor;
use super::row::{Role, Scope};
use crate::document::{Num, Status, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Regressed,
    Errored,
    New,
    Missing,
    Improved,
    Unchanged,
}

/// The step that decided a row, in the order in which they are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The row of a paired gate, which `paired` decides.
    Gate,
    New,
    Missing,
    Errored,
    BeganFailing,
    BeganPassing,
    Denominator,
    WithinTolerance,
    WithinNoise,
    Dropped,
    Rose,
}

#[derive(Clone, Copy, Debug)]
pub struct Decision {
    pub outcome: Outcome,
    pub cause: Cause,
    pub denominator_moved: bool,
    /// The run loosened a bar, and the baseline's bar decided.
    pub frozen: bool,
}

impl Decision {
    pub fn new(outcome: Outcome, cause: Cause) -> Self {
        Self { outcome, cause, denominator_moved: false, frozen: false }
    }

    fn is_regression(self) -> bool {
        self.outcome == Outcome::Regressed && !self.denominator_moved
    }
}

pub fn decide(
    now: Option<&Verdict>,
    before: Option<&Verdict>,
    scope: Scope,
    role: Role,
) -> Decision {
    let Some(before) = before else { return Decision::new(Outcome::New, Cause::New) };
    let Some(now) = now else { return Decision::new(Outcome::Missing, Cause::Missing) };
    let own = decide_under(now, now, before, scope);
    let bars =
        |verdict: &Verdict| (verdict.threshold, verdict.tolerance, verdict.floor_standard_errors);
    if role.calibration || own.is_regression() || bars(now) == bars(before) {
        return own;
    }
    // A change must not be able to loosen the gate that judges it.
    let frozen = decide_under(before, now, before, scope);
    if frozen.is_regression() { Decision { frozen: true, ..frozen } } else { own }
}

/// Decides as if the run's verdict had the threshold, tolerance and floor width of `bars`.
fn decide_under(bars: &Verdict, now: &Verdict, before: &Verdict, scope: Scope) -> Decision {
    let Some((score, Num(delta))) = now.score.zip(change(now, before)) else {
        return Decision::new(Outcome::Errored, Cause::Errored);
    };
    let passes = score >= bars.threshold;
    let passed = before.status == Status::Pass;
    if passed && !passes {
        return Decision::new(Outcome::Regressed, Cause::BeganFailing);
    }
    let denominator_moved = denominator::moved(now, before);
    let direction = if delta < 0.0 { Outcome::Regressed } else { Outcome::Improved };
    let (outcome, cause) = if passes && !passed {
        (Outcome::Improved, Cause::BeganPassing)
    } else if denominator_moved {
        (direction, Cause::Denominator)
    } else if delta.abs() <= bars.tolerance.0 {
        (Outcome::Unchanged, Cause::WithinTolerance)
    } else if Floor::of(before, bars, scope).is_some_and(|floor| floor.holds(score)) {
        (Outcome::Unchanged, Cause::WithinNoise)
    } else {
        (direction, if direction == Outcome::Regressed { Cause::Dropped } else { Cause::Rose })
    };
    Decision { outcome, cause, denominator_moved, frozen: false }
}

/// The score now less the score before, if both sides have one.
pub fn change(now: &Verdict, before: &Verdict) -> Option<Num> {
    Some(Num::from(now.score?.0 - before.score?.0))
}
