//! The gate's verdict: its exit code, and the causes of it. Every front end takes both from here.
//!
//! To add a cause, add a variant to `Cause` and a line to the table in `verdict`.

use serde::{Deserialize, Serialize};

use super::Comparison;
use crate::document::{Declared, Health, Run};

/// Why the gate is not green. All but the first three mean that there is no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A counted row regressed.
    Worse,
    CanaryMoved,
    /// A verdict on a reviewed answer goes against the person's. It takes no baseline.
    Contradicted,
    /// A case has an errored verdict.
    Unjudged,
    /// A calibration case scored outside its band.
    ScaleLost,
    PinnedDrifted,
    PinnedLost,
    NothingJudged,
    /// An aggregate or a paired gate has no score, and not because of suspensions.
    AggregateUnjudged,
    /// A check or a case's expectation was edited, so its scores have no counterpart.
    Unpaired,
    NothingCompared,
    /// A score or a pin of the baseline is gone from the run.
    Dropped,
    Stale,
    /// A case came out worse, and was neither cleared nor confirmed.
    Unconfirmed,
    /// The run stopped before its last case, and is not red against this baseline.
    StoppedEarly,
}

impl Cause {
    fn is_regression(self) -> bool {
        matches!(self, Self::Worse | Self::CanaryMoved | Self::Contradicted)
    }

    /// A trial only says how its own cases went, and not whether the change may be merged.
    fn applies_to_a_trial(self) -> bool {
        self.is_regression() || matches!(self, Self::Unjudged | Self::ScaleLost | Self::Unconfirmed)
    }
}

/// What the verdict rests on that no document holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context<'a> {
    /// Without it, the run's own cases stand for the suite's.
    pub declared: Option<&'a Declared<'a>>,
    /// The run was taken as `latest`, and the suite has changed since.
    pub stale: bool,
}

#[derive(Debug, Serialize)]
pub struct GateVerdict<'a> {
    pub exit_code: u8,
    pub causes: Vec<Cause>,
    /// The causes for which there is no answer. They are listed under the exit code 1 too.
    pub unjudged_causes: Vec<Cause>,
    pub health: Health<'a>,
}

/// The verdict on `run`, given its `comparison` with the baseline if there is one.
pub fn verdict<'a>(
    run: &'a Run,
    comparison: Option<&Comparison>,
    context: Context,
) -> GateVerdict<'a> {
    let health = run.health(context.declared);
    let compared = |holds: fn(&Comparison) -> bool| comparison.is_some_and(holds);
    let is_worse = compared(|c| c.tally.counts.regressed > 0);
    let is_contradicted = health.contradictions.any();
    // The order is that of `unjudged_causes` in the JSON output.
    let table = [
        (Cause::Worse, is_worse),
        (Cause::CanaryMoved, compared(|c| c.tally.moved_canaries > 0)),
        (Cause::Contradicted, is_contradicted),
        (Cause::Unjudged, health.unjudged.any()),
        (Cause::ScaleLost, health.out_of_band.any()),
        (Cause::PinnedDrifted, compared(|c| !c.changes.pins.changed.is_empty())),
        (Cause::PinnedLost, compared(|c| c.changes.pins.lost)),
        (Cause::NothingJudged, health.nothing_judged),
        (
            Cause::AggregateUnjudged,
            health.errored_aggregates.any() || compared(|c| c.tally.errored_gates.any()),
        ),
        (Cause::Unpaired, compared(|c| c.tally.unpaired > 0)),
        (Cause::NothingCompared, compared(|c| c.tally.nothing_compared)),
        (Cause::Dropped, compared(|c| c.tally.dropped > 0 || !c.changes.pins.withdrawn.is_empty())),
        (Cause::Stale, context.stale),
        (Cause::Unconfirmed, compared(|c| c.tally.unconfirmed.any())),
        (Cause::StoppedEarly, run.stopped_early() && !is_worse && !is_contradicted),
    ];
    let holding = table.into_iter().filter_map(|(cause, holds)| holds.then_some(cause));
    let causes: Vec<_> = holding.filter(|cause| !run.trial || cause.applies_to_a_trial()).collect();
    let unjudged_causes = causes.iter().copied().filter(|cause| !cause.is_regression()).collect();
    GateVerdict { exit_code: exit_code(&causes), causes, unjudged_causes, health }
}

/// 1 if something got worse or was contradicted; else 2 if there is no answer; else 0.
pub fn exit_code(causes: &[Cause]) -> u8 {
    match causes {
        [] => 0,
        _ if causes.iter().any(|cause| cause.is_regression()) => 1,
        _ => 2,
    }
}
