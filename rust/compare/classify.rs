//! The outcome of one row.
//!
//! Scores have six decimals, and every limit is inclusive.

use serde::Serialize;

use super::denominator;
use super::noise::Floor;
use super::paired::samples_of;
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
pub enum Step {
    /// The row of a paired gate, which `paired` decides.
    Gate,
    New,
    Missing,
    Errored,
    BeganFailing,
    /// Of a strict check, whose mean would hide it.
    SampleFailed,
    /// Of a strict check, on an answer that was asked for the sake of another check.
    ReaskFailed,
    BeganPassing,
    Denominator,
    WithinTolerance,
    WithinNoise,
    Fell,
    Rose,
}

#[derive(Clone, Copy, Debug)]
pub struct Decision {
    pub outcome: Outcome,
    pub step: Step,
    pub denominator_moved: bool,
    /// The baseline's threshold, tolerance or floor width decided, against the run's looser one.
    pub by_baseline_limits: bool,
}

impl Decision {
    pub fn new(outcome: Outcome, step: Step) -> Self {
        Self { outcome, step, denominator_moved: false, by_baseline_limits: false }
    }

    fn is_regression(self) -> bool {
        self.outcome == Outcome::Regressed && !self.denominator_moved
    }

    fn has_moved(self) -> bool {
        matches!(self.outcome, Outcome::Regressed | Outcome::Improved)
    }
}

pub fn decide(
    now: Option<&Verdict>,
    before: Option<&Verdict>,
    scope: Scope,
    role: Role,
    is_strict: bool,
) -> Decision {
    let Some(before) = before else { return Decision::new(Outcome::New, Step::New) };
    let Some(now) = now else { return Decision::new(Outcome::Missing, Step::Missing) };
    let is_strict = is_strict && !role.canary && !role.has_fixed_answer();
    let under = |limits| match decide_under(limits, now, before, scope) {
        decision @ Decision { outcome: Outcome::Unchanged | Outcome::Improved, .. }
            if is_strict =>
        {
            let step = strict_failure(limits.threshold, now, before);
            step.map_or(decision, |step| Decision::new(Outcome::Regressed, step))
        }
        decision => decision,
    };
    let own = under(now);
    let limits =
        |verdict: &Verdict| (verdict.threshold, verdict.tolerance, verdict.floor_standard_errors);
    if role.has_fixed_answer() || own.is_regression() || limits(now) == limits(before) {
        return own;
    }
    // A change must not be able to loosen the gate that judges it.
    let second = under(before);
    let canary_moved = role.canary && second.has_moved() && !own.has_moved();
    if second.is_regression() || canary_moved {
        Decision { by_baseline_limits: true, ..second }
    } else {
        own
    }
}

/// Decides as if the run's verdict had the threshold, tolerance and floor width of `limits`.
fn decide_under(limits: &Verdict, now: &Verdict, before: &Verdict, scope: Scope) -> Decision {
    let Some((score, Num(delta))) = now.score.zip(change(now, before)) else {
        return Decision::new(Outcome::Errored, Step::Errored);
    };
    let passes = score >= limits.threshold;
    let passed = before.status == Status::Pass;
    if passed && !passes {
        return Decision::new(Outcome::Regressed, Step::BeganFailing);
    }
    let denominator_moved = denominator::moved(now, before, scope).is_some();
    let direction = if delta < 0.0 { Outcome::Regressed } else { Outcome::Improved };
    let (outcome, step) = if passes && !passed {
        (Outcome::Improved, Step::BeganPassing)
    } else if denominator_moved {
        (direction, Step::Denominator)
    } else if delta.abs() <= limits.tolerance.0 {
        (Outcome::Unchanged, Step::WithinTolerance)
    } else if Floor::of(before, limits, scope).is_some_and(|floor| floor.holds(score)) {
        (Outcome::Unchanged, Step::WithinNoise)
    } else {
        (direction, if direction == Outcome::Regressed { Step::Fell } else { Step::Rose })
    };
    Decision { outcome, step, denominator_moved, by_baseline_limits: false }
}

/// A greater share of failing samples than the baseline's, or a failing re-ask where none failed.
fn strict_failure(threshold: Num, now: &Verdict, before: &Verdict) -> Option<Step> {
    let fails = |score: &&Num| **score < threshold;
    let failing = |samples: &[Num]| samples.iter().filter(fails).count();
    let a_reask_fails = |side: &Verdict| side.reasks.iter().flatten().any(|score| fails(&score));
    let [samples, earlier] = samples_of([now, before]);
    if failing(samples) * earlier.len() > failing(earlier) * samples.len() {
        return Some(Step::SampleFailed);
    }
    let has_failed_before = failing(earlier) > 0 || a_reask_fails(before);
    (a_reask_fails(now) && !has_failed_before).then_some(Step::ReaskFailed)
}

/// The score now less the score before, if both sides have one.
pub fn change(now: &Verdict, before: &Verdict) -> Option<Num> {
    Some(Num::from(now.score?.0 - before.score?.0))
}
